"""Giving separated modes the masses that the data ask for.

Chains that stay in their modes say nothing about the modes' masses, so a learner that
relies on them leaves those to chance. A small change in the biases moves them by many
nats, and hardly changes anything within a mode.
"""

import numpy as np

from ..._utils.types import Floats
from ...models import BinaryModel
from .._learner import Fit
from .._settings import Settings
from .._tilt import best_tilt
from ._draws import weighed_draws

_MAX_ROUNDS = 15
# The draws know only their own neighbourhood. So a step is held back by this share of
# its curvature, by more where draws are few for the nodes, and is cut to this size.
_LEAST_DAMPING = 0.2
_DAMPING_DRAWS = 12
_MAX_MOVE = 1.0
# A mean that is 0 or 1 in the data still needs a finite curvature.
_LEAST_VARIANCE = 1e-3
# A round whose step gains less than this, in nats a row, is the last.
_SETTLED_GAIN = 0.03


def _best_step(
    draws: np.ndarray, log_weights: Floats, means: Floats
) -> tuple[Floats, float]:
    """Return the change of biases that most raises the likelihood, and the gain."""
    spread = np.sqrt(np.maximum(means * (1 - means), _LEAST_VARIANCE))
    standardised = draws.astype(np.float32)
    standardised -= means
    standardised /= spread
    damping = max(_LEAST_DAMPING, _DAMPING_DRAWS * len(means) / len(draws))

    step, gain = best_tilt(standardised, log_weights, damping)
    # Even the right biases appear to gain by fitting the draws' own noise.
    chance = len(means) / len(draws)
    return step / spread, gain - chance


def balance(
    model: BinaryModel, means: Floats, starts: np.ndarray, settings: Settings
) -> Fit[BinaryModel]:
    """Return the model with the biases that give its nodes these means.

    ``starts`` are a few hundred states of all nodes, drawn from the data, so that each
    mode that should have mass holds some.
    """
    rng = np.random.default_rng([settings.seed, 2])
    for n_rounds in range(1, _MAX_ROUNDS + 1):
        draws, log_weights = weighed_draws(model, starts, rng, settings.n_jobs)
        step, gain = _best_step(draws, log_weights, means)
        step /= max(np.abs(step).max() / _MAX_MOVE, 1)
        model = model._with(model.edge_weights, model.biases + step)
        if gain < _SETTLED_GAIN:
            return Fit(model, n_rounds)
    problem = (
        "The model has separated modes whose masses could not be matched to the data's:"
        f" the last of {_MAX_ROUNDS} corrections still moved its likelihood by"
        f" {gain:.2g}. Raise the penalty."
    )
    return Fit(model, _MAX_ROUNDS, problem)
