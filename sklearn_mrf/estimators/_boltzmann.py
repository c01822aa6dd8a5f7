"""The fully visible Boltzmann machine on a known graph."""

from dataclasses import replace
from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from .._utils.messages import collect_warnings, warn
from .._utils.options import check_choice, check_flag, check_level
from .._utils.progress import shows_progress
from .._utils.types import Graph, Ints, Seed, Table
from ..inference import MAX_MEMORY
from ..learning import PSEUDO_USES, Learner, PairEstimates, Settings
from ..learning._binary import (
    GRAPH_LEARNERS,
    MACHINE_METHODS,
    WEAK_PRIOR,
    BinaryData,
    Task,
    check_summary,
    log_odds_ratios,
    parameter_summary,
)
from ..models import BinaryModel
from ._base import atomic
from ._binary_account import machine_account
from ._binary_density import VisibleDensity
from ._coding import CodingOption
from ._density import Purpose


class BoltzmannMachine(VisibleDensity[Learner]):
    """A model of yes/no variables, with a weight for every pair that you allow.

    A row x of zeros and ones has the probability
    ``exp(sum_i b_i x_i + sum_{i<j} W_ij x_i x_j) / Z``. A weight is a pair's log odds
    ratio, with all the other columns held fixed. To search for a sparse graph instead,
    use :class:`IsingStructure`. See :doc:`/boltzmann` for an example, and
    :doc:`/notes/boltzmann` for the details.

    Parameters
    ----------
    method : {"auto", "exact", "mcmc", "pl", "cd", "bp", "pmm"}, default="auto"
        How the weights are estimated.

        - ``"exact"`` is maximum likelihood. It needs few columns, or a narrow graph.
        - ``"mcmc"`` is maximum likelihood by Monte Carlo, for any graph.
        - ``"pl"`` is maximum pseudo-likelihood.
        - ``"cd"`` is contrastive divergence.
        - ``"bp"`` and ``"pmm"`` are learning by belief propagation, and pseudo-moment
          matching. Both are biased on dense or strongly coupled graphs.
        - ``"auto"`` is ``"exact"`` where that is cheap. Otherwise it is ``"pl"`` if no
          value is missing and that fit reproduces the data, and ``"mcmc"`` if not.
    graph : graph, optional
        The edges, in any form that :func:`sklearn_mrf.graphs.as_graph` accepts.
        None is the complete graph.
    l2 : float or "cv", optional
        The precision of a normal prior that shrinks the weights. The fit subtracts
        ``l2 / 2 * sum(W_ij^2)`` from the total log-likelihood. ``"cv"`` chooses it by
        cross-validation. The default is ``"cv"`` under ``"auto"``, and 0.1 under a
        named method. With 0, data whose estimates would be infinite are an error.

        Where ``"auto"`` chooses the prior, it smooths a short table's means, by half
        a case of each value. ``"pmm"`` reads ``l2`` as a number of added uniform rows.
    cv : int, splitter or list of (train, test), optional
        The folds on which ``l2`` is chosen: by default 5. A splitter gets ``groups``.
    positive : bool, default=False
        Whether to keep every weight at or above zero. ``"pmm"`` cannot do so.
    k : int, default=5
        The Gibbs steps that ``"cd"`` takes from the data. Each step redraws as many
        randomly chosen cells of a row as there are columns.
    max_iter : int, optional
        The most steps of the optimiser: by default 5000, or 500 for ``"bp"``. For
        ``"cd"`` it is the number of updates of 256 rows: by default 100 passes over the
        data, and at least 4000. For ``"mcmc"`` it is the number of steps: by default
        800, with fewer on large graphs and more with missing values.
    tol : float, optional
        The size of gradient that counts as converged, in standard deviations of each
        statistic. The default is 1e-5. The Monte Carlo methods judge an averaged
        gradient: ``"cd"`` against 0.02, and ``"mcmc"`` against the larger of 0.05 and
        ``1 / sqrt(n)``.
    warm_start : bool, default=False
        Start from the previous fit.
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
        The bytes that ``"exact"`` may use for its junction tree.
    n_jobs : int, optional
        The number of threads. It does not change the result.
    random_state : int, RandomState or Generator, optional
        Seeds ``"mcmc"``, ``"cd"``, EM and Monte Carlo predictions.
    verbose : int, default=0
        Whether to show a progress bar. See :ref:`progress`.

    Attributes
    ----------
    model_ : BinaryModel
        The fitted model, for :mod:`sklearn_mrf.inference`.
    method_ : str
        The method that was used.
    l2_ : float
        The value of ``l2`` that was used.
    n_iter_ : int
        The iterations run, or the EM steps.
    coding_ : Coding
        It unpacks as ``(off, on)``; ``coding_.pair(column)`` gives one column's.
    constant_columns_ : ndarray of int
        The columns that never varied. They have a large bias and zero weights.
    n_samples_ : float
        The rows used, the sum of their frequencies, or Kish's effective size.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The columns' names, if they had any.

    References
    ----------
    - The model, and ``"exact"``: Ackley et al. (1985), A learning algorithm for
      Boltzmann machines [Ackley1985]_.
    - ``"pl"``: Besag (1975), Statistical analysis of non-lattice data [Besag1975]_.
    - ``"mcmc"``: Younes (1989), Parametric inference for imperfectly observed Gibbsian
      fields [Younes1989]_. Geyer & Thompson (1992), Constrained Monte Carlo maximum
      likelihood for dependent data [Geyer1992]_.
    - ``"cd"``: Hinton (2002), Training products of experts by minimizing contrastive
      divergence [Hinton2002]_.
    - ``"pmm"``, ``"bp"``: Wainwright et al. (2003), Tree-reweighted belief propagation
      algorithms and approximate ML estimation via pseudo-moment matching
      [Wainwright2003]_. Welling & Teh (2003), Approximate inference in Boltzmann
      machines [Welling2003]_.
    - Missing values: Dempster et al. (1977), Maximum likelihood from incomplete data
      via the EM algorithm [Dempster1977]_.

    Examples
    --------
    >>> from sklearn_mrf import BoltzmannMachine, datasets, graphs, inference
    >>> truth = datasets.make_grid_model(3, 3, random_state=0)
    >>> X = inference.sample(truth, 20000, random_state=0)
    >>> machine = BoltzmannMachine("exact", graph=graphs.grid(3, 3)).fit(X)
    >>> bool(abs(machine.weights_ - truth.weights).max() < 0.1)
    True
    """

    _learners = MACHINE_METHODS

    def __init__(
        self,
        method: str = "auto",
        *,
        graph: Graph = None,
        l2: float | str | None = None,
        cv: Any = None,
        positive: bool = False,
        k: int = 5,
        max_iter: int | None = None,
        tol: float | None = None,
        warm_start: bool = False,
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
        self.graph = graph
        self.l2 = l2
        self.cv = cv
        self.positive = positive
        self.k = k
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.weight_kind = weight_kind
        self.missing = missing
        self.coding = coding
        self.binarize = binarize
        self.max_memory = max_memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _chooses_l2(self) -> bool:
        return self.method == "auto" if self.l2 is None else self.l2 == "cv"

    @property
    def _cross_validates(self) -> bool:
        return self._chooses_l2

    @property
    def _remedy(self) -> str:
        if self.method_ == "mcmc":
            return "Refit by method='mcmc' with a larger l2 or max_iter."
        return "Use method='mcmc', which fits the joint distribution."

    def _settings(self) -> Settings:
        """Return the options, with the weak prior unless ``l2`` is a number."""
        check_flag("warm_start", self.warm_start)
        l2 = self.l2
        if isinstance(l2, str):
            check_choice("l2", l2, ["cv"])
        if l2 is None or isinstance(l2, str):
            l2 = WEAK_PRIOR
        return Settings(
            l2=l2,
            positive=self.positive,
            k=self.k,
            max_iter=self.max_iter,
            tol=self.tol,
            max_memory=self.max_memory,
            n_jobs=self.n_jobs,
        )

    def _account(self) -> list[str]:
        return machine_account(self)

    def _start(self) -> BinaryModel | None:
        """Return the previous fit's model, if it is to be used."""
        start = getattr(self, "model_", None) if self.warm_start else None
        if start is not None and start.n_nodes != self.n_features_in_:
            raise ValueError(
                f"warm_start needs the {start.n_nodes} columns of the previous fit, but"
                f" X has {self.n_features_in_}."
            )
        return start

    def _decide(
        self, X: Table, sample_weight: ArrayLike | None, purpose: Purpose
    ) -> dict[str, Any]:
        """Give resamples one method and one prior, so that they vary by the data alone.

        Their repeated cases would also mislead the choice of a prior. Intervals get
        the weak one, as in `summary`, since they would miss around shrunken weights.
        """
        decided = super()._decide(X, sample_weight, purpose)
        if purpose != "classes" and (self.method == "auto" or self._chooses_l2):
            # The caller fits the whole table too, and gets its warnings then.
            with collect_warnings():
                self.fit(X, sample_weight=sample_weight)
            decided |= {"method": self.method_, "l2": self.l2_}
        if purpose == "intervals" and self._chooses_l2:
            decided["l2"] = WEAK_PRIOR
        return decided

    def _stand_in_options(self) -> dict[str, Any]:
        """Return options under which a fold of complete rows is quickly fitted alike.

        The pseudo-likelihood's weights rate rows as those of ``mcmc`` do. Its false
        modes move only log Z, which a classifier takes from this fit.
        """
        if self.method != "auto" or not self._chose_l2 or self.method_ == "exact":
            return {}
        uses = 1 if self.method_ == "pl" else PSEUDO_USES
        return {"method": "pl", "l2": uses * self.l2_}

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
        """Learn the weights and biases.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary rows, with NaN for missing values.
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
        settings = self._seeded(settings)
        task = Task(data, edges, settings, self._start(), self._chooses_l2)
        fit, self.method_, self.l2_, self._is_smoothed = learner.fit(task)
        # summary describes this fit, even after set_params.
        self._fitted_with = settings
        self._chose_l2 = self._chooses_l2
        self._keep(fit, data)
        return self

    def _estimate_pairs(
        self,
        pairs: Ints,
        X: Table,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> PairEstimates:
        """Return the pairs' tests for a bootstrap, which serve under any method."""
        data = self._rows_of_fit(X, sample_weight, groups)
        return log_odds_ratios(data, pairs, None, self.n_jobs)

    def _unshrunk(self, data: BinaryData, settings: Settings) -> BinaryModel:
        """Return the fitted model, or a refit with the weak prior if it chose one."""
        if not self._chose_l2:
            return self.model_
        task = Task(data, self.model_.edges, settings, self.model_)
        fit = self._learners[self.method_].fit(task).fit
        if fit.problem:
            warn(fit.problem, ConvergenceWarning)
        if fit.flaw:
            warn(
                "This table cannot be trusted. It is that of a refit by"
                f" method={self.method_!r} with l2={settings.l2:g}, which {fit.flaw}"
                " With a number for l2, the table is that of the fit itself."
            )
        return fit.model

    @shows_progress
    def summary(
        self,
        X: Table,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return each parameter with its standard error.

        The errors come from the Fisher information for ``"exact"`` and ``"mcmc"``, and
        from the sandwich formula for ``"pl"``. They allow for rows that are few beside
        the columns, and for the Monte Carlo error of ``"mcmc"``. They assume that the
        graph was fixed before seeing the data. They are NaN at a constant column, and
        for a weight that ``positive`` holds at zero. With sampling weights or groups,
        all methods use the sandwich over respondents or groups, and Student's t.

        A prior chosen from the data shrinks the weights, so that intervals around them
        would miss. The table is then that of a refit with ``l2=0.1``. Such a fit
        overestimates the weights where columns have many neighbours for the rows, and
        the table corrects for that. Unless you gave a stronger prior, an end is
        infinite if no row bounds it, as for two columns that are never on together.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows of the fit.
        sample_weight : array of shape (n_samples,), optional
            The weights of the fit.
        groups : array of shape (n_samples,), optional
            The groups of the fit.
        level : float, default=0.95
            The intervals' coverage.

        Returns
        -------
        DataFrame
            With ``source``, ``target``, ``estimate``, ``std_error``, ``p_value``,
            ``low`` and ``high``. A bias has ``source == target``.

        References
        ----------
        - The sandwich: MacKinnon & White (1985), Some heteroskedasticity-consistent
          covariance matrix estimators with improved finite sample properties
          [MacKinnon1985]_.
        - Missing values: Louis (1982), Finding the observed information matrix when
          using the EM algorithm [Louis1982]_.
        - Few rows: Sur & Candès (2019), A modern maximum-likelihood theory for
          high-dimensional logistic regression [Sur2019]_.
        """
        check_level(level)
        data = self._rows_of_fit(X, sample_weight, groups)
        measure = GRAPH_LEARNERS[self.method_].information
        if measure is None:
            able = [name for name, kind in GRAPH_LEARNERS.items() if kind.information]
            raise ValueError(
                f"Standard errors exist for method={', '.join(map(repr, able))}, not"
                f" {self.method_!r}. network.bootstrap gives intervals for any method."
            )
        check_summary(self.model_, data)
        settings = replace(
            self._fitted_with, max_memory=self.max_memory, n_jobs=self.n_jobs
        )
        model = self._unshrunk(data, settings)
        return parameter_summary(
            model, data, measure, settings, level, deflate=self._chose_l2
        )
