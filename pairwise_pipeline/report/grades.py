"""The report's sections on grades and on the samples to read, and their checks."""

import pandas as pd

from pairwise_pipeline.analyses.grades.boundaries import ENOUGH_MARKS
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.checks import Finding, Summary, counted, finding, interval, untested
from pairwise_pipeline.report.sections import Column, Section

AGREES = 0.6
"""The QWK below which grades should not be handed out unread."""
LISTED = 50
REASONS = {
    "addresses_judge": "Speaks to the judge",
    "disagrees_with_reference": "Far from people’s mark",
    "duplicate": "Same text as another",
    "misfit": "Wins and loses oddly",
    "borderline": "Borderline grade",
}
"""In the order in which to read them."""
_NO_GRADES = "The study has no grades."


def grades_agree(grades: Summary) -> Finding:
    """The grades agree with marks that did not help to set them."""
    if not (found := grades.get("agreement")):
        return untested("There are too few marks to test the grades." if grades.get("counts") else _NO_GRADES)
    return finding(
        found["qwk"]["value"] >= AGREES,
        f"The grades’ agreement with people (QWK) is {interval(found['qwk'])}, on "
        f"{counted(sum(grades['marked']), 'held-out mark')}.",
        "Do not hand them out unread. Check that levels lists the lowest first, and that the trait is "
        "what the markers looked for."
        if found["qwk"]["value"] < AGREES / 2
        else "Do not hand them out unread. More comparisons, or a trait closer to the markers’, may help.",
    )


def levels_marked(grades: Summary) -> Finding:
    """People marked enough samples at every level to place its boundaries."""
    if grades.get("source") != "marks":
        return untested("The boundaries do not come from this study’s marks." if grades else _NO_GRADES)
    advice = "`pairwise anchors` lists the samples to mark. Adding marks costs no call."
    if not grades["counts"]:
        return finding(False, "There are no grades yet: they need marks of at least two levels.", advice)
    if not (few := thin_levels(grades)):
        return finding(True, f"Every level has at least {ENOUGH_MARKS} marked samples.", "")
    fact = f"Fewer than {ENOUGH_MARKS} samples are marked {' or '.join(few)}, so some boundaries are a guess."
    return finding(False, fact, advice)


GRADE_CHECKS = (grades_agree, levels_marked)


def thin_levels(grades: Summary) -> list[str]:
    marked = zip(grades["levels"], grades["marked"], strict=True)
    return [str(level) for level, count in marked if count < ENOUGH_MARKS]


def grades_section(grades: Summary, scores: pd.DataFrame) -> Section:
    checks = {check.__name__: check(grades) for check in GRADE_CHECKS}
    # A curve, or another study's boundaries, needs no marks.
    wanted = {"grades_agree": any(grades["marked"]), "levels_marked": grades["source"] == "marks"}
    apply = {name: found for name, found in checks.items() if wanted[name]}
    if not grades["counts"]:
        return Section("grades", "Grades", {"grades": grades, "found": checks}, checks=apply)
    graded = scores[scores["grade"].notna()].set_index("ID")
    levels = [str(level) for level in grades["levels"]]
    values = {
        "grades": grades,
        "found": checks,
        "bars": plots.bars(levels[::-1], grades["counts"][::-1]),
        "sureness": plots.scatter(
            "Score",
            graded["score"],
            "Probability of the grade",
            graded["grade_probability"],
            x_guides=grades["boundaries"],
        ),
    }
    written = graded["grade"].astype(object).map(dict(zip(grades["levels"], levels, strict=True)))
    grade = written.astype(pd.CategoricalDtype(levels, ordered=True))
    return Section(
        "grades",
        "Grades",
        values,
        methods=_methods(grades),
        columns=[Column("Grade", grade), Column("Sure", graded["grade_probability"], percent=True)],
        checks=apply,
        caution="The grades agree poorly with people’s marks." if checks["grades_agree"].failed else "",
    )


def _methods(grades: Summary) -> str:
    marks, shares = counted(sum(grades["marked"]), "marked sample"), grades["shares"]
    model = f"a Bayesian proportional-odds regression on {marks}, which allows for each score’s error"
    if grades["source"] == "anchor":
        text = "Grade boundaries, and the model behind each grade’s probability, are the anchor study’s."
    elif grades["source"] == "shares":
        text = f"Grades were given on a curve, in shares of {', '.join(f'{share:.0%}' for share in shares)}. "
        text += (
            f"A grade’s probability comes from {model}."
            if grades["by_markers"]
            else "A grade’s probability is that of the sample’s error-free score earning the same grade."
        )
    else:
        text = (
            f"Grades come from {model}. Boundaries give each grade as often as that model expects markers "
            "to, and a grade’s probability includes the doubt about the model’s parameters."
        )
    if found := grades["agreement"]:
        how = (
            "on marks that set no boundary" if grades["source"] != "marks" else "by tenfold cross-validation"
        )
        text += (
            f" Agreement was estimated {how}, with the marked samples weighted to the whole ranking: "
            f"quadratic weighted kappa {interval(found['qwk'])}, exact agreement {interval(found['exact'])}."
        )
    return text


def review_section(review: Summary) -> Section:
    counts = {REASONS[reason]: count for reason, count in review["counts"].items()}
    return Section(
        "review",
        "Samples to read",
        {"review": review, "reasons": REASONS, "bars": plots.bars(counts, counts.values())},
        methods=f"{counted(review['samples'], 'sample was', 'samples were')} listed for a person to read; "
        "none was removed or rescored for that.",
    )
