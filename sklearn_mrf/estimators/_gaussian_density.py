"""What a fitted Gaussian field, or its copula, says about rows."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .. import inference
from .._utils.arrays import finite_array
from .._utils.labels import aligned_matrix
from .._utils.options import check_choice, check_flag
from .._utils.progress import shows_progress
from .._utils.types import Floats, Seed, Table
from ..inference._gaussian import (
    condition_rows,
    leave_one_out,
    leave_one_out_of_intervals,
)
from ..learning._gaussian import GaussianLearner
from ..models import GaussianModel
from ._density import Density, LeftOutMixin, Predictions, VisibleMixin
from ._normal_margins import Margins, Normal
from ._ordinal_margins import OrdinalMargins, refuse_latent
from ._table import read_table, refuse_infinite
from ._ticks import refuse_ticks
from ._words import stand_ins

# NumPy's names for the norms of `error_norm`.
_NORMS: dict[str, Any] = {"frobenius": "fro", "spectral": 2}


class GaussianDensity(VisibleMixin, LeftOutMixin, Density[GaussianLearner]):
    """A normal ``model_``, and the margins that bring a table to its scale."""

    var_smoothing: float | ArrayLike
    model_: GaussianModel
    predictor_: GaussianModel
    covariance_: Floats
    #: What any common factors or left-out edges leave, which is the network.
    _sparse_model: GaussianModel
    _margins: Margins
    #: Of the precision.
    _log_det: float

    @property
    @abstractmethod
    def _margin_type(self) -> type[Margins]:
        """The margins that the options ask for."""

    def _read_numbers(self, X: Table, reset: bool) -> Floats:
        X = read_table(self, X, reset=reset, dtype=np.float64)
        refuse_infinite(X, self._names)
        # A class of a larger table, which comes with its floors, may well be all ones.
        if reset and np.ndim(self.var_smoothing) == 0:
            refuse_ticks(X)
        return X

    @property
    def _estimate(self) -> GaussianModel:
        check_is_fitted(self, "model_")
        return self._sparse_model

    @property
    def precision_(self) -> Floats:
        """The inverse covariance, with exact zeros unless ``n_factors_`` is above 0.

        The pairs in ``undecided_`` and ``unexplained_`` are not among the zeros, nor
        are a total's terms.
        """
        check_is_fitted(self, "model_")
        return self.model_.precision

    @property
    def location_(self) -> Floats:
        """The mean of each column, or of its normal scores or latent variable."""
        check_is_fitted(self, "model_")
        return self.model_.mean

    @property
    def partial_correlation_(self) -> Floats:
        """Each pair's correlation given all other columns, with a zero diagonal."""
        precision = self._estimate.precision
        root = np.sqrt(precision.diagonal())
        # Subtracting from 0 gives an absent edge 0, where negating would print -0.
        partial = 0 - precision / np.outer(root, root)
        np.fill_diagonal(partial, 0)
        return partial

    @property
    def thresholds_(self) -> dict[Any, Floats]:
        """Where each ordinal column's latent variable is cut into its levels."""
        check_is_fitted(self, "model_")
        cuts = self._margins.cuts if isinstance(self._margins, OrdinalMargins) else {}
        return {self.model_._labels[j]: one[1:-1].copy() for j, one in cuts.items()}

    def _read_cells(self, X: Table) -> Floats:
        """Return rows in the table's own units."""
        check_is_fitted(self, "model_")
        return self._read_numbers(X, reset=False)

    def _read(self, X: Table) -> Floats:
        """Return rows on the scale of ``model_``, unless that is latent."""
        cells = self._read_cells(X)
        return self._margins.scores(cells)

    def _read_normal(self, X: Table, call: str) -> Floats:
        """Return `_read_cells`, for a call that needs their values on the normal."""
        check_is_fitted(self, "model_")
        if self._margins.latent:
            refuse_latent(call)
        return self._read_cells(X)

    @property
    def _normal(self) -> Normal:
        return Normal(self.location_, self.precision_, self._log_det)

    def _leave_one_out(
        self, rows: Floats, model: GaussianModel
    ) -> tuple[Floats, Floats]:
        return leave_one_out(rows, model.mean, model.precision, self.n_jobs)

    def _conditionals(
        self, cells: Floats, model: GaussianModel
    ) -> tuple[Floats, Floats]:
        """Return each cell's mean and variance on the normal, given all the others."""
        if isinstance(self._margins, OrdinalMargins):
            bounds = self._margins.intervals(cells)
            return leave_one_out_of_intervals(*bounds, self.covariance_)
        return self._leave_one_out(self._margins.scores(cells), model)

    def _predict_nodes(self, X: Table) -> Predictions:
        cells = self._read_cells(X)
        rows = self._margins.scores(cells)
        means = self._as_in_network(self._node_means, cells)
        return Predictions(rows, means, np.zeros(rows.shape[1], dtype=bool))

    def _node_means(self, cells: Floats) -> Floats:
        # On its own rows, the dense predictor would overstate what a network explains.
        means, variances = self._conditionals(cells, self.model_)
        if self._margins.latent:
            # No latent value is seen, so it is the answers that are predicted.
            means, _ = self._margins.moments(means, variances)
        return means

    def _draw_numbers(self, n_samples: int, random_state: Seed) -> Floats:
        rows = inference.sample(self.model_, n_samples, random_state=random_state)
        return self._margins.values(rows)

    def _draw(self, n_samples: int, random_state: Seed) -> np.ndarray:
        rows = self._draw_numbers(n_samples, random_state)
        return self._in_words(rows) if self._margins.latent and self._levels else rows

    def _in_words(self, rows: Floats) -> np.ndarray:
        """Return rows of levels, with each word in place of its stand-in."""
        cells = rows.astype(object)
        for j, levels in self._levels.items():
            words = dict(zip(stand_ins(levels), levels, strict=True))
            cells[:, j] = [words.get(value, value) for value in rows[:, j]]
        return cells

    @shows_progress
    def predict(
        self, X: Table, return_std: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """Return each cell's mean, given the row's other observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN for unobserved cells.
        return_std : bool, default=False
            Also return the conditional standard deviations.

        Returns
        -------
        mean : ndarray of shape (n_samples, n_features)
        std : ndarray of shape (n_samples, n_features)
            Only with ``return_std``.
        """
        cells = self._read_cells(X)
        means, variances = self._conditionals(cells, self.predictor_)
        means, variances = self._margins.moments(means, variances)
        return (means, np.sqrt(variances)) if return_std else means

    @shows_progress
    def transform(self, X: Table) -> Floats:
        """Fill each NaN with its mean, given the row's observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        cells = self._read_cells(X)
        if not (self._margins.ranked or self._margins.latent):
            mean, precision = self.predictor_.mean, self.predictor_.precision
            return condition_rows(cells, mean, precision, 0.0, self.n_jobs).means
        # Behind a curved margin, a cell's mean depends on its score's variance too.
        gaps = np.isnan(cells)
        lacking = gaps.any(axis=1)
        filled = cells.copy()
        if lacking.any():
            conditionals = self._conditionals(cells[lacking], self.predictor_)
            means, _ = self._margins.moments(*conditionals, gaps[lacking])
            filled[gaps] = means[gaps[lacking]]
        return filled

    @shows_progress
    def score_samples(self, X: Table) -> Floats:
        """Return the log density of each row's observed cells.

        Under ``correlation="rank"`` or ``"polychoric"``, an item's answer enters by its
        probability, divided by the step between the item's levels.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        cells = self._read_cells(X)
        return self._margins.log_likelihoods(cells, self._normal, self.n_jobs)

    @shows_progress
    def pseudo_log_likelihood(self, X: Table) -> Floats:
        """Return each row's sum of log p(cell given the other observed cells).

        Under ``correlation="rank"``, it takes every column as a measurement.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        cells = self._read_normal(X, "A cell's normal density given its row")
        rows, log_jacobians = self._margins.smooth_scores(cells)
        means, variances = self._leave_one_out(rows, self.predictor_)
        deviances = (rows - means) ** 2 / variances + np.log(2 * np.pi * variances)
        return log_jacobians - np.nansum(deviances, axis=1) / 2

    def mahalanobis(self, X: Table) -> Floats:
        """Return the squared Mahalanobis distance of each row's observed cells.

        Under ``correlation="rank"`` it is that of their normal scores.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        cells = self._read_normal(X, "The Mahalanobis distance")
        rows = self._margins.scores(cells)
        return condition_rows(rows, *self._normal, self.n_jobs).distances

    def get_precision(self) -> Floats:
        """Return ``precision_``, as scikit-learn's covariance estimators do.

        Returns
        -------
        ndarray of shape (n_features, n_features)
        """
        return self.precision_

    def error_norm(
        self,
        comp_cov: Table,
        norm: str = "frobenius",
        scaling: bool = True,
        squared: bool = True,
    ) -> float:
        """Return the distance from ``covariance_`` to another covariance matrix.

        Parameters
        ----------
        comp_cov : table of shape (n_features, n_features)
            The other matrix. A DataFrame is aligned by name.
        norm : {"frobenius", "spectral"}, default="frobenius"
            The norm of the two matrices' difference.
        scaling : bool, default=True
            Divide the squared norm by the number of columns.
        squared : bool, default=True
            Return that square, and not its root.

        Returns
        -------
        float
        """
        check_is_fitted(self, "model_")
        check_choice("norm", norm, _NORMS)
        check_flag("scaling", scaling)
        check_flag("squared", squared)
        other = aligned_matrix(comp_cov, self._names, "comp_cov")
        other = finite_array(other, "comp_cov", 2)
        if other.shape != self.covariance_.shape:
            raise ValueError(
                f"comp_cov must have the shape {self.covariance_.shape},"
                f" got {other.shape}."
            )
        distance = np.linalg.norm(other - self.covariance_, _NORMS[norm])
        if scaling:
            distance /= np.sqrt(len(other))
        return float(distance**2 if squared else distance)
