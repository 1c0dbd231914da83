"""Comparing studies of the same samples."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.base import without_nan
from pairwise_pipeline.analyses.findings import Findings
from pairwise_pipeline.comparison.paired import Difference, Judged, better_first, conclusions, differences
from pairwise_pipeline.comparison.siblings import Sibling, read_siblings
from pairwise_pipeline.comparison.total import total_of
from pairwise_pipeline.comparison.trait import candidate, combined, marker_of
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.publish.gradebook import GRADEBOOK
from pairwise_pipeline.ranking.correlation import correlation
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.readers.samples import distinct
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.frame import fill, template_of
from pairwise_pipeline.study.study import locate
from pairwise_pipeline.table_files import beside, csv_bytes, write_atomically
from pairwise_pipeline.wording import counted, listed, p_text, spending

_ESTIMATE = ("n", "value", "lower", "upper")
_UNKNOWN = Interval(np.nan, np.nan, np.nan)


@dataclass(frozen=True, repr=False)
class Comparison:
    # One row per sample: ID, a column named after each study, and then any panel's, total and pupil.
    scores: pd.DataFrame
    # One row per study.
    studies: pd.DataFrame
    # One row per two studies: a, b, and Spearman's correlation of their scores.
    correlations: pd.DataFrame
    tests: list[Difference]
    # What the paired tests show, and which judge to choose, in words.
    conclusions: list[str]
    # One row per trait that studies share.
    panels: pd.DataFrame
    notes: list[str]
    grouped: bool
    # With weights: what to say of the total, and any roster's file with its grades.
    about_total: list[str]
    gradebook: bytes | None
    # The column of `scores` that names the pupils.
    pupil_column: str | None

    @property
    def differences(self) -> pd.DataFrame:
        """One row per two studies of one trait: a's agreement with people less b's, with the paired test."""
        rows = [{**each._asdict(), **vars(each.size)} for each in self.tests]
        return pd.DataFrame(rows, columns=["a", "b", *_ESTIMATE, "p_value"])

    def write(self, folder: Any) -> list[str]:
        """Write scores.csv, studies.csv and report.html. Returns what to say of any that is locked."""
        folder = locate(folder)
        files = {
            "studies.csv": csv_bytes(self.studies),
            "scores.csv": csv_bytes(self.scores),
            "report.html": _page(self),
            **({GRADEBOOK: self.gradebook} if self.gradebook else {}),
        }
        if any((folder / name).exists() for name in (*files, "study.toml")) and not is_comparison(folder):
            raise InputError(
                f"{folder} holds a study, or files that would be overwritten. Name another folder."
            )
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if is_comparison(folder) and not self.gradebook:
            with suppress(OSError):
                (folder / GRADEBOOK).unlink()
        for name, data in files.items():
            write_atomically(folder / name, data)
        return [
            f"{name} is open in another program, so the new one is {beside(folder / name).name}."
            for name in files
            if beside(folder / name).exists()
        ]

    def __repr__(self) -> str:
        columns = ["study", "trait", "model", "reliability", "agreement", "position_effect", "cost_usd"]
        brief = self.studies[columns].dropna(axis="columns", how="all").round(dict.fromkeys(columns[3:6], 2))
        simulated = (
            ["SIMULATED: the sandbox judged, and no model."] if self.studies["simulated"].any() else []
        )
        return "\n".join(
            [*simulated, brief.to_string(index=False), *self.conclusions, *self.about_total, *self.notes]
        )


def is_comparison(folder: Any) -> bool:
    file = folder / "studies.csv"
    return bool(file.exists() and b"panel_weight" in file.read_bytes()[:1000])


def remove_comparison(folder: Any) -> None:
    """What `write` put there. The folder stays if it holds anything else."""
    with suppress(OSError):
        for name in ("scores.csv", "report.html", GRADEBOOK, "studies.csv"):
            (folder / name).unlink(missing_ok=True)
        folder.rmdir()


def compare(folders: Sequence[Any], weights: Sequence[float] | None = None) -> Comparison:
    """From each study's published scores. Nothing is sent, and no study changes."""
    siblings = read_siblings(folders, () if weights is None else ("total", "total_se"))
    ids = pd.Index(pd.concat([each.samples.index.to_series() for each in siblings]).unique()).sort_values()
    siblings = [replace(each, samples=each.samples.reindex(ids)) for each in siblings]
    notes = [note for each in siblings for note in _notes(each, siblings[0])]
    grouped = [each.samples["group"].astype("str") for each in siblings if "group" in each.samples]
    groups = pd.concat(grouped, axis="columns").bfill(axis="columns").iloc[:, 0] if grouped else None
    codes = None if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]

    traits, names = _by_trait(siblings), [each.name for each in siblings]
    free = iter(_panel_columns(sum(len(judges) > 1 for judges in traits), names))
    scores = pd.DataFrame({"ID": ids, **{each.name: each.column("score") for each in siblings}})
    rows, panels, tests, said = {}, [], [], []
    for judges in traits:
        (marker, people), shares = marker_of(judges), [np.nan]
        if len(judges) > 1:
            column, (panel, together, found) = next(free), combined(judges, codes, marker, people)
            scores[column] = panel.score
            scores = scores.join(pd.DataFrame(found.columns).add_prefix(f"{column}_"), suffixes=("", "_2"))
            notes += _failures(column, found)
            if people and (paired := differences([each.judged for each in judges], people)):
                tests += paired
                said += conclusions(
                    paired, people.name, {each.name: candidate(each, people) for each in judges}
                )
            shares, studies = panel.weight.tolist(), [each.name for each in judges]
            about = {"column": column, "trait": marker.trait, "studies": studies, "assumed": panel.assumed}
            panels.append(about | _agreement(Judged(column, together.fitted, together.component), people))
        for each, weight in zip(judges, shares, strict=True):
            rows[each.name] = _row(each, people, weight)
    if total := None if weights is None else total_of(siblings, weights, codes):
        scores = scores.join(total.columns, suffixes=("", "_2"))
        notes += _failures("total", total.findings)
    named = [each.samples["pupil"] for each in siblings if "pupil" in each.samples]
    if pupil := distinct([*scores.columns, "pupil"])[-1] if named else None:
        scores[pupil] = named[0].to_numpy()
    pairs = [
        {"a": a.name, "b": b.name, **vars(rho)}
        for a, b in combinations([each.judged for each in siblings], 2)
        if (rho := correlation(a.values, b.values, a.scale, b.scale))
    ]
    return Comparison(
        scores=scores,
        studies=pd.DataFrame([rows[name] for name in names]),
        correlations=pd.DataFrame(pairs, columns=["a", "b", *_ESTIMATE]),
        tests=tests,
        conclusions=said,
        panels=pd.DataFrame(
            panels, columns=["column", "trait", "studies", "assumed", "marked", *_ends("agreement")]
        ),
        notes=notes,
        grouped=groups is not None,
        about_total=total.notes if total else [],
        gradebook=total.gradebook if total else None,
        pupil_column=pupil,
    )


