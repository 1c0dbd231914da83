"""Exact variances within many small components, whose information matrices are inverted side by side."""

import numpy as np

from pairwise_pipeline.ranking.graph import occurrence
from pairwise_pipeline.ranking.model import Floats, Ints


class Blocks:
    """The components of up to `largest` samples. Their matrices lie end to end in one array, by size."""

    def __init__(self, component: Ints, first: Ints, second: Ints, largest: int) -> None:
        sizes = np.bincount(component)
        sizes[0] = 0
        sizes[sizes > largest] = 0
        self.samples, self.rows = sizes[component] > 0, sizes[component[first]] > 0
        # Components are numbered by size, so those of one size are next to each other.
        ends = np.cumsum(sizes**2)
        self.runs = [
            (size, ends[sizes == size][0] - size**2, ends[sizes == size][-1])
            for size in np.unique(sizes[sizes > 0])
        ]
        place = occurrence(component)
        row_start = (ends - sizes**2)[component] + place * sizes[component]
        first, second = first[self.rows], second[self.rows]
        self.length, self.diagonal = ends[-1], (row_start + place)[self.samples]
        pairs = (first, first), (second, second), (first, second), (second, first)
        self.cells = np.array([row_start[row] + place[column] for row, column in pairs])

    def variances(self, weight: Floats, prior: Floats) -> tuple[Floats, Floats]:
        """Of each score and each judgment's difference of scores, given the position effect. NaN outside."""
        signs = np.array([1, 1, -1, -1])
        entries = np.outer(signs, weight[self.rows]).ravel()
        matrices = np.asarray(np.bincount(self.cells.ravel(), entries, self.length), np.float64)
        matrices[self.diagonal] += prior[self.samples]
        for size, start, end in self.runs:
            matrices[start:end] = np.linalg.inv(matrices[start:end].reshape(-1, size, size)).ravel()
        scores, differences = np.full(len(prior), np.nan), np.full(len(weight), np.nan)
        scores[self.samples], differences[self.rows] = matrices[self.diagonal], signs @ matrices[self.cells]
        return scores, differences
