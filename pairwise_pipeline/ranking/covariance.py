"""Variances from the whole information matrix. They know, for one, that a thin bridge is weak."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csr_array

from pairwise_pipeline.ranking.model import Floats, Ints


def design_matrix(n: int, first: Ints, second: Ints, *, ordered: bool) -> csr_array:
    """One row per judgment, one column per sample, and a last column for the position if `ordered`."""
    width = 2 + ordered
    columns = np.column_stack([first, second, np.full(len(first), n)][:width]).ravel()
    signs = np.tile([1.0, -1.0, 1.0][:width], len(first))
    return csr_array((signs, columns, np.arange(len(first) + 1) * width), shape=(len(first), n + ordered))


def exact_variances(design: csr_array, weight: Floats, prior: Floats, component: Ints) -> Floats:
    """The variance of each centred score, then of the position effect if the design has one.

    `weight` is each judgment's information, and `prior` each column's prior precision (equal for all
    samples, and possibly zero). Time grows with the cube of the number of samples.
    """
    n = len(component)
    information = (design.T @ design.multiply(weight[:, None])).toarray()
    information[np.diag_indices_from(information)] += prior
    # Judgments say nothing about a component's mean. Give it a precision of 1, and take it out below.
    share = 1 / np.bincount(component)[component]
    information[:n, :n] += (component[:, None] == component) * share
    factor = cholesky(information, lower=True, overwrite_a=True, check_finite=False)
    inverse = solve_triangular(factor, np.eye(len(factor)), lower=True, check_finite=False)
    variance: Floats = np.einsum("ij,ij->j", inverse, inverse)
    variance[:n] -= share / (1 + prior[:n])
    return variance
