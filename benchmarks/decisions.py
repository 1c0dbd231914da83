"""Whether grades, their probabilities, the audit and growth can be trusted.

    python -m benchmarks.decisions [grades] [anchors] [audit] [growth] [speed] [--studies 200]
    python -m benchmarks.decisions --real LOG_ODDS.csv PEOPLE.csv

Everything is seeded, and all but --real is simulated. docs/evidence.md explains the tables.
"""

import argparse
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from pairwise_pipeline.analyses.audit.effects import audit
from pairwise_pipeline.analyses.grades.boundaries import from_marks, from_shares, worth_marking
from pairwise_pipeline.analyses.grades.held_out import accuracy, held_out_grades
from pairwise_pipeline.analyses.growth import growth_errors, mean_growth
from pairwise_pipeline.ranking.model import Z_95
from pairwise_pipeline.ranking.pairing.plan import Design
from simulation.judges import Judge, run_study
from simulation.yardstick import header, row

SAMPLES = 400
RANKINGS = 40
"""Fitted studies for each judge. They are marked afresh for each of the simulated studies."""
BANDS = [0, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.01]

JUDGES = {
    "essay": Judge(5, 2.45),
    "σ 2": Judge(2, 0.5),
    "σ 1": Judge(1, 0.5),
    "heavy-tailed scores": Judge(3, 0.5, heavy_scores=True),
    "5% random answers": Judge(3, 0.5, lapse=0.05),
    "favours the second": Judge(3, -1.5),
}


@dataclass(frozen=True)
class Marker:
    """Sees quality with noise, at this correlation, and uses the levels in these shares."""

    shares: tuple[float, ...]
    correlation: float
    slips: float = 0.0
    """The share of marks that belong to some other sample."""
    severity: float = 0.0
    """The SD of five markers' severities, in SDs of quality."""

    def mark(self, quality, rng):
        n = len(quality)
        seen = self.correlation * quality / quality.std() + rng.normal(0, (1 - self.correlation**2) ** 0.5, n)
        seen += rng.normal(0, self.severity, 5)[rng.integers(5, size=n)]
        marks = np.searchsorted(np.quantile(seen, np.cumsum(self.shares)[:-1]), seen)
        return np.where(rng.random(n) < self.slips, rng.permutation(marks), marks)


THREE, SIX = (0.2, 0.6, 0.2), (0.04, 0.16, 0.3, 0.3, 0.16, 0.04)
TUNED = [
    ("essay", "3 levels, r 0.85", Marker(THREE, 0.85)),
    ("essay", "3 levels, r 0.99", Marker(THREE, 0.99)),
    ("essay", "6 levels, r 0.85", Marker(SIX, 0.85)),
    ("σ 2", "3 levels, r 0.7", Marker(THREE, 0.7)),
    ("σ 1", "4 levels, r 0.9", Marker((0.1, 0.3, 0.4, 0.2), 0.9)),
]
UNTUNED = [
    ("heavy-tailed scores", "4 levels, r 0.9", Marker((0.25,) * 4, 0.9)),
    ("5% random answers", "3 skewed levels, r 0.9", Marker((0.3, 0.58, 0.12), 0.9)),
    ("favours the second", "5 levels, r 0.95, 5% slips", Marker((0.1, 0.25, 0.3, 0.25, 0.1), 0.95, 0.05)),
    ("favours the second", "pass or fail, five markers", Marker((0.35, 0.65), 0.9, severity=0.3)),
]


@cache
def ranking(judge, seed):
    truth, ask = JUDGES[judge].draw(SAMPLES, seed)
    return truth, run_study(Design(seed=seed), SAMPLES, ask)[0]


def marked_studies(judge, marker, studies):
    for seed in range(studies):
        truth, fit = ranking(judge, seed % RANKINGS)
        rng = np.random.default_rng([seed, 7])
        yield fit.score, fit.variance, marker.mark(truth, rng), rng


def only(marks, chosen):
    return np.where(np.isin(np.arange(len(marks)), chosen), marks, -1)


def anchors_for(score, variance, levels, count):
    return worth_marking(score, variance, np.full(len(score), -1), levels, np.ones(len(score), bool), count)


def kappa(a, b):
    """QWK by its identity with Lin's concordance, which shares no code with the product's."""
    return 1 - np.mean((a - b) ** 2) / (a.var() + b.var() + (a.mean() - b.mean()) ** 2)


