"""The rows of a survey's or a quiz's export that are nobody's answer."""

import pandas as pd

from pairwise_pipeline.readers.tables.columns import header_key

# These mark an export of Google Forms, Qualtrics, Microsoft Forms, SurveyMonkey, Canvas or Moodle.
EXPORT_HEADERS = {
    "timestamp",
    "startdate",
    "responseid",
    "completiontime",
    "respondentid",
    "ncorrect",
    "startedon",
}
QUALTRICS_HEADERS = {"startdate", "enddate", "recordeddate", "responseid", "progress", "finished"}
NOT_RESPONSES = ["Survey Preview", "Survey Test"]  # Qualtrics writes these in its Status column.
LABELS, PREVIEW = "a further row of column names", "a preview or test of the survey"
DASHES = ["-", "–", "—"]


def responses_only(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the further rows of labels under the header, and previews. `attrs["skipped"]` names them."""
    head = table.iloc[:3].to_numpy(object).tolist()
    labels = max(
        (n for n, row in enumerate(head[:2], 1) if _is_labels(list(table.columns), row, head[n:], n)),
        default=0,
    )
    skipped = {f"row {row}": LABELS for row in table.index[:labels]}
    kept = table.iloc[labels:] if labels else table
    if list(table.columns).count("Status") == 1 and (trial := kept["Status"].isin(NOT_RESPONSES)).any():
        skipped |= {f"row {row}": PREVIEW for row in kept.index[trial]}
        kept = kept[~trial]
    kept.attrs = {"skipped": skipped}
    return kept


def _is_labels(headers: list[str], row: list[str], below: list[list[str]], number: int) -> bool:
    if any(cell.startswith(('{"ImportId"', "{'ImportId'")) for cell in row):
        return True
    if number > 1 or not below:
        return False
    cells = list(zip(map(header_key, headers), row, below[0], strict=True))
    return (
        # Qualtrics, in any language: every response has an ID that begins R_.
        any(h in ("responseid", "v1") and under[:2] == "R_" != cell[:2] and cell for h, cell, under in cells)
        or any(h in QUALTRICS_HEADERS and header_key(cell) == h for h, cell, _ in cells)
        or ("Open-Ended Response" in row and not row[0])
    )


def unanswered(table: pd.DataFrame, texts: str) -> pd.Series:
    """A dash means no answer. So does an empty cell in an export; elsewhere it may be a lost text."""
    is_export = not EXPORT_HEADERS.isdisjoint(map(header_key, table.columns))
    marks = [*DASHES, "", "-99"] if is_export else DASHES
    short = table[texts].str.slice(0, 4)  # Hashing whole essays would be slow.
    return short.isin(marks)
