"""The case-dropping bootstrap of centrality (Epskamp, Borsboom & Fried 2018)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.options import check_number
from .._utils.types import Floats, Seed, Table
from ..plots import StabilityDisplay
from ._centrality import centrality, read_measures
from ._resample import ResampleCounts, Resampler

LEVELS = np.linspace(0.05, 0.75, 10)


@dataclass(frozen=True, eq=False)
class StabilityResult(ResampleCounts):
    """How well each centrality survives the loss of cases.

    Attributes
    ----------
    cs_coefficient : Series
        For each measure, the largest share of cases that can be dropped while more
        than 95% of resamples still correlate above ``threshold`` with the original.
        Above 0.5 is good, and below 0.25 the measure should not be interpreted.
    correlations : DataFrame
        One row a resample: the share ``dropped``, and each measure's correlation. It
        is NaN where the measure is constant or the fit failed, which counts against it.
    threshold : float
        The correlation to exceed.
    n_resamples, n_constant, n_unconverged, failures
        As in :class:`BootstrapResult`.
    """

    cs_coefficient: pd.Series
    correlations: pd.DataFrame
    threshold: float

    def plot(self, **options: Any) -> StabilityDisplay:
        """Draw the correlations against the share dropped.

        Parameters
        ----------
        **options
            For :meth:`sklearn_mrf.plots.StabilityDisplay.plot`.

        Returns
        -------
        StabilityDisplay
        """
        return StabilityDisplay(self.correlations, threshold=self.threshold).plot(
            **options
        )


def _drop_cases(weights: Floats, rng: np.random.Generator) -> tuple[float, Floats]:
    level, whole = rng.choice(LEVELS), np.floor(weights).astype(np.int64)
    if whole.sum() < 10**9:
        kept = rng.multivariate_hypergeometric(whole, round(whole.sum() * (1 - level)))
    else:
        kept = rng.binomial(whole, 1 - level)
    return level, kept + (weights - whole) * (rng.random(len(weights)) >= level)


def _correlations(original: pd.DataFrame, estimator: Any) -> Floats:
    tables = [
        table.to_numpy() for table in (original, centrality(estimator, list(original)))
    ]
    a, b = (table - table.mean(axis=0) for table in tables)
    varies = np.all(
        [np.ptp(t, axis=0) > 1e-12 * np.abs(t).max(axis=0) for t in tables], axis=0
    )
    sizes = np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
    return (a * b).sum(axis=0) / np.where(varies, sizes, np.nan)


def cs_coefficients(correlations: pd.DataFrame, threshold: float) -> pd.Series:
    """Return each measure's largest level at which over 95% exceed the threshold."""
    passed = correlations.set_index("dropped") > threshold
    stable = passed.groupby("dropped").mean() > 0.95
    return stable.mul(stable.index, axis=0).max().rename("cs_coefficient")


def stability(
    estimator: Any,
    X: Table,
    n_resamples: int = 1000,
    *,
    measures: Sequence[str] | None = None,
    threshold: float = 0.7,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: int = 1,
) -> StabilityResult:
    """Refit a network on subsets of its rows, to see whether centrality holds up.

    Each resample drops a share of the cases, drawn from ten levels between 5% and 75%.

    Parameters
    ----------
    estimator : IsingStructure, GaussianMRF or BoltzmannMachine
        Fitted or not; it is cloned, and left as it is.
    X : table of shape (n_samples, n_features)
        The rows, with NaN for unobserved cells.
    n_resamples : int, default=1000
        The number of resamples, over all levels.
    measures : sequence of str, optional
        As in :func:`centrality`.
    threshold : float, default=0.7
        The correlation with the original centrality that counts as holding up.
    sample_weight : array of shape (n_samples,), optional
        The rows' frequencies.
    n_jobs : int, optional
        joblib workers. They do not change the result.
    random_state : int, RandomState or Generator, optional
        Seeds the resamples.
    verbose : int, default=1
        Show a progress bar.

    Returns
    -------
    StabilityResult
    """
    check_number("n_resamples", n_resamples, 1, integer=True)
    check_number("threshold", threshold, -1, 1)
    measures = read_measures(measures)
    resampler = Resampler(estimator, X, sample_weight, random_state)
    compare = partial(_correlations, centrality(resampler.fitted, measures))
    refits, counts = resampler.run(_drop_cases, compare, n_resamples, n_jobs, verbose)
    failed = [np.nan] * len(measures)
    rows = [
        [refit.label, *(failed if refit.error else refit.value)] for refit in refits
    ]
    table = pd.DataFrame(rows, columns=["dropped", *measures])
    return StabilityResult(
        **counts,
        cs_coefficient=cs_coefficients(table, threshold),
        correlations=table,
        threshold=threshold,
    )
