"""The Gaussian Markov random field."""

from collections.abc import Callable
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .. import inference
from .._utils.arrays import finite_array
from .._utils.messages import list_nodes, list_pairs, warn
from .._utils.options import call_with, check_choice, check_number
from .._utils.random import draw_seed
from .._utils.types import Bools, Floats, Graph, Names, Seed, Table
from ..graphs import as_graph
from ..inference._gaussian._rows import ConditionedRows, condition_rows, leave_one_out
from ..learning._gaussian._graphical_lasso import (
    check_size,
    no_solution,
    read_covariance,
    read_penalty,
)
from ..learning._gaussian._learners import (
    GaussianFit,
    maximum_likelihood_fit,
    penalised_fit,
)
from ..learning._gaussian._solver import NoSolutionError
from ..learning._gaussian._standardise import (
    Standardised,
    standardise_covariance,
    standardise_rows,
)
from ..models import GaussianModel
from ._density import Density
from ._options import aligned_matrix, check_flags, check_selection
from ._table import (
    atomic,
    column_names,
    read_table,
    read_weights,
    refuse_infinite,
    usable_rows,
    warn_if_normalised,
)

_METHODS: dict[str, Callable[..., GaussianFit]] = {
    "glasso": penalised_fit,
    "exact": maximum_likelihood_fit,
}


def _report(
    fit: GaussianFit,
    table: Standardised,
    allowed: Bools | None,
    names: Names,
    n_free: int,
) -> None:
    """Warn about whatever makes a fit less than it seems."""
    if fit.solution.problem:
        warn(fit.solution.problem, ConvergenceWarning)
    if not table.data.complete:
        unseen = np.triu(
            np.equal(table.data.coverage, 0) & (True if allowed is None else allowed)
        )
        if unseen.any():
            pairs = list_pairs(
                np.flatnonzero(~table.constant)[np.argwhere(unseen)], names
            )
            warn(f"The pairs {pairs} are never observed together, so they get no edge.")
    if fit.path is None or n_free == 0:
        return
    if fit.n_edges == 0:
        warn(
            "The selected graph is empty: these data support no edge. To see weaker"
            " ones, try gamma=0, alpha='cv' or a fixed alpha; path_ lists the"
            " candidates."
        )
    elif table.data.total <= len(fit.mean) and fit.alpha == fit.path["alpha"].min():
        warn(
            "There are no more rows than columns, so the likelihood grows without"
            " bound, and the path's smallest penalty was selected. Its edges may be"
            " noise; pass a fixed alpha."
        )


