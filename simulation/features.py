"""Whole studies on the sandbox with any choice of features, held against the truth that was planted."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from pairwise_pipeline.sandbox.judge import quality
from simulation.lab import Lab

DESIGNS = ("adaptive", "balanced", "random", "all", "file")
ANSWERS = {"verdicts": {}, "log-odds": {"logprobs": True}, "margins": {"template": "graded"}}
OPTIONS = ("groups", "systems", "old scale", "top", "grades", "people")
FEATURES = (*DESIGNS, *ANSWERS, *OPTIONS)
REFUSED = ({"groups", "old scale"},)
POSITION, TOP, LEVELS = 0.5, 8, [1, 2, 3]


def pairs_of_features():
    """Every two that a study could ask for together. It has only one design, and one kind of answer."""
    every = map(set, combinations(FEATURES, 2))
    return [pair for pair in every if not (pair <= set(DESIGNS) or pair <= set(ANSWERS))]


def pupils(n, term, seed):
    """The same pupils each term, with the true quality of their essays. They gain half an SD by spring."""
    rng = np.random.default_rng([seed, n])
    ability = rng.normal(size=n) + (term == "spring") * (0.5 + 0.3 * rng.normal(size=n))
    pool = sorted((f"An essay of {term} {seed}, number {k}." for k in range(20 * n)), key=quality)
    known = [*map(quality, pool)]
    places = np.minimum(np.searchsorted(known, ability), len(pool) - 1)
    # The texts differ even where two pupils' places do not.
    table = pd.DataFrame(
        {"ID": [f"p{k:03}" for k in range(n)], "text": [pool.pop(min(at, len(pool) - 1)) for at in places]}
    )
    true = table["text"].map(quality)
    return table.assign(
        true=true,
        task=np.arange(n) % 2,
        school=np.where(true - true.mean() + 2 * rng.normal(size=n) > 0, "North", "South"),
        mark=np.digitize(true + 0.3 * rng.normal(size=n), [-0.3, 0.9]) + 1,
        earlier=true + 0.3 * rng.normal(size=n),
    )


def planted(folder, features, n, seed, sigma=3.0, term="spring"):
    """A study that is ready to run, and its samples. The `file` design has matched neighbours."""
    lab, table, rng = Lab(folder / term), pupils(n, term, seed), np.random.default_rng(seed)
    design = next((name for name in DESIGNS if name in features), "adaptive")
    answers = next((name for name in ANSWERS if name in features), "verdicts")
    table.to_csv(lab.folder / "samples.csv", index=False)
    lab.set(
        samples={"id_column": "ID", "text_column": "text"},
        judge={"provider": "sandbox", "reasoning": "none", **ANSWERS[answers]},
        pairs={"design": design, "comparisons_per_sample": 12, "seed": seed},
        sandbox={"sigma": sigma, "position_bias": POSITION, "batch_seconds": 0, "seed": seed},
    )
    if design == "file":
        fields = table.sort_values("earlier").groupby(table["task"] * ("groups" in features))["ID"].agg(list)
        reach = 4 if len(fields[0]) < 50 else 6
        listed = [(a, b) for ids in fields for at, a in enumerate(ids) for b in ids[at + 1 :][:reach]]
        pd.DataFrame(listed, columns=["ID1", "ID2"]).to_csv(lab.folder / "pairs.csv", index=False)
        lab.set(pairs={"path": "pairs.csv"})
    if "people" in features:
        first = rng.integers(n, size=6 * n)
        second = (first + rng.integers(1, n, 6 * n)) % n
        won = rng.logistic(size=6 * n) < 2 * (table["true"].values[first] - table["true"].values[second])
        sides = {"ID1": table["ID"].values[first], "ID2": table["ID"].values[second]}
        judged = pd.DataFrame(sides | {"first_wins": 1 * won, "judge": np.resize(list("ABC"), 6 * n)})
        judged.to_csv(lab.folder / "people.csv", index=False)
    if "old scale" in features and not (folder / "autumn").exists():
        planted(folder, {answers, "balanced"}, n, seed, sigma, "autumn")[0].finish()
    settings = {
        "groups": {"samples": {"group_column": "task"}},
        "systems": {"samples": {"system_column": "school"}},
        "old scale": {"scale": {"anchor": "../autumn", "match_column": "ID"}},
        "top": {"pairs": {"top": TOP}},
        "grades": {"samples": {"reference_column": "mark"}, "grades": {"levels": LEVELS}},
        "people": {"people": {"path": "people.csv"}},
    }
    for name in features & set(settings):
        lab.set(**settings[name])
    return lab, table


def measured(folder, features, n, seed, sigma=3.0):
    """Run the study. All but its reliability are Spearman's correlations, or shares that should be near 1."""
    lab, table = planted(folder, features, n, seed, sigma)
    assert lab.finish().state == "complete"
    scores, true = lab.table("scores").set_index("ID").loc[table["ID"]].reset_index(), sigma * table["true"]
    with lab.open() as study:
        found = {"reliability": study.ledger.outputs()["scores"].summary["Overview"]["reliability"]}
    if not sigma:
        return found | {"graded": scores["grade"].notna().mean() if "grades" in features else 0.0}
    group = table["task"] * ("groups" in features)
    before = sigma * pupils(n, "autumn", seed)["true"]
    true -= before.mean() if "old scale" in features else true.groupby(group).transform("mean")
    rank = true.groupby(group).rank(ascending=False)
    found |= {
        "Spearman": rank.corr(scores["rank"].astype(float)),
        "scores covered": true.between(scores["lower"], scores["upper"]).mean(),
        "ranks covered": rank.between(scores["rank_lower"], scores["rank_upper"]).mean(),
    }
    if "systems" in features:
        north = (table["school"] == "North").values
        gaps = (true.values[north, None] - true.values[~north])[
            group.values[north, None] == group.values[~north]
        ]
        lead = np.mean([logit(expit(gaps + side).mean()) for side in (POSITION, -POSITION)])
        row = lab.table("systems").set_index("system").loc["North"]
        found["systems covered"] = float(row["lower"] < lead / 2 < row["upper"])
    if "old scale" in features:
        missed = scores["growth"] - (sigma * table["true"] - before)
        found["growth covered"] = (missed.abs() < 1.96 * scores["growth_se"]).mean()
    if "top" in features:
        sure = (scores["p_top"] - 0.5).abs() >= 0.45
        found["shortlist right"] = ((scores["p_top"] > 0.5) == (rank <= TOP))[sure].mean()
    if "grades" in features:
        found["grades within one"] = ((scores["grade"] - table["mark"]).abs() <= 1).astype(float).mean()
    if "people" in features:
        found["people’s Spearman"] = scores["people_score"].corr(table["true"], method="spearman")
    return found
