"""Whether raters fall into two camps that prefer opposite things.

Half of the verdicts suggest the camps and their taste, as the leading singular vectors of how far each rater
departs from the scores on each sample. The other half must then show that one camp chooses by that taste,
and the other against it. Raters who differ only in skill fail that test.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from pairwise_pipeline.ranking.judgments import Judgments
from pairwise_pipeline.ranking.model import Z_95, Floats, Ints

FALSE_ALARMS = 0.005


def find_camps(rows: Judgments, residual: Floats, preference: Floats) -> Ints:
    """Each rater's camp: 1 for the larger, 2 for the smaller, and 0 for neither, or if there are no camps.

    `residual` is each outcome less its chance by the scores, and `preference` less that by position alone.
    """
    rng, count = np.random.default_rng(0), np.bincount(rows.rater)
    half = rng.random(len(rows)) < 0.5
    values = half * residual / np.sqrt(count[rows.rater])
    cells = np.tile(rows.rater, 2), np.append(rows.first, rows.second)
    table = csr_array((np.append(values, -values), cells), shape=(len(count), len(rows.ids)))
    side: Floats = rng.normal(size=len(count))
    for _ in range(40):
        taste = table.T @ side
        side = table @ taste / (np.linalg.norm(taste) + 1e-12)
    by_taste = (taste[rows.first] - taste[rows.second]) * preference

    def z_scores(group: Ints, terms: Floats) -> Floats:
        return np.asarray(np.bincount(group, terms, 2) / np.sqrt(np.bincount(group, terms**2, 2) + 1e-12))

    if z_scores(1 * (side > 0)[rows.rater], ~half * by_taste * side[rows.rater]).min() < -ndtri(FALSE_ALARMS):
        return 0 * count
    own = z_scores(rows.rater, by_taste)
    smaller, larger = sorted([own > Z_95, own < -Z_95], key=np.count_nonzero)
    return np.asarray((larger + 2 * smaller) * smaller.any(), np.int64)
