"""The report's section on bias, and its checks."""

from collections import Counter
from typing import Any

from pairwise_pipeline.analyses.audit.effects import FEWEST_MARKS, NOTABLE, SMALLEST_GROUP
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.checks import Finding, Summary, counted, finding, inconclusive, untested
from pairwise_pipeline.report.sections import Section

SMALL_GROUPS = "(small groups together)"
LARGE = 0.5
"""In SDs. An audit whose intervals reach this far cannot be said to have found nothing."""


def fair_to_length(audit: Summary) -> Finding:
    """The judge rewards length no more and no less than people do."""
    rows = [row for row in audit.get("effects", ()) if row["level"] is None]
    if not rows:
        return untested(_why_not(audit))
    if not rows[0]["flagged"] and _reach(rows) >= LARGE:
        return inconclusive(_too_few(rows, "for length"))
    advice = "If length is not part of the trait, say so in its description, or try another judge."
    if not rows[0]["flagged"]:
        return finding(True, _none_found(rows, "for length"), "")
    return finding(False, in_words(rows[0]), advice)


def fair_to_groups(audit: Summary) -> Finding:
    """The judge places each group of audit_columns where people do."""
    rows = [row for row in audit.get("effects", ()) if row["level"] is not None]
    if not rows:
        return untested(_why_not(audit) if audit.get("columns") else "The study names no audit_columns.")
    if flagged := list(dict.fromkeys(row["factor"] for row in rows if row["flagged"])):
        most = max(abs(row["effect"]) for row in rows if row["flagged"])
        names = " and ".join(flagged)
        fact = f"The judge and people place the groups of {names} differently, by up to {most:.2f} SD."
        advice = "Either may be at fault. Read the audit before these scores decide anything about a person."
        return finding(False, fact, advice)
    if _reach(rows) >= LARGE:
        return inconclusive(_too_few(rows, "for or against a group"))
    return finding(True, _none_found(rows, "for or against a group"), "")


AUDIT_CHECKS = (fair_to_length, fair_to_groups)


def is_expected(audit: Summary) -> bool:
    """Whether the study names columns to audit, or has enough marks for length to be tested unasked."""
    return bool(audit and (audit["columns"] or audit["marked"] >= FEWEST_MARKS))


def _reach(rows: list[dict[str, Any]]) -> float:
    return float(max(max(-row["lower"], row["upper"]) for row in rows))


def _none_found(rows: list[dict[str, Any]], what: str) -> str:
    return f"No notable bias {what} was found. Any is likely to be under {_reach(rows):.2f} SD."


def _too_few(rows: list[dict[str, Any]], what: str) -> str:
    return (
        f"No bias {what} was shown, but one of {_reach(rows):.2f} SD cannot be ruled out. Mark more samples."
    )


def _why_not(audit: Summary) -> str:
    if not audit:
        return "There are no scores yet."
    if not audit["marked"]:
        return "Without reference scores from people, bias cannot be told from merit."
    if audit["marked"] < FEWEST_MARKS:
        return f"An audit needs reference scores for {FEWEST_MARKS} samples, and is better with hundreds."
    return (
        f"The {audit['marked']:,} reference scores cannot show a bias. That takes marks that clearly rise "
        f"with the judge’s scores, and differing lengths or two groups of at least {SMALLEST_GROUP} marked "
        "samples."
    )


def in_words(row: dict[str, Any]) -> str:
    low, high = (row["lower"], row["upper"]) if row["effect"] > 0 else (-row["upper"], -row["lower"])
    size = f"{abs(row['effect']):.2f} SD {'higher' if row['effect'] > 0 else 'lower'}"
    reach = f"(interval {low:z.2f} to {high:z.2f})"
    if row["level"] is None:
        return f"For each SD of extra length, the judge places a text {size} than people do {reach}."
    return (
        f"The judge places samples whose {row['factor']} is “{row['level']}” {size} than people do "
        f"{reach}, compared with the other groups."
    )


def audit_section(audit: Summary) -> Section:
    rows = audit["effects"]
    checks = {check.__name__: check(audit) for check in AUDIT_CHECKS}
    plot = plots.forest(
        "← the judge is harsher than people · kinder → (SDs of the scores)",
        ["Longer texts" if row["level"] is None else f"{row['factor']}: {row['level']}" for row in rows],
        *([row[name] for row in rows] for name in ("effect", "lower", "upper")),
        flagged=[row["flagged"] for row in rows],
    )
    groups = [row for row in rows if row["level"] is not None]
    tested = Counter(row["factor"] for row in groups)
    # Of two groups, one's gain is the other's loss, which needs saying once.
    flagged = [in_words(r) for r in groups if r["flagged"] and (tested[r["factor"]] > 2 or r["effect"] < 0)]
    methods = (
        f"Bias was tested on {counted(audit['marked'], 'marked sample')}, as the judge’s gap between groups, "
        "or slope on log length, less people’s. People’s was converted to the judge’s scale at both ends of "
        "what the two reliabilities allow, and the intervals cover both, with Bonferroni’s correction (95% "
        f"together). Effects under {NOTABLE} SD were not flagged."
    )
    return Section(
        "audit",
        "Audit",
        {
            "audit": audit,
            "found": checks,
            "plot": plot,
            "flagged": flagged,
            "left_out": [column for column in audit["columns"] if column not in tested],
            "smallest": SMALLEST_GROUP,
        },
        methods=methods if rows else f"Bias was not tested. {_why_not(audit)}",
        checks=checks if audit["columns"] else {"fair_to_length": checks["fair_to_length"]},
        caution="The audit found signs of bias." if any(row["flagged"] for row in rows) else "",
    )
