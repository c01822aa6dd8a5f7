"""The mixed family's part in ``summary``."""

from abc import abstractmethod

from numpy.typing import ArrayLike

from .._utils.types import Ints, Table
from ..learning import PairEstimates, PathSettings
from ..learning._mixed import MixedData, pair_sizes
from ._density import LeftOutMixin
from ._pair_summary import PairSummaryMixin, refuse_no_rows, without_derived


class MixedSummaryMixin(LeftOutMixin, PairSummaryMixin):
    """Estimates the pairs' sizes from the rows of a fit."""

    max_memory: float
    n_jobs: int | None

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
        return pair_sizes(without_derived(data, self._derived), pairs, limits)
