"""A generative classifier: one Markov random field a class."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from .._utils.arrays import as_dense
from .._utils.messages import collect_warnings, label, warn
from .._utils.parallel import parallel_map
from .._utils.random import draw_seed
from .._utils.types import Floats, Ints, Labels, Seed, Table
from ._base import Estimator, atomic
from ._table import read_table, read_weights


def _fit_class(
    density: Any, X: Table, weights: Floats | None, name: object
) -> tuple[Any, list[Warning]]:
    """Return the fitted density with its warnings, which a worker would swallow."""
    with collect_warnings() as caught:
        try:
            if weights is None:
                return density.fit(X), caught
            return density.fit(X, sample_weight=weights), caught
        except ValueError as error:
            raise ValueError(f"In class {name!r}: {error}") from error


class MRFClassifier(ClassifierMixin, MetaEstimatorMixin, Estimator):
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
        return read_table(self, X, reset=reset, accept_sparse=takes_sparse)

    def _labelled(self, X: Any) -> Table:
        """Give the densities the columns' names, for their graphs and messages."""
        if self._names is None:
            return X
        return pd.DataFrame(as_dense(X), columns=list(self._names))

    def _template(self, X: Any, weights: Floats | None) -> Any:
        """Decide, on the whole table, what must be the same in every class."""
        density = clone(self.estimator)
        if getattr(density, "random_state", 0) is None:
            # scikit-learn's own densities take seeds of 32 bits.
            density.random_state = draw_seed(self.random_state) % 2**32
        if hasattr(density, "_for_parts"):
            return density._for_parts(self._labelled(X), weights)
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
        X = self._read(X, reset=True)
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        weights = read_weights(sample_weight, len(y))
        if weights is not None:
            kept = weights > 0
            X = X[kept]
            y = y[kept]
            weights = weights[kept]
        self.classes_, index = np.unique(y, return_inverse=True)
        self.class_prior_ = self._priors(np.bincount(index, weights))
        self.estimators_ = self._fit_classes(X, index, weights)
        return self

    def _fit_classes(self, X: Any, index: Ints, weights: Floats | None) -> list[Any]:
        template = self._template(X, weights)
        names = self.classes_.tolist()

        def task(number: int) -> tuple[Any, ...]:
            chosen = index == number
            rows = self._labelled(self._class_rows(X, chosen, names[number]))
            own_weights = None if weights is None else weights[chosen]
            return clone(template), rows, own_weights, names[number]

        results = parallel_map(
            _fit_class,
            map(task, range(len(names))),
            total=len(names),
            n_jobs=self.n_jobs,
            verbose=0,
            description="Classes",
        )
        densities = []
        for name, (density, caught) in zip(names, results, strict=True):
            densities.append(density)
            for warning in caught:
                warn(f"In class {name!r}: {warning}", type(warning))
        return densities

    def _class_rows(self, X: Any, chosen: np.ndarray, name: object) -> Any:
        """A column that the class never shows borrows values from the whole table."""
        rows = X[chosen]
        if not np.isnan(rows.sum()):
            return rows
        rows = as_dense(rows)
        for j in np.flatnonzero(np.isnan(rows).all(axis=0)).tolist():
            column = as_dense(X[:, [j]])
            pool = np.sort(column[~np.isnan(column)])
            if len(pool):
                # Even quantiles, shuffled so that they are unrelated to other columns.
                places = (np.arange(len(rows)) + 0.5) * len(pool) / len(rows)
                quantiles = pool[places.astype(int)]
                rows[:, j] = np.random.default_rng(j).permutation(quantiles)
                warn(
                    f"Class {name!r} never shows column {label(j, self._names)},"
                    " so it gets that column's distribution in the whole table."
                )
        return rows

    def _priors(self, counts: np.ndarray) -> Floats:
        if self.priors is None:
            return counts / counts.sum()
        priors = np.array(self.priors, dtype=np.float64)
        are_chances = (priors >= 0).all() and np.isclose(priors.sum(), 1)
        if priors.shape != counts.shape or not are_chances:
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
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator).input_tags
        tags.input_tags.allow_nan = inner.allow_nan
        tags.input_tags.sparse = inner.sparse
        # Thresholding continuous data throws most of its information away.
        thresholds = getattr(self.estimator, "binarize", None) is not None
        tags.classifier_tags.poor_score = thresholds
        return tags
