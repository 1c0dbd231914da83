"""Classes of pupils whose essays the sandbox judges, and whose true quality a test can therefore know."""

import numpy as np
import pandas as pd

from pairwise_pipeline.sandbox.judge import quality
from simulation.lab import Lab

LEVELS = ["WTS", "EXS", "GDS"]


def pupils(count, term="autumn", shift=0.0):
    """The same pupils each term. `shift` is their growth, in SDs."""
    rng = np.random.default_rng(count)
    ability = rng.normal(size=count)
    pool = sorted((f"An essay of {term}, number {n}." for n in range(12 * count)), key=quality)
    places = np.searchsorted([*map(quality, pool)], ability + shift)
    texts = [pool.pop(min(place * len(pool) // (12 * count), len(pool) - 1)) for place in places]
    table = pd.DataFrame({"ID": [f"{term[0]}{n:03}" for n in range(count)], "text": texts})
    table["true"] = table["text"].map(quality)
    table["mark"] = pd.cut(table["true"] + rng.normal(0, 0.3, count), [-9, -0.7, 0.7, 9], labels=LEVELS)
    table["student"] = [f"Pupil {n}" for n in range(count)]
    return table.astype({"mark": object})


def study_of(folder, table, **sections):
    lab = Lab(folder)
    lab.set(
        judge={"provider": "sandbox"},
        pairs={"design": "adaptive", "comparisons_per_sample": 12, "rounds": 2},
        sandbox={"sigma": 3},
    )
    lab.set(**sections)
    save(lab, table)
    return lab


def save(lab, table):
    table.to_csv(lab.folder / "samples.csv", index=False)
