"""Standard errors and Wald tests, from a family's curvature and per-row scores."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, fdtri, ndtr, ndtri, stdtr, stdtrit

from .._kernels.inverse import invert
from .._utils.parallel import interruptible
from .._utils.types import TINY, Bools, Floats, Ints

MAX_PARAMETERS = 6000
# A Monte Carlo error is measured until the noise of that is this share of a variance.
_MOST_NOISE = 0.2
# Replicates that vary by less than this share of a variance differ only by rounding.
_ROUNDING = 1e-12
# With more degrees of freedom than this, a variance is as good as known.
_MANY_DEGREES = 1e7
# An interval's ends are sought within so many standard errors, by so many halvings.
_FARTHEST = 10
_BISECTIONS = 40
# A squared normal error exceeds so many times its median once in 10000.
_OUTLYING = 33


class Sandwiches(NamedTuple):
    """The diagonals of ``A^-1 B A^-1``, given the result of `inverse_precision`."""

    #: B is the covariance of the summed gradient.
    whole: Floats
    #: B lacks the products of different terms of the objective, so is A in expectation.
    own: Floats


class Information(NamedTuple):
    """What one row tells about the parameters."""

    #: The mean negative Hessian of the objective.
    curvature: Floats
    #: None for a likelihood of independent rows, whose variances are the inverse's own.
    sandwiches: Callable[[Floats], Sandwiches] | None = None
    #: A factor on each variance, for rows that are few beside the parameters.
    inflation: Floats | None = None
    #: For a Monte Carlo fit, independent estimates of its mean penalised gradient, one
    #: a row. Each array is more precise than the last, and is drawn only on demand.
    gradients: Iterable[Floats] | None = None
    #: How many times the curvature holds a weight's evidence.
    uses: float = 1


def check_size(n_parameters: int) -> None:
    """Refuse a model whose information matrix would be too large."""
    if n_parameters > MAX_PARAMETERS:
        raise ValueError(
            "Standard errors need a dense matrix of all parameters, and are limited to"
            f" {MAX_PARAMETERS}; this model has {n_parameters}. Use network.bootstrap."
        )


def _pooled_variances(errors: Floats, noise: Floats, statistical: Floats) -> Floats:
    """Return the variances behind errors e that were measured with a variance s^2.

    The fit's own draws err in the same pattern, by ``c s^2``, so ``e^2 / s^2`` averages
    ``1 + c``. A parameter far out of that pattern has its own ``e^2`` instead: one that
    the run was too short to bring home, or whose statistic no draw has shown.
    """
    variances = errors**2
    typical = noise > _ROUNDING * statistical
    if typical.any():
        ratios = variances / noise.clip(TINY)
        typical &= ratios <= _OUTLYING * np.median(ratios[typical])
        variances[typical] = max(ratios[typical].mean() - 1, 0) * noise[typical]
    return variances


def _monte_carlo_variances(errors: Iterable[Floats], statistical: Floats) -> Floats:
    """Return a fit's variance about the optimum, from replicates of its error."""
    variances = np.zeros_like(statistical)
    for replicates in errors:
        noise = replicates.var(axis=0, ddof=1) / len(replicates)
        variances = _pooled_variances(replicates.mean(axis=0), noise, statistical)
        if np.median(noise / (statistical + variances)) <= _MOST_NOISE:
            break
    return variances


def inverse_precision(
    curvature: Floats, n: float, prior: Floats, free: Bools
) -> Floats:
    """Return the inverse of A, n times the curvature plus the prior's precision.

    Parameters that are not ``free`` are held fixed, and get zeros.
    """
    held = np.flatnonzero(~free)
    precision = n * curvature
    precision[np.diag_indices_from(precision)] += prior
    precision[held] = 0
    precision[:, held] = 0
    precision[held, held] = 1
    found = interruptible(lambda: invert(precision))
    if found is None:
        raise ValueError(
            "These rows do not identify every parameter, so standard errors do not "
            "exist. Pass the rows of the fit, or refit with a larger l2."
        )
    inverse, _ = found
    inverse[held, held] = 0
    return inverse


def standard_errors(information: Information, n: float, inverse: Floats) -> Floats:
    """Return the roots of ``diag(A^-1 B A^-1)``, or of ``diag(A^-1)`` for a likelihood.

    ``inverse`` is that of `inverse_precision`, and parameters that it holds get NaN.

    B is made of residuals, which vanish at an empty cell. So a variance is scaled up
    by as much as the terms' own residuals fall short of giving ``A^-1``.

    A Monte Carlo fit also has its variance about the exact optimum added.
    """
    free = inverse.diagonal() > 0
    variances = inverse.diagonal()[free]
    if information.sandwiches is not None:
        whole, own = information.sandwiches(inverse)
        variances = whole[free] * np.maximum(variances / own[free].clip(TINY), 1)
    if information.inflation is not None:
        variances = variances * information.inflation[free]
    if information.gradients is not None and free.any():
        # The optimum is one Newton step away.
        steps = (n * (drawn @ inverse)[:, free] for drawn in information.gradients)
        variances = variances + _monte_carlo_variances(steps, variances)
    errors = np.full(len(free), np.nan)
    errors[free] = np.sqrt(variances.clip(0))
    return errors


