"""Annealed importance sampling (Neal 2001), along any family's path to a model.

A run starts at an exact draw from a tractable base, and moves through ever colder
distributions to the model. Its importance weight w has the mean ``Z / Z_base``.
"""

from typing import Protocol

import numpy as np
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning

from .._utils.messages import warn
from .._utils.types import Floats
from ._results import LogPartition

PILOT_CHAINS = 32
PILOT_SWEEPS = 100
# Of the log weights. With 128 runs it gives a standard error of 0.02.
_TARGET_VARIANCE = 0.05
# Multiply-adds in each block of chains: about a second.
_MAX_WORK = 2e9
_LEAST_SWEEPS = 200
_MOST_SWEEPS = 50_000
# A second run is worth its time only if it is this many times as long.
_WORTHWHILE_GROWTH = 3
# Past either of these, the standard error is itself too noisy to believe.
_MAX_STDERR = 0.2
_MIN_EFFECTIVE_SHARE = 0.1


class Path(Protocol):
    """The distributions between a tractable base and a model."""

    @property
    def base_log_z(self) -> float:
        """The base's log Z."""

    @property
    def sweep_cost(self) -> float:
        """The multiply-adds in one sweep of a block of chains."""

    def log_weights(self, n_chains: int, n_sweeps: int, seed: int) -> Floats:
        """Anneal, and return each run's log importance weight."""


def estimate(path: Path, n_chains: int, n_sweeps: int, seed: int) -> LogPartition:
    """Return ``log Z_base + log mean(w)``, with its delta-method standard error."""
    log_weights = path.log_weights(n_chains, n_sweeps, seed)
    n = len(log_weights)
    weights = np.exp(log_weights - log_weights.max())
    stderr = weights.std(ddof=1) / (weights.mean() * np.sqrt(n))
    effective = weights.sum() ** 2 / (weights**2).sum()
    return LogPartition(
        float(path.base_log_z + logsumexp(log_weights) - np.log(n)),
        "estimate",
        stderr=float(stderr),
        effective_size=float(effective),
        converged=bool(stderr <= _MAX_STDERR and effective >= _MIN_EFFECTIVE_SHARE * n),
    )


def tuned_estimate(
    path: Path, n_chains: int, pilot_seed: int, seed: int
) -> tuple[LogPartition, int]:
    """Return an estimate from as many sweeps as it needs, and their number.

    The variance of the log weights falls as one over the number of sweeps.
    """
    variance = path.log_weights(PILOT_CHAINS, PILOT_SWEEPS, pilot_seed).var()
    n_sweeps = _affordable(path, PILOT_SWEEPS * variance / _TARGET_VARIANCE)
    result = estimate(path, n_chains, n_sweeps, seed)
    # A short trial can miss a phase transition that the full run then meets.
    assert result.stderr is not None
    excess = result.stderr**2 * n_chains / _TARGET_VARIANCE
    longer = _affordable(path, n_sweeps * excess)
    if longer > _WORTHWHILE_GROWTH * n_sweeps:
        return estimate(path, n_chains, longer, seed), longer
    return result, n_sweeps


def _affordable(path: Path, n_sweeps: float) -> int:
    most = min(_MAX_WORK / path.sweep_cost, _MOST_SWEEPS)
    return int(max(min(n_sweeps, most), _LEAST_SWEEPS))


def warn_if_unreliable(result: LogPartition) -> None:
    """Warn about an estimate that rests on few of its runs."""
    if not result.converged:
        warn(
            "The AIS estimate of log Z is unreliable: its standard error is"
            f" {result.stderr:.2g}, from {result.effective_size:.1f} effective runs,"
            " and it is probably too low. Call inference.log_partition with a larger"
            " n_sweeps, or use a model with weaker couplings.",
            ConvergenceWarning,
        )
