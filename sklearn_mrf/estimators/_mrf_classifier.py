"""A generative classifier: one Markov random field a class."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from .._utils.messages import collect_warnings, label, warn
from .._utils.parallel import parallel_map
from .._utils.random import draw_seed
from .._utils.types import Floats, Labels, Seed, Table
from ..learning._gaussian._standardise import column_moments
from ._coding import encode
from ._density import VisibleDensity
from ._gaussian_mrf import GaussianMRF
from ._grey import grey_coding, grey_to_codes
from ._rbm import RestrictedBoltzmannMachine
from ._table import atomic, column_names, read_table, read_weights, refuse_infinite


def _fit_class(
    density: Any, X: Table, weights: Floats | None, name: object
) -> tuple[Any, list[Warning]]:
    options = {} if weights is None else {"sample_weight": weights}
    with collect_warnings() as caught:
        try:
            return density.fit(X, **options), caught
        except ValueError as error:
            raise ValueError(f"In class {name!r}: {error}") from error


class MRFClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Fit one density a class, and classify by Bayes' rule.

    It is naive Bayes without the naivety: features may depend on each other within a
    class. Missing features are marginalised out.

    Parameters
    ----------
    estimator : estimator
        A :class:`BoltzmannMachine`, :class:`IsingStructure`, :class:`GaussianMRF` or
        :class:`RestrictedBoltzmannMachine`. Grid-search its options as
        ``estimator__l2``.
    priors : array of shape (n_classes,), optional
        The class probabilities, in sorted order of the labels. By default, their
        shares.
    n_jobs : int, optional
        Workers, over the classes. They do not change the result.
    random_state : int, RandomState or Generator, optional
        Seeds the densities, unless ``estimator`` has a ``random_state`` of its own.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    class_prior_ : ndarray of shape (n_classes,)
        Their probabilities.
    estimators_ : list
        The fitted density of each class.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The columns' names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_mrf import GaussianMRF, MRFClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> MRFClassifier(GaussianMRF()).fit(X, y).predict([[5, 3.4, float("nan"), 0.2]])
    array([0])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        priors: ArrayLike | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.priors = priors
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _read(self, X: Table, reset: bool) -> Any:
        takes_sparse = get_tags(self.estimator).input_tags.sparse
        return read_table(
            self, X, reset=reset, accept_sparse="csr" if takes_sparse else False
        )

    def _labelled(self, X: Any) -> Table:
        """Give the densities the columns' names, for their graphs and messages."""
        names = column_names(self)
        return (
            X
            if names is None
            else pd.DataFrame(
                X.toarray() if sparse.issparse(X) else X, columns=list(names)
            )
        )

    def _template(self, X: Any, weights: Floats | None) -> Any:
        """Decide, on the whole table, what must be the same in every class."""
        density, names = clone(self.estimator), column_names(self)
        if getattr(density, "random_state", 0) is None:
            density.random_state = draw_seed(self.random_state) % 2**32
        if isinstance(density, VisibleDensity):
            density.coding = tuple(
                encode(X, density.coding, density.binarize, names)[1]
            )
        elif isinstance(density, RestrictedBoltzmannMachine):
            codes, coding = grey_coding(X, density.coding, density.binarize, names)
            if codes is None:
                grey_to_codes(X, names)
            density.coding = tuple(coding)
        elif isinstance(density, GaussianMRF) and np.ndim(density.var_smoothing) == 0:
            refuse_infinite(X, names)
            shares = np.ones(len(X)) if weights is None else weights
            _, variances = column_moments(X.astype(np.float64), shares)
            pooled = np.where(variances > 0, variances, variances.max() or 1.0)
            density.var_smoothing = density.var_smoothing * pooled
        return density

    @atomic
    def fit(self, X: Table, y: Labels, sample_weight: ArrayLike | None = None) -> Self:
        """Learn each class's density.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows that ``estimator`` accepts, with NaN for unobserved cells.
        y : array of shape (n_samples,)
            The labels.
        sample_weight : array of shape (n_samples,), optional
            The rows' frequencies.

        Returns
        -------
        self
        """
        if not hasattr(self.estimator, "score_samples"):
            raise TypeError(
                "estimator must be a density with score_samples, got"
                f" {self.estimator!r}."
            )
        if y is None:
            raise ValueError(
                "MRFClassifier requires y to be passed, but the target y is None."
            )
        X, y = self._read(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        weights = read_weights(sample_weight, len(y))
        if weights is not None:
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        self.classes_, index = np.unique(y, return_inverse=True)
        self.class_prior_ = self._priors(np.bincount(index, weights))

        template = self._template(X, weights)
        tasks = (
            (
                clone(template),
                self._labelled(self._class_rows(X, index == c, name)),
                None if weights is None else weights[index == c],
                name,
            )
            for c, name in enumerate(self.classes_.tolist())
        )
        fits = list(
            parallel_map(
                _fit_class,
                tasks,
                total=len(self.classes_),
                n_jobs=self.n_jobs,
                verbose=0,
                description="Classes",
            )
        )
        self.estimators_ = [density for density, _ in fits]
        for name, (_, caught) in zip(self.classes_.tolist(), fits, strict=True):
            for warning in caught:
                warn(f"In class {name!r}: {warning}", type(warning))
        return self

    def _class_rows(self, X: Any, chosen: np.ndarray, name: object) -> Any:
        """A column that the class never shows borrows values from the whole table."""
        rows = X[chosen]
        if not np.isnan(rows.sum()):
            return rows
        rows = rows.toarray() if sparse.issparse(rows) else rows
        for j in np.flatnonzero(np.isnan(rows).all(axis=0)).tolist():
            column = X[:, [j]].toarray() if sparse.issparse(X) else X[:, j]
            pool = np.sort(column[~np.isnan(column)])
            if len(pool):
                spaced = pool[
                    ((np.arange(len(rows)) + 0.5) * len(pool) / len(rows)).astype(int)
                ]
                rows[:, j] = np.random.default_rng(j).permutation(spaced)
                warn(
                    f"Class {name!r} never shows column {label(j, column_names(self))},"
                    " so it gets that column's distribution in the whole table."
                )
        return rows

    def _priors(self, counts: np.ndarray) -> Floats:
        if self.priors is None:
            return counts / counts.sum()
        priors = np.array(self.priors, dtype=np.float64)
        if (
            priors.shape != counts.shape
            or not (priors >= 0).all()
            or not np.isclose(priors.sum(), 1)
        ):
            raise ValueError(
                f"priors must be {len(counts)} probabilities that sum to 1, got"
                f" {self.priors!r}."
            )
        return priors

    def predict_joint_log_proba(self, X: Table) -> Floats:
        """Return log P(observed cells, class).

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        check_is_fitted(self)
        X = self._labelled(self._read(X, reset=False))
        scores = np.column_stack(
            [density.score_samples(X) for density in self.estimators_]
        )
        with np.errstate(divide="ignore"):
            return scores + np.log(self.class_prior_)

    def predict_log_proba(self, X: Table) -> Floats:
        """Return log P(class given the observed cells).

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return log_softmax(self.predict_joint_log_proba(X), axis=1)

    def predict_proba(self, X: Table) -> Floats:
        """Return P(class given the observed cells).

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Table) -> np.ndarray:
        """Return the likeliest class of each row.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        best = self.predict_joint_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.input_tags.allow_nan, tags.input_tags.sparse = (
            inner.allow_nan,
            inner.sparse,
        )
        # Thresholding continuous data throws most of its information away.
        tags.classifier_tags.poor_score = (
            getattr(self.estimator, "binarize", None) is not None
        )
        return tags
