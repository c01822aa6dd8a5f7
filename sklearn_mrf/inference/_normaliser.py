"""The log Z behind likelihoods, worked out once for each model."""

from ..models import BinaryModel, BipartiteModel
from ._binary._ais import warn_if_unreliable
from ._log_partition import log_partition
from ._results import LogPartition


def normaliser(
    model: BinaryModel | BipartiteModel, seed: int, n_jobs: int | None
) -> LogPartition:
    """Return ``log_partition(model)``, and warn on every use of a poor estimate."""
    key = "log_z", seed
    if key in model._memo:
        warn_if_unreliable(model._memo[key])
    else:
        model._memo[key] = log_partition(model, random_state=seed, n_jobs=n_jobs)
    return model._memo[key]
