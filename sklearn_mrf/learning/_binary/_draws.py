"""Weighted states of a model that cover every mode, however light."""

import numpy as np
from scipy.special import logsumexp

from ..._utils.random import draw_seed
from ..._utils.types import Floats
from ...inference._binary import GibbsChains, weigh_near
from ...models import BinaryModel

# There are about this many draws a node, within these limits.
_DRAWS_A_NODE = 60
_LEAST_DRAWS = 2**13
_MOST_CELLS = 2**24
_SWEEPS_A_DRAW = 2
# A mode that chains soon leave is seen only as often as they enter it. That takes up to
# so many draws, as this budget of edges allows, at this many sweeps from each other.
_MOST_PATIENT_DRAWS = 2**17
_PATIENT_EDGES = 2e8
_PATIENT_SWEEPS = 8
# A run that carries under this share of an even weight stands in a light mode.
_LIGHT = 0.1
# So many such runs show that the mode was given runs of its own.
_LEAST_LIGHT_RUNS = 8


class Runs:
    """Annealed runs into the model's modes and those of ``starts``, as Gibbs chains."""

    def __init__(
        self,
        model: BinaryModel,
        starts: np.ndarray,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        particles = weigh_near(model, starts, draw_seed(rng), n_jobs)
        counted = np.isfinite(particles.log_weights)
        states = particles.states[counted]
        self._model = model
        self._log_weights = particles.log_weights[counted]
        self._chains = GibbsChains.at(model, states, draw_seed(rng), n_jobs)
        light = particles.weights[counted] < _LIGHT / len(states)
        self._hold_light_modes = light.sum() >= _LEAST_LIGHT_RUNS

    def draws(self, *, patient: bool = False) -> tuple[np.ndarray, Floats]:
        """Return states and their log weights, whose exponentials sum to 1.

        ``patient`` chains wait for rare states, unless some runs already stand there.
        """
        n_nodes = self._model.n_nodes
        n_runs = len(self._log_weights)
        n_draws = max(_DRAWS_A_NODE * n_nodes, _LEAST_DRAWS)
        n_sweeps = _SWEEPS_A_DRAW
        affordable = min(
            int(_PATIENT_EDGES) // len(self._model.edges), _MOST_PATIENT_DRAWS
        )
        if patient and not self._hold_light_modes and affordable > n_draws:
            n_draws = affordable
            n_sweeps = _PATIENT_SWEEPS
        n_looks = max(min(n_draws, _MOST_CELLS // n_nodes) // n_runs, 1)
        draws = []
        for _ in range(n_looks):
            self._chains.run(n_sweeps)
            draws.append(self._chains.states[:n_runs])
        log_weights = np.tile(self._log_weights, n_looks)
        return np.vstack(draws), log_weights - logsumexp(log_weights)
