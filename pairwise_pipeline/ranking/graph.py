"""The comparison graph: samples are its nodes, and pairs its edges."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pairwise_pipeline.ranking.model import Floats, Ints


def appearances(n: int, first: Ints, second: Ints) -> Ints:
    """How many pairs each sample is in."""
    return np.bincount(first, minlength=n) + np.bincount(second, minlength=n)


def times_first_less_second(n: int, first: Ints, second: Ints) -> Ints:
    """How many more times each sample is shown first than second."""
    return np.bincount(first, minlength=n) - np.bincount(second, minlength=n)


def totals(n: int, first: Ints, second: Ints, for_first: NDArray[Any], for_second: NDArray[Any]) -> Floats:
    """Each sample's sum of a quantity that every pair gives to its two samples."""
    return np.add(np.bincount(first, for_first, n), np.bincount(second, for_second, n), dtype=np.float64)


def components(n: int, first: Ints, second: Ints, *, strong: bool = False) -> Ints:
    """Number the components from 1, largest first. A sample in no pair gets 0.

    With `strong`, edges lead from first to second, and a component's samples all reach one another.
    """
    if not len(first):
        return np.zeros(n, np.int64)
    edges = coo_array((np.ones(len(first)), (first, second)), shape=(n, n))
    count, label = connected_components(edges, connection="strong" if strong else "weak")
    paired = appearances(n, first, second) > 0
    number = np.empty(count, np.int64)
    number[np.argsort(-np.bincount(label[paired], minlength=count), kind="stable")] = np.arange(1, count + 1)
    return np.where(paired, number[label], 0)


def centre(values: Floats, component: Ints) -> Floats:
    """Subtract each component's mean."""
    means: Floats = np.bincount(component, values) / np.bincount(component).clip(1)
    return values - means[component]


def pair_keys(n: int, first: Ints, second: Ints) -> Ints:
    """One number for each pair, the same in either order."""
    return np.asarray(np.minimum(first, second) * n + np.maximum(first, second))


def occurrence(values: Ints) -> Ints:
    """For each element, how many equal ones come before it."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    count = np.empty(len(values), np.int64)
    count[order] = np.arange(len(values)) - np.searchsorted(ordered, ordered)
    return count


def mean_ranks(values: Floats) -> Floats:
    """The same ranks as scipy.stats.rankdata, whose import would add a third of a second to every run."""
    _, level, count = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(count) - (count - 1) / 2)[level]


def middles(n: int, most: int) -> Ints:
    """Up to `most` of the places 0 to n - 1: the middles of equal parts."""
    count = min(n, most)
    return ((np.arange(count) + 0.5) * n / count).astype(np.int64)
