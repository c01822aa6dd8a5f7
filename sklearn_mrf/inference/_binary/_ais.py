"""Annealed importance sampling (Neal 2001)."""

import numpy as np
from scipy.special import logit, logsumexp
from sklearn.exceptions import ConvergenceWarning

from ..._utils.edges import node_sums
from ..._utils.messages import warn
from ..._utils.random import draw_seed
from ..._utils.types import Floats, Seed
from ...models import BinaryModel
from .._results import LogPartition
from ._gibbs import GibbsChains, sweep_cost

_PILOT_SWEEPS = 100
_TARGET_VARIANCE = 0.05  # of the log weights
_MAX_WORK = 2e9  # multiply-adds in each block of chains: about a second
_MAX_STDERR = 0.2
_MIN_EFFECTIVE_SHARE = 0.1


def _schedule(model: BinaryModel, n_sweeps: int) -> Floats:
    """Return temperatures that are even for weak couplings, and geometric for strong.

    Chains settle into their modes while the couplings are of order one, and even steps
    would cross that range in a single sweep.
    """
    squares = node_sums(model.edges, model.edge_weights**2, model.n_nodes)
    strength = 1e-3 + np.sqrt(squares.max()) / 4
    return np.expm1(np.linspace(0, np.log1p(strength), n_sweeps + 1)) / strength


def _fit_base(model: BinaryModel, seed: int, n_jobs: int | None) -> Floats:
    """Return the log-odds of an independent model with about the right means.

    The model's own biases are a poor start: they offset weights that are absent there.
    """
    chains = GibbsChains(model, 32, seed, n_jobs)
    chains.anneal(_schedule(model, _PILOT_SWEEPS))
    means = chains.count(20)[0].mean(axis=0)
    return logit(np.clip(means, 0.002, 0.998))


def _choose_sweeps(
    model: BinaryModel, base: Floats, seed: int, n_jobs: int | None
) -> int:
    """The variance of the log weights falls as one over the number of sweeps."""
    pilot = GibbsChains(model, 32, seed, n_jobs, base=base)
    variance = pilot.anneal(_schedule(model, _PILOT_SWEEPS)).var()
    return _affordable(model, _PILOT_SWEEPS * variance / _TARGET_VARIANCE)


def _affordable(model: BinaryModel, n_sweeps: float) -> int:
    return int(max(min(n_sweeps, _MAX_WORK / sweep_cost(model), 50_000), 200))


def _estimate(
    model: BinaryModel,
    base: Floats,
    n_chains: int,
    n_sweeps: int,
    seed: int,
    n_jobs: int | None,
) -> LogPartition:
    chains = GibbsChains(model, n_chains, seed, n_jobs, base=base)
    log_weights = chains.anneal(_schedule(model, n_sweeps))
    n, weights = len(log_weights), np.exp(log_weights - log_weights.max())
    stderr = weights.std(ddof=1) / (weights.mean() * np.sqrt(n))
    effective = weights.sum() ** 2 / (weights**2).sum()
    return LogPartition(
        float(np.logaddexp(0, base).sum() + logsumexp(log_weights) - np.log(n)),
        "estimate",
        stderr=float(stderr),
        effective_size=float(effective),
        converged=bool(stderr <= _MAX_STDERR and effective >= _MIN_EFFECTIVE_SHARE * n),
    )


def anneal_importance(
    model: BinaryModel,
    n_chains: int,
    n_sweeps: int | None,
    seed: int,
    n_jobs: int | None = None,
) -> LogPartition:
    """Return the estimate, without a warning.

    A fitted base can steer every chain into one of several modes, which no standard
    error shows. So a few chains from the uniform base check it, and may replace it.
    """
    seeds = np.random.SeedSequence(seed).generate_state(4, np.uint64).tolist()

    def run(base: Floats) -> tuple[LogPartition, int]:
        length = n_sweeps or _choose_sweeps(model, base, seeds[1], n_jobs)
        result = _estimate(model, base, n_chains, length, seeds[2], n_jobs)
        # A short trial can miss a phase transition that the full run then meets.
        assert result.stderr is not None
        excess = result.stderr**2 * n_chains / _TARGET_VARIANCE
        if (
            n_sweeps is None
            and (longer := _affordable(model, length * excess)) > 3 * length
        ):
            return _estimate(model, base, n_chains, longer, seeds[2], n_jobs), longer
        return result, length

    uniform, (fitted, length) = (
        np.zeros(model.n_nodes),
        run(_fit_base(model, seeds[0], n_jobs)),
    )
    check = _estimate(model, uniform, 32, length, seeds[3], n_jobs)
    assert fitted.stderr is not None and check.stderr is not None
    missed = check.value - fitted.value > 2 * np.hypot(check.stderr, fitted.stderr)
    return run(uniform)[0] if missed or check.stderr < fitted.stderr else fitted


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


def ais_log_partition(
    model: BinaryModel,
    n_chains: int = 128,
    n_sweeps: int | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> LogPartition:
    result = anneal_importance(
        model, n_chains, n_sweeps, draw_seed(random_state), n_jobs
    )
    warn_if_unreliable(result)
    return result
