"""What the density estimators share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import (
    BaseEstimator,
    DensityMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .. import inference
from .._utils.messages import warn
from .._utils.rows import distinct_rows
from .._utils.types import MISSING, Codes, Floats, Seed, Table
from ..inference import engine_of
from ..inference._binary import _rows
from ..learning._fit import Fit
from ..models import BinaryModel
from ._coding import Coding, read_binary
from ._table import read_weights


class Density(DensityMixin, TransformerMixin, BaseEstimator):
    """An estimator whose ``score`` is a normalised log-likelihood."""

    def score_samples(self, X: Table) -> Floats:
        raise NotImplementedError

    def score(
        self, X: Table, y: None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the mean log-likelihood of the rows' observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows, with NaN for unobserved cells.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,), optional
            The rows' frequencies.

        Returns
        -------
        float
            In nats. Higher is better, and any two models compare.
        """
        scores = self.score_samples(X)
        return float(
            np.average(scores, weights=read_weights(sample_weight, len(scores)))
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class BinaryDensity(Density):
    """A density on binary rows, held in ``model_``."""

    #: The module that answers questions about rows of this kind of model.
    _row_inference: Any = _rows
    model_: Any
    coding_: Coding
    n_jobs: int | None
    random_state: Seed
    _seed: int

    def _store(self, fit: Fit) -> None:
        self.model_, self.n_iter_ = fit.model, fit.n_iter
        if fit.problem:
            warn(fit.problem, ConvergenceWarning)

    def _read(self, X: Table) -> Codes:
        check_is_fitted(self, "model_")
        return read_binary(self, X, reset=False)

    def _ask(self, question: Any, rows: Codes) -> Floats:
        """Answer once for each distinct row."""
        first, inverse = distinct_rows(rows)
        return question(self.model_, rows[first], self._seed, self.n_jobs)[inverse]

    def predict_proba(self, X: Table) -> Floats:
        """Return each cell's chance of being on, given the row's other observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        return expit(self._ask(self._row_inference.cavity_log_odds, self._read(X)))

    def predict(self, X: Table) -> np.ndarray:
        """Return each cell's likelier value, given the row's other observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            In the coding seen at ``fit``.
        """
        likelier = self.predict_proba(X) > 0.5
        return self.coding_.decode(likelier)

    def log_partition(self) -> inference.LogPartition:
        """Return the log Z that ``score`` uses.

        Returns
        -------
        LogPartition
            Exact where that is possible, and otherwise by annealed importance
            sampling. Its ``stderr`` is then also that of ``score`` on complete rows.
        """
        check_is_fitted(self, "model_")
        return engine_of(self.model_).normaliser(self.model_, self._seed, self.n_jobs)

    def score_samples(self, X: Table) -> Floats:
        """Return the normalised log-likelihood of each row's observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples,)
            Exact where that is possible; see :meth:`log_partition`.
        """
        rows = self._read(X)
        seen = (rows != MISSING).any(axis=1)
        scores = np.zeros(len(rows))
        if seen.any():
            mass = self._ask(self._row_inference.log_mass, rows[seen])
            scores[seen] = mass - self.log_partition().value
        return scores

    def pseudo_log_likelihood(self, X: Table) -> Floats:
        """Return each row's sum of log P(cell given the other observed cells).

        It needs no log Z, but compares models less well than ``score_samples``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        rows = self._read(X)
        odds = self._ask(self._row_inference.cavity_log_odds, rows)
        return -np.logaddexp(0, np.where(rows == 1, -odds, odds)).sum(
            axis=1, where=rows != MISSING
        )

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> np.ndarray:
        """Draw rows from the fitted model, exactly where that is possible.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        random_state : int, RandomState or Generator, optional
            Seeds the draws. By default, the estimator's ``random_state`` does.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            In the coding seen at ``fit``.
        """
        check_is_fitted(self, "model_")
        seed = self.random_state if random_state is None else random_state
        states = inference.sample(
            self.model_,
            n_samples,
            dtype=np.uint8,
            random_state=seed,
            n_jobs=self.n_jobs,
        )
        return self.coding_.decode(states[:, : self.n_features_in_])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class VisibleDensity(OneToOneFeatureMixin, BinaryDensity):
    """A binary density without hidden units, which also imputes."""

    model_: BinaryModel

    @property
    def weights_(self) -> Floats:
        """The symmetric weight matrix on the 0/1 scale, built dense at each access."""
        check_is_fitted(self, "model_")
        return self.model_.weights.toarray()

    @property
    def biases_(self) -> Floats:
        """The biases on the 0/1 scale."""
        check_is_fitted(self, "model_")
        return self.model_.biases.copy()

    def transform(self, X: Table) -> Floats:
        """Fill each NaN with its expectation, given the row's observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            In the coding seen at ``fit``.
        """
        chances = self._ask(_rows.expectations, self._read(X))
        return self.coding_.expectation(chances)
