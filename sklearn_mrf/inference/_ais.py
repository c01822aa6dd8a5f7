"""Log Z and the entropy of a model, by annealed importance sampling."""

from dataclasses import replace

import numpy as np

from .._utils.random import draw_seed
from ._annealing import warn_if_unreliable
from ._engine import M
from ._landscape import Family
from ._results import Entropy, LogPartition
from ._settings import Settings
from ._weighing import weigh

# The mean log potential of each run's mode is taken over so many states.
_POTENTIAL_LOOKS = 100
_SWEEPS_A_LOOK = 2


def ais_log_partition(family: Family[M], model: M, settings: Settings) -> LogPartition:
    """Return the estimate, and warn if it is unreliable."""
    result = weigh(family(model), settings).log_partition()
    warn_if_unreliable(result)
    return result


def ais_entropy(family: Family[M], model: M, settings: Settings) -> Entropy:
    """Return log Z less the mean log potential, and warn if it is unreliable."""
    rng = np.random.default_rng(draw_seed(settings.random_state))
    landscape = family(model)
    particles = weigh(landscape, replace(settings, random_state=rng))
    chains = landscape.chains_at(particles.states, draw_seed(rng), settings.n_jobs)
    potentials = np.zeros(len(particles.states))
    for _ in range(_POTENTIAL_LOOKS):
        chains.run(_SWEEPS_A_LOOK)
        potentials += model.log_potential(chains.states) / _POTENTIAL_LOOKS
    mean = particles.weights @ potentials
    log_z = particles.log_partition()
    warn_if_unreliable(log_z)
    # By the delta method: a run moves log Z by its weight, and the mean as well.
    stderr = particles.stderr_of_sum(particles.weights * (1 - (potentials - mean)))
    return Entropy(
        float(log_z.value - mean), "estimate", float(stderr), log_z.converged
    )
