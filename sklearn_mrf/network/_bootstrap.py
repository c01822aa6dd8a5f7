"""The bootstrap of a network's edges (Epskamp, Borsboom & Fried 2018)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from .._utils.edges import edge_keys, transfer
from .._utils.options import check_number
from .._utils.parallel import short_slices
from .._utils.types import Floats, Ints, Seed, Table
from ..estimators import column_names, weighted_graph
from ..graphs import edge_list
from ..plots import BootstrapDisplay
from ._resample import ResampleCounts, Resampler
from ._tables import pair_table


@dataclass(frozen=True, eq=False)
class BootstrapResult(ResampleCounts):
    """The edges of a network over resamples of its rows.

    Attributes
    ----------
    edges : DataFrame
        For every allowed pair: ``source``, ``target``, the full data's ``weight``, the
        interval from ``low`` to ``high``, and ``inclusion``, the share of resamples in
        which it is not zero.
    samples : sparse array of shape (n_resamples - n_failed, n_pairs)
        The weights in each resample, in the order of ``edges``.
    n_resamples : int
        The resamples drawn.
    n_constant : int
        Those in which a column was constant. They count, with that node isolated.
    n_unconverged : int
        Those whose fit stopped short. They count too.
    failures : DataFrame
        The ``resample`` and ``reason`` of each fit that raised an error.
    """

    edges: pd.DataFrame
    samples: sparse.csc_array

    def plot(self, **options: Any) -> BootstrapDisplay:
        """Draw the intervals.

        Parameters
        ----------
        **options
            For :meth:`sklearn_mrf.plots.BootstrapDisplay.plot`.

        Returns
        -------
        BootstrapDisplay
        """
        return BootstrapDisplay(self.edges).plot(**options)


def _with_replacement(
    weights: Floats, rng: np.random.Generator
) -> tuple[float, Floats]:
    return 0.0, rng.multinomial(round(weights.sum()), weights / weights.sum()).astype(
        float
    )


def _edges(estimator: Any) -> tuple[Ints, Floats]:
    _, edges, weights, _ = weighted_graph(estimator)
    return edge_keys(edges, estimator.n_features_in_), weights


def bootstrap(
    estimator: Any,
    X: Table,
    n_resamples: int = 1000,
    *,
    sample_weight: ArrayLike | None = None,
    level: float = 0.95,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: int = 1,
) -> BootstrapResult:
    """Refit a network on resampled rows, selecting its penalty anew each time.

    The intervals show how much the estimates vary. A penalty shrinks every resample
    towards zero, so they cover the true weight less often than ``level``, and one
    that holds zero is no test of the edge.

    Parameters
    ----------
    estimator : IsingStructure, GaussianMRF or BoltzmannMachine
        Fitted or not; it is cloned, and left as it is.
    X : table of shape (n_samples, n_features)
        The rows, with NaN for unobserved cells.
    n_resamples : int, default=1000
        The number of resamples.
    sample_weight : array of shape (n_samples,), optional
        The rows' frequencies. Their sum is the size of a resample.
    level : float, default=0.95
        The share of resamples inside each interval, by type-6 quantiles.
    n_jobs : int, optional
        joblib workers. They do not change the result.
    random_state : int, RandomState or Generator, optional
        Seeds the resamples.
    verbose : int, default=1
        Show a progress bar.

    Returns
    -------
    BootstrapResult

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_mrf import GaussianMRF, network
    >>> X = load_iris(as_frame=True).data
    >>> result = network.bootstrap(GaussianMRF(), X, 20, random_state=0, verbose=0)
    >>> list(result.edges)
    ['source', 'target', 'weight', 'low', 'high', 'inclusion']
    """
    check_number("n_resamples", n_resamples, 1, integer=True)
    check_number("level", level, 1e-6, 1)
    resampler = Resampler(estimator, X, sample_weight, random_state)
    refits, counts = resampler.run(
        _with_replacement, _edges, n_resamples, n_jobs, verbose
    )

    graph = weighted_graph(resampler.fitted)
    p = len(graph.labels)
    pairs = edge_list(estimator.graph, p, column_names(resampler.fitted))
    keys, weights = zip(
        *(refit.value for refit in refits if not refit.error), strict=True
    )
    columns = np.searchsorted(edge_keys(pairs, p), np.concatenate(keys))
    starts = np.cumsum([0, *map(len, keys)])
    samples = sparse.csr_array(
        (np.concatenate(weights), columns, starts), shape=(len(keys), len(pairs))
    ).tocsc()

    included, bounds = np.diff(samples.indptr), np.zeros((2, len(pairs)))
    ever = np.flatnonzero(included)
    for part in short_slices(len(ever), 100 * len(keys)):
        block = samples[:, ever[part]].toarray()
        bounds[:, ever[part]] = np.quantile(
            block, [0.5 - level / 2, 0.5 + level / 2], axis=0, method="weibull"
        )
    table = pair_table(
        graph.labels, pairs, transfer(graph.edges, graph.weights, pairs, p)
    )
    table = table.assign(low=bounds[0], high=bounds[1], inclusion=included / len(keys))
    return BootstrapResult(**counts, edges=table, samples=samples)
