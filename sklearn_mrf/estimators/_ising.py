"""Learning which binary variables are linked."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._utils.edges import edge_keys
from .._utils.options import check_number, or_default
from .._utils.progress import shows_progress
from .._utils.types import Codes, Graph, Ints, Seed, Table
from ..inference import MAX_MEMORY
from ..learning import Fit, PairEstimates, PathSettings, Settings
from ..learning._binary import (
    STRUCTURE_LEARNERS,
    StructureLearner,
    learn_structure,
    log_odds_ratios,
    with_missed_pairs,
)
from ..models import BinaryModel
from ._base import atomic
from ._binary_account import structure_account
from ._binary_density import VisibleDensity
from ._coding import CodingOption
from ._density import LeftOutMixin
from ._diagnostics import check_binary, warn_if_mostly_undecided
from ._options import allowed_edges
from ._pair_summary import PairSummaryMixin, refuse_no_rows
from ._refits import RefitTable, Refitted
from ._weights import Design, check_groups

# IsingFit's default.
_GAMMA = 0.25


def _reported(fit: Fit[BinaryModel]) -> BinaryModel:
    """Return the model whose weights are reported, without the undecided edges."""
    model = or_default(fit.network, fit.model)
    if len(fit.undecided) == 0:
        return model
    left_out = edge_keys(fit.undecided, model.n_nodes)
    is_kept = ~np.isin(edge_keys(model.edges, model.n_nodes), left_out)
    edges = model.edges[is_kept], model.edge_weights[is_kept]
    return BinaryModel.from_edges(*edges, model.biases, names=model.names)


class IsingStructure(VisibleDensity[StructureLearner], LeftOutMixin, PairSummaryMixin):
    """A sparse network of yes/no variables, under the Ising model.

    It finds which pairs of columns are directly related. Each such edge gets a weight,
    which is the pair's log odds ratio with all the other columns held fixed. The fit
    is a whole distribution, so it also predicts, imputes and simulates. See
    :doc:`/ising` for an example, and :doc:`/notes/ising` for the details.

    Parameters
    ----------
    method : str, default="auto"
        How the edges are found.

        - ``"stepwise"`` adds and removes edges one at a time, and fits the chosen ones
          without shrinkage.
        - ``"l1-logistic"`` fits a lasso logistic regression for each column.
        - ``"pl"`` penalises the joint pseudo-likelihood.
        - ``"exact"`` penalises the joint likelihood. It needs a narrow graph.
        - ``"glasso"`` penalises a Gaussian approximation, the log-determinant
          relaxation. Its weights are too small.
        - ``"chow-liu"`` finds the likeliest tree.
        - ``"auto"`` is ``"stepwise"``. It is ``"l1-logistic"`` if you give any of
          ``alpha``, ``gamma``, ``rule``, ``n_alphas``, ``min_ratio`` and ``cv``.
    fdr : float, default=0.05
        The share of false edges that ``"stepwise"`` allows. A larger share finds more
        weak edges. Large samples have fewer false edges than this.
    alpha : float, "ebic" or "cv", optional
        The lasso penalty of the penalised methods. A number multiplies the sum of the
        absolute weights, which is added to the mean loss. ``"ebic"``, the default,
        chooses it by the extended BIC, and ``"cv"`` by cross-validation.
        ``"l1-logistic"`` with ``"ebic"`` is the recipe of R's IsingFit.
    min_sum : int, optional
        Give this if a row was kept only when at least so many of its columns were on,
        as in a sample of diagnosed cases. The fit then describes the population before
        that selection. It needs ``"stepwise"``.
    gamma : float, optional
        The extended BIC's extra cost for an edge. The default is 0.25, and 0 gives the
        ordinary BIC.
    rule : {"and", "or"}, optional
        Under ``"l1-logistic"``, each pair appears in two regressions. An edge must be
        selected by both under ``"and"``, the default, and by either under ``"or"``.
    calibrate : bool, default=True
        Whether to adjust the model so that it predicts and simulates well. The biases
        are refitted until the model has the data's means: to 1e-4 where exact inference
        is cheap, and otherwise to about 0.02. On a short table, ``"stepwise"`` smooths
        those means by half a case of each value. See also ``weight_scale_``. The edges
        and ``weights_`` do not change.
    graph : graph, optional
        The allowed edges, in any form that :func:`sklearn_mrf.graphs.as_graph` accepts.
    n_alphas : int, optional
        The number of penalties to try. The default is 100 for ``"l1-logistic"`` with
        ``"ebic"``, and otherwise 50.
    min_ratio : float, optional
        The smallest penalty to try, as a share of the largest. The default is glmnet's
        for ``"l1-logistic"`` with ``"ebic"``, and otherwise 0.001.
    n_folds : int, default=5
        The number of folds for ``alpha="cv"``. Rows are dealt into them at random, in
        the same way on every run unless ``random_state`` is changed.
    cv : int, splitter or list of (train, test), optional
        Your own folds, in place of ``n_folds``. A splitter gets ``groups``. Where
        ``alpha`` is None, giving ``cv`` implies ``alpha="cv"``.
    split_weights : bool, default=True
        Whether the cases of one weighted row may fall into different folds. Turn it off
        when the weights count copies of one case, as the bootstrap's do.
    max_iter : int, optional
        The most iterations at each penalty of ``"pl"`` and ``"exact"``, or in the final
        fit of ``"stepwise"``.
    tol : float, optional
        The optimiser stops when the optimality conditions hold to this tolerance.
    weight_kind : {"auto", "frequency", "sampling"}, default="auto"
        Whether ``sample_weight`` counts repeated rows, or holds survey weights, which
        have no scale. ``"auto"`` reads whole numbers as counts. See :doc:`/weights`.
    missing : {"em", "drop"}, default="em"
        Learn from incomplete rows by EM, or use the complete ones only.
    coding : "auto", (off, on) or dict, default="auto"
        The two numbers or words of every column, or ``{column: (off, on)}`` for some.
        ``"auto"`` reads 0/1, -1/1, 1/2, booleans, yes/no and ordered categoricals,
        each column on its own. See :doc:`/tables`.
    binarize : float, optional
        Read any numbers, as on where they exceed this threshold. Output is then 0/1.
    max_memory : float, default=2**30
        The bytes that exact inference may use, under ``"exact"`` and ``"stepwise"``.
    n_jobs : int, optional
        The number of threads. It does not change the result.
    random_state : int, RandomState or Generator, optional
        Seeds the folds, EM, calibration and Monte Carlo predictions. The graph and the
        weights of ``"stepwise"`` do not depend on it.
    verbose : int, default=0
        Whether to show a progress bar. See :ref:`progress`.

    Attributes
    ----------
    model_ : BinaryModel
        The fitted model, for :mod:`sklearn_mrf.inference`.
    method_ : str
        The method used.
    weight_scale_ : float
        The factor by which ``model_`` scales ``weights_`` for prediction. It is usually
        1. Calibration lowers it if the weights favour rows that the data lack, such as
        "nearly all on", or if the edges were selected narrowly and are overestimated.
    undecided_ : list of tuple
        The selected pairs that the rows cannot tell from a link to a
        :ref:`near copy <near-copies>` of one end. They have an edge in ``model_``, but
        not in the network.
    unexplained_ : list of tuple
        The pairs whose correlation the network would plainly miss, as between two
        tightly linked groups of columns. The search did not select them. They have an
        edge in ``model_``, so that it has that correlation, but not in the network.
    intercepts_ : ndarray of shape (n_features,)
        The biases before calibration. For ``"l1-logistic"`` they are the regressions'
        intercepts, which IsingFit reports as thresholds. For ``"stepwise"`` they are
        ``biases_``.
    alpha_ : float, ndarray of shape (n_features,) or None
        The penalty that was used, which is 0 after ``"stepwise"``. ``"l1-logistic"``
        with ``"ebic"`` has one for each column, on the standardised scale. That is NaN
        for a column with at most one case of an answer.
    path_ : DataFrame or None
        A row for each penalty tried, with its ``alpha``, ``score`` and ``n_edges``, and
        its ``node`` where each column has its own. After ``"stepwise"`` it has a row
        for each step. There ``worth`` is the evidence for the pair, ``price`` is the
        threshold for an edge, and ``score`` sums their differences.
    n_iter_ : int
        The iterations of the last solve, or the EM steps.
    coding_ : Coding
        It unpacks as ``(off, on)``; ``coding_.pair(column)`` gives one column's.
    constant_columns_ : ndarray of int
        The columns that never varied. They have no edges.
    n_samples_ : float
        The rows used, the sum of their frequencies, or Kish's effective size.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The columns' names, if they had any.

    References
    ----------
    - ``"stepwise"``, for its threshold: Benjamini & Hochberg (1995), Controlling
      the false discovery rate: a practical and powerful approach to multiple testing
      [Benjamini1995]_. Benjamini & Gavrilov (2009), A simple forward selection
      procedure based on false discovery rate control [Benjamini2009]_.
    - ``"l1-logistic"``: Ravikumar et al. (2010), High-dimensional Ising model selection
      using l1-regularized logistic regression [Ravikumar2010]_. van Borkulo et al.
      (2014), A new method for constructing networks from binary data [VanBorkulo2014]_.
    - ``"pl"``: Höfling & Tibshirani (2009), Estimation of sparse binary pairwise Markov
      networks using pseudo-likelihoods [Hoefling2009]_.
    - ``"exact"``: Lee et al. (2007), Efficient structure learning of Markov networks
      using L1-regularization [Lee2007]_.
    - ``"glasso"``: Banerjee et al. (2008), Model selection through sparse maximum
      likelihood estimation for multivariate Gaussian or binary data [Banerjee2008]_.
    - ``"chow-liu"``: Chow & Liu (1968), Approximating discrete probability
      distributions with dependence trees [Chow1968]_.
    - ``"ebic"``: Chen & Chen (2008), Extended Bayesian information criteria for model
      selection with large model spaces [Chen2008]_.
    - ``min_sum``: Boot et al. (2025), Correcting for selection bias after conditioning
      on a sum score in the Ising model [Boot2025]_.
    - Missing values: Dempster et al. (1977), Maximum likelihood from incomplete data
      via the EM algorithm [Dempster1977]_.

    Examples
    --------
    >>> from sklearn_mrf import BinaryModel, IsingStructure, graphs, inference
    >>> chain = BinaryModel.from_spins(0.5 * graphs.grid(1, 4), [0, 0, 0, 0])
    >>> X = inference.sample(chain, 2000, random_state=0)
    >>> IsingStructure().fit(X).model_.edges.tolist()
    [[0, 1], [1, 2], [2, 3]]
    """

    _learners = STRUCTURE_LEARNERS

    def __init__(
        self,
        method: str = "auto",
        *,
        fdr: float = 0.05,
        alpha: float | str | None = None,
        min_sum: int | None = None,
        gamma: float | None = None,
        rule: str | None = None,
        calibrate: bool = True,
        graph: Graph = None,
        n_alphas: int | None = None,
        min_ratio: float | None = None,
        n_folds: int = 5,
        cv: Any = None,
        split_weights: bool = True,
        max_iter: int | None = None,
        tol: float | None = None,
        weight_kind: str = "auto",
        missing: str = "em",
        coding: CodingOption = "auto",
        binarize: float | None = None,
        max_memory: float = MAX_MEMORY,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.method = method
        self.fdr = fdr
        self.alpha = alpha
        self.min_sum = min_sum
        self.gamma = gamma
        self.rule = rule
        self.calibrate = calibrate
        self.graph = graph
        self.n_alphas = n_alphas
        self.min_ratio = min_ratio
        self.n_folds = n_folds
        self.cv = cv
        self.split_weights = split_weights
        self.max_iter = max_iter
        self.tol = tol
        self.weight_kind = weight_kind
        self.missing = missing
        self.coding = coding
        self.binarize = binarize
        self.max_memory = max_memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _remedy(self) -> str:
        refit = "BoltzmannMachine('mcmc', graph=fit.adjacency_) on these edges"
        return f"Use {refit}." if self.calibrate else f"Use calibrate=True, or {refit}."

    @property
    def _methods(self) -> list[str]:
        return ["auto", *self._learners]

    @property
    def _method(self) -> str:
        if self.method != "auto":
            return self.method
        lasso_options = (
            self._alpha,
            self.gamma,
            self.rule,
            self.n_alphas,
            self.min_ratio,
        )
        is_lasso = any(option is not None for option in lasso_options)
        return "l1-logistic" if is_lasso else "stepwise"

    def _settings(self) -> PathSettings:
        alpha = or_default(self._alpha, "ebic")
        if not isinstance(alpha, str):
            check_number("alpha", alpha, 0)
        return PathSettings(
            fdr=self.fdr,
            min_sum=self.min_sum,
            alpha=alpha,
            gamma=or_default(self.gamma, _GAMMA),
            n_alphas=self.n_alphas,
            min_ratio=self.min_ratio,
            n_folds=self.n_folds,
            split_weights=self.split_weights,
            max_iter=self.max_iter,
            tol=self.tol,
            n_jobs=self.n_jobs,
            rule=or_default(self.rule, "and"),
            calibrate=self.calibrate,
            max_memory=self.max_memory,
        )

    def _learner(self, settings: Settings) -> StructureLearner:
        learner = super()._learner(settings)
        if self.min_sum and not learner.honours_min_sum:
            raise ValueError(
                f"method={self._method!r} cannot honour min_sum. Use method='stepwise'."
            )
        return learner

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
        """Learn the edges, their weights and the biases.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary rows, with NaN for missing values.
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
        data, edges = self._training_data(X, sample_weight, groups)
        check_binary(data, edges, self.min_sum)
        settings = self._seeded(settings)
        fit = learn_structure(learner, data, edges, settings)
        self.intercepts_ = or_default(fit.intercepts, fit.model.biases.copy())
        if learner.links_missed_pairs and self.graph is None:
            fit = with_missed_pairs(fit, data, edges, settings)
        self.method_ = self._method
        self.alpha_ = fit.alpha
        self.path_ = fit.path
        self.weight_scale_ = fit.weight_scale
        self._unscaled = _reported(fit)
        if fit.weight_scale != 1:
            weights = fit.weight_scale * fit.model.edge_weights
            fit = replace(fit, model=fit.model._with(weights, fit.model.biases))
        self._keep(fit, data)
        self._keep_left_out(fit)
        warn_if_mostly_undecided(fit.undecided, len(self._unscaled.edges), self._names)
        self._describes_rows = not settings.min_sum
        return self

    def _refitter(self, X: Table) -> RefitTable:
        """Read a table, and return the function of `table_refitter`."""
        settings = replace(self._settings(), keeps_path=False)
        learner = self._learner(settings)
        codes = self._encode(X, reset=True)
        edges = allowed_edges(self.graph, self.n_features_in_, self._names)
        return partial(self._refit, X, codes, edges, learner, settings)

    def _refit(
        self,
        X: Table,
        codes: Codes,
        edges: Ints,
        learner: StructureLearner,
        settings: PathSettings,
        design: Design,
        seed: int,
    ) -> Refitted:
        data = self._usable(codes, self._read_design(X, codes, design, None))
        check_groups(data)
        fit = learn_structure(learner, data, edges, settings.amended(seed=seed))
        self._report(fit)
        return Refitted(_reported(fit)._network(), bool(data.constant.any()))

    def _account(self) -> list[str]:
        return structure_account(self)

    def _warn_if_far(self) -> None:
        # The population before selection is meant to differ from the selected rows.
        if self._describes_rows:
            super()._warn_if_far()

    @property
    def _estimate(self) -> BinaryModel:
        check_is_fitted(self, "model_")
        return self._unscaled

    def _estimate_pairs(
        self,
        pairs: Ints,
        X: Table,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> PairEstimates:
        refuse_no_rows(X)
        data = self._rows_of_fit(X, sample_weight, groups)
        return log_odds_ratios(data, pairs, self.min_sum, self.n_jobs)