def ordinal_regression(score, mark):
    """The likeliest level under a proportional-odds fit to the point scores, by maximum likelihood."""
    used, level = np.unique(mark[mark >= 0], return_inverse=True)
    place = score / score.std()

    def chances(values, place):
        cuts = np.cumsum(np.r_[values[1], np.exp(values[2:])])
        return np.diff(expit(cuts - values[0] * place[:, None]), prepend=0, append=1)

    def loss(values):
        return -np.log(chances(values, place[mark >= 0])[np.arange(len(level)), level] + 1e-12).sum()

    best = minimize(loss, np.r_[2, -2, np.full(len(used) - 2, 0.5)], method="L-BFGS-B").x
    return used[chances(best, place).argmax(axis=1)]


def cross_validated(score, variance, mark, levels):
    unused = from_marks(score, variance, mark, levels).unused
    held_out = held_out_grades(
        score, mark, lambda rest: from_marks(score, variance, rest, levels, unused=unused).grade(score)
    )
    return accuracy(score, mark, held_out, levels)


def gaps(probability, hit):
    """Stated less real, in each band that holds at least 1% of the samples."""
    band = np.digitize(probability, BANDS) - 1
    return [
        f"{np.mean((probability - hit)[band == at]):+.2f} ({np.mean(band == at):.0%})"
        if np.mean(band == at) >= 0.01
        else ""
        for at in range(len(BANDS) - 1)
    ]


def grades(studies):
    bands, accuracy, pooled = [], [], []
    for judge, name, marker in TUNED + UNTUNED:
        levels, stated, figures = len(marker.shares), [], []
        for score, variance, marks, rng in marked_studies(judge, marker, studies):
            held = []
            for chosen in (anchors_for(score, variance, levels, 40), rng.permutation(SAMPLES)[:40]):
                mark = only(marks, chosen)
                grading, rest = from_marks(score, variance, mark, levels), mark < 0
                grade, told = grading.grade(score), cross_validated(score, variance, mark, levels)
                real = kappa(grade[rest], marks[rest])
                held.append(told.qwk.lower <= real <= told.qwk.upper)
            hit, plain = (grade == marks)[rest], ordinal_regression(score, mark)[rest]
            stated.append([grading.probability(score, variance)[rest], hit, grade[rest]])
            exact = [hit.mean(), np.mean(plain == marks[rest])]
            figures.append([real, kappa(plain, marks[rest]), told.qwk.value, *held[::-1], *exact])
        probability, hit, grade = np.hstack(stated)
        pooled.append([probability, hit])
        by_grade = max((np.mean((probability - hit)[grade == level]) for level in range(levels)), key=abs)
        bands.append([judge, name, *gaps(probability, hit), f"{by_grade:+.2f}"])
        accuracy.append([judge, name, *(f"{mean:.3f}" for mean in np.mean(figures, axis=0))])
    header("Judge", "Markers", *(f"From {low}" for low in BANDS[:-1]), "Worst grade")
    for cells in bands:
        row(*cells)
    row("All", "", *gaps(*np.hstack(pooled)), "")
    row("All not tuned on", "", *gaps(*np.hstack(pooled[len(TUNED) :])), "")
    for judge in JUDGES:
        stated = []
        for truth, fit in (ranking(judge, seed) for seed in range(RANKINGS)):
            grading = from_shares(fit.score, fit.variance, THREE)
            hit = grading.grade(fit.score) == np.searchsorted(np.quantile(truth, [0.2, 0.8]), truth)
            stated.append([grading.probability(fit.score, fit.variance), hit])
        row(judge, "a curve", *gaps(*np.hstack(stated)), "")
    held = ("Interval holds it", "The same, with anchors")
    header("Judge", "Markers", "QWK", "Regression's", "Reported", *held, "Exact", "Regression's")
    for cells in accuracy:
        row(*cells)


def anchors(studies):
    """The worth is the random marks that leave as many grades unlike those that 400 marks would give."""
    header("Judge", "Markers", "QWK, 30 anchors", "45 random", "Worth", "A level missed", "By 30 random")
    sizes = [20, 30, 45, 60]
    for judge, name, marker in TUNED + UNTUNED:
        levels, figures = len(marker.shares), []
        for score, variance, marks, rng in marked_studies(judge, marker, 2 * studies):
            order, settled = rng.permutation(SAMPLES), from_marks(score, variance, marks, levels).grade(score)
            for chosen in (anchors_for(score, variance, levels, 30), *(order[:size] for size in sizes)):
                mark = only(marks, chosen)
                grade = from_marks(score, variance, mark, levels).grade(score)
                missed = len(set(marks[chosen])) < levels
                figures.append([kappa(grade[mark < 0], marks[mark < 0]), np.mean(grade != settled), missed])
        qwk, unlike, missed = np.reshape(figures, (-1, 1 + len(sizes), 3)).mean(axis=0).T
        worth = np.exp(np.polyval(np.polyfit(np.log(unlike[1:]), np.log(sizes), 1), np.log(unlike[0])))
        row(
            judge,
            name,
            f"{qwk[0]:.3f}",
            f"{qwk[3]:.3f}",
            round(worth),
            f"{missed[0]:.0%}",
            f"{missed[2]:.0%}",
        )


