"""The restricted Boltzmann machine."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import expit
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._utils.options import call_with, check_choice, check_number
from .._utils.random import draw_seed
from .._utils.types import Codes, Seed, Table
from ..inference._binary import _visible_rows
from ..inference._binary._junction_tree import MAX_MEMORY
from ..learning._fit import Fit
from ..learning._rbm._batch import (
    train_by_propagation,
    train_by_pseudo_likelihood,
    train_exactly,
)
from ..learning._rbm._data import VisibleRows, first_model
from ..learning._rbm._sampling import default_step, train_by_sampling, train_on_chunk
from ..models import BipartiteModel, read_connectivity
from ._density import BinaryDensity
from ._grey import grey_to_codes, read_grey
from ._options import check_flags
from ._table import atomic, column_names, read_weights, usable_rows

_METHODS: dict[str, Callable[..., Fit[BipartiteModel]]] = {
    "pcd": partial(train_by_sampling, persistent=True),
    "cd": partial(train_by_sampling, persistent=False),
    "exact": train_exactly,
    "bp": train_by_propagation,
    "pl": train_by_pseudo_likelihood,
}


def _samples(machine: "RestrictedBoltzmannMachine") -> bool:
    if machine.method in ("exact", "bp", "pl"):
        raise AttributeError("partial_fit needs method='pcd' or 'cd'.")
    return True


class RestrictedBoltzmannMachine(ClassNamePrefixFeaturesOutMixin, BinaryDensity):
    """Binary hidden features with a true likelihood; it replaces ``BernoulliRBM``.

    Parameters
    ----------
    n_components : int, default=256
        The number of hidden units.
    method : {"pcd", "cd", "exact", "bp", "pl"}, default="pcd"
        Persistent or plain contrastive divergence, in minibatches; or L-BFGS on the
        exact likelihood, its Bethe approximation, or the pseudo-likelihood.
        ``"exact"`` needs a layer of about 20 units or fewer, or sparse connectivity.
    k : int, default=1
        ``"pcd"`` and ``"cd"``: Gibbs steps an update.
    connectivity : array of bool, shape (n_components, n_features), optional
        The allowed edges. By default those of ``init``, or else all.
    init : BipartiteModel, optional
        The model to start from.
    learning_rate : float, optional
        ``"pcd"`` and ``"cd"``: the first step, which falls linearly to zero in ``fit``.
        By default it is ``1 / (v * sqrt(n_components))`` and at most 0.1, where v is
        the variance of the data's principal component.
    batch_size : int, default=10
        ``"pcd"`` and ``"cd"``: the rows of an update, and the number of chains.
    n_iter : int, optional
        Epochs: by default about 30000 updates, within 10 to 100 epochs. For the other
        methods, the most iterations: 2000.
    l2 : float, default=0.1
        A Gaussian prior: ``l2 / 2 * sum(W^2)`` against the total log-likelihood.
    positive : bool, default=False
        Keep every weight at or above zero.
    early_stopping : bool, default=False
        ``"pcd"`` and ``"cd"``: keep the epoch of best held-out pseudo-likelihood.
    validation_fraction : float, default=0.1
        The share of rows held out for ``early_stopping``.
    n_iter_no_change : int, default=5
        The epochs without a new best after which ``early_stopping`` stops.
    tol : float, optional
        ``"exact"``, ``"bp"`` and ``"pl"``: the gradient to reach, 1e-4 by default.
    missing : {"em", "drop"}, default="em"
        Learn from incomplete rows by EM, or use the complete ones only.
    coding : "auto" or (off, on), default="auto"
        The two values. ``"auto"`` reads 0/1, -1/1, 1/2, booleans and grey values in
        [0, 1]. Grey values can be fitted and transformed, but not scored.
    binarize : float, optional
        Read any numbers, as on where they exceed this threshold. Output is then 0/1.
    max_memory : float, default=2**30
        ``"exact"``: the bytes that the junction tree may use.
    n_jobs : int, optional
        Threads for inference. Training uses those of BLAS.
    verbose : int, default=0
        ``"pcd"`` and ``"cd"``: show a progress bar.
    random_state : int, RandomState or Generator, optional
        Seeds the training and Monte Carlo predictions.

    Attributes
    ----------
    model_ : BipartiteModel
        The fitted model, for :mod:`sklearn_mrf.inference`.
    learning_curve_ : DataFrame or None
        The mean pseudo-log-likelihood of a sample of ``train`` rows, and of any
        ``validation`` rows, at each epoch from 0. The L-BFGS methods record their own
        objective at each evaluation, and ``partial_fit`` records nothing.
    learning_rate_ : float
        The first step that was used.
    h_samples_ : ndarray of shape (batch_size, n_components) or None
        The hidden states of the chains.
    n_iter_ : int
        The epochs or iterations run.
    coding_ : Coding
        The ``(off, on)`` values.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The columns' names, if they had any.

    Examples
    --------
    >>> from sklearn_mrf import RestrictedBoltzmannMachine, datasets
    >>> X, _ = datasets.load_binary_digits()
    >>> rbm = RestrictedBoltzmannMachine(12, n_iter=10, random_state=0).fit(X)
    >>> rbm.transform(X).shape, rbm.log_partition().kind
    ((1797, 12), 'exact')
    """

    _row_inference = _visible_rows
    model_: BipartiteModel

    def __init__(
        self,
        n_components: int = 256,
        *,
        method: str = "pcd",
        k: int = 1,
        connectivity: Any = None,
        init: BipartiteModel | None = None,
        learning_rate: float | None = None,
        batch_size: int = 10,
        n_iter: int | None = None,
        l2: float = 0.1,
        positive: bool = False,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        tol: float | None = None,
        missing: str = "em",
        coding: str | tuple[float, float] = "auto",
        binarize: float | None = None,
        max_memory: float = MAX_MEMORY,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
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
        self.missing = missing
        self.coding = coding
        self.binarize = binarize
        self.max_memory = max_memory
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _check_options(self) -> None:
        check_choice("method", self.method, _METHODS)
        check_choice("missing", self.missing, ("em", "drop"))
        for name in ("n_components", "k", "batch_size", "n_iter_no_change"):
            check_number(name, getattr(self, name), 1, integer=True)
        check_number("n_iter", self.n_iter, 0, integer=True, optional=True)
        check_number("learning_rate", self.learning_rate, 1e-300, optional=True)
        check_number("l2", self.l2, 0)
        check_number("validation_fraction", self.validation_fraction, 1e-6, 1 - 1e-6)
        check_number("tol", self.tol, 0, optional=True)
        check_number("max_memory", self.max_memory, 1)
        check_flags(self, "positive", "early_stopping")

    def _training_rows(
        self, X: Table, sample_weight: ArrayLike | None, reset: bool, whole: bool
    ) -> VisibleRows:
        """``whole`` says that no chunk will follow, so each column needs a value."""
        self._check_options()
        X = read_grey(self, X, reset=reset)
        weights = read_weights(sample_weight, X.shape[0])
        rows = VisibleRows(X, np.ones(X.shape[0]) if weights is None else weights)
        if not rows.complete:
            observed = ~np.isnan(rows.X) & (rows.weights > 0)[:, None]
            if whole:
                kept = usable_rows(self, observed)
            else:
                kept = (
                    observed.all(axis=1)
                    if self.missing == "drop"
                    else observed.any(axis=1)
                )
            rows = VisibleRows(rows.X[kept], rows.weights[kept])
        if reset:
            self._seed, self._dtype = draw_seed(self.random_state), X.dtype
            self.random_state_ = np.random.RandomState(self._seed % 2**32)
        return rows

    def _start(self, rows: VisibleRows) -> BipartiteModel:
        shape, start = (self.n_components, self.n_features_in_), self.init
        if start is not None and not isinstance(start, BipartiteModel):
            raise TypeError(
                f"init must be a BipartiteModel, got {type(start).__name__}."
            )
        if start is not None and start.weights.shape != shape:
            raise ValueError(
                f"init has {start.n_hidden} hidden and {start.n_visible} visible units,"
                f" but n_components is {shape[0]} and X has {shape[1]} columns."
            )
        if self.connectivity is not None:
            mask = read_connectivity(self.connectivity, shape)
        else:
            mask = np.ones(shape, dtype=bool) if start is None else start.connectivity
        if start is None:
            # L-BFGS has no noise to carry it off the saddle point at zero.
            spread = (
                0.01
                if self.method in ("pcd", "cd")
                else 0.3 / np.sqrt(max(shape) / 10 + 1)
            )
            start = first_model(
                rows,
                mask,
                spread,
                self.positive,
                np.random.default_rng([self._seed, 1]),
            )
        weights = (start.weights.clip(0) if self.positive else start.weights) * mask
        return BipartiteModel(
            weights,
            start.visible_biases,
            start.hidden_biases,
            connectivity=mask,
            names=column_names(self),
        )

    def _options(self, rows: VisibleRows | None) -> dict[str, Any]:
        self.learning_rate_ = self.learning_rate or default_step(
            self.n_components, self.n_features_in_, rows
        )
        return self.get_params(deep=False) | {
            "random_state": self._seed,
            "learning_rate": self.learning_rate_,
        }

    def _store(self, fit: Fit) -> None:
        self._progress, self.learning_curve_ = getattr(fit, "progress", None), fit.path
        self.h_samples_ = None if self._progress is None else self._progress.chains
        self._n_features_out = fit.model.n_hidden
        super()._store(fit)

    @atomic
    def fit(
        self, X: Table, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the weights and biases.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary or grey rows, with NaN for unobserved cells.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,), optional
            The rows' frequencies.

        Returns
        -------
        self
        """
        rows = self._training_rows(X, sample_weight, reset=True, whole=True)
        self._store(
            call_with(
                _METHODS[self.method], rows, self._start(rows), **self._options(rows)
            )
        )
        return self

    @available_if(_samples)
    @atomic
    def partial_fit(
        self, X: Table, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Pass once over a chunk of rows, in minibatches.

        Each row counts the same whatever the chunk's size. After t batches' worth of
        rows, the step is ``learning_rate / (1 + t / 5000)``. The default rate takes v
        as ``sqrt(n_features) / 2``, so that it does not depend on the chunks.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary or grey rows, with NaN for unobserved cells.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,), optional
            The rows' frequencies.

        Returns
        -------
        self
        """
        first = not hasattr(self, "model_")
        rows = self._training_rows(X, sample_weight, reset=first, whole=False)
        if rows.total == 0:
            return self
        start, progress = (
            (self._start(rows), None) if first else (self.model_, self._progress)
        )
        persistent = self.method == "pcd"
        self._store(
            call_with(
                train_on_chunk,
                rows,
                start,
                progress,
                persistent=persistent,
                **self._options(None),
            )
        )
        return self

    @property
    def components_(self) -> np.ndarray:
        """The weights, of shape (n_components, n_features)."""
        check_is_fitted(self, "model_")
        return self.model_.weights.astype(self._dtype)

    @property
    def intercept_visible_(self) -> np.ndarray:
        """The biases of the visible units."""
        check_is_fitted(self, "model_")
        return self.model_.visible_biases.astype(self._dtype)

    @property
    def intercept_hidden_(self) -> np.ndarray:
        """The biases of the hidden units."""
        check_is_fitted(self, "model_")
        return self.model_.hidden_biases.astype(self._dtype)

    def _read(self, X: Table) -> Codes:
        check_is_fitted(self, "model_")
        return grey_to_codes(read_grey(self, X, reset=False), column_names(self))

    def _hidden_chances(self, X: Table) -> np.ndarray:
        check_is_fitted(self, "model_")
        X, model = read_grey(self, X, reset=False), self.model_
        chances = X @ model.weights.T.astype(X.dtype)
        chances += model.hidden_biases.astype(X.dtype)
        expit(chances, out=chances)
        for r in np.flatnonzero(np.isnan(np.asarray(X.sum(axis=1)).ravel())):
            row = X[[r]].toarray()[0] if sparse.issparse(X) else X[r]
            chances[r] = _visible_rows.hidden_chances(
                model, row.astype(np.float64), self._seed, self.n_jobs
            )
        return chances

    def transform(self, X: Table) -> np.ndarray:
        """Return each hidden unit's chance of being on, given a row's observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Binary or grey rows, with NaN for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self._hidden_chances(X)

    def gibbs(self, v: Table) -> np.ndarray:
        """Take one Gibbs step: sample the hidden units, then the visible ones.

        Each call advances ``random_state_``, so that repeated calls make a chain.

        Parameters
        ----------
        v : table of shape (n_samples, n_features), or one row
            The visible states to start from.

        Returns
        -------
        ndarray of the same shape
            Booleans, or the two values of a coding other than 0/1.
        """
        one_row = np.ndim(v) == 1
        chances, rng = (
            self._hidden_chances(np.atleast_2d(v) if one_row else v),
            self.random_state_,
        )
        hidden = rng.uniform(size=chances.shape) < chances
        chances = expit(hidden @ self.model_.weights + self.model_.visible_biases)
        states = rng.uniform(size=chances.shape) < chances
        states = (
            states if tuple(self.coding_) == (0, 1) else self.coding_.decode(states)
        )
        return states[0] if one_row else states

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
