"""The one asset that stands above several studies."""

from typing import Any

import dagster as dg

from pairwise_pipeline.analyses.base import without_nan
from pairwise_pipeline.comparison.result import compare, is_comparison, remove_comparison
from pairwise_pipeline.comparison.siblings import sibling_sets
from pairwise_pipeline.defs import metadata as show
from pairwise_pipeline.defs.building import Context, Result, result
from pairwise_pipeline.defs.resources import Studies
from pairwise_pipeline.defs.runs import GROUP
from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.study.study import COMPARISON, digest, locate

_COLUMNS = {
    **dict.fromkeys(("study", "state", "trait", "model"), "string"),
    **dict.fromkeys(("reliability", "agreement", "position_effect", "cost_usd", "unconfirmed_usd"), "float"),
    "simulated": "bool",
    "folder": "string",
}


class ComparisonConfig(dg.Config):
    studies: list[str] | None = None
    """The studies to compare. By default, each set of studies that have scores for the same samples."""
    weights: list[float] | None = None
    """One for each of `studies`. It adds their weighted total, and grades that."""


@dg.asset(group_name=GROUP, deps=["scores"], kinds={"csv", "html"})
def comparison(context: Context, config: ComparisonConfig, studies: Studies) -> Result:
    """One row per study that has a sibling. Each set of siblings gets its own tables and page."""
    home, rows, conclusions, contents = locate(studies.folder) / COMPARISON, list[dict[Any, Any]](), [], []
    notes, pages = list[str](), {}
    try:
        if config.weights and not config.studies:
            raise InputError("weights needs studies, which says what each weight is for.")
        if config.studies:
            sets = [[studies.path(name) for name in config.studies]]
        else:
            started = [studies.path(name) for name in studies.names() if studies.has_ledger(name)]
            sets = sibling_sets(started, notes.append)
        for folders in sets:
            found, folder = compare(folders, config.weights), home / folders[0].name
            notes += [*found.notes, *found.write(folder)]
            rows += without_nan(found.studies.assign(folder=folder.name)).to_dict("records")
            conclusions += found.conclusions
            contents.append(found.scores.to_json())
            name = "address" if len(sets) == 1 else f"address of {folder.name}"
            pages[name] = dg.MetadataValue.path((folder / "report.html").as_uri())
    except (InputError, Stopped) as error:
        raise dg.Failure(str(error), allow_retries=False) from error
    # A set's first study can change as its siblings get their scores.
    for old in (file.parent for file in list(home.glob("*/studies.csv")) if not config.studies):
        if old.name not in {folders[0].name for folders in sets} and is_comparison(old):
            remove_comparison(old)
    said = {
        name: " ".join(lines) for name, lines in (("conclusions", conclusions), ("notes", notes)) if lines
    }
    return result(digest(rows, contents), pages, said, show.table(len(rows), _COLUMNS, rows, home))