def as_factors(*groups):
    """The audit's columns, named "0", "1" and so on."""
    return pd.DataFrame({str(at): each for at, each in enumerate(groups)}, dtype="str")


def audited(judge, marker, seed, *, group_bias=0.0, length_bias=0.0, gap=0.5, taste=0.0):
    """Two groups that truly differ by `gap`, four that differ too, and length that goes with quality."""
    rng = np.random.default_rng([seed, 11])
    two, four = rng.integers(2, size=SAMPLES), rng.choice(4, SAMPLES, p=[0.55, 0.25, 0.12, 0.08])
    quality = rng.normal(size=SAMPLES) + gap * two + np.array([0.3, 0, -0.5, -0.3])[four]
    quality /= quality.std()
    size = 0.5 * quality + rng.normal(0, 0.75**0.5, SAMPLES)
    seen = judge.spread * (quality + group_bias * two + length_bias * size + rng.normal(0, taste, SAMPLES))
    fit = run_study(Design(seed=seed), SAMPLES, asking(judge, seen, rng))[0]
    marks, lengths = marker.mark(quality, rng), (2000 * np.exp(0.4 * size)).astype(int)
    for count in (SAMPLES, 100, 40):
        mark = only(marks, anchors_for(fit.score, fit.variance, len(marker.shares), count))
        effects = audit(
            fit.score, fit.variance, np.where(mark < 0, np.nan, mark), lengths, as_factors(two, four)
        )
        yield {effect.factor for effect in effects if effect.flagged}


def asking(judge, truth, rng):
    def ask(first, second):
        wins = rng.logistic(size=len(first)) < truth[first] - truth[second] + judge.position
        return np.where(rng.random(len(first)) < judge.lapse, rng.random(len(first)) < 0.5, wins) * 1.0

    return ask


