"""Cheap stand-ins for the inverse Fisher information, which turn gradients into steps.

Both act on the centred parameters of `Centred`: the weights, then the biases.
"""

from typing import Protocol

import numpy as np
from scipy import sparse

from ..._utils.random import epoch_order
from ..._utils.types import Floats
from ._data import BinaryData
from ._optimise import Centred

# The Gaussian metric is that of the complete graph, and costs p^3 a step.
_LEAST_DENSITY = 0.9
_MAX_GAUSSIAN_NODES = 1500
# Binary columns are only roughly Gaussian, least of all where they are nearly
# collinear. So each variance is raised by this share.
_DAMPING = 0.1
# The stiffness is measured on about this many cells, within these numbers of rows.
_PROBE_CELLS = 2e7
_LEAST_PROBE_ROWS = 64
_MOST_PROBE_ROWS = 1024
_POWER_STEPS = 20


class Metric(Protocol):
    """A positive definite matrix, near the inverse of the curvature."""

    #: Roughly its diagonal.
    scale: Floats
    #: The longest multiple of a direction that does not overshoot.
    stable_step: float

    def direction(self, gradient: Floats) -> Floats:
        """Return the matrix times the gradient."""

    def change(self, step: Floats, rows: np.ndarray) -> Floats:
        """Return what a step adds to each row's log potential, up to a constant."""


def stiffness(
    data: BinaryData, space: Centred, scale: Floats, rng: np.random.Generator
) -> float:
    """Estimate the top eigenvalue of the scaled statistics' covariance in the data."""
    i, j = space.edges.T
    n = int(np.clip(_PROBE_CELLS // len(scale), _LEAST_PROBE_ROWS, _MOST_PROBE_ROWS))
    rows = data.rows[epoch_order(data.frequencies, n, rng)]
    nodes = (rows - data.means).T.astype(np.float32, order="C")
    T = np.vstack([nodes[i] * nodes[j], nodes])
    T -= T.mean(axis=1, keepdims=True)
    T *= np.sqrt(scale / n, dtype=np.float32)[:, None]
    vector = rng.standard_normal(n).astype(np.float32)
    for _ in range(_POWER_STEPS):
        vector = (T @ (vector / (np.linalg.norm(vector) + 1e-30))) @ T
    # Few rows of many statistics look correlated by chance, by about this much.
    chance = np.einsum("ij,ij", T, T) / n
    return max(float(np.linalg.norm(vector) - chance), 1.0)


class _Diagonal:
    """Divides by each statistic's variance, as if the columns were independent."""

    def __init__(
        self,
        data: BinaryData,
        space: Centred,
        ridge: float,
        floor: float,
        rng: np.random.Generator,
    ) -> None:
        self._means = space.means.astype(np.float32)
        # Sorted edges are in the order of a CSR matrix's cells.
        cells = np.ones(len(space.edges), np.float32), tuple(space.edges.T)
        self._upper = sparse.csr_array(cells, shape=(data.n_nodes, data.n_nodes))
        curvature = space.variances + floor
        curvature[: len(space.edges)] += ridge
        self.scale = 1 / curvature
        self.stable_step = 1 / stiffness(data, space, self.scale, rng)

    def direction(self, gradient: Floats) -> Floats:
        return self.scale * gradient

    def change(self, step: Floats, rows: np.ndarray) -> Floats:
        n_edges = len(self._upper.data)
        self._upper.data[:] = step[:n_edges]
        centred = np.ascontiguousarray((rows - self._means).T)
        pulls = self._upper @ centred + step[n_edges:, None].astype(np.float32)
        return np.einsum("ir,ir->r", pulls, centred)


class _Gaussian:
    """Inverts the information that Gaussian columns of this covariance C would have.

    Their pair statistics have covariance C (x) C, so a matrix of gradients G asks for
    the step ``A G A``, with A the inverse of C. That shortens steps along a common
    factor, which would overshoot, and lengthens them where columns are redundant.
    """

    stable_step = 1.0

    def __init__(
        self, data: BinaryData, space: Centred, ridge: float, floor: float
    ) -> None:
        self._means = space.means.astype(np.float32)
        covariance = data.covariance()
        covariance += np.diag(_DAMPING * space.variances[len(space.edges) :] + floor)
        identity = np.eye(data.n_nodes)
        self._for_biases = np.linalg.inv(covariance)
        # Each of the two factors takes the root of the prior's precision.
        A = np.linalg.inv(covariance + np.sqrt(ridge) * identity)
        self._A = A.astype(np.float32)
        self._for_diagonal = np.linalg.inv(A * A).astype(np.float32)
        i, j = space.edges.T
        self._cells = i * data.n_nodes + j
        for_weights = A.diagonal()[i] * A.diagonal()[j]
        self.scale = np.concatenate([for_weights, self._for_biases.diagonal()])

    def _upper(self, vector: Floats) -> np.ndarray:
        """Return the weights' part as an upper triangle."""
        matrix = np.zeros_like(self._A)
        matrix.ravel()[self._cells] = vector[: len(self._cells)]
        return matrix

    def direction(self, gradient: Floats) -> Floats:
        A = self._A
        upper = self._upper(gradient)
        half = A @ (upper + upper.T)
        # A node has no weight with itself. So give G the diagonal d that empties that
        # of A G A, which solves (A * A) d = -diag(A G A).
        half -= A * (self._for_diagonal @ np.einsum("ij,ij->i", half, A))
        weights = (half @ A).ravel()[self._cells]
        biases = self._for_biases @ gradient[len(self._cells) :]
        return np.concatenate([weights, biases])

    def change(self, step: Floats, rows: np.ndarray) -> Floats:
        centred = rows - self._means
        biases = step[len(self._cells) :].astype(np.float32)
        return np.einsum("ri,ri->r", centred @ self._upper(step) + biases, centred)


def metric_of(
    data: BinaryData,
    space: Centred,
    ridge: float,
    floor: float,
    rng: np.random.Generator,
    *,
    bounded: bool,
) -> Metric:
    """Return the metric for complete rows, with ``floor`` added to every variance.

    Weights that are ``bounded`` may be held at zero, which makes the graph sparse.
    """
    p = data.n_nodes
    n_pairs = p * (p - 1) / 2
    dense = not bounded and len(space.edges) >= _LEAST_DENSITY * n_pairs
    if dense and p <= _MAX_GAUSSIAN_NODES:
        return _Gaussian(data, space, ridge, floor)
    return _Diagonal(data, space, ridge, floor, rng)