def _ends(name: str, interval: Interval | None = None) -> dict[str, float]:
    known = interval or _UNKNOWN
    return {name: known.value, f"{name}_lower": known.lower, f"{name}_upper": known.upper}


def _agreement(judge: Judged, people: Judged | None) -> dict[str, Any]:
    rho = correlation(judge.values, people.values, judge.scale, people.scale) if people else None
    return {"marked": rho.n if rho else 0, **_ends("agreement", rho)}


def _texts(one: Sibling, other: Sibling) -> tuple[int, list[str]]:
    """How many IDs both studies have, and those of them under which their texts differ."""
    a, b = one.samples["text"], other.samples["text"]
    shared = a.notna() & b.notna()
    return int(shared.sum()), a.index[shared & (a != b)].tolist()


def _notes(sibling: Sibling, first: Sibling) -> list[str]:
    name, now, notes = sibling.name, sibling.status, []
    shared, differing = _texts(sibling, first)
    if not shared:
        raise InputError(
            f"{first.name} and {name} have no sample ID in common, so they cannot be compared. "
            "`pairwise init --like` makes a study of the same samples."
        )
    if differing:
        notes.append(
            f"{first.name} and {name} hold different texts under {counted(len(differing), 'ID')}: "
            f"{listed(differing)}."
        )
    if missing := int(sibling.samples["score"].isna().sum()):
        notes.append(f"{name} has no score for {missing:,} of the {len(sibling.samples):,} samples.")
    if now.provisional:
        notes.append(f"{name} is provisional: {now.answered:,} of {now.planned:,} requests are answered.")
    if now.unconfirmed_usd:
        notes.append(f"{name}: {spending(now.spent_usd, now.unconfirmed_usd)}.")
    return notes + _failures(name, sibling.findings)


