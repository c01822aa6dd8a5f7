"""Learning with loopy belief propagation in place of exact marginals."""

from dataclasses import replace

import numpy as np

from ..._utils.options import or_default
from ..._utils.types import Floats, Ints
from ...inference._binary import Beliefs, propagate
from ...models import BinaryModel
from .._learner import Fit
from .._settings import Settings
from ._data import BinaryData
from ._optimise import blank_model, minimise

UNSTABLE = (
    "Belief propagation has no stable fixed point that matches these data, so the "
    "weights are unreliable."
)
_MAX_ITER = 500
_PERTURBATION = 0.01
# A line search needs the Bethe value to far more digits than a user does.
_MESSAGE_TOL = 1e-10
_MAX_PASSES = 1000


def fresh_beliefs(model: BinaryModel, n_jobs: int | None) -> Beliefs:
    """Start from slightly uneven messages, which leave any unstable fixed point."""
    rng = np.random.default_rng(0)
    messages = rng.normal(0, _PERTURBATION, (2, len(model.edges)))
    return propagate(
        model, messages=messages, max_iter=_MAX_PASSES, tol=_MESSAGE_TOL, n_jobs=n_jobs
    )


def bethe_likelihood(
    data: BinaryData, edges: Ints, settings: Settings, start: BinaryModel | None = None
) -> Fit[BinaryModel]:
    """Maximise the likelihood with the Bethe value standing in for log Z."""
    pairs = data.pair_means(edges)
    blank = blank_model(edges, data.n_nodes)

    def loss(weights: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        beliefs = fresh_beliefs(blank._with(weights, biases), settings.n_jobs)
        value = beliefs.log_z - weights @ pairs - biases @ data.means
        return value, beliefs.edges - pairs, beliefs.nodes - data.means

    max_iter = or_default(settings.max_iter, _MAX_ITER)
    fit = minimise(loss, data, edges, replace(settings, max_iter=max_iter), start)
    if fit.problem is None or fit.n_iter >= max_iter:
        return fit
    # The line search failed early: the value jumps between fixed points.
    _, d_weights, d_biases = loss(fit.model.edge_weights, fit.model.biases)
    gap = np.abs(np.concatenate([d_weights, d_biases])).max()
    problem = f"{UNSTABLE} A moment is off by {gap:.2g}. Use method='pl'."
    return replace(fit, problem=problem)
