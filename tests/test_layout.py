"""Who may use what, beyond the layers that import-linter holds."""

import ast
import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "pairwise_pipeline"
TOP = {"cli", "commands", "defs", "definitions"}
AFTER_THE_VERDICTS = {"comparison", "publish", "scoring", "analyses", "report", "ranking", "table_files"}
SOURCES = {
    path.relative_to(PACKAGE).as_posix(): list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    for path in PACKAGE.rglob("*.py")
}
WORDS = {
    "openai": r"file_id|validating|finalizing|_limit_exceeded|_quota|/v1/(batches|files)|OPENAI_",
    "anthropic": r"msgbatch|processing_status|canceling|results_url|stop_reason|/v1/messages|ANTHROPIC_",
    "gemini": r"_STATE_|batchStats|responsesFile|[gG]enerateContent|v1beta|x-goog|GEMINI_",
}
ANY_PROVIDERS_WORDS = r"in_progress|status_code|^== .*\b(40[0-9]|413|429|50[0-4]|529)\b"
# The sandbox plays the providers, the first release's ledger spoke OpenAI's words, and so do its functions.
MAY_SPEAK = ("sandbox/", "cli/sandbox.py", "ledger/migrations/", "scoring/batches.py")


def imports(file):
    return [
        f"{getattr(node, 'module', '')}.{alias.name}.".lstrip(".")
        for node in SOURCES[file]
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]


def files_importing(module):
    return {file for file in SOURCES if any(name.startswith(f"{module}.") for name in imports(file))}


def importers(module):
    """The parts of the package that import `module`."""
    return {file.split("/")[0].removesuffix(".py") for file in files_importing(module)}


def words(file):
    """A file's names and strings, and the numbers that it tests for equality or membership."""
    for node in SOURCES[file]:
        if isinstance(node, ast.Name | ast.Attribute):
            yield node.id if isinstance(node, ast.Name) else node.attr
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, ast.Compare) and isinstance(
            node.ops[0], ast.Eq | ast.NotEq | ast.In | ast.NotIn
        ):
            yield f"== {ast.unparse(node.comparators[0])}"


def speakers(pattern, home):
    return [
        (file, found[0])
        for file in SOURCES
        for word in words(file)
        if not file.startswith((home, *MAY_SPEAK)) and (found := re.search(pattern, word))
    ]


@pytest.mark.parametrize(
    ("module", "allowed"),
    [
        ("dagster", TOP),
        ("openai", {"providers"}),
        ("httpx2", {"providers", "sandbox", "study"}),
        ("sqlalchemy", {"ledger"}),
        ("pandas", {"api", "cli", "readers", "steps", "study", *AFTER_THE_VERDICTS}),
        ("pairwise_pipeline.ledger", {*TOP, "steps", "policy", "publish", "study", "ledger"}),
        ("pairwise_pipeline.sandbox", {"cli", "study", "sandbox"}),
    ],
)
def test_imports_run_one_way(module, allowed):
    assert set() < importers(module) <= allowed


@pytest.mark.parametrize(
    ("part", "allowed"),
    [
        ("sandbox", set()),
        ("ranking", {"errors"}),
        ("providers", {"errors", "judge"}),
        ("judge", {"errors"}),
    ],
)
def test_the_lowest_parts_stand_alone(part, allowed):
    used = {
        name.split(".")[1]
        for file in SOURCES
        for name in imports(file)
        if file.startswith(f"{part}/") and name.startswith("pairwise_pipeline.")
    }
    assert used - {part} == allowed


@pytest.mark.parametrize("provider", WORDS)
def test_a_provider_is_known_only_in_its_folder(provider):
    home = f"providers/{provider}/"
    users = files_importing(f"pairwise_pipeline.providers.{provider}")
    assert [file for file in users if not file.startswith((home, "scoring/batches.py"))] == []
    assert speakers(WORDS[provider], home) == []
    assert speakers(WORDS[provider], "nowhere"), "These are no longer the provider's words."


def test_http_codes_and_batch_words_stay_among_the_providers():
    assert speakers(ANY_PROVIDERS_WORDS, "providers/") == []
