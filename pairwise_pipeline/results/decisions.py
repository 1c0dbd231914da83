"""The outputs that follow from the scores: grades with the review list, and the audit."""

import msgspec
import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.audit.result import audit_table, describe_audit
from pairwise_pipeline.analyses.grades.result import boundaries_table, describe_grades, levels_of
from pairwise_pipeline.analyses.review import describe_review, review_table
from pairwise_pipeline.ledger.rows import Output
from pairwise_pipeline.policy.status import Status
from pairwise_pipeline.report.audit import AUDIT_CHECKS, audit_section, is_expected
from pairwise_pipeline.report.checks import Finding, Summary, counted, interval
from pairwise_pipeline.report.grades import GRADE_CHECKS, grades_section, review_section
from pairwise_pipeline.report.scale import scale_section
from pairwise_pipeline.report.sections import Section
from pairwise_pipeline.study.study import Study
from pairwise_pipeline.study.table_files import read_parquet, write_optional


def scored_samples(study: Study, fitted: Summary) -> pd.DataFrame:
    """The published scores by ID, best first, with what the ledger knows of each sample.

    `mark` is the reference as people wrote it, and `reference` its number. `comparable` is that number
    for the samples that are `placed` on the main scale, in a form that means the same in every group.
    """
    table: pd.DataFrame = read_parquet(study.results / "scores.parquet").to_pandas().set_index("ID")
    graded = ["grade", "grade_probability"] if fitted.get("grading") else []
    samples = table[["score", "rank", "component", *graded]].copy()
    samples["component"] = samples["component"].fillna(0).astype(int)
    ids, _, lengths, references = study.ledger.samples.current("length", "reference")
    known = pd.DataFrame({"length": lengths, "reference": np.array(references, float)}, index=ids)
    samples[["length", "reference"]] = known.reindex(samples.index).fillna({"length": 1})
    column = fitted["reference_column"]
    samples["mark"] = table[column].convert_dtypes() if column else np.nan
    grouped = fitted.get("groups", 1) > 1
    judged = table["comparisons"] > 0
    samples["placed"] = judged if grouped else judged & (samples["component"] == 1)
    samples["comparable"] = samples["reference"].where(samples["placed"])
    if grouped:
        within = samples.groupby("component")["comparable"]
        samples["comparable"] = (samples["comparable"] - within.transform("mean")) / within.transform("std")
    return samples


def write_grades(study: Study, now: Status) -> Summary:
    ledger = study.ledger
    record, fitted = ledger.study(), ledger.outputs()["scores"].summary
    notable = any(map(fitted.get, ("misfits", "addresses_judge", "people"))) or ledger.samples.duplicates()
    if not fitted["judgments"] or not (notable or record.reference_column or levels_of(record)):
        return _write(study, now, boundaries=None, review=None) | {"grades": {}, "review": {}}
    samples = scored_samples(study, fitted)
    grades, review = describe_grades(record, fitted, samples), review_table(ledger, fitted, samples)
    boundaries = boundaries_table(grades) if grades.get("counts") else None
    written = _write(study, now, boundaries=boundaries, review=review if len(review) or grades else None)
    return written | {"grades": grades, "review": describe_review(review) if len(review) else {}}


def write_audit(study: Study, now: Status) -> Summary:
    ledger = study.ledger
    record, fitted = ledger.study(), ledger.outputs()["scores"].summary
    # A column that was named since the samples were last taken in may not be there yet.
    columns = [
        name for name in study.settings.samples.audit_columns or () if name in (record.other_columns or ())
    ]
    if not fitted["judgments"]:
        return _write(study, now, audit=None) | {"audit": {}}
    if not (columns or record.reference_column):
        return _write(study, now, audit=None) | {"audit": {"columns": [], "marked": 0, "effects": []}}
    factors = pd.DataFrame()
    if columns:
        ids, _, others = ledger.samples.current("others")
        cells = msgspec.json.decode(f"[{','.join(others)}]")
        factors = pd.DataFrame(cells, index=ids, columns=record.other_columns, dtype=str)[columns]
    audit = describe_audit(fitted, scored_samples(study, fitted), factors)
    table = audit_table(audit) if columns or audit["effects"] else None
    return _write(study, now, audit=table) | {"audit": audit}


def _write(study: Study, now: Status, **tables: pd.DataFrame | None) -> Summary:
    return {"files": write_optional(study.results, tables, now.simulated)}


def _found(outputs: dict[str, Output]) -> Summary:
    """What was found of the scale, grades, review and audit. Each is empty if there is nothing to say."""
    held_in = {"scale": "scores", "grades": "grades", "review": "grades", "audit": "audit"}
    return {
        part: (name in outputs and outputs[name].summary.get(part)) or {} for part, name in held_in.items()
    }


def decision_checks(outputs: dict[str, Output]) -> dict[str, Finding]:
    found = _found(outputs)
    checks = {"grades": GRADE_CHECKS, "audit": AUDIT_CHECKS}
    return {check.__name__: check(found[part]) for part in checks for check in checks[part]}


def decision_lines(outputs: dict[str, Output]) -> list[str]:
    """For the terminal. The failed checks are shown apart."""
    found, checks, lines = _found(outputs), decision_checks(outputs), []
    if counts := (grades := found["grades"]).get("counts"):
        each = ", ".join(
            f"{count:,} at {level}" for level, count in zip(grades["levels"], counts, strict=True)
        )
        agrees = checks["grades_agree"]
        lines.append(f"Grades: {each}. {'' if agrees.failed else agrees.message}".strip())
    if (scale := found["scale"]).get("growth"):
        lines.append(f"Growth of {counted(scale['matched'], 'student')}: {interval(scale['growth'])}.")
    elif scale.get("cohort"):
        lines.append(f"The mean score, less that of {scale['anchor']}, is {interval(scale['cohort'])}.")
    if is_expected(audit := found["audit"]):
        used = AUDIT_CHECKS if audit["columns"] else AUDIT_CHECKS[:1]
        said = dict.fromkeys(result.message for check in used if not (result := check(audit)).failed)
        lines += [f"Audit: {message}" for message in said]
    if review := found["review"]:
        lines.append(f"review.csv lists {counted(review['samples'], 'sample')} for a person to read.")
    return lines


def decision_sections(outputs: dict[str, Output], scores: pd.DataFrame) -> list[Section]:
    """The parts of the report that this study uses."""
    found, sections = _found(outputs), []
    if (grades := found["grades"]) and "grade_probability" in scores:
        sections.append(grades_section(grades, scores))
    if scale := found["scale"]:
        sections.append(scale_section(scale, scores))
    if review := found["review"]:
        sections.append(review_section(review))
    if is_expected(audit := found["audit"]):
        sections.append(audit_section(audit))
    return sections
