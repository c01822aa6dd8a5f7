"""Contrastive divergence (Hinton 2002), with random-scan Gibbs steps from the data.

The steps use momentum, on centred and standardised statistics. Their size falls over
the first half of the updates, and the iterates of the second half are averaged.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import logit

from ..._kernels import contrastive
from ..._utils.edges import neighbourhoods, padded_to_four, with_loops
from ..._utils.options import or_default
from ..._utils.parallel import count_threads
from ..._utils.progress import progress
from ..._utils.random import draw_seed, epoch_order
from ..._utils.types import Floats, Ints
from ...models import BinaryModel
from .._learner import Fit
from .._settings import Settings
from ._data import BinaryData
from ._metric import stiffness
from ._optimise import Centred

BATCH_SIZE = contrastive.BATCH_SIZE
_MOMENTUM = 0.9
_FIRST_STEP = 0.5
_LAST_STEP = 0.005
# A node's field sums the jitter of its edges, so steps are at most these over the
# edges a node. The last is the smaller, since that jitter biases the iterates' mean.
_FIRST_JITTER = 2.5
_LAST_JITTER = 0.1
# Averaging over e passes adds about 1/e to the estimator's variance.
_EPOCHS = 100
_LEAST_UPDATES = 4000
_MOST_UPDATES = 100_000
_CALL_UPDATES = 500
_TOL = 0.02


def _batches(
    data: BinaryData, n_updates: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Yield runs of batches that each cover the rows evenly."""
    for first in range(0, n_updates, _CALL_UPDATES):
        n = min(_CALL_UPDATES, n_updates - first)
        yield epoch_order(data.frequencies, n * BATCH_SIZE, rng).reshape(n, BATCH_SIZE)


class _Ascent:
    """The parameters on their way up, in centred coordinates."""

    def __init__(
        self,
        data: BinaryData,
        edges: Ints,
        settings: Settings,
        start: BinaryModel | None,
    ) -> None:
        self.data = data
        self.settings = settings
        self.space = Centred(data, edges)
        self.rng = np.random.default_rng(settings.seed)
        self.theta = self.space.pack(start)
        self.velocity = np.zeros_like(self.theta)
        self.ridge = settings.l2 / data.total
        is_weight = np.arange(len(self.theta)) < len(edges)
        curvature = self.space.variances + self.ridge * is_weight
        # The floor keeps one rare event in a batch from making a long jump.
        self.scale = 1 / np.maximum(curvature, 1 / BATCH_SIZE)
        self._pairs = with_loops(edges, data.n_nodes)
        self._arcs = padded_to_four(neighbourhoods(edges, data.n_nodes))

    def step_sizes(self) -> tuple[float, float]:
        """Return the first step and the last."""
        steepest = stiffness(self.data, self.space, self.scale, self.rng)
        stable = 1 / ((1 - _MOMENTUM) * steepest)
        p = self.data.n_nodes
        n_edges = len(self.space.edges)
        first = min(_FIRST_STEP, stable, _FIRST_JITTER * p / n_edges)
        return first, min(first, _LAST_STEP, _LAST_JITTER * p / n_edges)

    def run(self, steps: Floats) -> Floats:
        """Take the steps, and return the mean of their iterates."""
        total = np.zeros_like(self.theta)
        done = 0
        runs = _batches(self.data, len(steps), self.rng)
        for batches in progress(runs, "Updates", len(steps), len):
            contrastive.ascend(
                self.data.rows,
                batches,
                steps[done:],
                starts=self._arcs.starts,
                neighbours=self._arcs.neighbours,
                edge_of=self._arcs.edge_of,
                pairs=self._pairs,
                centre=self.data.means,
                scale=self.scale,
                theta=self.theta,
                velocity=self.velocity,
                theta_sum=total,
                momentum=_MOMENTUM,
                ridge=self.ridge,
                positive=self.settings.positive,
                k=self.settings.k,
                seed=draw_seed(self.rng),
                n_threads=count_threads(self.settings.n_jobs),
            )
            done += len(batches)
        return total / len(steps)


def contrastive_divergence(
    data: BinaryData, edges: Ints, settings: Settings, start: BinaryModel | None = None
) -> Fit[BinaryModel]:
    """Match the data's moments to those after k Gibbs steps from the data."""
    data = data.collapsed()
    if len(edges) == 0:
        return Fit(BinaryModel.from_edges([], [], logit(data.means), names=data.names))
    wanted = np.clip(_EPOCHS * data.total / BATCH_SIZE, _LEAST_UPDATES, _MOST_UPDATES)
    quarter = max(or_default(settings.max_iter, int(wanted)) // 4, 1)

    ascent = _Ascent(data, edges, settings, start)
    first_step, last_step = ascent.step_sizes()
    ascent.run(np.full(quarter, first_step))
    ascent.run(np.geomspace(first_step, last_step, quarter))
    early = ascent.run(np.full(quarter, last_step))
    late = ascent.run(np.full(quarter, last_step))

    # The drift between the two averages is the mean gradient times the path's length.
    drift = np.abs((late - early) / np.sqrt(ascent.scale)).max()
    gradient = drift / (quarter * last_step)
    tol = or_default(settings.tol, _TOL)
    problem = None
    if not gradient <= tol:
        problem = (
            f"Contrastive divergence was still drifting after {4 * quarter} updates, "
            f"with a mean gradient of {gradient:.2g}, above tol={tol:g}. Raise "
            "max_iter, or use method='pl'."
        )
    return Fit(ascent.space.model((early + late) / 2), 4 * quarter, problem)
