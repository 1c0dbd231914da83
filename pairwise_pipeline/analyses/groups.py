"""The section that says how a study's groups were treated."""

from pairwise_pipeline.report.checks import Summary
from pairwise_pipeline.report.sections import Section


def section(summary: Summary) -> Section:
    grouping, column = summary["grouping"], summary["group_column"]
    empty = " An empty text was ranked last in its group without a verdict." if grouping["empty"] else ""
    return Section(
        name="groups",
        title="Groups",
        values={"grouping": grouping},
        methods=f"Pairs stayed within each of the {grouping['count']:,} values of {column}.{empty}",
    )
