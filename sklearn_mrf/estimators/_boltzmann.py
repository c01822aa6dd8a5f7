"""The fully visible Boltzmann machine on a known graph."""

from dataclasses import replace
from typing import Self

import pandas as pd
from numpy.typing import ArrayLike

from .._utils.options import check_flag, check_number
from .._utils.types import MISSING, Graph, Seed, Table
from ..inference import MAX_MEMORY
from ..learning import Settings
from ..learning._binary import (
    GRAPH_LEARNERS,
    GraphLearner,
    fit_on_graph,
    parameter_summary,
)
from ..models import BinaryModel
from ._base import atomic
from ._binary_density import VisibleDensity
from ._table import warn_if_normalised

# The normal quantile of a level outside these is zero or infinite, to rounding.
_LEAST_LEVEL = 1e-6
_MOST_LEVEL = 1 - 1e-12


class BoltzmannMachine(VisibleDensity[GraphLearner]):
    """A pairwise model of binary data, with weights on a given graph.

    ``log p(x) = sum_{i<j} W_ij x_i x_j + b . x - log Z``, for x in {0, 1}.

    Parameters
    ----------
    method : {"pl", "exact", "cd", "bp", "pmm"}, default="pl"
        Pseudo-likelihood, maximum likelihood on the junction tree, contrastive
        divergence, learning with belief propagation, or pseudo-moment matching. The
        last two are biased on dense or strongly coupled graphs.
    graph : graph, optional
        The edges, in any form that :func:`sklearn_mrf.graphs.as_graph` accepts.
        None is the complete graph.
    l2 : float, default=0.1
        A Gaussian prior: ``l2 / 2 * sum(W_ij^2)`` against the total log-likelihood.
        With 0, data that have no finite optimum are an error. ``"pmm"`` reads it as a
        number of uniform pseudo-rows.
    positive : bool, default=False
        Keep every weight at or above zero. ``"pmm"`` cannot.
    k : int, default=5
        ``"cd"``: Gibbs steps from the data, each of one random site a column.
    max_iter : int, optional
        The most L-BFGS iterations: 5000, or 500 for ``"bp"``. For ``"cd"``, the number
        of updates of 256 rows: by default 100 passes over the data, and at least 4000.
    tol : float, optional
        The gradient to reach, in standard deviations of each statistic: 1e-5, or 0.02
        for the averaged gradient of ``"cd"``.
    warm_start : bool, default=False
        Start from the previous fit.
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
        Seeds ``"cd"``, EM and Monte Carlo predictions.

    Attributes
    ----------
    model_ : BinaryModel
        The fitted model, for :mod:`sklearn_mrf.inference`.
    n_iter_ : int
        The iterations run, or the EM steps.
    coding_ : Coding
        The ``(off, on)`` values.
    constant_columns_ : ndarray of int
        The columns that never varied. They have a large bias and zero weights.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The columns' names, if they had any.

    Examples
    --------
    >>> from sklearn_mrf import BoltzmannMachine, datasets, graphs, inference
    >>> truth = datasets.make_grid_model(3, 3, random_state=0)
    >>> X = inference.sample(truth, 20000, random_state=0)
    >>> machine = BoltzmannMachine("exact", graph=graphs.grid(3, 3)).fit(X)
    >>> bool(abs(machine.weights_ - truth.weights).max() < 0.1)
    True
    """

    _learners = GRAPH_LEARNERS

    def __init__(
        self,
        method: str = "pl",
        *,
        graph: Graph = None,
        l2: float = 0.1,
        positive: bool = False,
        k: int = 5,
        max_iter: int | None = None,
        tol: float | None = None,
        warm_start: bool = False,
        missing: str = "em",
        coding: str | tuple[float, float] = "auto",
        binarize: float | None = None,
        max_memory: float = MAX_MEMORY,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.method = method
        self.graph = graph
        self.l2 = l2
        self.positive = positive
        self.k = k
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.missing = missing
        self.coding = coding
        self.binarize = binarize
        self.max_memory = max_memory
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _settings(self) -> Settings:
        check_flag("warm_start", self.warm_start)
        return Settings(
            l2=self.l2,
            positive=self.positive,
            k=self.k,
            max_iter=self.max_iter,
            tol=self.tol,
            max_memory=self.max_memory,
            n_jobs=self.n_jobs,
        )

    def _start(self) -> BinaryModel | None:
        """Return the previous fit's model, if it is to be used."""
        start = getattr(self, "model_", None) if self.warm_start else None
        if start is not None and start.n_nodes != self.n_features_in_:
            raise ValueError(
                f"warm_start needs the {start.n_nodes} columns of the previous fit, but"
                f" X has {self.n_features_in_}."
            )
        return start

    @atomic
    def fit(
        self, X: Table, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the weights and biases.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary rows, with NaN for unobserved cells.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,), optional
            The rows' frequencies.

        Returns
        -------
        self
        """
        settings = self._settings()
        learner = self._learner(settings)
        data, edges = self._training_data(X, sample_weight)
        if self.l2 > 0:
            warn_if_normalised(data.weights)
        fit = fit_on_graph(learner, data, edges, self._seeded(settings), self._start())
        # summary describes this fit, even after set_params.
        self._fitted_with = self.method, settings
        self._keep(fit, data)
        return self

    def summary(
        self, X: Table, sample_weight: ArrayLike | None = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """Return each parameter with its standard error, for ``"exact"`` and ``"pl"``.

        The errors come from the Fisher information for ``"exact"``, and from the
        sandwich formula for ``"pl"``. They assume that the graph was fixed before
        seeing the data. They are NaN at a constant column, and for a weight that
        ``positive`` holds at zero.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows of the fit.
        sample_weight : array of shape (n_samples,), optional
            Their frequencies.
        level : float, default=0.95
            The intervals' coverage.

        Returns
        -------
        DataFrame
            With ``source``, ``target``, ``estimate``, ``std_error``, ``p_value``,
            ``low`` and ``high``. A bias has ``source == target``.
        """
        check_number("level", level, _LEAST_LEVEL, _MOST_LEVEL)
        data = self._weighted(self._read(X), sample_weight)
        method, settings = self._fitted_with
        measure = self._learners[method].information
        if measure is None:
            able = [name for name, kind in self._learners.items() if kind.information]
            raise ValueError(
                f"Standard errors exist for method={' and '.join(map(repr, able))}, not"
                f" {method!r}. network.bootstrap gives intervals for any method."
            )
        if self.missing == "drop":
            data = data.take((data.rows != MISSING).all(axis=1))
        settings = replace(settings, max_memory=self.max_memory, n_jobs=self.n_jobs)
        return parameter_summary(self.model_, data, measure, settings, level)
