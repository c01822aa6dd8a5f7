"""The Gaussian Markov random field."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils.labels import aligned_matrix
from .._utils.messages import list_nodes, warn
from .._utils.options import check_flag, check_number, or_default
from .._utils.progress import shows_progress
from .._utils.types import Bools, Floats, Graph, Seed, Table
from ..graphs import as_graph
from ..learning import PathSettings, derived_in
from ..learning._gaussian import (
    GAUSSIAN_LEARNERS,
    LATENT_LEARNERS,
    GaussianData,
    GaussianFit,
    GaussianLearner,
    NoSolutionError,
    Standardised,
    check_size,
    for_resampling,
    links_among,
    no_solution,
    read_penalty,
    standardise_covariance,
    standardise_latent,
    standardise_rows,
)
from ..models import GaussianModel
from ._base import atomic
from ._diagnostics import check_numbers, checked_covariance, refuse_matrix
from ._gaussian_account import gaussian_account
from ._gaussian_columns import GaussianColumns
from ._gaussian_matrix import read_location, read_matrix
from ._gaussian_summary import GaussianSummaryMixin
from ._gaussian_warnings import (
    warn_about_repair,
    warn_about_selection,
    warn_about_unjudged_pairs,
)
from ._normal_margins import Margins
from ._ordinal_checks import check_kinds
from ._ordinal_margins import (
    OrdinalMargins,
    as_levels,
)
from ._refits import RefitTable, Refitted
from ._table import usable_rows
from ._weights import Design, check_groups, record_design
from ._wild_rows import WildRows

# qgraph's default.
_GAMMA = 0.5


class GaussianMRF(GaussianColumns, GaussianSummaryMixin):
    """A network of partial correlations, for continuous columns.

    The model is a multivariate normal distribution whose precision matrix has zeros.
    Two columns without an edge are independent given all the others. By default, the
    edges are chosen so that about 5% of them, or fewer, are false. The same fit imputes
    missing values, scores new rows and draws samples.

    See :doc:`/gaussian` for a worked example, and :doc:`/edges` for how the edges are
    chosen.

    Parameters
    ----------
    method : {"auto", "stepwise", "glasso", "exact"}, default="auto"
        How the edges are chosen and fitted.

        - ``"stepwise"`` searches for a graph, and fits it without shrinkage.
        - ``"glasso"`` is the graphical lasso.
        - ``"exact"`` fits all the edges of ``graph`` by maximum likelihood.
        - ``"auto"`` is ``"stepwise"``, unless any of ``alpha``, ``gamma``,
          ``n_alphas``, ``min_ratio`` and ``cv`` is given. It is then ``"glasso"``.
    fdr : float, default=0.05
        For ``"stepwise"``, the false discovery rate: the share of the edges that may be
        false, on average. Large samples have fewer false edges than this allows.
    alpha : float, array of shape (n_features, n_features), "ebic" or "cv", optional
        The lasso's penalty, or how to choose it. ``"ebic"``, the lasso's default, uses
        the extended BIC as R's qgraph does, and ``"cv"`` uses cross-validation. A
        matrix has a penalty for each pair: 0 leaves it free, and infinity forbids it.
    gamma : float, optional
        How much more than BIC the extended BIC charges for an edge. It is 0.5 by
        default, and 0 gives BIC.
    correlation : {"pearson", "rank", "polychoric"}, default="pearson"
        The correlations that the model is fitted to.

        - ``"pearson"`` takes the columns as they are.
        - ``"rank"`` takes the normal scores of their ranks, which suits skewed columns
          and wild rows. ``model_``, ``location_``, ``covariance_`` and ``precision_``
          then describe those scores. Predictions, samples and likelihoods stay in the
          data's units. See :ref:`ranks`.
        - ``"polychoric"`` assumes a standard normal variable behind each ordinal
          column. See :doc:`/ordinal`.
    ordinal : list or dict, optional
        For ``"polychoric"``, all the columns that are ordinal. By default they are the
        ordered categoricals, and the columns of whole or evenly spaced numbers with at
        most seven values. A dict maps each column to its numbers from the lowest level
        up, or to None for their own order.
    graph : graph, optional
        The pairs that may be linked, in any form that
        :func:`sklearn_mrf.graphs.as_graph` accepts. By default all pairs may be.
    standardize : bool, default=True
        Whether to apply the penalty to standardised columns, so that the graph does not
        depend on their units. Results are in the data's units either way.
    n_alphas : int, optional
        The number of penalties that the lasso tries, 100 by default.
    min_ratio : float, optional
        The smallest of those penalties as a share of the largest, 0.01 by default. With
        ``alpha="cv"`` and ``standardize=False``, the default path goes on to a
        hundredth of the largest correlation at the scale of the smallest variances.
    n_folds : int, default=5
        The number of folds for ``alpha="cv"``. Rows are assigned to them at random, in
        the same way on every run unless ``random_state`` is changed.
    cv : int, splitter or list of (train, test), optional
        The folds for ``alpha="cv"``, in place of ``n_folds``. A splitter is passed the
        ``groups`` of ``fit``. If ``alpha`` is None, ``cv`` implies ``alpha="cv"``.
    split_weights : bool, default=True
        Whether ``alpha="cv"`` may put the cases that one weighted row counts into
        different folds. Turn it off if they are copies of one case, as in a bootstrap.
    max_iter : int, default=10000
        The most sweeps over the columns that the solver may make at one penalty.
    tol : float, optional
        The solver stops once ``kkt_violation_`` is below this. By default it is
        ``min(1e-4, alpha / 100)`` for ``"glasso"``, and 1e-8 for ``"exact"``. For
        ``"stepwise"`` it is 1e-6, or 1e-4 with missing values or over 500 columns.
    var_smoothing : float or array of shape (n_features,), default=0.01
        The variance given to a constant column, as a share of the largest variance. An
        array instead gives each column's least variance, in that column's units.
    weight_kind : {"auto", "frequency", "sampling"}, default="auto"
        Whether ``sample_weight`` counts repeated rows, or holds survey weights, whose
        scale does not matter. ``"auto"`` reads whole numbers as counts. See
        :doc:`/weights`.
    missing : {"em", "drop"}, default="em"
        Whether to learn from incomplete rows by the EM algorithm, or to drop them.
    n_jobs : int, optional
        The number of threads, for the folds and for rows with missing values. It does
        not change the result.
    random_state : int, RandomState or Generator, optional
        The seed for the folds and for ``sample``.
    verbose : int, default=0
        Whether to show a progress bar. See :ref:`progress`.

    Attributes
    ----------
    model_ : GaussianModel
        The fitted density, for :mod:`sklearn_mrf.inference`. It can differ from the
        network in ``adjacency_`` and ``partial_correlation_``; see
        :ref:`network-and-density`.
    predictor_ : GaussianModel
        The model that ``predict``, ``transform`` and ``pseudo_log_likelihood`` use. It
        is usually ``model_``. If many missing values keep ``"stepwise"`` from finding
        the edges between related columns, it gives every pair a weight.
    covariance_ : ndarray of shape (n_features, n_features)
        The fitted covariance matrix, which is the inverse of ``precision_``.
    n_factors_ : int
        The number of common factors that ``"stepwise"`` added to ``model_``, which it
        may do with 50 columns or more. The network shows what the factors leave.
    weight_scale_ : float
        The factor by which ``"stepwise"`` shrank the edges' covariances in ``model_``.
        It is 1 unless chance has so inflated the edges that they might predict worse
        than no edges. The network and ``partial_correlation_`` are never scaled.
    correlation_ : ndarray of shape (n_features, n_features)
        The correlations that the model was fitted to: those of the columns, or of their
        normal scores. Missing values enter by their expectation under ``model_``. Under
        ``"polychoric"`` these are the two-step estimates, before any repair of an
        indefinite matrix. They are corrected for missingness that depends on other
        answers.
    thresholds_ : dict
        The points at which each ordinal column's latent variable is cut into levels, by
        name or position. It is empty unless ``correlation="polychoric"``.
    undecided_ : list of tuple
        The selected pairs that are related, but perhaps only through other columns.
        Many missing values, few rows, shared hubs, curved relations and ordinal items
        can leave that open. They have an edge in ``model_``, but not in the network.
    unexplained_ : list of tuple
        The pairs whose correlation the network would plainly miss, as between two
        tightly linked groups of columns. The search did not select them. They have an
        edge in ``model_``, so that it has that correlation, but not in the network.
    method_ : str
        The method that was used.
    alpha_ : float or ndarray
        The penalty that was used, which is 0 after ``"stepwise"``.
    path_ : DataFrame or None
        How the graph was chosen. The lasso has a row for each penalty tried, with its
        ``alpha``, ``n_edges`` and ``score``. That score is the extended BIC, or the
        mean negative log-likelihood of held-out rows. ``"stepwise"`` has a row for each
        step, and adds the pair's test statistic, ``worth``, and its critical value,
        ``price``. Its score adds up their differences, and lower is better.
    kkt_violation_ : float
        The largest violation of the solver's optimality (Karush-Kuhn-Tucker)
        conditions, on the scale of the penalty.
    deviance_, degrees_of_freedom_ : float and int, or None
        For ``"exact"``, the likelihood-ratio statistic against the complete graph, and
        the number of absent edges. Polychoric correlations have no such test.
    n_iter_ : int
        The number of sweeps in the solver's last run, or its number of EM steps.
    constant_columns_ : ndarray of int
        The positions of the columns that never varied. They have no edges.
    wild_rows_ : ndarray of int
        The positions of the few rows that ``"stepwise"`` left out, because they lie far
        outside all the others. A warning names them; see :ref:`wild-rows`.
    n_samples_ : float
        The number of rows used, with any ``wild_rows_``. With frequency weights it is
        their sum, and with survey weights it is Kish's effective sample size.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The columns' names, if they had any.

    References
    ----------
    - ``"stepwise"``, for its critical values: Benjamini & Hochberg (1995), Controlling
      the false discovery rate: a practical and powerful approach to multiple testing
      [Benjamini1995]_. Benjamini & Gavrilov (2009), A simple forward selection
      procedure based on false discovery rate control [Benjamini2009]_.
    - ``"glasso"``: Friedman et al. (2008), Sparse inverse covariance estimation with
      the graphical lasso [Friedman2008]_.
    - ``"exact"``: Dempster (1972), Covariance selection [Dempster1972]_.
    - ``"ebic"``: Foygel & Drton (2010), Extended Bayesian information criteria for
      Gaussian graphical models [Foygel2010]_.
    - ``"rank"``: Liu et al. (2009), The nonparanormal: semiparametric estimation of
      high dimensional undirected graphs [Liu2009]_.
    - ``"polychoric"``: Olsson (1979), Maximum likelihood estimation of the polychoric
      correlation coefficient [Olsson1979]_. Olsson et al. (1982), The polyserial
      correlation coefficient [Olsson1982]_.
    - Missing values: Dempster et al. (1977), Maximum likelihood from incomplete data
      via the EM algorithm [Dempster1977]_.

    Examples
    --------
    Among these three columns of the diabetes data, blood pressure accounts for the
    correlation between age and the progression of the disease, ``target``.

    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_mrf import GaussianMRF, network
    >>> patients = load_diabetes(as_frame=True).frame[["age", "bp", "target"]]
    >>> field = GaussianMRF().fit(patients)
    >>> network.edge_table(field).round(2)
      source  target  weight
    0    age      bp    0.30
    1     bp  target    0.42
    """

    _learners = GAUSSIAN_LEARNERS

    def __init__(
        self,
        method: str = "auto",
        *,
        fdr: float = 0.05,
        alpha: float | ArrayLike | str | None = None,
        gamma: float | None = None,
        correlation: str = "pearson",
        ordinal: Any = None,
        graph: Graph = None,
        standardize: bool = True,
        n_alphas: int | None = None,
        min_ratio: float | None = None,
        n_folds: int = 5,
        cv: Any = None,
        split_weights: bool = True,
        max_iter: int = 10_000,
        tol: float | None = None,
        var_smoothing: float | ArrayLike = 0.01,
        weight_kind: str = "auto",
        missing: str = "em",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.method = method
        self.fdr = fdr
        self.alpha = alpha
        self.gamma = gamma
        self.correlation = correlation
        self.ordinal = ordinal
        self.graph = graph
        self.standardize = standardize
        self.n_alphas = n_alphas
        self.min_ratio = min_ratio
        self.n_folds = n_folds
        self.cv = cv
        self.split_weights = split_weights
        self.max_iter = max_iter
        self.tol = tol
        self.var_smoothing = var_smoothing
        self.weight_kind = weight_kind
        self.missing = missing
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _methods(self) -> list[str]:
        return ["auto", *self._learners]

    @property
    def _method(self) -> str:
        if self.method != "auto":
            return self.method
        lasso_options = self._alpha, self.gamma, self.n_alphas, self.min_ratio
        is_lasso = any(option is not None for option in lasso_options)
        return "glasso" if is_lasso else "stepwise"

    @property
    def _leaves_out_wild_rows(self) -> bool:
        """Ranks tame them, and a named method is that of other programs."""
        return self._method == "stepwise" and self._margin_type is Margins

    def _settings(self) -> PathSettings:
        """Return the settings. A given ``alpha`` is read once the columns are known."""
        check_flag("standardize", self.standardize)
        alpha = or_default(self._alpha, "ebic")
        return PathSettings(
            fdr=self.fdr,
            alpha=alpha if isinstance(alpha, str) else 0.0,
            gamma=or_default(self.gamma, _GAMMA),
            n_alphas=self.n_alphas,
            min_ratio=self.min_ratio,
            n_folds=self.n_folds,
            split_weights=self.split_weights,
            calibrate=True,
            max_iter=self.max_iter,
            tol=self.tol,
            n_jobs=self.n_jobs,
        )

    def _account(self) -> list[str]:
        return gaussian_account(self)

    @atomic
    @shows_progress
    def fit(
        self,
        X: Table,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn the mean and the precision.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Numeric rows, with NaN for unobserved cells.
        y : None
            Ignored. Weights go by name, as ``sample_weight=``.
        sample_weight : array of shape (n_samples,), optional
            The rows' frequencies or sampling weights; see ``weight_kind``.
        groups : array of shape (n_samples,), optional
            Labels for clusters of dependent rows, such as a school's pupils.

        Returns
        -------
        self
        """
        settings = self._settings()
        learner = self._learner(settings)
        rows = self._read_training_rows(X)
        design = self._read_design(X, rows, sample_weight, groups)
        floors = self._floors()
        data, usable = self._usable(
            GaussianData(rows, names=self._names), design, floors
        )
        wild = self._record_wild_rows(data, design, usable)
        scores = data
        if orders := self._orders(X, rows, design.weights):
            learner = LATENT_LEARNERS[self._method]
            table = standardise_latent(*as_levels(data, orders))
            self._margins = OrdinalMargins.of(data, orders).in_all_rows(table)
        else:
            tame = wild.tame(data)
            self._margins, scores, least = self._margin_type.fit(tame, floors)
            table = standardise_rows(scores, self.standardize, least)
        record_design(self, data)
        ranks = scores if self._margins.ranked else None
        check_numbers(data, ranks, wild, latent=bool(orders))
        if self._margin_type.latent:
            check_kinds(data, orders, self._levels, is_guessed=self.ordinal is None)
        if table.constant.any() and np.ndim(floors) == 0:
            columns = list_nodes(np.flatnonzero(table.constant), self._names)
            variance = "" if orders else ", with a variance set by var_smoothing"
            warn(f"Column {columns} is constant, so it is isolated{variance}.")
        return self._learn(learner, table, settings, is_class=design.is_class)

    def _read_training_rows(self, X: Table) -> Floats:
        rows = self._read_numbers(X, reset=True)
        check_size(rows.shape[1])
        refuse_matrix(rows, X)
        return np.ascontiguousarray(rows)

    def _usable(
        self, table: GaussianData, design: Design, floors: float | Floats
    ) -> tuple[GaussianData, Bools]:
        """Return the rows to learn from, and their places among those with a weight."""
        data = design.attach(table)
        usable = np.ones(len(data.rows), dtype=bool)
        if not table.complete:
            usable = usable_rows(~np.isnan(data.rows), self.missing, data.names)
        if not usable.all():
            data = data.take(usable)
        if len(data.rows) == 1 and np.ndim(floors) == 0:
            raise ValueError("A variance cannot be estimated from 1 sample.")
        return data, usable

    def _refitter(self, X: Table) -> RefitTable:
        """Read a table, and return the function of `table_refitter`."""
        settings = replace(self._settings(), keeps_path=False, calibrate=False)
        learner = self._learner(settings)
        table = GaussianData(self._read_training_rows(X), names=self._names)
        table = for_resampling(table)
        floors = self._floors()
        standardise = partial(self._standardised_scores, floors=floors)
        if orders := self._orders(X, table.rows):
            learner = LATENT_LEARNERS[self._method]
            table, is_ordinal = as_levels(table, orders)
            standardise = partial(standardise_latent, is_ordinal=is_ordinal)
        # A row is wild in all the resamples or in none, so it is judged only once.
        wild = self._find_wild_rows(table)
        return partial(
            self._refit, X, table, wild, floors, standardise, learner, settings
        )

    def _standardised_scores(
        self, data: GaussianData, floors: float | Floats
    ) -> Standardised:
        scores, least = self._margin_type.fit_scores(data, floors)
        return standardise_rows(scores, self.standardize, least)

    def _refit(
        self,
        X: Table,
        whole: GaussianData,
        wild: WildRows,
        floors: float | Floats,
        standardise: Callable[[GaussianData], Standardised],
        learner: GaussianLearner,
        settings: PathSettings,
        design: Design,
        seed: int,
    ) -> Refitted:
        design = self._read_design(X, whole.rows, design, None)
        data, usable = self._usable(whole, design, floors)
        check_groups(data)
        table = standardise(wild.tame_resample(data, design, usable))
        varying = np.flatnonzero(~table.constant)
        links = links_among(design.links, varying)
        fit = self._solve(learner, table, settings.amended(seed=seed, links=links))
        self._report(fit)
        model = GaussianModel._unchecked(
            table.restore_network(fit.model), table.centre, whole.names, 0.0
        )
        network = model._network().with_derived(varying[derived_in(fit.links)])
        return Refitted(network, bool(table.constant.any()))

    @atomic
    @shows_progress
    def fit_covariance(
        self, covariance: Table, n_samples: float, location: ArrayLike | None = None
    ) -> Self:
        """Learn from a published covariance or correlation matrix.

        Parameters
        ----------
        covariance : table of shape (n_features, n_features)
            It is used as given, so its divisor should be n. One triangle may be NaN. A
            DataFrame's columns name the variables. No graph is selected from a matrix
            that is indefinite beyond rounding; see :doc:`/checks`.
        n_samples : float
            The number of cases behind it.
        location : array of shape (n_features,), optional
            The means. Zero by default. A Series is aligned by name.

        Returns
        -------
        self
        """
        settings = self._settings()
        learner = self._learner(settings)
        check_number("n_samples", n_samples, 2)
        if self._margin_type is not Margins:
            raise ValueError(
                f"correlation={self.correlation!r} needs the rows, so fit_covariance"
                " cannot honour it. If the matrix already holds such correlations,"
                " leave correlation='pearson'."
            )
        self._margins = Margins()
        self.wild_rows_ = np.zeros(0, dtype=np.intp)
        S = read_matrix(self, covariance)
        as_given = S.copy()
        if self._method == "stepwise" or (learner.penalised and settings.criterion):
            S = checked_covariance(S, n_samples, self._names)
        mean = read_location(self, location)
        table = standardise_covariance(
            S, n_samples, mean, self.standardize, self._names
        )
        record_design(self, table.data, as_given)
        return self._learn(learner, table, settings)

    def _allowed(self, table: Standardised) -> Bools | None:
        """Return the pairs of varying columns that ``graph`` allows."""
        if self.graph is None:
            return None
        graph = as_graph(self.graph, self.n_features_in_, self._names).toarray()
        return graph[np.ix_(~table.constant, ~table.constant)]

    def _given_penalty(self) -> Floats:
        alpha = aligned_matrix(self.alpha, self._names, "alpha")
        return read_penalty(alpha, self.n_features_in_)

    def _solve(
        self, learner: GaussianLearner, table: Standardised, settings: PathSettings
    ) -> GaussianFit:
        allowed = self._allowed(table)
        if learner.penalised and not settings.criterion:
            given = self._given_penalty()
            varying = np.ix_(~table.constant, ~table.constant)
            settings = replace(
                settings, alpha=given[varying] if given.ndim else float(given)
            )
        try:
            return learner.fit(table.data, allowed, settings)
        except NoSolutionError:
            raise no_solution(table.data.first_moments.covariance) from None

    def _learn(
        self,
        learner: GaussianLearner,
        table: Standardised,
        settings: PathSettings,
        *,
        is_class: bool = False,
    ) -> Self:
        self._keep_for_summary(table.data)
        fit = self._solve(learner, table, self._seeded(settings))
        mean, precision, self.covariance_, self._log_det = table.restore(fit.model)
        is_matrix = isinstance(fit.alpha, np.ndarray)
        self.alpha_ = self._given_penalty().copy() if is_matrix else fit.alpha
        self.correlation_ = table.correlation(fit.model, self.n_jobs)
        self.method_ = self._method
        self._is_repaired = fit.is_repaired
        self.path_ = fit.path
        self.kkt_violation_ = fit.model.solution.violation
        self.constant_columns_ = np.flatnonzero(table.constant)
        self._store(GaussianModel(precision, mean, names=self._names), fit)
        self.predictor_ = self.model_
        if fit.predictor is not None:
            centre, dense, *_ = table.restore(fit.predictor)
            self.predictor_ = GaussianModel(dense, centre, names=self._names)
        self.n_factors_ = fit.model.n_factors
        self.weight_scale_ = fit.weight_scale
        self._sparse_model = self.model_
        if fit.model.network is not None:
            network = table.restore_network(fit.model)
            self._sparse_model = GaussianModel._unchecked(network, mean, self._names, 0)
        self._keep_left_out(fit, np.flatnonzero(~table.constant))

        # A pair that no row shows has no edge, here or in the saturated model.
        pairs = np.triu(np.ones(fit.model.solution.precision.shape, dtype=bool), 1)
        seen = pairs & np.greater(table.data.coverage, 0)
        allowed = self._allowed(table)
        wanted = pairs if allowed is None else pairs & allowed
        self.deviance_ = fit.deviance
        self.degrees_of_freedom_ = None
        if fit.deviance is not None:
            self.degrees_of_freedom_ = int((seen & ~wanted).sum())
        if fit.is_repaired and self.method_ != "stepwise":
            warn_about_repair()
        # A classifier uses only the density, which keeps the undecided edges.
        doubtful = fit.undecided[:0] if fit.is_explained or is_class else fit.undecided
        warn_about_unjudged_pairs(wanted & ~seen, doubtful, table, self._names)
        if learner.penalised and (wanted & seen).any():
            warn_about_selection(fit, table, settings)
        return self
