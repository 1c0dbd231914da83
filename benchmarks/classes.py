"""A class's features: grades in groups, a rubric's total and teachers' pairs, all simulated.

    python -m benchmarks.classes [--studies 100]

`make bench ONLY=classes` times them.
"""

import argparse
import random
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import pairwise_pipeline as pp
from benchmarks import measure
from benchmarks.decisions import THREE, Marker
from pairwise_pipeline.analyses.base import Options
from pairwise_pipeline.analyses.grades.held_out import qwk
from pairwise_pipeline.analyses.grades.placing import place, tested_on_marks
from pairwise_pipeline.analyses.people import People
from pairwise_pipeline.comparison.total import weighted
from pairwise_pipeline.publish.to_mark import choose_marks, choose_pairs
from pairwise_pipeline.ranking.judgments import Choice, Judgments
from pairwise_pipeline.ranking.scores import Texts, score
from simulation.yardstick import header, row


def scored(truth, group, rng, per_sample=12):
    """Random pairs within each group, judged by the model that the fit assumes."""
    n, rings = len(truth), [np.flatnonzero(group == g) for g in np.unique(group)] * (per_sample // 2)
    rings = [rng.permutation(ring) for ring in rings]
    first, second = np.concatenate(rings), np.concatenate([np.roll(ring, 1) for ring in rings])
    judged = _judged(truth, first, second, rng, group=group if group.any() else None)
    return replace(score(judged), texts=Texts(np.ones(n, int), np.arange(n), np.zeros(n, bool), np.arange(n)))


def _judged(truth, first, second, rng, **known):
    won = 1.0 * (rng.logistic(size=len(first)) < truth[first] - truth[second])
    return Judgments.of(pd.Index(map(str, range(len(truth)))), first, second, outcome=won, **known)


def groups(studies):
    header(
        "Groups × samples, marks",
        "QWK",
        "With one boundary for all",
        "Stated less real",
        "QWK covered",
        "Overstated",
    )
    marker = Marker(THREE, 0.9)
    for count, size, marks in ((2, 60, 30), (4, 30, 30), (10, 12, 30), (10, 30, 100)):
        found = []
        for seed in range(studies):
            rng, group = np.random.default_rng([seed, count]), np.arange(count).repeat(size)
            truth = 3 * (rng.normal(size=count)[group] + rng.normal(size=len(group)))
            scores, mark = scored(truth, group, rng), marker.mark(truth, rng)
            options = Options(levels=[1, 2, 3])
            given = np.where(np.isin(np.arange(len(mark)), choose_marks(scores, options, marks)), mark, -1)
            known = scores.score, scores.variance, given
            ours, plain = (place(options, [1, 2, 3], *known, each) for each in (group, 0 * group))
            # The real agreement is that with marks which are given afresh.
            afresh = np.array([marker.mark(truth, rng) for _ in range(20)])
            tables = (np.bincount((3 * afresh + each.level).ravel(), minlength=9) for each in (ours, plain))
            real, without = (qwk(table.reshape(3, 3)) for table in tables)
            said = tested_on_marks(ours, *known, group).qwk
            gap = ours.probability.mean() - (ours.level == afresh).mean()
            found.append((real, without, gap, said.lower <= real <= said.upper, said.lower > real))
        row(f"{count} × {size}, {marks}", *(f"{value:.2f}" for value in np.mean(found, axis=0)))


def totals(studies):
    header("σ of three traits, their correlation", "Totals covered")
    for sigmas, related in (((4, 3, 2), 0), ((4, 3, 2), 0.8), ((1, 1, 1), 0), ((1, 1, 1), 0.8)):
        covered, weights = [], np.array([2.0, 1, 1])
        for seed in range(studies):
            rng = np.random.default_rng([seed, 3])
            traits = related**0.5 * rng.normal(size=100) + (1 - related) ** 0.5 * rng.normal(size=(3, 100))
            traits = (traits - traits.mean(axis=1, keepdims=True)) / traits.std(axis=1, keepdims=True)
            fits = [scored(s * each, np.zeros(100, int), rng) for s, each in zip(sigmas, traits, strict=True)]
            total, variance = weighted(
                np.array([f.score for f in fits]), np.array([f.se for f in fits]), weights
            )
            covered.append(np.mean(np.abs(total - weights @ traits / 4) < 1.96 * variance**0.5))
        row(f"{sigmas}, {related}", f"{np.mean(covered):.3f}")


def pairs(studies):
    header(
        "People’s correlation with the model",
        "Pairs",
        "Passes",
        "Fails",
        "Passes, random pairs",
        "Fails, random pairs",
    )
    for related, count in product((1, 0.4, 0), (30, 60)):
        outcomes = []
        for seed in range(studies):
            rng = np.random.default_rng([seed, 4])
            truth = rng.normal(size=200)
            scores = scored(3 * truth, np.zeros(200, int), rng)
            theirs = 2 * (related * truth + (1 - related**2) ** 0.5 * rng.normal(size=200))
            ours = np.concatenate(choose_pairs(scores, [[]] * (count // 30), [], 30))
            anywhere = np.array([rng.choice(200, 2, replace=False) for _ in range(count)])
            for chosen in (ours, anywhere):
                people = score(_judged(theirs, *chosen.T, rng, choice=np.full(count, Choice.GIVEN)))
                outcomes.append(People.run(scores, Options(people=people), None).people_agreement().outcome)
        shares = (
            np.mean(np.array(outcomes[way::2]) == end) for way in (0, 1) for end in ("passed", "failed")
        )
        row(str(related), str(count), *(f"{share:.0%}" for share in shares))


def a_class(count):
    """Signed texts of 2 KB, and a roster in which a tenth of the given names are words of those texts."""
    rng, table = random.Random(2), measure.samples(count)
    words = sorted(set(" ".join(table["text"][:50]).split()))
    made_up = partial(rng.choices, "aeioubdfgklmnprstvzéñ")
    given = [rng.choice(words).strip('.,?"') if n % 10 == 0 else "".join(made_up(k=5)) for n in range(2000)]
    names = [f"{rng.choice(given)} {''.join(made_up(k=8))}".title() for _ in range(count)]
    table["text"] = [
        f"{name}\n\n{text} It’s {name.split()[0]}" for name, text in zip(names, table["text"], strict=True)
    ]
    return table, pd.DataFrame({"Student": names, "ID": table["ID"], "Class": "7B", "Essay": ""})


def speed(folder):
    for count in (30, 5_000, 20_000):
        (here := folder / str(count)).mkdir()
        table, roster = a_class(count)
        table.to_csv(samples := here / "samples.csv", index=False)
        roster.to_csv(listing := here / "roster.csv", index=False)
        times = []
        for name, more in (("plain", {}), ("class", {"roster": listing})):
            usual = {"provider": "sandbox", "sandbox": {"batch_seconds": 0, "sigma": 5}, "quiet": True}
            usual |= {"grades": {"shares": THREE, "levels": [1, 2, 3]}, "limits": {"budget_usd": 1000}}
            tries = []
            for attempt in range(3):
                study = pp.Study.create(here / f"{name}{attempt}", samples, **usual, **more)
                commands = (["estimate"], ["run", "--yes"])
                tries.append(
                    [measure.process(measure.PAIRWISE, *each, study.folder).cpu for each in commands]
                )
            times.append(np.min(tries, axis=0))
        for at, work in enumerate(("estimate", "run")):
            measure.row(
                f"`{work}`, roster of {count:,}", f"{times[1][at]:.1f} s", f"{times[0][at]:.1f} s without"
            )
        for work, *more in (
            ("assign", study.folder, "--judges", "Ann,Ben", "--marks", 15, "--pairs", 30),
            ("compare", study.folder, here / "plain0", "--weights", "2,1"),
        ):
            measure.row(
                f"`{work}`, roster of {count:,}",
                f"{measure.process(measure.PAIRWISE, work, *more).cpu:.1f} s",
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    for part in (groups, totals, pairs):
        part(parser.parse_args().studies)
