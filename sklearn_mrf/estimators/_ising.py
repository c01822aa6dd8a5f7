"""Learning which binary variables are linked."""

from dataclasses import replace
from typing import Self

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._utils.options import check_number, or_default
from .._utils.types import Graph, Seed, Table
from ..inference import MAX_MEMORY
from ..learning import PathSettings
from ..learning._binary import STRUCTURE_LEARNERS, StructureLearner, learn_structure
from ..models import BinaryModel
from ._base import atomic
from ._binary_density import VisibleDensity
from ._diagnostics import check_binary


class IsingStructure(VisibleDensity[StructureLearner]):
    """A sparse Ising network of binary data. The defaults follow R's IsingFit.

    Parameters
    ----------
    method : str, default="l1-logistic"
        ``"l1-logistic"`` regresses each column on the others. ``"pl"`` and ``"exact"``
        penalise the joint pseudo-likelihood and the likelihood; the latter needs a
        narrow graph. ``"glasso"`` is the log-determinant relaxation, whose weights
        are too small. ``"chow-liu"`` is the best tree, and has no penalty.
    alpha : float, "ebic" or "cv", default="ebic"
        The penalty on ``|W_ij|`` against the mean loss, or how to choose it.
    gamma : float, default=0.25
        EBIC's extra cost for an edge. 0 gives BIC.
    rule : {"and", "or"}, default="and"
        ``"l1-logistic"``: whether an edge needs both of its regressions, or one.
    calibrate : bool, default=True
        Refit the biases until the model's means are the data's: to 1e-4 where the
        junction tree is cheap, else to about 0.02. Any false mode is removed too; see
        ``weight_scale_``. The edges and ``weights_`` do not change.
    graph : graph, optional
        The allowed edges, in any form that :func:`sklearn_mrf.graphs.as_graph` accepts.
    n_alphas : int, optional
        Penalties on the path: 100 for ``"l1-logistic"`` with EBIC, and otherwise 50.
    min_ratio : float, optional
        The path's last penalty over its first: glmnet's default for
        ``"l1-logistic"`` with EBIC, and otherwise 0.001.
    n_folds : int, default=5
        ``alpha="cv"``: the number of folds.
    split_weights : bool, default=True
        ``alpha="cv"``: deal the cases of a weighted row into different folds. Turn it
        off when the weights count copies of one case, as the bootstrap does.
    max_iter : int, optional
        ``"pl"`` and ``"exact"``: the most iterations at one penalty.
    tol : float, optional
        The residual of the optimality conditions to reach.
    weight_kind : {"auto", "frequency", "sampling"}, default="auto"
        Whether ``sample_weight`` counts repeated rows, or holds survey weights, which
        have no scale. ``"auto"`` reads whole numbers as counts. See :doc:`/weights`.
    missing : {"em", "drop"}, default="em"
        Learn from incomplete rows by EM, or use the complete ones only.
    coding : "auto" or (off, on), default="auto"
        The two values. ``"auto"`` reads 0/1, -1/1, 1/2 and booleans.
    binarize : float, optional
        Read any numbers, as on where they exceed this threshold. Output is then 0/1.
    max_memory : float, default=2**30
        ``"exact"``: the bytes that the junction tree may use.
    n_jobs : int, optional
        Threads. They do not change the result.
    random_state : int, RandomState or Generator, optional
        Seeds the folds, EM, calibration and Monte Carlo predictions.

    Attributes
    ----------
    model_ : BinaryModel
        The fitted model, for :mod:`sklearn_mrf.inference`.
    weight_scale_ : float
        The weights of ``model_`` over ``weights_``. It is 1 unless those weights put
        mass on a mode that the data lack, such as "nearly all on", which calibration
        then removes by scaling them down.
    intercepts_ : ndarray of shape (n_features,)
        The biases before calibration. For ``"l1-logistic"`` they are the regressions'
        intercepts, which IsingFit reports as thresholds.
    alpha_ : float, ndarray of shape (n_features,) or None
        The penalty. ``"l1-logistic"`` with EBIC has one standardised value a node,
        which is NaN for a column with at most one case of an answer.
    path_ : DataFrame or None
        The ``alpha``, ``score`` and ``n_edges`` of each penalty tried, and its ``node``
        where each has its own.
    n_iter_ : int
        The iterations of the last solve, or the EM steps.
    coding_ : Coding
        The ``(off, on)`` values.
    constant_columns_ : ndarray of int
        The columns that never varied. They are isolated.
    n_samples_ : float
        The rows used, the sum of their frequencies, or Kish's effective size.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The columns' names, if they had any.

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
        method: str = "l1-logistic",
        *,
        alpha: float | str = "ebic",
        gamma: float = 0.25,
        rule: str = "and",
        calibrate: bool = True,
        graph: Graph = None,
        n_alphas: int | None = None,
        min_ratio: float | None = None,
        n_folds: int = 5,
        split_weights: bool = True,
        max_iter: int | None = None,
        tol: float | None = None,
        weight_kind: str = "auto",
        missing: str = "em",
        coding: str | tuple[float, float] = "auto",
        binarize: float | None = None,
        max_memory: float = MAX_MEMORY,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.method = method
        self.alpha = alpha
        self.gamma = gamma
        self.rule = rule
        self.calibrate = calibrate
        self.graph = graph
        self.n_alphas = n_alphas
        self.min_ratio = min_ratio
        self.n_folds = n_folds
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

    @property
    def _remedy(self) -> str:
        refit = "BoltzmannMachine('mcmc', graph=fit.adjacency_) on these edges"
        return f"Use {refit}." if self.calibrate else f"Use calibrate=True, or {refit}."

    def _settings(self) -> PathSettings:
        if not isinstance(self.alpha, str):
            check_number("alpha", self.alpha, 0)
        return PathSettings(
            alpha=self.alpha,
            gamma=self.gamma,
            n_alphas=self.n_alphas,
            min_ratio=self.min_ratio,
            n_folds=self.n_folds,
            split_weights=self.split_weights,
            max_iter=self.max_iter,
            tol=self.tol,
            n_jobs=self.n_jobs,
            rule=self.rule,
            calibrate=self.calibrate,
            max_memory=self.max_memory,
        )

    @atomic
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
            Binary rows, with NaN for unobserved cells.
        y : None
            Ignored.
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
        check_binary(data, getattr(self, "min_sum", None))
        fit = learn_structure(learner, data, edges, self._seeded(settings))
        self.intercepts_ = or_default(fit.intercepts, fit.model.biases.copy())
        self.alpha_ = fit.alpha
        self.path_ = fit.path
        self.weight_scale_ = fit.weight_scale
        self._unscaled = fit.model
        if fit.weight_scale != 1:
            weights = fit.weight_scale * fit.model.edge_weights
            fit = replace(fit, model=fit.model._with(weights, fit.model.biases))
        self._keep(fit, data)
        return self

    @property
    def _estimate(self) -> BinaryModel:
        check_is_fitted(self, "model_")
        return self._unscaled
