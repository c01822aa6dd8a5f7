"""The least variance that an unbiased estimator can have."""

import numpy as np

from .._utils.parallel import interruptible
from ..inference import engine_of
from ..models import Model

# The eigendecomposition is cubic in the parameters, and takes seconds at this size.
MAX_PARAMETERS = 3000
# An eigenvalue below this share of the largest is within rounding error of zero.
_SINGULAR = 1e-11


def cramer_rao(model: Model, sampler: str) -> float:
    """Return the mean of ``diag(F^-1)``, where F is one row's Fisher information.

    It is NaN if F is singular or too large.
    """
    n_parameters = len(model._parameters(model.edges))
    if n_parameters > MAX_PARAMETERS:
        return np.nan
    information = engine_of(model).fisher_information(model, sampler)
    if not (information.diagonal() > 0).all():
        return np.nan
    # On a unit diagonal, the test of singularity does not depend on the units.
    scales = np.sqrt(information.diagonal())
    correlation = information / np.outer(scales, scales)
    eigenvalues, eigenvectors = interruptible(lambda: np.linalg.eigh(correlation))
    if eigenvalues[0] < _SINGULAR * eigenvalues[-1]:
        return np.nan
    # The diagonal of V diag(1 / eigenvalues) V', back in the parameters' own units.
    variances = eigenvectors**2 @ (1 / eigenvalues) / scales**2
    # A mixed model's tables have more cells than it has free parameters.
    return float(variances.sum() / n_parameters)
