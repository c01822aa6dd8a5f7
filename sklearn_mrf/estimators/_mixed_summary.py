"""The mixed family's part in ``summary``."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from .._utils.types import Bools, Ints, Table
from ..learning import PairEstimates, PathSettings
from ..learning._mixed import MixedData, near_copies_of, pair_sizes
from ._density import LeftOutMixin
from ._pair_summary import PairSummaryMixin, refuse_no_rows, without_derived


class MixedSummaryMixin(LeftOutMixin, PairSummaryMixin):
    """Estimates the pairs' sizes from the rows of a fit."""

    max_memory: float
    n_jobs: int | None

    def _may_agree_by_chance(self, data: MixedData) -> Bools:
        """Return the discrete columns that have both a copy and a near copy.

        Among near copies, two can agree in every row by chance. The rows then cannot
        tell whose an edge is, and the fit's choice of an original is no evidence.
        """
        if not self._links:
            return np.zeros(data.n_nodes, dtype=bool)
        near = near_copies_of(data, np.vstack(self._links)[:, 0])
        return near.has_twin & (np.diff(near.closeness.indptr) > 0)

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
        is_untold = self._may_agree_by_chance(data)[pairs].any(axis=1)
        return found._replace(
            estimates=np.where(is_untold, np.nan, found.estimates),
            errors=np.where(is_untold, np.nan, found.errors),
        )
