"""The ``summary`` of the estimators that learn a graph."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._utils.options import check_level
from .._utils.progress import shows_progress
from .._utils.types import Graph, Ints, Table
from ..graphs import edge_list
from ..learning import PairEstimates, WeightedRows, pair_summary
from ._base import Estimator

R = TypeVar("R", bound=WeightedRows)


def refuse_no_rows(X: Table) -> None:
    """Refuse a call of ``summary`` without the rows that its fit had."""
    if X is None:
        raise ValueError("summary needs the rows of the fit: call summary(X).")


def without_derived(data: R, derived: Ints) -> R:
    """Return rows of numbers with constants in place of their copies and totals.

    Those columns' pairs then have no estimate, and no other pair is given them.
    """
    if len(derived) == 0:
        return data
    is_derived = np.isin(np.arange(data.n_nodes), derived)
    is_blank = np.isnan(data.rows[:, ~is_derived]).all(axis=1)
    return replace(data, rows=np.where(is_derived, 0.0, data.rows)).take(~is_blank)


class PairSummaryMixin(Estimator, ABC):
    """Gives every allowed pair an interval that does not depend on the fitted graph."""

    graph: Graph
    model_: Any

    @abstractmethod
    def _estimate_pairs(
        self,
        pairs: Ints,
        X: Table,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> PairEstimates:
        """Read the rows of the fit again, and return their family's estimates."""

    @shows_progress
    def summary(
        self,
        X: Table = None,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return an estimate, an interval and a p-value for every allowed pair.

        They hold whether or not the pair was selected, so an estimate is not the fitted
        weight. Each holds for its pair alone, with no adjustment for the number of
        pairs. A copy or a total that the fit set aside is left out here too. See
        :doc:`/intervals`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows of the fit. Leave it out after ``fit_covariance``.
        sample_weight : array of shape (n_samples,), optional
            The weights of the fit.
        groups : array of shape (n_samples,), optional
            The groups of the fit.
        level : float, default=0.95
            The intervals' coverage.

        Returns
        -------
        DataFrame
            With ``source``, ``target``, ``estimate``, ``std_error``, ``p_value``,
            ``low`` and ``high``, on the scale of
            :func:`~sklearn_mrf.network.edge_table`. They are NaN for a pair of which
            the rows tell nothing, as at a constant column or at such a total. A pair
            with a nominal column has a size without a sign, and one test of all its
            weights. An end of a log odds ratio is infinite if no row bounds it.

        References
        ----------
        - Intervals after selection: van de Geer et al. (2014), On asymptotically
          optimal confidence regions and tests for high-dimensional models
          [VanDeGeer2014]_.
        - Log odds ratios: Tchetgen Tchetgen et al. (2010), On doubly robust estimation
          in a semiparametric odds ratio model [Tchetgen2010]_. Woolf (1955), On
          estimating the relation between blood group and disease [Woolf1955]_.
        - The sandwich: MacKinnon & White (1985), Some heteroskedasticity-consistent
          covariance matrix estimators with improved finite sample properties
          [MacKinnon1985]_.
        """
        check_is_fitted(self, "model_")
        check_level(level)
        pairs = edge_list(self.graph, self.n_features_in_, self._names)
        found = self._estimate_pairs(pairs, X, sample_weight, groups)
        return pair_summary(self.model_._labels, pairs, found, level)