def two_sided_quantile(level: float, degrees_of_freedom: float | Floats | None) -> Any:
    """Return how many errors an interval reaches, by the normal or Student's t."""
    if degrees_of_freedom is None:
        return ndtri(0.5 + level / 2)
    return stdtrit(degrees_of_freedom, 0.5 + level / 2)


def two_sided_tails(
    statistics: Floats, degrees_of_freedom: float | Floats | None
) -> Floats:
    """Return the p-values of some statistics, by the normal or Student's t."""
    if degrees_of_freedom is None:
        return 2 * ndtr(-np.abs(statistics))
    return 2 * stdtr(degrees_of_freedom, -np.abs(statistics))


def wald_table(
    labels: Sequence[Hashable],
    pairs: Ints,
    estimates: Floats,
    errors: Floats,
    level: float,
    degrees_of_freedom: float | Floats | None = None,
) -> pd.DataFrame:
    """Return each pair's estimate, two-sided p-value and interval.

    The reference is normal, or Student's t where the errors rest on few units and
    ``degrees_of_freedom`` is given, for all pairs or for each.
    """
    index = pd.Index(labels, tupleize_cols=False)
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = two_sided_tails(estimates / errors, degrees_of_freedom)
    reach = two_sided_quantile(level, degrees_of_freedom) * errors
    return pd.DataFrame(
        {
            "source": index[pairs[:, 0]],
            "target": index[pairs[:, 1]],
            "estimate": estimates,
            "std_error": errors,
            "p_value": p_values,
            "low": estimates - reach,
            "high": estimates + reach,
        }
    )


def _true_lengths(
    lengths: Floats, dimensions: Floats, ranks: Floats, degrees: float, tail: float
) -> Floats:
    """Return the lengths under which those found are exceeded with this chance.

    All are in standard errors. A noncentral chi-square is taken as the multiple of a
    central one that has its mean and variance.

    An error that rests on few units calls for a further tail: that of F for a length of
    zero, and that of Student's t for a long one, whose noise is along one direction.
    """
    critical = ranks * fdtri(ranks, ranks * degrees, 1 - tail)
    at_zero = ndtri(chdtrc(ranks, critical))
    when_long = stdtrit(degrees, tail)
    low = np.zeros(len(lengths))
    high = lengths + _FARTHEST + abs(when_long)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        mean = dimensions + middle**2
        half_variance = dimensions**2 / ranks + 2 * middle**2
        central = mean**2 / half_variance
        of_noise = 1 - 2 * middle**2 / half_variance
        further = ndtr(when_long + of_noise * (at_zero - when_long))
        is_short = chdtrc(central, central * lengths**2 / mean) < further
        low = np.where(is_short, middle, low)
        high = np.where(is_short, high, middle)
    return low


def length_tests(
    lengths: Floats,
    errors: Floats,
    dimensions: Floats,
    level: float,
    degrees_of_freedom: float | None = None,
    ranks: Floats | None = None,
) -> Floats:
    """Return the estimate, p-value and interval of each vector's length, a row each.

    A squared length, over its squared error, is a noncentral chi-square on
    ``dimensions`` degrees of freedom. So noise lengthens it, and that is taken out.
    ``ranks`` counts the directions that share that noise, where they are fewer.
    """
    ranks = dimensions if ranks is None else ranks
    degrees = degrees_of_freedom or _MANY_DEGREES
    found = lengths / errors
    tail = (1 - level) / 2
    estimates = np.sqrt((found**2 - dimensions).clip(0))
    # Each dimension has its own units' variances.
    p_values = fdtrc(ranks, ranks * degrees, found**2 / dimensions)
    # A vector that is shorter than noise would make it does not prove a length of zero.
    near = stdtrit(degrees, 1 - tail)
    high = np.maximum(_true_lengths(found, dimensions, ranks, degrees, 1 - tail), near)
    # No interval falls short of a length that near, so there both tails go to one side.
    low = np.maximum(
        _true_lengths(found, dimensions, ranks, degrees, tail),
        _true_lengths(found, dimensions, ranks, degrees, 2 * tail).clip(max=near),
    )
    return np.column_stack([estimates * errors, p_values, low * errors, high * errors])
