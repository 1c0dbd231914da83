"""CPU time and peak memory of the fit beside choix, evalica and arena-rank, and of adaptive pairing.

    python -m benchmarks.fits [--peers-python PYTHON] [--parts-only]

Each measurement runs in its own process, with one BLAS thread. The clock starts once the imports are
done and the data are in the form that the library takes. Only our fit has a position effect and
standard errors: arena-rank's need a dense inverse, so they are left out, in its favour.

A second table shows what each special part of our fit is worth, by fitting without it.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

SIZES = [(10_000, 100_000), (100_000, 1_000_000)]
DENSE_UP_TO = 10_000
"""evalica holds an n × n matrix, which takes 80 GB at 100,000 samples."""
SHAPES = {
    "Adaptive, 40 samples": (40, None, 40),
    "Adaptive, 20,000 samples": (20_000, None, 20_000),
    "1,500 among 1,000 samples": (1_000, 1_500, 1_000),
    "40,000 among 20,000 samples": (20_000, 40_000, 20_000),
    "200,000 among 20,000 samples": (20_000, 200_000, 20_000),
    "2,400 in 300 groups of 4": (1_200, 2_400, 4),
}
"""The samples, the random pairs (None for a default study), and the size of each group."""
VARIANTS = ("As it is", "Newton steps only", "Coordinate steps only", "No blocks", "SciPy's ndtr")


def judgments(n: int, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """True scores, random pairs, and whether the first won."""
    rng = np.random.default_rng(1)
    truth, first = rng.normal(0, 2, n), rng.integers(n, size=count)
    second = (first + rng.integers(1, n, count)) % n
    return truth, first, second, rng.logistic(size=count) < truth[first] - truth[second] + 0.5


def ours(n, first, second, won) -> Callable:
    from pairwise_pipeline.ranking.fit import ep

    return lambda: ep.fit(n, first, second, won.astype(float)).score


def choix(n, first, second, won) -> Callable:
    import choix

    data = list(
        zip(np.where(won, first, second).tolist(), np.where(won, second, first).tolist(), strict=True)
    )
    # Its only pairwise method without an n × n matrix, at a tolerance far looser than its default.
    return lambda: choix.mm_pairwise(n, data, alpha=0.1, tol=1e-3)


def evalica(n, first, second, won) -> Callable:
    import evalica
    import pandas as pd

    xs, ys, index = first.tolist(), second.tolist(), pd.RangeIndex(n)
    winners = [evalica.Winner.X if each else evalica.Winner.Y for each in won]
    return lambda: evalica.bradley_terry(xs, ys, winners, index=index).scores.sort_index().to_numpy()


def arena_rank(n, first, second, won) -> Callable:
    import pandas as pd
    from arena_rank.models.bradley_terry import BradleyTerry
    from arena_rank.utils.data_utils import PairDataset

    frame = pd.DataFrame({"model_a": first, "model_b": second, "winner": np.where(won, "model_a", "model_b")})

    def fit() -> np.ndarray:
        dataset, model = PairDataset.from_pandas(frame), BradleyTerry(n)
        model.fit(dataset)
        return np.asarray(model.params["ratings"])

    return fit


FITS = {"pairwise-pipeline": ours, "choix": choix, "evalica": evalica, "arena-rank": arena_rank}


def measure_fit(name: str, n: int, count: int) -> dict[str, float]:
    truth, *data = judgments(n, count)
    fit = FITS[name](n, *data)
    start = time.process_time()
    scores = fit()
    seconds = time.process_time() - start
    ranks = [np.argsort(np.argsort(values)) for values in (truth, scores)]
    return {"seconds": seconds, "spearman": np.corrcoef(*ranks)[0, 1]}


def measure_study(n: int) -> dict[str, float]:
    """A default study on the essay judge: the time in pairing, and in the fit after each round."""
    from pairwise_pipeline.ranking.fit import ep
    from pairwise_pipeline.ranking.pairing.plan import Design
    from pairwise_pipeline.ranking.pairing.rounds import next_round
    from simulation.judges import Judge, run_study
    from simulation.yardstick import spearman

    spent = {"pairing": 0.0, "fits": 0.0}

    def timed(part: str, function: Callable, *arguments, **options):
        start = time.process_time()
        result = function(*arguments, **options)
        spent[part] += time.process_time() - start
        return result

    truth, ask = Judge(5, 2.45).draw(n, 1)
    fit, *_ = run_study(
        Design(), n, ask, partial(timed, "pairing", next_round), partial(timed, "fits", ep.fit)
    )
    return spent | {"spearman": spearman(truth, fit.score)}


def table_of(shape: str, answers: str) -> tuple[np.ndarray, tuple]:
    """The centred true scores of one of `SHAPES`, and the arguments for `fit_answers`."""
    from pairwise_pipeline.ranking.graph import centre, components
    from pairwise_pipeline.ranking.pairing.plan import Design
    from simulation.judges import Judge, run_study

    n, count, size = SHAPES[shape]
    truth, ask = Judge(5, 2.45, answers=answers).draw(n, 1)
    if count is None:
        return truth, (n, *run_study(Design(), n, ask)[1:])
    rng = np.random.default_rng(1)
    first = rng.integers(n, size=count)
    second = first - first % size + (first + rng.integers(1, size, count)) % size
    return centre(truth, components(n, first, second)), (n, first, second, ask(first, second))


def measure_parts(shape: str, answers: str) -> dict[str, list]:
    """For each of `VARIANTS`: the best CPU time of three, whether it settled, and the scores covered."""
    from unittest.mock import patch

    from scipy.special import ndtr

    from pairwise_pipeline.ranking.fit import ep, likelihood, solver
    from pairwise_pipeline.ranking.model import Z_95
    from simulation.judges import fit_answers

    def solver_with(**attributes):
        def make(*arguments, **options):
            made = solver.Solver(*arguments, **options)
            vars(made).update(attributes)
            return made

        return patch.object(ep, "Solver", make)

    def scipy_normal(x):
        return np.exp(-0.5 * x * x) * np.float32((2 * np.pi) ** -0.5), ndtr(x)

    changes = (
        solver_with(),
        solver_with(newton=True),
        solver_with(newton=False),
        solver_with(blocks=None),
        patch.object(likelihood, "normal", scipy_normal),
    )
    (truth, table), figures = table_of(shape, answers), {}
    for name, change in zip(VARIANTS, changes, strict=True):
        times = []
        with change:
            for _ in range(3):
                start = time.process_time()
                fit = fit_answers(*table)
                times.append(time.process_time() - start)
        covered = (np.abs(fit.score - truth) < Z_95 * fit.se)[fit.component > 0].mean()
        figures[name] = [min(times), fit.converged, covered]
    return figures


def print_parts(required: Callable) -> None:
    print("Each cell has the CPU time, and the share of 95% intervals that hold the true score.\n")
    print(f"| Pairs | Answers | {' | '.join(VARIANTS)} |\n{'|---' * (len(VARIANTS) + 2)}|")
    for answers, shape in product(("verdicts", "log-odds"), SHAPES):
        figures, cells = required("parts", shape, answers), []
        for name in VARIANTS:
            seconds, settled, covered = figures[name]
            spent = f"{seconds:.3f} s" if name == VARIANTS[0] else f"{seconds / figures[VARIANTS[0]][0]:.2f}×"
            cells.append(f"{spent}, {covered:.2f}" + ("" if settled else ", unsettled"))
        print(f"| {shape} | {answers} | {' | '.join(cells)} |", flush=True)


def in_subprocess(python: str, limit: float, *job: object) -> dict[str, float] | str:
    """The job's figures, or why there are none."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    command = [python, "-m", "benchmarks.fits", "--job", json.dumps(job)]
    try:
        done = subprocess.run(
            command,
            env=environment,
            cwd=Path(__file__).parents[1],
            capture_output=True,
            text=True,
            timeout=limit,
        )
    except subprocess.TimeoutExpired:
        return f"stopped after {limit:.0f} s"
    if done.returncode:
        return f"failed: {(done.stderr.strip().splitlines() or ['killed'])[-1][:80]}"
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers-python", default=sys.executable, help="a Python that has the three peers")
    parser.add_argument("--limit", type=float, default=120, help="seconds that one measurement may take")
    parser.add_argument("--parts-only", action="store_true", help="print only the second table")
    parser.add_argument("--job", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        kind, *arguments = options.job
        figures = {"fit": measure_fit, "study": measure_study, "parts": measure_parts}[kind](*arguments)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(json.dumps(figures | {"megabytes": peak / 1e6}))
        return

    def required(*job: object) -> dict[str, float]:
        result = in_subprocess(sys.executable, options.limit, *job)
        return sys.exit(f"Our own measurement {result}") if isinstance(result, str) else result

    if options.parts_only:
        print_parts(required)
        return
    print("| Work | By | CPU s | × ours | Peak MB | Spearman with the truth |\n|---|---|---|---|---|---|")

    def report(work: str, name: str, result: dict[str, float] | str, key: str, unit: float) -> None:
        if isinstance(result, str):
            cells = f"{result} | | |"
        else:
            cells = f"{result[key]:.3f} | {result[key] / unit:.2f} | {result['megabytes']:,.0f} | "
            cells += f"{result['spearman']:.3f}"
        print(f"| {work} | {name} | {cells} |", flush=True)

    for n, count in SIZES:
        own = required("fit", "pairwise-pipeline", n, count)
        for name, fit in FITS.items():
            if fit is evalica and n > DENSE_UP_TO:
                result = "not run: needs an n × n matrix"
            else:
                result = (
                    own
                    if fit is ours
                    else in_subprocess(options.peers_python, options.limit, "fit", name, n, count)
                )
            report(f"Fit {n:,} samples, {count:,} judgments", name, result, "seconds", own["seconds"])
    study = required("study", 100_000)
    for part in ("fits", "pairing"):
        report("Adaptive study of 600,000 requests", f"our {part}", study, part, study["fits"])
    print()
    print_parts(required)


if __name__ == "__main__":
    main()
