"""The restricted Boltzmann machine: its options, and its fit."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._utils.arrays import as_dense, as_floats
from .._utils.labels import aligned
from .._utils.options import check_choice, check_number
from .._utils.progress import shows_progress
from .._utils.types import Floats, Seed, Table
from ..inference import MAX_MEMORY
from ..learning import Settings, TrainingSettings
from ..learning._rbm import (
    NORMAL_LEARNERS,
    RBM_LEARNERS,
    RBMFit,
    RBMLearner,
    RealRows,
    Start,
    VisibleRows,
    sampled_start,
)
from ..models import BipartiteModel, MixedModel
from ._base import atomic
from ._binary_account import rbm_account
from ._binary_density import modes_near
from ._coding import CodingOption
from ._density import Purpose
from ._grey import working_dtype
from ._rbm_answers import NormalAnswers
from ._rbm_density import RBMDensity
from ._rbm_start import binary_start, normal_start
from ._table import informative_rows, usable_rows
from ._weights import read_design, read_weights, record_design

# In a classifier, a class's noise keeps this share of its column's whole variance.
_CLASS_SHARE = 1e-3
# So few rows are quicker to train on than to find modes near, so that waits for a need.
_SMALL_CHUNK = 256


def _can_resume(machine: "RestrictedBoltzmannMachine") -> bool:
    learner = RBM_LEARNERS.get(machine.method)
    if learner is not None and learner.resume is None:
        raise AttributeError("partial_fit needs method='pcd' or 'cd'.")
    return True


class RestrictedBoltzmannMachine(ClassNamePrefixFeaturesOutMixin, RBMDensity):
    """Explain a table's rows by unobserved binary traits, called hidden units.

    Given the hidden units, the columns are independent, and each follows a regression
    on them. ``transform`` gives each row's probability of having each trait, and
    ``score`` is the normalised log-likelihood. It can replace scikit-learn's
    ``BernoulliRBM``. See :doc:`/rbm`.

    Parameters
    ----------
    n_components : int, default=256
        The number of hidden units.
    visible : {"binary", "gaussian"}, default="binary"
        The kind of the columns, or visible units. ``"gaussian"`` takes measurements in
        any units. By default its fit adds hidden units while they raise the likelihood
        enough, and leaves the rest idle. It then ignores ``k``, ``batch_size``,
        ``n_iter`` and ``early_stopping``. See :ref:`gaussian-visible-units`.
    method : {"pcd", "cd", "exact", "bp", "pl"}, default="pcd"
        How the weights are learnt.

        - ``"pcd"``: persistent contrastive divergence. It takes stochastic gradient
          steps, and samples the model by Markov chains that keep running.
        - ``"cd"``: contrastive divergence, whose chains restart from the data.
        - ``"exact"``: maximum likelihood, by L-BFGS. It needs one layer of up to about
          20 units, or a sparse ``connectivity``.
        - ``"bp"``: the Bethe approximation to the likelihood, by L-BFGS.
        - ``"pl"``: the pseudo-likelihood, by L-BFGS.

        Gaussian columns take ``"pcd"``, ``"cd"``, or with up to 16 hidden units
        ``"exact"``.
    k : int, default=1
        For ``"pcd"`` and ``"cd"``, the number of Gibbs steps in each update.
    connectivity : array of bool, shape (n_components, n_features), optional
        Which hidden units may be linked to which columns. The default is the edges of
        ``init``, or else all pairs.
    init : BipartiteModel or MixedModel, optional
        The model to start from, of the same kind as ``model_``.
    learning_rate : float, optional
        For ``"pcd"`` and ``"cd"``, the size of the first step, which falls linearly to
        zero in ``fit``. Giving it asks for plain stochastic gradients. By default the
        step is chosen from the data, and ``"pcd"`` on binary rows is *guided*: its
        chains jump between clusters, and large weights take longer steps.
    batch_size : int, optional
        For ``"pcd"`` and ``"cd"``, the number of rows in each update, and of chains.
        The default is 10, or in guided training a tenth of the rows, from 10 to 100.
    n_iter : int, optional
        The number of epochs, or passes over the rows. By default guided training goes
        on while the fit to held-out rows improves, and plain training makes about 30000
        updates, in 10 to 100 epochs. For the L-BFGS methods it is the limit on
        iterations, 2000 by default.
    l2 : float, default=0.1
        The strength of a normal prior on the weights. ``l2 / 2 * sum(W^2)`` is
        subtracted from the total log-likelihood.
    positive : bool, default=False
        Whether to keep every weight at or above zero.
    early_stopping : bool, default=False
        For ``"pcd"`` and ``"cd"``, whether to keep the epoch with the best
        pseudo-likelihood on held-out rows.
    validation_fraction : float, default=0.1
        The share of rows held out for ``early_stopping``, or to choose ``n_iter``.
    n_iter_no_change : int, default=5
        ``early_stopping`` stops after this many epochs without a new best.
    tol : float, optional
        The L-BFGS methods stop once the gradient is this small. The default is 1e-4.
    weight_kind : {"auto", "frequency", "sampling"}, default="auto"
        Whether ``sample_weight`` counts repeated rows, or holds survey weights, which
        have no scale. ``"auto"`` reads whole numbers as counts. See :doc:`/weights`.
    missing : {"em", "drop"}, default="em"
        Whether to learn from incomplete rows too, or from the complete ones only.
    coding : "auto", (off, on) or dict, default="auto"
        The two numbers or words of every column, or ``{column: (off, on)}`` for some.
        ``"auto"`` reads each column as :doc:`/tables` says. It also takes grey values,
        which lie between 0 and 1. Those can be fitted and transformed, but have only a
        ``pseudo_log_likelihood`` and no ``score``.
    binarize : float, optional
        A threshold, which lets the table hold any numbers. Those above it are read as
        on. Predictions and samples are then 0 or 1.
    min_variance : float or array of shape (n_features,), optional
        The least variance of a Gaussian column given the hidden units, in the column's
        own units. By default it is chosen from the column's values.
    max_memory : float, default=2**30
        For ``"exact"``, the bytes that the junction tree may use.
    n_jobs : int, optional
        The number of threads for inference. Guided training always uses one thread, and
        other training uses those of BLAS.
    verbose : int, default=0
        Whether to show a progress bar. See :ref:`progress`.
    random_state : int, RandomState or Generator, optional
        Seeds the training and Monte Carlo predictions.

    Attributes
    ----------
    model_ : BipartiteModel or MixedModel
        The fitted model, for :mod:`sklearn_mrf.inference`. With Gaussian columns it is
        a mixed model, whose first nodes are the columns.
    learning_curve_ : DataFrame or None
        The progress of training, by epoch from 0. It has the mean pseudo-log-likelihood
        of a sample of the ``train`` rows, and of any ``validation`` rows. The L-BFGS
        methods record their own objective at each evaluation instead, and
        ``partial_fit`` records nothing.
    learning_rate_ : float or None
        For ``"pcd"`` and ``"cd"``, the size of the first step.
    h_samples_ : ndarray of shape (batch_size, n_components) or None
        The last states of the chains' hidden units.
    n_iter_ : int
        The number of epochs or iterations that were run.
    coding_ : Coding
        The values that stand for off and on, in binary columns only. It unpacks as
        ``(off, on)``, and ``coding_.pair(column)`` gives those of one column.
    n_samples_ : float
        The number of rows used. With weights it is the sum of the frequencies, or
        Kish's effective sample size.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The columns' names, if they had any.

    References
    ----------
    - The model, and ``"exact"``: Smolensky (1986), Information processing in dynamical
      systems: foundations of harmony theory [Smolensky1986]_.
    - ``"pcd"``: Tieleman (2008), Training restricted Boltzmann machines using
      approximations to the likelihood gradient [Tieleman2008]_.
    - ``"cd"``: Hinton (2002), Training products of experts by minimizing contrastive
      divergence [Hinton2002]_.
    - ``"pl"``: Marlin et al. (2010), Inductive principles for restricted Boltzmann
      machine learning [Marlin2010]_.
    - ``"bp"``: Welling & Teh (2003), Approximate inference in Boltzmann machines
      [Welling2003]_.
    - Centred units: Montavon & Müller (2012), Deep Boltzmann machines and the centering
      trick [Montavon2012]_.
    - Gaussian visible units: Hinton & Salakhutdinov (2006), Reducing the dimensionality
      of data with neural networks [Hinton2006]_.
    - Log Z: Salakhutdinov & Murray (2008), On the quantitative analysis of deep belief
      networks [Salakhutdinov2008]_.

    Examples
    --------
    >>> from sklearn_mrf import RestrictedBoltzmannMachine, datasets
    >>> X, _ = datasets.load_binary_digits()
    >>> rbm = RestrictedBoltzmannMachine(12, n_iter=10, random_state=0).fit(X)
    >>> rbm.transform(X).shape, rbm.log_partition().kind
    ((1797, 12), 'exact')
    """

    _learners = RBM_LEARNERS
    model_: Any

    def __init__(
        self,
        n_components: int = 256,
        *,
        visible: str = "binary",
        method: str = "pcd",
        k: int = 1,
        connectivity: Any = None,
        init: BipartiteModel | MixedModel | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        n_iter: int | None = None,
        l2: float = 0.1,
        positive: bool = False,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        tol: float | None = None,
        weight_kind: str = "auto",
        missing: str = "em",
        coding: CodingOption = "auto",
        binarize: float | None = None,
        min_variance: float | ArrayLike | None = None,
        max_memory: float = MAX_MEMORY,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.visible = visible
        self.method = method
        self.k = k
        self.connectivity = connectivity
        self.init = init
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.l2 = l2
        self.positive = positive
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.weight_kind = weight_kind
        self.missing = missing
        self.coding = coding
        self.binarize = binarize
        self.min_variance = min_variance
        self.max_memory = max_memory
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @property
    def _is_normal(self) -> bool:
        return self.visible == "gaussian"

    def _learner(self, settings: Settings) -> RBMLearner:
        learner = super()._learner(settings)
        if not self._is_normal:
            return learner
        if self.method not in NORMAL_LEARNERS:
            raise ValueError(
                f"method={self.method!r} needs binary visible units. With"
                " visible='gaussian', use 'pcd', 'cd' or 'exact'."
            )
        return NORMAL_LEARNERS[self.method]

    def _settings(self) -> TrainingSettings:
        check_number("n_components", self.n_components, 1, integer=True)
        check_choice("visible", self.visible, ("binary", "gaussian"))
        is_coded = not isinstance(self.coding, str) or self.coding != "auto"
        if self._is_normal and (is_coded or self.binarize is not None):
            raise ValueError("coding and binarize need visible='binary'.")
        if not self._is_normal and self.min_variance is not None:
            raise ValueError("min_variance needs visible='gaussian'.")
        return TrainingSettings(
            k=self.k,
            learning_rate=self.learning_rate,
            batch_size=self.batch_size,
            n_iter=self.n_iter,
            l2=self.l2,
            positive=self.positive,
            early_stopping=self.early_stopping,
            validation_fraction=self.validation_fraction,
            n_iter_no_change=self.n_iter_no_change,
            tol=self.tol,
            max_memory=self.max_memory,
            n_jobs=self.n_jobs,
        )

    def _min_variances(self) -> Floats | None:
        if self.min_variance is None:
            return None
        given = as_floats(aligned(self.min_variance, self._names, "min_variance"))
        fits = given.shape in ((), (self.n_features_in_,))
        if not (fits and np.all((given > 0) & np.isfinite(given))):
            raise ValueError(
                "min_variance must be a positive number, or one for each column; got"
                f" {self.min_variance!r}."
            )
        return np.full(self.n_features_in_, given)

    def _decide(
        self, X: Table, sample_weight: ArrayLike | None, purpose: Purpose
    ) -> dict[str, Any]:
        if purpose != "classes":
            raise TypeError(
                "Resampling needs an IsingStructure, GaussianMRF or BoltzmannMachine,"
                f" got {type(self).__name__}, whose hidden units have no fixed order."
            )
        if not self._is_normal:
            return super()._decide(X, sample_weight, purpose)
        if self.min_variance is not None:
            return {}
        # A column may be constant in one class, which then has no scale for it.
        rows = self._read_numbers(X, reset=True)
        data = RealRows(rows, read_weights(sample_weight, len(rows), X))
        least = data.moments.floors(_CLASS_SHARE)
        return {"min_variance": np.maximum(data.floors, least)}

    def _training_rows(
        self,
        X: Table,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        reset: bool,
        whole: bool,
    ) -> VisibleRows:
        """``whole`` says that no chunk will follow, so each column needs a value."""
        read = self._read_numbers if self._is_normal else self._read_grey
        rows = read(X, reset)
        design = read_design(self, rows, sample_weight, groups, X)
        data = VisibleRows(rows, design.weights)
        if self._is_normal:
            data = RealRows(rows, design.weights, min_variances=self._min_variances())
        if design.sampling or design.groups is not None:
            data = design.attach(data)
        if data.complete:
            return data
        data = replace(data, rows=as_dense(data.rows))
        observed = ~np.isnan(data.rows) & (data.frequencies > 0)[:, None]
        if whole:
            return data.take(usable_rows(observed, self.missing, self._names))
        return data.take(informative_rows(observed, self.missing))

    def _begin(
        self, X: Table, data: VisibleRows, settings: TrainingSettings
    ) -> TrainingSettings:
        """Set what lasts from a first fit through any further chunks."""
        settings = self._seeded(settings)
        self._dtype = working_dtype(X) if self._is_normal else data.rows.dtype
        self.random_state_ = np.random.RandomState(self._seed % 2**32)
        return settings

    def _account(self) -> list[str]:
        return rbm_account(self)

    def _start(self, make: Start, data: Any, settings: TrainingSettings) -> Any:
        if self._is_normal:
            return normal_start(self, data)
        return binary_start(self, make, data, settings)

    def _resumed(self) -> Any:
        """Return the machine from which a further chunk goes on."""
        if self._is_normal != (self._normal is not None):
            raise ValueError("visible has changed since the last fit. Call fit.")
        return self._normal.machine if self._normal else self.model_

    def _with_modes(self, model: Any, data: Any) -> Any:
        if data.rows.shape[0] > _SMALL_CHUNK:
            return super()._with_modes(model, data)
        # The caller may fill its arrays with the next chunk.
        own = VisibleRows(data.rows.copy(), data.frequencies.copy())
        find = partial(modes_near, self._engine, model, own, self._seed)
        return model._with_modes_from(find)

    def _keep(self, fit: RBMFit, data: Any) -> Self:
        self._progress = fit.progress
        self.h_samples_ = None if fit.progress is None else fit.progress.chains
        self.learning_rate_ = fit.step
        self.learning_curve_ = fit.curve
        self._n_features_out = len(fit.model.weights)
        if self._is_normal:
            self._normal = NormalAnswers.of(fit, data, self._seed)
            self.__dict__.pop("coding_", None)
            self._store(self._normal.model(self._names), fit)
        else:
            self._normal = None
            self._store(self._with_modes(fit.model, data), fit)
        return self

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
            Binary or grey rows, or for Gaussian units measurements, with NaN for
            unobserved cells.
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
        data = self._training_rows(X, sample_weight, groups, reset=True, whole=True)
        record_design(self, data)
        settings = self._begin(X, data, settings)
        start = self._start(learner.start, data, settings)
        return self._keep(learner.fit(data, start, settings), data)

    @available_if(_can_resume)
    @atomic
    @shows_progress
    def partial_fit(
        self, X: Table, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Pass once over a chunk of rows, in minibatches.

        Each row counts the same whatever the chunk's size. After t batches' worth of
        rows, the step is ``learning_rate / (1 + t / 5000)``. The default rate follows
        from the numbers of columns and hidden units, and not from a chunk's values.
        Without a ``learning_rate``, Gaussian units start anew a few times, until 1000
        to 4000 rows have come; see :doc:`/notes/rbm`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary or grey rows, or for Gaussian units measurements, with NaN for
            unobserved cells.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,), optional
            The rows' frequencies or sampling weights; see ``weight_kind``.

        Returns
        -------
        self
        """
        settings = self._settings()
        learner = self._learner(settings)
        first = not hasattr(self, "model_")
        start = None if first else self._resumed()
        data = self._training_rows(X, sample_weight, None, reset=first, whole=False)
        if data.total == 0:
            return self
        self.n_samples_ = data.total + (0 if first else self.n_samples_)
        if first:
            settings = self._begin(X, data, settings)
        settings = replace(settings, seed=self._seed)
        if first:
            start = self._start(sampled_start, data, settings)
        progress = None if first else self._progress
        assert learner.resume is not None
        return self._keep(learner.resume(data, start, progress, settings), data)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