def audits(studies):
    header("Judge", "Markers", "Planted", "Flagged, all marked", "100 marked", "40 marked")
    cases = [
        ("essay", "6 levels, r 0.8", Marker(SIX, 0.8)),
        ("5% random answers", "3 levels, r 0.85, five markers", Marker(THREE, 0.85, severity=0.2)),
    ]
    planted = {
        "+0.5 SD for the stronger group": ({"group_bias": 0.5}, {"0"}),
        "−0.5 SD for the stronger group": ({"group_bias": -0.5}, {"0"}),
        "0.5 SD for each SD of length": ({"length_bias": 0.5}, {"length"}),
        "Nothing; groups 1 SD apart": ({"gap": 1}, {"length", "0", "1"}),
        "Nothing; a judge with its own taste": ({"taste": 0.6}, {"length", "0", "1"}),
    }
    for judge, name, marker in cases:
        for what, (options, sought) in planted.items():
            flags = [
                [bool(found & sought) for found in audited(JUDGES[judge], marker, seed, **options)]
                for seed in range(studies // 2)
            ]
            row(judge, name, what, *(f"{share:.0%}" for share in np.mean(flags, axis=0)))


def linked_study(design, old, ask):
    """A study of as many samples as the old one has, round by round as the pipeline runs it."""
    n = len(old.score)
    known = np.append(np.full(n, np.nan), old.score), np.append(np.full(n, np.nan), old.se)
    return run_study(design, 2 * n, ask, known=known)[0].part(np.arange(n))


def two_terms(judge, growth, seed, n=SAMPLES):
    """The same students twice. Each grows by `growth` SDs on average, give or take 0.4."""
    rng = np.random.default_rng([seed, 13])
    before = judge.draw(n, seed)[0]
    after = before + judge.spread * (growth + rng.normal(0, 0.4, n))
    old = run_study(Design(seed=seed), n, asking(judge, before, rng))[0]
    new = linked_study(Design(seed=seed), old, asking(judge, np.append(after, before), rng))
    found, se = new.score - old.score, growth_errors(old.score, old.se, new.score, new.se)
    cohort, real = mean_growth(found, se, new.cohort.se, n), after - before
    # A judge that departs from the model has a unit of its own: that in which the old scores are unbiased.
    on_old_scale = real.mean() / np.polyfit(old.score, before, 1)[0]
    held = [cohort.lower <= truth <= cohort.upper for truth in (real.mean(), on_old_scale)]
    return cohort.value, real.mean(), on_old_scale, *held, np.mean(np.abs(found - real) < Z_95 * se)


def growths(studies):
    covered = ("Cohort covered", "In the old scale's unit", "Students covered")
    header("Judge", "Samples", "Growth in SDs", "Bias", "In the old scale's unit", *covered)
    cases = [(judge, SAMPLES, 0.5) for judge in JUDGES] + [("essay", SAMPLES, 1.5), ("essay", 30, 0.5)]
    for judge, n, growth in cases:
        figures = np.array([two_terms(JUDGES[judge], growth, seed, n) for seed in range(studies // 2)]).T
        errors = [(figures[0] - real) / real.mean() for real in figures[1:3]]
        biases = [f"{error.mean():+.1%} ± {error.std() / len(error) ** 0.5:.1%}" for error in errors]
        row(judge, n, growth, *biases, *(f"{each.mean():.3f}" for each in figures[3:]))


def speed(_):
    header("100,000 samples, 6 levels, three audit columns with 36 groups", "CPU seconds")
    rng, n = np.random.default_rng(0), 100_000
    score, variance = rng.normal(0, 4, n), rng.uniform(0.8, 2, n)
    marks, factors = (
        Marker(SIX, 0.8).mark(score, rng),
        as_factors(*(rng.integers(k, size=n) for k in (2, 4, 30))),
    )
    for count in (40, n):
        mark, start = only(marks, np.arange(count)), time.process_time()
        from_marks(score, variance, mark, 6).probability(score, variance)
        cross_validated(score, variance, mark, 6)
        audit(
            score,
            variance,
            np.where(mark < 0, np.nan, mark),
            rng.integers(500, 4000, n),
            factors,
        )
        row(f"{count:,} marked", f"{time.process_time() - start:.2f}")


def real(log_odds, people, studies):
    """A default study on a real model's answers. People's ratings are cut into negative, mixed, positive."""
    ratings = pd.read_csv(people, index_col="ID")["rating"]
    table = pd.read_csv(log_odds).pivot(index="ID1", columns="ID2", values="log_odds")
    wins = (table.loc[ratings.index, ratings.index].to_numpy() > 0) * 1.0
    header(
        "Levels", "Marked", "QWK", "Exact", "Adjacent", "QWK on the rest", "Regression's", "Stated", "Real"
    )
    designs = [Design(seed=seed) for seed in range(studies // 4)]
    fits = [run_study(design, len(wins), lambda a, b: wins[a, b])[0] for design in designs]
    for cuts in ([-1, 1], [-2, -1, 1, 2]):
        marks, levels = np.searchsorted(cuts, ratings.to_numpy()), len(cuts) + 1
        for count in (len(marks), 30):
            told, rest = [], []
            for fit in fits:
                mark = only(marks, anchors_for(fit.score, fit.variance, levels, count))
                found = cross_validated(fit.score, fit.variance, mark, levels)
                told.append([list(vars(each).values()) for each in (found.qwk, found.exact, found.adjacent)])
                if (out := mark < 0).any():
                    grading = from_marks(fit.score, fit.variance, mark, levels)
                    grade, plain = grading.grade(fit.score)[out], ordinal_regression(fit.score, mark)[out]
                    stated = grading.probability(fit.score, fit.variance)[out].mean()
                    hits = np.mean(grade == marks[out])
                    rest.append([kappa(grade, marks[out]), kappa(plain, marks[out]), stated, hits])
            cells = ["{:.2f} ({:.2f} to {:.2f})".format(*each) for each in np.mean(told, axis=0)]
            row(levels, count, *cells, *([f"{x:.2f}" for x in np.mean(rest, axis=0)] if rest else [""] * 4))


TABLES = {"grades": grades, "anchors": anchors, "audit": audits, "growth": growths, "speed": speed}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", help=", ".join(TABLES))
    parser.add_argument("--real", type=Path, nargs=2, help="ID1, ID2, log_odds of all pairs; and ID, rating")
    parser.add_argument("--studies", type=int, default=200)
    options = parser.parse_args()
    if set(options.tables) - set(TABLES):
        parser.error(f"the tables are {', '.join(TABLES)}")
    for name in options.tables or ([] if options.real else TABLES):
        TABLES[name](options.studies)
    if options.real:
        real(*options.real, options.studies)


if __name__ == "__main__":
    main()
