"""Bias, variance and the tests of Parise & Welling, for each parameter."""

import numpy as np
import pandas as pd
from scipy import stats

from .._utils.types import Floats

#: The level of every test, as in the paper.
LEVEL = 0.05
# With fewer data sets, a test of normality says nothing.
_LEAST_FOR_NORMALITY = 5
# A relative difference this small is rounding error.
_ROUNDING = 1e-12


def _t_test(bias: Floats, variance: Floats, n_datasets: int) -> Floats:
    """Return the two-sided p-values of no bias. The variance has divisor M."""
    degrees_of_freedom = n_datasets - 1
    standard_error = np.sqrt(variance / degrees_of_freedom)
    return 2 * stats.t.sf(bias / standard_error, degrees_of_freedom)


def _looks_normal(scores: Floats) -> np.ndarray:
    """Return whether each column passes both the Jarque-Bera and Lilliefors tests."""
    # statsmodels takes a second to import, and only a finished study needs it.
    from statsmodels.stats.diagnostic import lilliefors
    from statsmodels.stats.stattools import jarque_bera

    p_of_moments = jarque_bera(scores)[1]
    p_of_distance = np.array([lilliefors(column)[1] for column in scores.T])
    return (p_of_moments > LEVEL) & (p_of_distance > LEVEL)


def parameter_statistics(estimates: Floats, truth: Floats) -> pd.DataFrame:
    """Return one row a parameter, from one row of ``estimates`` a data set.

    A statistic is NaN where there are too few data sets for it.
    """
    n_datasets = len(estimates)
    unknown = np.full(len(truth), np.nan)
    mean = estimates.mean(axis=0) if n_datasets else unknown
    variance = estimates.var(axis=0) if n_datasets else unknown
    bias = np.abs(mean - truth)
    varies = np.sqrt(variance) > _ROUNDING * np.abs(mean)

    p_values = unknown.copy()
    if n_datasets > 1:
        # An estimate that never varies is certainly right or certainly wrong.
        p_values[:] = np.isclose(mean, truth, rtol=_ROUNDING, atol=0)
        p_values[varies] = _t_test(bias[varies], variance[varies], n_datasets)

    normal = unknown.copy()
    if n_datasets >= _LEAST_FOR_NORMALITY:
        normal[:] = 0
        if varies.any():
            scores = (estimates[:, varies] - mean[varies]) / np.sqrt(variance[varies])
            normal[varies] = _looks_normal(scores)

    return pd.DataFrame(
        {
            "truth": truth,
            "mean": mean,
            "bias": bias,
            "variance": variance,
            "p_value": p_values,
            "normal": normal,
        }
    )


def summarise(table: pd.DataFrame) -> dict[str, float]:
    """Average the parameters' statistics."""
    tested = table["p_value"].notna()
    significant = (table["p_value"] < LEVEL).astype(float).where(tested)
    return {
        "bias": table["bias"].mean(),
        "variance": table["variance"].mean(),
        "mse": (table["bias"] ** 2 + table["variance"]).mean(),
        "frac_significant": significant.mean(),
        "frac_significant_normal": significant[table["normal"] == 1].mean(),
        "frac_normal": table["normal"].mean(),
    }
