"""Bias, variance and the tests of Parise & Welling, for each parameter."""

import numpy as np
import pandas as pd
from scipy import stats

from .._utils.types import Floats

LEVEL = 0.05
_LEAST_FOR_NORMALITY = 5


def parameter_statistics(estimates: Floats, truth: Floats) -> pd.DataFrame:
    """Return one row a parameter, from one row of ``estimates`` a data set."""
    # statsmodels takes a second to import, and only a finished study needs it.
    from statsmodels.stats.diagnostic import lilliefors
    from statsmodels.stats.stattools import jarque_bera

    m, unknown = len(estimates), np.full(len(truth), np.nan)
    mean, variance = (
        (estimates.mean(axis=0), estimates.var(axis=0)) if m else (unknown, unknown)
    )
    bias, p_values, normal = np.abs(mean - truth), unknown.copy(), unknown.copy()
    varies = np.sqrt(variance) > 1e-12 * np.abs(mean)
    if m > 1:
        p_values[:] = np.isclose(mean, truth, rtol=1e-12, atol=0)
        p_values[varies] = 2 * stats.t.sf(
            bias[varies] / np.sqrt(variance[varies] / (m - 1)), m - 1
        )
    if m >= _LEAST_FOR_NORMALITY:
        normal[:] = 0
    if m >= _LEAST_FOR_NORMALITY and varies.any():
        scores = (estimates[:, varies] - mean[varies]) / np.sqrt(variance[varies])
        distances = np.array([lilliefors(column)[1] for column in scores.T])
        normal[varies] = (jarque_bera(scores)[1] > LEVEL) & (distances > LEVEL)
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
    significant = (
        (table["p_value"] < LEVEL).astype(float).where(table["p_value"].notna())
    )
    return {
        "bias": table["bias"].mean(),
        "variance": table["variance"].mean(),
        "mse": (table["bias"] ** 2 + table["variance"]).mean(),
        "frac_significant": significant.mean(),
        "frac_significant_normal": significant[table["normal"] == 1].mean(),
        "frac_normal": table["normal"].mean(),
    }
