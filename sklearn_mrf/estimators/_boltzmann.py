"""The fully visible Boltzmann machine on a known graph."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.messages import warn
from .._utils.options import check_choice, check_number
from .._utils.random import draw_seed
from .._utils.types import MISSING, Graph, Seed, Table
from ..inference._binary._junction_tree import MAX_MEMORY
from ..learning._binary._bethe import bethe_likelihood
from ..learning._binary._contrastive_divergence import contrastive_divergence
from ..learning._binary._known_graph import Learner, fit_on_graph
from ..learning._binary._likelihood import maximum_likelihood
from ..learning._binary._moment_matching import pseudo_moment_matching
from ..learning._binary._pseudo_likelihood import maximum_pseudo_likelihood
from ..learning._binary._summary import parameter_summary
from ._coding import read_training_data, weighted_rows
from ._density import VisibleDensity
from ._options import allowed_edges, check_flags
from ._table import atomic, column_names, warn_if_normalised

_METHODS: dict[str, Learner] = {
    "exact": maximum_likelihood,
    "pl": maximum_pseudo_likelihood,
    "cd": contrastive_divergence,
    "bp": bethe_likelihood,
    "pmm": pseudo_moment_matching,
}


class BoltzmannMachine(VisibleDensity):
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

    def _check_options(self) -> None:
        check_choice("method", self.method, _METHODS)
        check_number("l2", self.l2, 0)
        check_number("k", self.k, 1, integer=True)
        check_number("max_iter", self.max_iter, 1, integer=True, optional=True)
        check_number("tol", self.tol, 0, optional=True)
        check_number("max_memory", self.max_memory, 1)
        check_flags(self, "positive", "warm_start")
        if self.positive and self.method == "pmm":
            raise ValueError(
                "method='pmm' is a closed form and cannot honour positive=True. Use"
                " method='pl'."
            )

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
        self._check_options()
        data = read_training_data(self, X, sample_weight)
        if self.l2 > 0:
            warn_if_normalised(data.weights)
        start = getattr(self, "model_", None) if self.warm_start else None
        if start is not None and start.n_nodes != data.n_nodes:
            raise ValueError(
                f"warm_start needs the {start.n_nodes} columns of the previous fit, but"
                f" X has {data.n_nodes}."
            )
        edges, self._seed = allowed_edges(self), draw_seed(self.random_state)
        options = self.get_params(deep=False) | {"random_state": self._seed}
        fit, worse = fit_on_graph(_METHODS[self.method], data, edges, start, **options)
        self.constant_columns_ = np.flatnonzero(data.constant)
        self._fitted_with = self.method, self.l2, self.positive
        self._store(fit)
        if worse:
            warn(
                f"method={self.method!r} is far off on this graph: its fit has a lower "
                "pseudo-likelihood than independent columns. Use method='pl'."
            )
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
        check_number("level", level, 1e-6, 1 - 1e-12)
        data = weighted_rows(self._read(X), sample_weight, column_names(self))
        method, l2, positive = self._fitted_with
        if method not in ("exact", "pl"):
            raise ValueError(
                f"Standard errors exist for method='exact' and 'pl', not {method!r}. "
                "network.bootstrap gives intervals for any method."
            )
        if self.missing == "drop":
            data = data.take((data.rows != MISSING).all(axis=1))
        return parameter_summary(
            self.model_,
            data,
            exact=method == "exact",
            l2=l2,
            positive=positive,
            level=level,
            max_memory=self.max_memory,
            n_jobs=self.n_jobs,
        )
