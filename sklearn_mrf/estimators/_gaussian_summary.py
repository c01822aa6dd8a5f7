"""The Gaussian family's part in ``summary``."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._utils.types import Floats, Ints, Table
from ..learning import PairEstimates, on_varying_columns
from ..learning._gaussian import (
    GaussianData,
    LatentCorrelations,
    PublishedCovariance,
    latent_partial_correlations,
    partial_correlations,
    partial_correlations_of_rows,
)
from ._density import LeftOutMixin
from ._normal_margins import Margins
from ._ordinal_margins import OrdinalMargins, as_levels
from ._pair_summary import PairSummaryMixin, refuse_no_rows, without_derived
from ._table import informative_rows
from ._weights import check_same_design, read_design
from ._wild_rows import WildRowsMixin


class GaussianSummaryMixin(WildRowsMixin, LeftOutMixin, PairSummaryMixin):
    """Estimates partial correlations from the rows of a fit, or from its matrix."""

    missing: str
    n_jobs: int | None
    _margins: Margins
    #: What ``fit_covariance`` was given. After ``fit`` it is None.
    _published: PublishedCovariance | None

    @abstractmethod
    def _read_cells(self, X: Table) -> Floats:
        """Return a table in its own units."""

    def _keep_for_summary(self, data: GaussianData | PublishedCovariance) -> None:
        """Keep a matrix. Rows are not kept, since ``summary`` is given them again."""
        self._published = None
        if not isinstance(data, GaussianData | LatentCorrelations):
            self._published = data

    def _estimate_pairs(
        self,
        pairs: Ints,
        X: Table,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> PairEstimates:
        if self._published is not None:
            if any(given is not None for given in (X, sample_weight, groups)):
                raise ValueError(
                    "This fit is of a covariance matrix, so summary takes no rows,"
                    " weights or groups. Call summary(), or fit the rows."
                )
            is_derived = np.isin(np.arange(self._published.n_nodes), self._derived)
            others = self._published.select(np.flatnonzero(~is_derived))
            estimate = partial(partial_correlations, others, n_jobs=self.n_jobs)
            return on_varying_columns(estimate, pairs, is_derived)
        refuse_no_rows(X)
        rows = self._read_cells(X)
        design = read_design(self, rows, sample_weight, groups, X)
        data = design.attach(GaussianData(rows, names=self._names))
        data = data.take(informative_rows(~np.isnan(data.rows), self.missing))
        check_same_design(self, data)
        if isinstance(self._margins, OrdinalMargins):
            levels = as_levels(data, self._margins.orders)
            return latent_partial_correlations(*levels, pairs)
        data = self._without_wild_rows(data)
        scores = replace(data, rows=self._margins.scores(data.rows))
        scores = without_derived(scores, self._derived)
        return partial_correlations_of_rows(scores, pairs, self.n_jobs)
