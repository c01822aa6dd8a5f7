"""What a study returns."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from .._utils.files import PathLike
from ..plots import StudyDisplay
from ._storage import Tables, read_tables, write_tables


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult:
    """The outcome of a study.

    Attributes
    ----------
    summary : DataFrame
        One row for each estimator and setting. ``bias``, ``variance`` and ``mse`` are
        means over the true parameters, and ``cramer_rao`` is the variance's yardstick.
        ``frac_significant`` of them fail a t-test of no bias, ``frac_normal`` pass both
        normality tests, and ``frac_significant_normal`` is the first among the second.
        ``precision`` and ``recall`` are of non-zero edges, and ``fit_time`` is in
        seconds. ``n_failed``, ``n_unconverged`` and ``n_redrawn`` count data sets.
    estimates : dict
        From ``(estimator, value of the varied column)`` to a DataFrame with one row a
        data set, and one column for each of that setting's rows in ``parameters``.
    parameters : DataFrame
        For each estimator, setting and parameter: ``source``, ``target``, ``truth``,
        ``mean``, ``bias``, ``variance``, ``p_value`` and ``normal``. A mixed
        model's also have ``source_level`` and ``target_level``.
    failures : DataFrame
        The ``dataset`` and ``reason`` of each fit that raised an error.
    varied : str
        The column that the study varied.
    title : str or None
        The experiment's name.
    """

    summary: pd.DataFrame
    estimates: dict[tuple[str, Any], pd.DataFrame]
    parameters: pd.DataFrame
    failures: pd.DataFrame
    varied: str = "n_samples"
    title: str | None = None

    def plot(self, ax: Any = None, **options: Any) -> StudyDisplay:
        """Draw the bias, the variance and the share of biased parameters.

        Parameters
        ----------
        ax, **options
            For :meth:`sklearn_mrf.plots.StudyDisplay.plot`.

        Returns
        -------
        StudyDisplay
        """
        display = StudyDisplay(self.summary, varied=self.varied, title=self.title)
        return display.plot(ax, **options)

    def save(self, folder: PathLike) -> None:
        """Write the result as CSV tables. A failed write leaves earlier ones whole.

        Parameters
        ----------
        folder : path
            It is made if need be.
        """
        write_tables(folder, Tables(**vars(self)))

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """Read a result that :meth:`save` wrote.

        Parameters
        ----------
        folder : path
            The tables' folder.

        Returns
        -------
        StudyResult
        """
        return cls(**read_tables(folder)._asdict())

    def __repr__(self) -> str:
        return self.summary.to_string(index=False, float_format="{:.3g}".format)
