"""Standard errors and Wald tests, from a family's curvature and per-row scores."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from .._utils.types import TINY, Bools, Floats, Ints

MAX_PARAMETERS = 6000


class Information(NamedTuple):
    """What one row tells about the parameters."""

    #: The mean negative Hessian of the objective.
    curvature: Floats
    #: The covariance of the rows' gradients. None for a likelihood, where it is equal.
    score_covariance: Floats | None = None
    #: For a sum of conditional likelihoods, the same without the products of different
    #: terms. It is equal to the curvature in expectation.
    own_covariance: Floats | None = None


def check_size(n_parameters: int) -> None:
    """Refuse a model whose information matrix would be too large."""
    if n_parameters > MAX_PARAMETERS:
        raise ValueError(
            "Standard errors need a dense matrix of all parameters, and are limited to"
            f" {MAX_PARAMETERS}; this model has {n_parameters}. Use network.bootstrap."
        )


def standard_errors(
    information: Information, n: float, prior: Floats, free: Bools
) -> Floats:
    """Return the roots of ``diag(A^-1 B A^-1)``, or of ``diag(A^-1)`` for a likelihood.

    A is n times the curvature, plus the prior's precision, and B is n times the scores'
    covariance. Parameters that are not ``free`` get NaN.

    B is made of residuals, which vanish at an empty cell. So a variance is scaled up
    by as much as the terms' own residuals fall short of giving ``A^-1``.
    """
    block = np.ix_(free, free)
    precision = n * information.curvature[block] + np.diag(prior[free])
    try:
        root = np.linalg.inv(np.linalg.cholesky(precision))
    except np.linalg.LinAlgError:
        raise ValueError(
            "These rows do not identify every parameter, so standard errors do not "
            "exist. Pass the rows of the fit, or refit with a larger l2."
        ) from None
    inverse = root.T @ root

    def sandwich(covariance: Floats) -> Floats:
        return n * ((inverse @ covariance[block]) * inverse).sum(axis=1)

    variances = inverse.diagonal()
    if information.score_covariance is not None:
        variances = sandwich(information.score_covariance)
    if information.own_covariance is not None:
        own = sandwich(information.own_covariance).clip(TINY)
        variances = variances * np.maximum(inverse.diagonal() / own, 1)
    errors = np.full(len(free), np.nan)
    errors[free] = np.sqrt(variances.clip(0))
    return errors


def wald_table(
    labels: Sequence[Hashable],
    pairs: Ints,
    estimates: Floats,
    errors: Floats,
    level: float,
) -> pd.DataFrame:
    """Return each pair's estimate, two-sided p-value and normal interval."""
    index = pd.Index(labels)
    reach = ndtri(0.5 + level / 2) * errors
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = 2 * ndtr(-np.abs(estimates) / errors)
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
