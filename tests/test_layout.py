import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "pairwise_pipeline"
TOP = {"cli", "commands", "defs", "definitions"}


def importers(module):
    """The parts of the package that import `module`."""
    found = set()
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [f"{getattr(node, 'module', '')}.{alias.name}.".lstrip(".") for alias in node.names]
                if any(name.startswith(f"{module}.") for name in names):
                    found.add(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
    return found


@pytest.mark.parametrize(
    ("module", "allowed"),
    [
        ("dagster", TOP),
        ("openai", {"providers"}),
        # The command line tunes the connections to Dagster's own history.
        ("sqlalchemy", {"ledger", "cli"}),
        ("pandas", {"cli", "frames", "readers", "report", "results", "steps", "study"}),
        ("pairwise_pipeline.cli", {"cli"}),
        ("pairwise_pipeline.defs", TOP),
        ("pairwise_pipeline.steps", {*TOP, "steps", "results"}),
        ("pairwise_pipeline.ledger", {*TOP, "steps", "policy", "results", "study", "ledger"}),
        ("pairwise_pipeline.sandbox", {"cli", "study", "sandbox"}),
    ],
)
def test_imports_run_one_way(module, allowed):
    assert set() < importers(module) <= allowed