class GaussianMRF(OneToOneFeatureMixin, Density):
    """A multivariate normal with a sparse precision. The defaults follow R's qgraph.

    Parameters
    ----------
    method : {"glasso", "exact"}, default="glasso"
        The graphical lasso, or maximum likelihood on ``graph``.
    alpha : float, array of shape (n_features, n_features), "ebic" or "cv"
        ``"glasso"``: the penalty, or how to choose it; ``"ebic"`` by default. In a
        matrix, 0 leaves an edge free and infinity forbids it.
    gamma : float, default=0.5
        EBIC's extra cost for an edge. 0 gives BIC.
    graph : graph, optional
        The allowed edges, in any form that :func:`sklearn_mrf.graphs.as_graph` accepts.
    standardize : bool, default=True
        Penalise on the correlation scale, so that the graph does not depend on units.
        Results are in the data's units either way.
    n_alphas : int, default=100
        Penalties on the path.
    min_ratio : float, default=0.01
        The path's last penalty over its first.
    n_folds : int, default=5
        ``alpha="cv"``: the number of folds.
    split_weights : bool, default=True
        ``alpha="cv"``: deal the cases of a weighted row into different folds. Turn it
        off when the weights count copies of one case, as the bootstrap does.
    max_iter : int, default=10000
        The most sweeps at one penalty.
    tol : float, optional
        The KKT residual to reach: ``min(1e-4, alpha / 100)``, or 1e-8 for ``"exact"``.
    var_smoothing : float or array of shape (n_features,), default=0.01
        A constant column gets this share of the largest variance. An array is instead
        each column's least variance, in its own units.
    missing : {"em", "drop"}, default="em"
        Learn from incomplete rows by EM, or use the complete ones only.
    random_state : int, RandomState or Generator, optional
        Seeds the folds and ``sample``.

    Attributes
    ----------
    model_ : GaussianModel
        The fitted model, for :mod:`sklearn_mrf.inference`.
    covariance_ : ndarray of shape (n_features, n_features)
        The inverse of ``precision_``.
    alpha_ : float or ndarray
        The penalty used.
    path_ : DataFrame or None
        The ``alpha``, ``score`` and ``n_edges`` of each penalty tried. The score is
        EBIC, or the held-out negative log-likelihood a row.
    kkt_violation_ : float
        The largest breach of the optimality conditions, on the penalty's scale.
    deviance_, degrees_of_freedom_ : float and int, or None
        ``"exact"``: the likelihood-ratio statistic against the complete graph, and the
        number of absent edges.
    n_iter_ : int
        The sweeps of the last solve, or its EM steps.
    constant_columns_ : ndarray of int
        The columns that never varied. They are isolated.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The columns' names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_mrf import GaussianMRF
    >>> field = GaussianMRF().fit(load_wine().data)
    >>> field.partial_correlation_.shape, bool(field.kkt_violation_ <= 1e-4)
    ((13, 13), True)
    """

    def __init__(
        self,
        method: str = "glasso",
        *,
        alpha: float | ArrayLike | str = "ebic",
        gamma: float = 0.5,
        graph: Graph = None,
        standardize: bool = True,
        n_alphas: int = 100,
        min_ratio: float = 0.01,
        n_folds: int = 5,
        split_weights: bool = True,
        max_iter: int = 10_000,
        tol: float | None = None,
        var_smoothing: float | ArrayLike = 0.01,
        missing: str = "em",
        random_state: Seed = None,
    ) -> None:
        self.method = method
        self.alpha = alpha
        self.gamma = gamma
        self.graph = graph
        self.standardize = standardize
        self.n_alphas = n_alphas
        self.min_ratio = min_ratio
        self.n_folds = n_folds
        self.split_weights = split_weights
        self.max_iter = max_iter
        self.tol = tol
        self.var_smoothing = var_smoothing
        self.missing = missing
        self.random_state = random_state

    def _check_options(self) -> None:
        check_choice("method", self.method, _METHODS)
        check_flags(self, "standardize")
        check_selection(self)

    def _floors(self) -> float | Floats:
        floors = np.asarray(self.var_smoothing, dtype=np.float64)
        if (
            floors.shape not in ((), (self.n_features_in_,))
            or not (np.isfinite(floors) & (floors > 0)).all()
        ):
            raise ValueError(
                "var_smoothing must be a positive number, or one a column; got"
                f" {self.var_smoothing!r}."
            )
        return floors if floors.ndim else float(floors)

    @atomic
    def fit(
        self, X: Table, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the mean and the precision.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Numeric rows, with NaN for unobserved cells.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,), optional
            The rows' frequencies.

        Returns
        -------
        self
        """
        self._check_options()
        X = read_table(self, X, reset=True, dtype=np.float64)
        check_size(X.shape[1])
        refuse_infinite(X, column_names(self))
        weights = read_weights(sample_weight, len(X))
        if isinstance(self.alpha, str) and self.method == "glasso":
            warn_if_normalised(weights)
        weights = np.ones(len(X)) if weights is None else weights
        kept = usable_rows(self, ~np.isnan(X) & (weights > 0)[:, None])
        floors = self._floors()
        if kept.sum() == 1 and np.ndim(floors) == 0:
            raise ValueError("A variance cannot be estimated from 1 sample.")
        table = standardise_rows(X[kept], weights[kept], self.standardize, floors)
        if table.constant.any() and np.ndim(floors) == 0:
            columns = list_nodes(np.flatnonzero(table.constant), column_names(self))
            warn(
                f"Column {columns} is constant, so it is isolated, with a variance set"
                " by var_smoothing."
            )
        return self._learn(table)

    @atomic
    def fit_covariance(
        self, covariance: Table, n_samples: float, location: ArrayLike | None = None
    ) -> Self:
        """Learn from a published covariance or correlation matrix.

        Parameters
        ----------
        covariance : table of shape (n_features, n_features)
            It is used as given, so its divisor should be n. One triangle may be NaN. A
            DataFrame's columns name the variables.
        n_samples : float
            The number of cases behind it.
        location : array of shape (n_features,), optional
            The means. Zero by default.

        Returns
        -------
        self
        """
        self._check_options()
        check_number("n_samples", n_samples, 2)
        if isinstance(covariance, pd.DataFrame) and set(covariance.index) == set(
            covariance.columns
        ):
            covariance = covariance.loc[covariance.columns]
        S = read_table(self, covariance, reset=True, dtype=np.float64)
        names, p = column_names(self), S.shape[1]
        S = read_covariance(np.where(np.isnan(S), S.T, S) if len(S) == p else S, names)
        if (
            isinstance(location, pd.Series)
            and names is not None
            and set(location.index) == set(names)
        ):
            location = location[list(names)]
        mean = (
            np.zeros(p) if location is None else finite_array(location, "location", 1)
        )
        if mean.shape != (p,):
            raise ValueError(f"location needs one mean for each of the {p} variables.")
        return self._learn(standardise_covariance(S, n_samples, mean, self.standardize))

    def _learn(self, table: Standardised) -> Self:
        names, p, varying = column_names(self), self.n_features_in_, ~table.constant
        cells = np.ix_(varying, varying)
        allowed = (
            None
            if self.graph is None
            else as_graph(self.graph, p, names).toarray()[cells]
        )
        alpha = self.alpha
        if not isinstance(alpha, str):
            alpha = read_penalty(aligned_matrix(alpha, names), p)
            alpha = alpha[cells] if alpha.ndim else float(alpha)
        self._seed = draw_seed(self.random_state)
        options = self.get_params(deep=False) | {
            "alpha": alpha,
            "random_state": self._seed,
        }
        try:
            fit = call_with(_METHODS[self.method], table.data, allowed, **options)
        except NoSolutionError:
            raise no_solution(table.data.first_moments.covariance) from None

        mean, precision, self.covariance_, self._log_det = table.restore(fit)
        self.model_ = GaussianModel(precision, mean, names=names)
        self.alpha_ = (
            fit.alpha
            if np.ndim(fit.alpha) == 0
            else np.array(aligned_matrix(self.alpha, names), float)
        )
        self.path_, self.deviance_ = fit.path, fit.deviance
        # A pair that no row shows has no edge, here or in the saturated model.
        testable = np.triu(
            np.broadcast_to(table.data.coverage, fit.solution.precision.shape) > 0, 1
        )
        n_free = int((testable if allowed is None else testable & allowed).sum())
        self.degrees_of_freedom_ = (
            None if fit.deviance is None else int(testable.sum()) - n_free
        )
        self.kkt_violation_, self.n_iter_ = fit.solution.violation, fit.solution.n_iter
        self.constant_columns_ = np.flatnonzero(table.constant)
        _report(fit, table, allowed, names, n_free)
        return self

    @property
    def precision_(self) -> Floats:
        """The inverse covariance: symmetric and positive definite, with exact zeros."""
        check_is_fitted(self, "model_")
        return self.model_.precision

    @property
    def location_(self) -> Floats:
        """The mean of each column."""
        check_is_fitted(self, "model_")
        return self.model_.mean

    @property
    def partial_correlation_(self) -> Floats:
        """Each pair's correlation given all other columns, with a zero diagonal."""
        root = np.sqrt(self.precision_.diagonal())
        partial = 0 - self.precision_ / np.outer(root, root)
        np.fill_diagonal(partial, 0)
        return partial

    @property
    def adjacency_(self) -> Bools:
        """Which pairs are linked."""
        return (self.precision_ != 0) & ~np.eye(self.n_features_in_, dtype=bool)

    def _read(self, X: Table) -> Floats:
        check_is_fitted(self, "model_")
        X = read_table(self, X, reset=False, dtype=np.float64)
        refuse_infinite(X, column_names(self))
        return X

    def _condition(self, X: Table) -> ConditionedRows:
        return condition_rows(
            self._read(X), self.location_, self.precision_, self._log_det
        )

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
        means, variances = leave_one_out(self._read(X), self.location_, self.precision_)
        return (means, np.sqrt(variances)) if return_std else means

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
        return self._condition(X).means

    def score_samples(self, X: Table) -> Floats:
        """Return the log density of each row's observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._condition(X).log_likelihoods

    def pseudo_log_likelihood(self, X: Table) -> Floats:
        """Return each row's sum of log p(cell given the other observed cells).

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        X = self._read(X)
        means, variances = leave_one_out(X, self.location_, self.precision_)
        return (
            -np.nansum(
                (X - means) ** 2 / variances + np.log(2 * np.pi * variances), axis=1
            )
            / 2
        )

    def mahalanobis(self, X: Table) -> Floats:
        """Return the squared Mahalanobis distance of each row's observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._condition(X).distances

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Floats:
        """Draw rows from the fitted model.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        random_state : int, RandomState or Generator, optional
            Seeds the draws. By default, the estimator's ``random_state`` does.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        check_is_fitted(self, "model_")
        seed = self.random_state if random_state is None else random_state
        return inference.sample(self.model_, n_samples, random_state=seed)
