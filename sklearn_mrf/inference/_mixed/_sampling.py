"""The Monte Carlo methods of a model whose nodes are all discrete.

Marginals are flat: ``nodes``, ``stderr`` and ``r_hat`` in the layout of ``own``, and
``edges`` as one table an edge, in a row, or empty if those would be too large.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._utils.messages import warn
from ..._utils.random import draw_seed
from ...models import MixedModel
from .. import _across_modes, _ais
from .._chains import chain_marginals, chain_sample, chain_trace
from .._results import Marginals
from .._settings import Settings
from ._gibbs import LevelChains
from ._landscape import LevelLandscape
from ._links import Links

ais_log_partition = partial(_ais.ais_log_partition, LevelLandscape)
ais_entropy = partial(_ais.ais_entropy, LevelLandscape)
marginals_across_modes = partial(_across_modes.marginals_across_modes, LevelLandscape)
sample_across_modes = partial(
    _across_modes.sample_across_modes, LevelLandscape, may_thin=True
)
gibbs_trace = partial(chain_trace, LevelChains.allowed)


def gibbs_marginals(model: MixedModel, settings: Settings) -> Marginals:
    """Return plain chains' shares of the levels, and warn if they have not mixed."""
    result = chain_marginals(LevelChains.allowed, model, settings)
    if result.converged and _warn_if_split(model, settings):
        return replace(result, converged=False)
    return result


def gibbs_sample(model: MixedModel, n_samples: int, settings: Settings) -> np.ndarray:
    """Return the last state of one plain chain a row, and warn if unmixed."""
    samples = chain_sample(LevelChains.allowed, model, n_samples, settings)
    _warn_if_split(model, settings)
    return samples


def _warn_if_split(model: MixedModel, settings: Settings) -> bool:
    """Warn, and return True, if hard constraints may keep chains from some states.

    Chains that all begin in one part would agree, so comparing them cannot show it.
    """
    if not Links.of(model).constrained:
        return False
    rng = np.random.default_rng([draw_seed(settings.random_state), 1])
    if LevelLandscape(model).has_one_mode(rng, settings.n_jobs):
        return False
    warn(
        "The chains have not mixed: forbidden pairs of levels may split the states into"
        " parts that no chain can pass between. Use method='auto', which weighs them.",
        ConvergenceWarning,
    )
    return True
