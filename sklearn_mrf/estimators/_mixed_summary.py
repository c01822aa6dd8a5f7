"""The mixed family's part in ``summary``."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from .._utils.types import Bools, Ints, Table
from ..learning import PairEstimates, PathSettings
from ..learning._mixed import MixedData, pair_sizes
from ._density import LeftOutMixin
from ._pair_summary import PairSummaryMixin, refuse_no_rows, without_derived


class MixedSummaryMixin(LeftOutMixin, PairSummaryMixin):
    """Estimates the pairs' sizes from the rows of a fit."""

    max_memory: float
    n_jobs: int | None

    def _has_twin(self, data: MixedData) -> Bools:
        """Return the discrete columns that have a discrete copy.

        Close columns with levels can agree in every row by chance. The rows then cannot
        tell whose an edge is, and the fit's choice of an original is no evidence.
        """
        has_twin = np.zeros(data.n_nodes, dtype=bool)
        for links in self._links:
            is_copy = np.bincount(links[:, 1])[links[:, 1]] == 1
            has_twin[links[is_copy & data.n_levels[links].all(axis=1), 0]] = True
        return has_twin

    @abstractmethod
    def _rows_of_fit(
        self, X: Table, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> MixedData:
        """Return the rows that the fit used, given its arguments again."""

    def _estimate_pairs(
        self,
        pairs: Ints,
        X: Table,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> PairEstimates:
        refuse_no_rows(X)
        limits = PathSettings(max_memory=self.max_memory, n_jobs=self.n_jobs)
        data = self._rows_of_fit(X, sample_weight, groups)
        found = pair_sizes(without_derived(data, self._derived), pairs, limits)
        is_untold = self._has_twin(data)[pairs].any(axis=1)
        return found._replace(
            estimates=np.where(is_untold, np.nan, found.estimates),
            errors=np.where(is_untold, np.nan, found.errors),
        )
