"""The Markov random field of binary, ordinal, nominal and continuous variables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils.messages import collect_warnings
from .._utils.options import check_number, or_default
from .._utils.progress import shows_progress
from .._utils.types import Bools, Floats, Graph, Ints, Seed, Table
from ..inference import MAX_MEMORY
from ..learning import WEAK_PRIOR, PathSettings, derived_in
from ..learning._mixed import MIXED_LEARNERS, MixedData, MixedLearner
from ._base import atomic
from ._density import MarginKind, Purpose
from ._diagnostics import refuse_matrix, warn_if_mostly_undecided
from ._kinds import decide_variables
from ._mixed_account import mixed_account
from ._mixed_amounts import Amounts
from ._mixed_checks import (
    check_mixed,
    checked_amounts,
    warn_of_constants,
)
from ._mixed_density import MixedDensity
from ._mixed_floors import fit_above_floors
from ._mixed_summary import MixedSummaryMixin
from ._mixed_table import Container
from ._options import allowed_edges, read_floors
from ._refits import RefitTable, Refitted
from ._table import Cells, informative_rows, read_cells, usable_rows
from ._ticks import refuse_ticks
from ._variables import Variables
from ._weights import (
    Design,
    check_groups,
    check_same_design,
    read_design,
    read_weights,
    record_design,
)
from ._wild_rows import WildRows, WildRowsMixin

# mgm's default.
_GAMMA = 0.25


class MixedMRF(WildRowsMixin, MixedSummaryMixin, MixedDensity):
    """A network of binary, ordinal, nominal and continuous variables.

    It finds the pairs of columns that stay related once all the others are allowed
    for. The table may hold numbers, text, categoricals and missing values. The fit is
    a joint distribution, so it also fills in missing values, draws new rows and scores
    held-out ones. :doc:`/mixed` has the model and a worked example.

    Parameters
    ----------
    method : {"stepwise", "group-lasso", "pl", "exact"}, default="stepwise"
        How to fit. ``"stepwise"`` finds the edges by a search that aims at a false
        discovery rate, and ``"group-lasso"`` by a penalty on whole edges. The other
        two fit all the edges of ``graph``, or of the complete graph: ``"pl"`` by
        pseudo-likelihood, and ``"exact"`` by maximum likelihood. See
        :doc:`/mixed_methods`.
    kinds : str or dict, optional
        ``"binary"``, ``"ordinal"``, ``"nominal"`` or ``"continuous"``. Give one kind
        for all columns, or a dict for some. By default a column with two values is
        binary, an ordered categorical is ordinal, any other categorical or text is
        nominal, and numbers are continuous. Whole numbers with three to seven values
        are read as ordinal, with a warning, since they could be nominal codes.
    categories : dict, optional
        The levels of some columns, from lowest to highest. Their order decides the
        signs of a binary or ordinal column's edges. By default they are a
        categorical's categories, or the sorted values, with no before yes.
    fdr : float, default=0.05
        For ``"stepwise"``, the share of the edges that you allow to be false. Large
        samples have fewer false edges than this.
    alpha : float, "ebic" or "cv", optional
        For ``"group-lasso"``, the penalty. It can be chosen by the extended BIC, which
        is the default, or by cross-validation.
    l2 : float, optional
        The precision (inverse variance) of a normal prior on the edges' coefficients;
        0 means no prior. By default ``"pl"`` and ``"exact"`` choose it from the data.
        The other methods use a weak prior, which keeps a coefficient finite where two
        levels never occur together.
    gamma : float, optional
        For ``"group-lasso"``, how much more an edge costs in the extended BIC than in
        BIC. The default is 0.25.
    graph : graph, optional
        The pairs that may have an edge, in any form that
        :func:`sklearn_mrf.graphs.as_graph` accepts. By default all may.
    n_alphas : int, optional
        For ``"group-lasso"``, the number of penalties to try.
    min_ratio : float, optional
        For ``"group-lasso"``, the smallest penalty to try, as a share of the largest.
    n_folds : int, default=5
        For ``alpha="cv"``, the number of folds. Rows are dealt into them at random, in
        the same way on every run unless ``random_state`` is changed.
    cv : int, splitter or list of (train, test), optional
        For ``alpha="cv"``, the folds to use in place of ``n_folds``. A splitter is
        passed the ``groups``. If ``alpha`` is None, giving ``cv`` sets it to ``"cv"``.
    split_weights : bool, default=True
        For ``alpha="cv"``, whether the cases that a weighted row stands for may go to
        different folds. Turn it off if the weights count copies of one case, as they
        do in a bootstrap.
    max_iter : int, optional
        The largest number of iterations in one optimisation.
    tol : float, optional
        An optimisation stops when its gradient is smaller than this.
    var_smoothing : float or array of shape (n_features,), default=0.01
        Keeps the variances of continuous columns above zero. A number is the share of
        the largest variance that a constant column gets. An array gives each
        continuous column's least variance given the other columns, in its own units.
    weight_kind : {"auto", "frequency", "sampling"}, default="auto"
        Whether ``sample_weight`` counts repeated rows, or holds survey weights, of
        which only the ratios matter. ``"auto"`` reads whole numbers as counts. See
        :doc:`/weights`.
    missing : {"em", "drop"}, default="em"
        Whether to learn from incomplete rows by the EM algorithm, or to drop them.
    max_memory : float, default=2**30
        For ``"exact"``, the number of bytes that exact inference may use for its
        junction tree.
    n_jobs : int, optional
        The number of threads. It does not change the result.
    random_state : int, RandomState or Generator, optional
        Seeds the folds, ``sample``, and any answer that is found by simulation.
    verbose : int, default=0
        Whether to show a progress bar. See :ref:`progress`.

    Attributes
    ----------
    model_ : MixedModel
        The fitted distribution, in the table's units. It serves ``score``, ``sample``
        and :mod:`sklearn_mrf.inference`. Its ``couplings(i, j)`` say which levels of
        two variables go together.
    predictor_ : MixedModel
        The model that predicts a cell from the rest of its row, as in ``predict`` and
        ``transform``. It often equals ``model_``. After ``"stepwise"`` it may also
        give small weights to pairs without an edge, or ``model_`` may have been
        refitted to match the data's correlations. See :doc:`/notes/mixed`.
    undecided_ : list of tuple
        The selected pairs that are related, but perhaps only through other columns, as
        by a :ref:`curved relation <curved>` or a :ref:`near copy <near-copies>`. They
        have an edge in ``model_``, but not in the network.
    unexplained_ : list of tuple
        The pairs whose correlation the network would plainly miss, as between two
        tightly linked groups of columns. The search did not select them. They have an
        edge in ``model_``, so that it has that correlation, but not in the network.
    method_ : str
        The method that was used.
    alpha_ : float or None
        The penalty of ``"group-lasso"``. It is 0 after ``"stepwise"``.
    l2_ : float
        The precision of the prior that was used.
    path_ : DataFrame or None
        The ``alpha``, ``score`` and ``n_edges`` of each penalty that was tried. After
        ``"stepwise"`` it has a row for each step, with the pair's test statistic
        (``worth``) and the threshold for an edge (``price``).
    weight_scale_ : float
        The factor by which the couplings of ``model_`` were weakened, to keep its
        joint distribution near the data. It is usually 1, and does not affect
        ``weights_``.
    n_iter_ : int
        The number of iterations of the last optimisation, or of its EM steps.
    constant_columns_ : ndarray of int
        The columns that never varied. They have no edges.
    wild_rows_ : ndarray of int
        The positions of the few rows that ``"stepwise"`` left out, because they lie far
        outside all the others. A warning names them; see :ref:`wild-rows`.
    n_samples_ : float
        The sample size: the number of rows used, the sum of their frequencies, or
        Kish's effective size under survey weights.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The columns' names, if they had any.

    References
    ----------
    - The model, and ``"exact"``: Lauritzen & Wermuth (1989), Graphical models for
      associations between variables, some of which are qualitative and some
      quantitative [Lauritzen1989]_.
    - ``"stepwise"``, for its threshold: Benjamini & Hochberg (1995), Controlling
      the false discovery rate: a practical and powerful approach to multiple testing
      [Benjamini1995]_. Benjamini & Gavrilov (2009), A simple forward selection
      procedure based on false discovery rate control [Benjamini2009]_.
    - ``"group-lasso"``: Yuan & Lin (2006), Model selection and estimation in regression
      with grouped variables [Yuan2006]_. Lee & Hastie (2013), Structure learning of
      mixed graphical models [Lee2013]_.
    - ``"pl"``: Besag (1975), Statistical analysis of non-lattice data [Besag1975]_.
    - ``"ebic"``: Chen & Chen (2008), Extended Bayesian information criteria for model
      selection with large model spaces [Chen2008]_.
    - Missing values: Dempster et al. (1977), Maximum likelihood from incomplete data
      via the EM algorithm [Dempster1977]_.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_mrf import MixedMRF
    >>> iris = load_iris(as_frame=True)
    >>> X = iris.data.assign(species=iris.target_names[iris.target])
    >>> field = MixedMRF().fit(X)
    >>> field.kinds_["species"], field.categories_["species"]
    ('nominal', ['setosa', 'versicolor', 'virginica'])
    >>> field.transform(X.iloc[[0, 149]].assign(species=None))["species"].tolist()
    ['setosa', 'virginica']
    """

    _learners = MIXED_LEARNERS

    def __init__(
        self,
        method: str = "stepwise",
        *,
        kinds: str | Mapping[Any, str] | None = None,
        categories: Mapping[Any, Sequence[Any]] | None = None,
        fdr: float = 0.05,
        alpha: float | str | None = None,
        l2: float | None = None,
        gamma: float | None = None,
        graph: Graph = None,
        n_alphas: int | None = None,
        min_ratio: float | None = None,
        n_folds: int = 5,
        cv: Any = None,
        split_weights: bool = True,
        max_iter: int | None = None,
        tol: float | None = None,
        var_smoothing: float | ArrayLike = 0.01,
        weight_kind: str = "auto",
        missing: str = "em",
        max_memory: float = MAX_MEMORY,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.method = method
        self.kinds = kinds
        self.categories = categories
        self.fdr = fdr
        self.alpha = alpha
        self.l2 = l2
        self.gamma = gamma
        self.graph = graph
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
        self.max_memory = max_memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _settings(self) -> PathSettings:
        alpha = or_default(self._alpha, "ebic")
        if not isinstance(alpha, str):
            check_number("alpha", alpha, 0)
        return PathSettings(
            fdr=self.fdr,
            alpha=alpha,
            l2=or_default(self.l2, 0.0),
            choose_l2=self.l2 is None,
            gamma=or_default(self.gamma, _GAMMA),
            n_alphas=self.n_alphas,
            min_ratio=self.min_ratio,
            n_folds=self.n_folds,
            split_weights=self.split_weights,
            calibrate=True,
            max_iter=self.max_iter,
            tol=self.tol,
            max_memory=self.max_memory,
            n_jobs=self.n_jobs,
        )

    @property
    def _cross_validates(self) -> bool:
        return self.method == "group-lasso" and super()._cross_validates

    @property
    def _shrinks_resamples(self) -> bool:
        """Whether its bootstrap keeps a penalty, or a prior that is not weak."""
        return bool(self.alpha_) or or_default(self.l2, 0) > WEAK_PRIOR

    def _account(self) -> list[str]:
        return mixed_account(self)

    def _variables_of(self, cells: Cells, weights: Floats | None = None) -> Variables:
        """Return the variables of a table. A row without weight has no say."""
        counted = None if weights is None or weights.all() else weights > 0
        return decide_variables(cells, self.kinds, self.categories, counted)

    def _read_new_table(self, X: Table, sample_weight: Any = None) -> Floats:
        """Decide a table's variables, and return its states."""
        cells = read_cells(self, X, reset=True)
        weights = read_weights(sample_weight, len(cells.values), X)
        self._variables = self._variables_of(cells, weights)
        self._container = replace(Container.of(X), index=None)
        return self._variables.own_states(cells, weights)

    def _decide(
        self, X: Table, sample_weight: ArrayLike | None, purpose: Purpose
    ) -> dict[str, Any]:
        """Fix the kinds and the levels, the floors of classes, and resamples' prior.

        A resample's repeated cases would mislead the choice of a prior. Intervals get
        the weak one, since they would miss around shrunken weights.
        """
        rows = self._read_new_table(X, sample_weight)
        options = self._variables.as_options()
        if purpose == "classes" and np.ndim(self.var_smoothing) == 0:
            design = Design(read_weights(sample_weight, len(rows)))
            variances = design.attach(self._table_of(rows)).scales ** 2
            options["var_smoothing"] = self._floors() * variances
        chooses_l2 = (
            self.l2 is None and not self._learner(self._settings()).learns_graph
        )
        if chooses_l2 and purpose == "intervals":
            options["l2"] = WEAK_PRIOR
        elif chooses_l2 and purpose == "resamples":
            # The caller fits the whole table too, and gets its warnings then.
            with collect_warnings():
                options["l2"] = self.fit(X, sample_weight=sample_weight).l2_
        return options

    def _floors(self) -> float | Floats:
        return read_floors(self.var_smoothing, self.n_features_in_, self._names)

    def _read_margins(self, X: Table) -> tuple[Floats, MarginKind]:
        return self._read_new_table(X), "mixed"

    def _check_before_classes(self, X: Table) -> None:
        """Warn once of what is wrong in a whole table, whatever its classes are."""
        rows = self._read_new_table(X)
        checked_amounts(rows, self._variables)

    def _table_of(self, rows: Floats) -> MixedData:
        columns = self._variables.columns
        return MixedData(
            rows,
            names=self._names,
            kinds=[one.kind for one in columns],
            n_levels=self._variables.n_levels,
            categories=[one.levels if one.is_discrete else None for one in columns],
        )

    def _usable(self, table: MixedData, design: Design) -> tuple[MixedData, Bools]:
        """Return the rows to learn from, and their places among those with a weight."""
        data = design.attach(table)
        usable = np.ones(len(data.rows), dtype=bool)
        if not table.complete:
            usable = usable_rows(~np.isnan(data.rows), self.missing, data.names)
        return data if usable.all() else data.take(usable), usable

    def _rows_of_fit(
        self, X: Table, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> MixedData:
        """Return the rows that the fit used, given its arguments again."""
        rows = self._variables.encode(read_cells(self, X, reset=False)).rows
        design = read_design(self, rows, sample_weight, groups, X)
        data = design.attach(self._table_of(rows))
        if not data.complete:
            data = data.take(informative_rows(~np.isnan(data.rows), self.missing))
        check_same_design(self, data)
        return self._without_wild_rows(data)

    @property
    def _leaves_out_wild_rows(self) -> bool:
        return self._method == "stepwise"

    @property
    def _discrete_columns(self) -> Ints:
        return np.flatnonzero(self._variables.n_levels)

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
        """Decide the columns' kinds, and learn the model.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            A pandas or polars frame, or an array, of numbers, text, flags and
            categoricals. NaN, None, a blank and a mask are unobserved cells.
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
        rows = self._read_new_table(X, sample_weight)
        self._refuse_other_tables(rows, X)
        edges = allowed_edges(self.graph, self.n_features_in_, self._names)
        design = self._read_design(X, rows, sample_weight, groups)
        data, usable = self._usable(self._table_of(rows), design)
        record_design(self, data)
        wild = self._record_wild_rows(data, design, usable)
        if not check_mixed(data, self._variables, wild):
            settings = replace(settings, links=())
        data = wild.tame(data)
        self.constant_columns_ = np.flatnonzero(data.constant)
        floors = self._floors()
        # A class of a larger table, which comes with its floors, may well be constant.
        if np.ndim(floors) == 0:
            warn_of_constants(rows, self.constant_columns_, self._names)

        settings = self._seeded(settings)
        fit = fit_above_floors(
            lambda cases: learner.fit(cases, edges, settings), data, floors
        )
        self.method_ = self._method
        self.alpha_ = fit.alpha
        self.l2_ = fit.l2
        self.weight_scale_ = fit.weight_scale
        self._is_joint = fit.is_joint
        self._joint_flaw = fit.joint_flaw
        self.path_ = fit.path
        self._store(fit.model, fit)
        self._keep_left_out(fit)
        self._sparse_model = or_default(fit.network, self.model_)
        # Counting the edges takes their sizes, which most fits need not work out.
        if len(fit.undecided):
            n_edges = len(self._sparse_model._network().edges)
            warn_if_mostly_undecided(fit.undecided, n_edges, self._names)
        self.predictor_ = or_default(fit.predictor, self.model_)
        self._amounts = Amounts(data, self.model_, self.predictor_, self._seed)
        return self

    def _refuse_other_tables(self, rows: Floats, X: Table) -> None:
        """Refuse a correlation matrix, and tick boxes whose blanks mean "no"."""
        if not self._variables.n_levels.any():
            refuse_matrix(rows, X, "GaussianMRF().fit_covariance")
        if self.categories is None:
            refuse_ticks(rows)

    def _refitter(self, X: Table) -> RefitTable:
        """Read a table, and return the function of `table_refitter`."""
        settings = replace(self._settings(), keeps_path=False, calibrate=False)
        learner = self._learner(settings)
        cells = read_cells(self, X, reset=True)
        self._variables = self._variables_of(cells)
        # A value that is not a level can only be in a row without weight.
        table = self._table_of(self._variables.encode(cells).rows)
        edges = allowed_edges(self.graph, self.n_features_in_, self._names)
        wild = self._find_wild_rows(table)
        return partial(self._refit, X, table, wild, edges, learner, settings)

    def _refit(
        self,
        X: Table,
        whole: MixedData,
        wild: WildRows,
        edges: Ints,
        learner: MixedLearner,
        settings: PathSettings,
        design: Design,
        seed: int,
    ) -> Refitted:
        design = self._read_design(X, whole.rows, design, None)
        data, usable = self._usable(whole, design)
        check_groups(data)
        data = wild.tame_resample(data, design, usable)
        fit = learner.fit(data, edges, settings.amended(seed=seed, links=design.links))
        self._report(fit)
        model = or_default(fit.network, fit.model)
        network = model._network().with_derived(derived_in(fit.links))
        return Refitted(network, bool(data.constant.any()))
