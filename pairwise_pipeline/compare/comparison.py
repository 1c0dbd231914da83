"""Comparing studies of the same samples."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pairwise_pipeline.compare.page import conclusions, render_comparison
from pairwise_pipeline.compare.panel import combine
from pairwise_pipeline.compare.siblings import Sibling, read_siblings
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ranking.correlation import agreement, correlations, differences, reliability_interval
from pairwise_pipeline.ranking.model import Floats, Ints
from pairwise_pipeline.report.checks import counted, run_checks
from pairwise_pipeline.study.study import locate
from pairwise_pipeline.study.table_files import beside, csv_bytes, write_atomically
from pairwise_pipeline.wording import some_of

FOLDER = "comparison"
_ESTIMATE = ("n", "value", "lower", "upper")
_AGREEMENT = ("marked", "agreement", "agreement_lower", "agreement_upper")


@dataclass(frozen=True, repr=False)
class Comparison:
    # One row per sample: ID, a column named after each study, and then any panel's.
    scores: pd.DataFrame
    # One row per study.
    studies: pd.DataFrame
    # One row per two studies: a, b, and Spearman's correlation of their scores.
    correlations: pd.DataFrame
    # One row per two studies of one trait: a's agreement with people less b's, with the paired test.
    differences: pd.DataFrame
    # One row per trait that studies share.
    panels: pd.DataFrame
    notes: list[str]
    grouped: bool

    @property
    def conclusions(self) -> list[str]:
        """What the paired tests show, in words."""
        return conclusions(self.differences)

    def write(self, folder: Any) -> list[str]:
        """Write scores.csv, studies.csv and report.html. Returns what to say of any that is locked."""
        folder = locate(folder)
        files = {
            "studies.csv": csv_bytes(self.studies),
            "scores.csv": csv_bytes(self.scores),
            "report.html": render_comparison(**vars(self)),
        }
        if any((folder / name).exists() for name in (*files, "study.toml")) and not _is_comparison(folder):
            raise InputError(
                f"{folder} holds a study, or files that would be overwritten. Name another folder."
            )
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for name, data in files.items():
            write_atomically(folder / name, data)
        return [
            f"{name} is open in another program, so the new one is {beside(folder / name).name}."
            for name in files
            if beside(folder / name).exists()
        ]

    def brief(self) -> pd.DataFrame:
        """The main columns of `studies`."""
        columns = ["study", "trait", "model", "reliability", "agreement", "position_effect", "cost_usd"]
        return self.studies[columns].dropna(axis="columns", how="all").round(dict.fromkeys(columns[3:6], 2))

    def __repr__(self) -> str:
        simulated = (
            ["SIMULATED: the sandbox judged, and no model."] if self.studies["simulated"].any() else []
        )
        return "\n".join([*simulated, self.brief().to_string(index=False), *self.conclusions, *self.notes])


def _is_comparison(folder: Any) -> bool:
    file = folder / "studies.csv"
    return bool(file.exists() and b"panel_weight" in file.read_bytes()[:1000])


@dataclass
class _Findings:
    """What is found trait by trait."""

    # By study.
    more: dict[str, dict[str, Any]] = field(default_factory=dict)
    differences: list[dict[str, Any]] = field(default_factory=list)
    panels: list[dict[str, Any]] = field(default_factory=list)
    panel_scores: list[Floats] = field(default_factory=list)


def compare(folders: Sequence[Any]) -> Comparison:
    """From each study's published scores. Nothing is sent, and no study changes."""
    siblings = read_siblings(folders)
    ids = pd.Index(pd.concat([each.samples.index.to_series() for each in siblings]).unique()).sort_values()
    siblings = [replace(each, samples=each.samples.reindex(ids)) for each in siblings]
    notes = [note for each in siblings for note in _notes(each, siblings[0])]
    grouped = [each.samples["group"].astype("str") for each in siblings if "group" in each.samples]
    groups = pd.concat(grouped, axis="columns").bfill(axis="columns").iloc[:, 0] if grouped else None
    codes = None if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]

    found = _Findings()
    for judges in _by_trait(siblings):
        _compare_judges(judges, codes, found)
    names = [each.name for each in siblings]
    panels = pd.DataFrame(found.panels, columns=["trait", "studies", "assumed", *_AGREEMENT])
    panels.insert(0, "column", _panel_columns(len(panels), names))
    columns = dict(
        zip([*names, *panels["column"]], [*map(_score, siblings), *found.panel_scores], strict=True)
    )
    pairs = correlations([columns[name] for name in names], codes)
    return Comparison(
        scores=pd.DataFrame({"ID": ids, **columns}),
        studies=pd.DataFrame([_row(each, found.more[each.name]) for each in siblings]),
        correlations=pd.DataFrame(
            [{"a": names[a], "b": names[b], **asdict(rho)} for (a, b), rho in pairs.items() if rho],
            columns=["a", "b", *_ESTIMATE],
        ),
        differences=pd.DataFrame(found.differences, columns=["a", "b", *_ESTIMATE, "p_value"]),
        panels=panels,
        notes=notes,
        grouped=groups is not None,
    )