def _failures(name: str, found: Findings) -> list[str]:
    return [f"{name}: {check.fact}" for check in found.checks().values() if check.failed]


def _by_trait(siblings: list[Sibling]) -> list[list[Sibling]]:
    """Studies that measure the same thing: one trait, mostly the same texts, all real or all simulated."""

    def alike(one: Sibling, other: Sibling) -> bool:
        if (one.trait_id, one.status.simulated) != (other.trait_id, other.status.simulated):
            return False
        shared, differing = _texts(one, other)
        return len(differing) < shared / 2

    sets: list[list[Sibling]] = []
    for sibling in siblings:
        if home := next((judges for judges in sets if alike(judges[0], sibling)), None):
            home.append(sibling)
        else:
            sets.append([sibling])
    return sets


def _panel_columns(count: int, taken: list[str]) -> list[str]:
    numbered = [f"panel_{n}" for n in range(1, count + len(taken) + 1) if f"panel_{n}" not in taken]
    return ["panel"] if count == 1 else numbered[:count]


def _row(sibling: Sibling, people: Judged | None, weight: float) -> dict[str, Any]:
    fit, scored = sibling.findings.overview, int(sibling.samples["score"].count())
    return {
        "study": sibling.name,
        "trait": sibling.trait,
        "model": sibling.model,
        "template": sibling.template,
        "state": sibling.status.state.value,
        "samples": scored,
        "judgments": fit.judgments,
        **_ends("reliability", Interval.of_reliability(fit.reliability, scored)),
        **_ends("position_effect", fit.position),
        "cost_usd": sibling.status.spent_usd,
        "unconfirmed_usd": sibling.status.unconfirmed_usd,
        **_agreement(sibling.judged, people),
        "agreement_with": people.name if people else None,
        "panel_weight": weight,
        "simulated": sibling.status.simulated,
    }


def _page(found: Comparison) -> bytes:
    studies, panels = found.studies, found.panels
    names = studies["study"].tolist()
    with_panels = pd.concat([studies, panels.rename(columns={"column": "study"})])
    totals = found.scores.filter(["total", "total_se", "total_final_grade"] if found.about_total else [])
    scores = found.scores[["ID", *with_panels["study"]]].join(totals)
    if column := found.pupil_column:
        scores["ID"] = found.scores[column].mask(found.scores[column].fillna("") == "", scores["ID"])

    def intervals(rows: pd.DataFrame, column: str) -> list[tuple[str, Interval]]:
        return [(name, Interval(*ends)) for name, *ends in rows[["study", *_ends(column)]].to_numpy()]

    between = {(row["a"], row["b"]): row for row in found.correlations.to_dict("records")}
    order = "total" if found.about_total else panels["column"][0] if len(panels) == 1 else names[0]
    shown = scores.sort_values(order, ascending=False).head(plots.MOST_ROWS)
    nav = {"summary": "Summary", "studies": "Studies", "correlations": "Correlations"}
    nav |= {"panel": "Panel"} if len(panels) else {}
    return fill(
        template_of(__file__),
        title=", ".join(names) if len(names) <= 3 else f"{len(names)} studies",
        simulated=bool(studies["simulated"].any()),
        nav=nav | {"scores": "Scores", "methods": "Methods"},
        studies=studies.to_dict("records"),
        samples=len(scores),
        notes=found.notes,
        grouped=found.grouped,
        conclusions=found.conclusions,
        about_total=found.about_total,
        differences=better_first(found.tests),
        p_text=p_text,
        panels=panels.to_dict("records"),
        reliability=plots.forest("Reliability", intervals(studies, "reliability"), neutral=None),
        agreement=plots.forest("Rank correlation", intervals(with_panels, "agreement"), neutral=None),
        position=plots.forest("Points for being shown first", intervals(studies, "position_effect")),
        between=between,
        scatter=len(names) == 2 and plots.scatter(names[0], scores[names[0]], names[1], scores[names[1]]),
        order=order,
        columns=list(scores),
        rows=without_nan(shown).to_numpy().tolist(),
        version=version("pairwise-pipeline"),
    ).encode(errors="replace")
