"""The information matrix of a set of judgments: Newton steps and variances for both fits."""

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from pairwise_pipeline.ranking.graph import occurrence
from pairwise_pipeline.ranking.model import Floats, Ints


def design_matrix(n: int, first: Ints, second: Ints, *, ordered: bool) -> csr_array:
    """One row per judgment, one column per sample, and a last column for the position if `ordered`."""
    width = 2 + ordered
    columns = np.column_stack([first, second, np.full(len(first), n)][:width]).ravel()
    signs = np.tile([1.0, -1.0, 1.0][:width], len(first))
    return csr_array((signs, columns, np.arange(len(first) + 1) * width), shape=(len(first), n + ordered))


class Information:
    """The matrix designᵀ · diag(weight) · design + diag(prior). The prior may be zero."""

    def __init__(self, design: csr_array, weight: Floats, prior: Floats) -> None:
        self.design, self.weight, self.prior = design, weight, prior
        self.diagonal: Floats = (
            csr_array((design.data**2, design.indices, design.indptr), design.shape).T @ weight + prior
        )

    def solve(self, target: Floats, tolerance: float) -> Floats:
        """Solve by conjugate gradients, which never form the matrix."""
        design, transposed, shape = self.design, self.design.T, (len(target), len(target))
        matrix = LinearOperator(
            shape, matvec=lambda x: transposed @ (self.weight * (design @ x)) + self.prior * x, dtype=float
        )
        rough_inverse = LinearOperator(shape, matvec=lambda x: x / self.diagonal, dtype=float)
        return np.asarray(cg(matrix, target, rtol=tolerance, M=rough_inverse)[0], np.float64)

    def given(self, kept: int) -> Information:
        """The information about the first `kept` columns, were the rest known."""
        if kept == len(self.prior):
            return self
        return Information(self.design[:, :kept], self.weight, self.prior[:kept])

    def with_last(self, count: int) -> Floats:
        """Each column's covariance with the sum of the last `count`."""
        return self.solve(1.0 * (np.arange(len(self.prior)) >= len(self.prior) - count), 1e-4)

    def variances(self, component: Ints, *, centred: bool = True) -> Floats:
        """The variance of each score, then the position's if the design has one. Centring needs equal priors.

        They come from the whole inverse, so they widen where few pairs join two parts of a component.
        Time grows with the cube of the number of samples.
        """
        n = len(component)
        matrix = (self.design.T @ self.design.multiply(self.weight[:, None])).toarray()
        matrix[np.diag_indices_from(matrix)] += self.prior
        # No judgment identifies a component's mean, so it gets a precision of 1, which is taken out below.
        share = centred / np.bincount(component)[component]
        matrix[:n, :n] += (component[:, None] == component) * share
        factor = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        inverse = dtrtri(factor, lower=1, overwrite_c=1)[0]
        variance: Floats = np.einsum("ij,ij->j", inverse, inverse)
        variance[:n] -= share / (1 + self.prior[:n])
        return variance


class Blocks:
    """Exact variances in components of up to `largest` samples, whose matrices lie end to end in an array."""

    def __init__(self, component: Ints, first: Ints, second: Ints, largest: int) -> None:
        sizes = np.bincount(component)
        sizes[0] = 0
        sizes[sizes > largest] = 0
        self.samples, self.rows = sizes[component] > 0, sizes[component[first]] > 0
        # Components are numbered by size, so those of one size are adjacent and can be inverted together.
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
        """The variance of each score and of each difference, given the position effect. It is NaN outside."""
        signs = np.array([1, 1, -1, -1])
        entries = np.outer(signs, weight[self.rows]).ravel()
        matrices = np.asarray(np.bincount(self.cells.ravel(), entries, self.length), np.float64)
        matrices[self.diagonal] += prior[self.samples]
        for size, start, end in self.runs:
            matrices[start:end] = np.linalg.inv(matrices[start:end].reshape(-1, size, size)).ravel()
        scores, differences = np.full(len(prior), np.nan), np.full(len(weight), np.nan)
        scores[self.samples], differences[self.rows] = matrices[self.diagonal], signs @ matrices[self.cells]
        return scores, differences