def _score(sibling: Sibling, column: str = "score") -> Floats:
    return sibling.samples[column].to_numpy(np.float64, na_value=np.nan)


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
            f"{some_of(differing)}."
        )
    if missing := int(sibling.samples["score"].isna().sum()):
        notes.append(f"{name} has no score for {missing:,} of the {len(sibling.samples):,} samples.")
    if now.provisional:
        notes.append(f"{name} is provisional: {now.answered:,} of {now.planned:,} requests are answered.")
    checks = run_checks(sibling.summary, complete=not now.provisional).values()
    return notes + [f"{name}: {found.fact}" for found in checks if found.failed]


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


def _compare_judges(judges: list[Sibling], groups: Ints | None, found: _Findings) -> None:
    """All are held against the same marks, which are the first that any of them has."""
    marker = next((each for each in judges if each.people_source), None)
    people, scores = _score(marker, "people") if marker else None, list(map(_score, judges))

    def with_people(score: Floats) -> dict[str, Any]:
        rho = None if people is None else agreement(score, people, groups)
        return dict(
            zip(_AGREEMENT, asdict(rho).values() if rho else (0, np.nan, np.nan, np.nan), strict=True)
        )

    for each, score in zip(judges, scores, strict=True):
        source = marker.people_source if marker else None
        found.more[each.name] = with_people(score) | {"agreement_with": source, "panel_weight": np.nan}
    if len(judges) < 2:
        return
    if people is not None:
        found.differences += [
            asdict(each) | {"a": judges[each.a].name, "b": judges[each.b].name}
            for each in differences(scores, people, groups)
        ]
    # A score on an anchored scale is not centred on zero, as the panel needs it to be.
    centred = [score - np.nanmean(score) for score in scores]
    panel = combine(centred, [_score(each, "se") for each in judges], groups, people)
    for each, weight in zip(judges, panel.weight.tolist(), strict=True):
        found.more[each.name]["panel_weight"] = weight
    found.panel_scores.append(panel.score)
    about = {"trait": judges[0].trait, "studies": [each.name for each in judges], "assumed": panel.assumed}
    found.panels.append(about | with_people(panel.score))


def _panel_columns(count: int, taken: list[str]) -> list[str]:
    numbered = [f"panel_{n}" for n in range(1, count + len(taken) + 1) if f"panel_{n}" not in taken]
    return ["panel"] if count == 1 else numbered[:count]


def _row(sibling: Sibling, more: dict[str, Any]) -> dict[str, Any]:
    summary, scored = sibling.summary, int(sibling.samples["score"].count())
    lower, upper = reliability_interval(summary["reliability"], scored)
    position = summary["position"] or dict.fromkeys(("value", "lower", "upper"), np.nan)
    return {
        "study": sibling.name,
        "trait": sibling.trait,
        "model": sibling.model,
        "template": sibling.template,
        "state": sibling.status.state.value,
        "samples": scored,
        "judgments": summary["judgments"],
        "reliability": summary["reliability"],
        "reliability_lower": lower,
        "reliability_upper": upper,
        "position_effect": position["value"],
        "position_effect_lower": position["lower"],
        "position_effect_upper": position["upper"],
        "cost_usd": sibling.status.spent_usd,
        **more,
        "simulated": sibling.status.simulated,
    }
