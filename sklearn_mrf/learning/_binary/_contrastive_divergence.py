"""Contrastive divergence (Hinton 2002), with random-scan Gibbs steps from the data.

The steps use momentum, on centred and standardised statistics. Their size falls over
the first half of the updates, and the iterates of the second half are averaged.
"""

from collections.abc import Iterator

import numpy as np

from ..._kernels import contrastive
from ..._utils.edges import neighbourhoods, padded_to_four, with_loops
from ..._utils.parallel import count_threads
from ..._utils.random import draw_seed, epoch_order
from ..._utils.types import Floats, Ints, Seed
from ...models import BinaryModel
from .._fit import Fit
from ._data import BinaryData
from ._optimise import Centred

BATCH_SIZE = contrastive.BATCH_SIZE
_MOMENTUM = 0.9
_FIRST_STEP, _LAST_STEP = 0.5, 0.005
# Averaging over e passes adds about 1/e to the estimator's variance.
_EPOCHS = 100
_LEAST_UPDATES, _MOST_UPDATES = 4000, 100_000
_CALL_UPDATES = 500


def _stiffness(
    data: BinaryData, space: Centred, scale: Floats, rng: np.random.Generator
) -> float:
    """Estimate the top eigenvalue of the scaled statistics' covariance in the data."""
    i, j = space.edges.T
    n = int(np.clip(2e7 // len(scale), 64, 1024))
    nodes = (data.rows[epoch_order(data.frequencies, n, rng)] - data.means).T.astype(
        np.float32, order="C"
    )
    T = np.vstack([nodes[i] * nodes[j], nodes])
    T -= T.mean(axis=1, keepdims=True)
    T *= np.sqrt(scale / n, dtype=np.float32)[:, None]
    vector = rng.standard_normal(n).astype(np.float32)
    for _ in range(20):
        vector = (T @ (vector / (np.linalg.norm(vector) + 1e-30))) @ T
    # Few rows of many statistics look correlated by chance, by about this much.
    chance = np.einsum("ij,ij", T, T) / n
    return max(float(np.linalg.norm(vector) - chance), 1.0)


def _batches(
    data: BinaryData, n_updates: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Yield runs of batches that each cover the rows evenly."""
    for first in range(0, n_updates, _CALL_UPDATES):
        n = min(_CALL_UPDATES, n_updates - first)
        yield epoch_order(data.frequencies, n * BATCH_SIZE, rng).reshape(n, BATCH_SIZE)


def contrastive_divergence(
    data: BinaryData,
    edges: Ints,
    *,
    l2: float = 0.0,
    positive: bool = False,
    k: int = 5,
    start: BinaryModel | None = None,
    max_iter: int | None = None,
    tol: float = 0.02,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> Fit[BinaryModel]:
    data = data.collapsed()
    space, n_edges, p = Centred(data, edges), len(edges), data.n_nodes
    if n_edges == 0:
        return Fit(space.model(space.pack(None)))
    rng, ridge = np.random.default_rng(draw_seed(random_state)), l2 / data.total
    if max_iter is None:
        wanted = _EPOCHS * data.total / BATCH_SIZE
        max_iter = int(np.clip(wanted, _LEAST_UPDATES, _MOST_UPDATES))
    # The floor keeps one rare event in a batch from making a long jump.
    scale = 1 / np.maximum(
        space.variances + ridge * (np.arange(n_edges + p) < n_edges), 1 / BATCH_SIZE
    )
    stable = 1 / ((1 - _MOMENTUM) * _stiffness(data, space, scale, rng))
    first_step = min(_FIRST_STEP, stable, 2.5 * p / n_edges)
    # The iterates' jitter biases their mean, and a node's field sums that of its edges.
    last_step = min(first_step, _LAST_STEP, 0.1 * p / n_edges)

    theta, velocity = space.pack(start), np.zeros(n_edges + p)
    pairs = with_loops(edges, p)
    arcs = padded_to_four(neighbourhoods(edges, p))._asdict()

    def run(steps: Floats) -> Floats:
        """Take the steps, and return the mean of their iterates."""
        total, done = np.zeros_like(theta), 0
        for batches in _batches(data, len(steps), rng):
            contrastive.ascend(
                data.rows,
                batches,
                steps[done:],
                **arcs,
                pairs=pairs,
                centre=data.means,
                scale=scale,
                theta=theta,
                velocity=velocity,
                theta_sum=total,
                momentum=_MOMENTUM,
                ridge=ridge,
                positive=positive,
                k=k,
                seed=draw_seed(rng),
                n_threads=count_threads(n_jobs),
            )
            done += len(batches)
        return total / len(steps)

    quarter = max(max_iter // 4, 1)
    run(np.full(quarter, first_step))
    run(np.geomspace(first_step, last_step, quarter))
    early, late = run(np.full(quarter, last_step)), run(np.full(quarter, last_step))
    # The drift between the two averages is the mean gradient times the path's length.
    gradient = np.abs((late - early) / np.sqrt(scale)).max() / (quarter * last_step)
    problem = None
    if not gradient <= tol:
        problem = (
            f"Contrastive divergence was still drifting after {4 * quarter} updates, "
            f"with a mean gradient of {gradient:.2g}, above tol={tol:g}. Raise "
            "max_iter, or use method='pl'."
        )
    return Fit(space.model((early + late) / 2), 4 * quarter, problem)
