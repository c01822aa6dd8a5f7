"""What the density estimators of every family share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._utils.edges import symmetric_matrix
from .._utils.messages import warn
from .._utils.options import check_choice
from .._utils.progress import shows_progress
from .._utils.random import draw_seed
from .._utils.types import Bools, Floats, Ints, Seed, Table
from ..learning import Fit, Learner, Links, Settings, derived_in
from ..models import Model
from ._account import Circumstances, library_version
from ._base import Estimator
from ._splits import with_splits
from ._weights import Design, read_design, read_weights

L = TypeVar("L", bound=Learner)
S = TypeVar("S", bound=Settings)
#: What the parts of a table are: a classifier's classes, resamples that are compared
#: with the fit, or resamples whose spread should cover the true weights.
Purpose = Literal["classes", "resamples", "intervals"]

#: What sets the columns' margins, apart from the network: a mean and a scale, any
#: rising function, the frequencies of a few states, the first or last by column, or the
#: thresholds of a latent normal.
MarginKind = Literal["moments", "ranks", "states", "mixed", "thresholds"]

# Options that a refit on resampled rows turns off, where an estimator has them. Only
# the edges are read, and a case's copies on both sides of a fold favour dense graphs.
_OFF_IN_RESAMPLES = ("calibrate", "split_weights")


class Predictions(NamedTuple):
    """A table's cells, and the prediction of each from the rest of its row."""

    #: A discrete cell is its level's number, and an unobserved one NaN.
    cells: Floats
    #: Conditional means, or the likeliest levels.
    predicted: Floats
    #: One a column.
    discrete: Bools


class Density(DensityMixin, TransformerMixin, Estimator, ABC, Generic[L]):
    """An estimator that learns ``model_``, and whose ``score`` is a log-likelihood."""

    #: The learners, by the names that ``method`` takes.
    _learners: ClassVar[Mapping[str, Any]]
    method: str
    missing: str
    weight_kind: str
    cv: Any
    n_samples_: float
    n_jobs: int | None
    random_state: Seed
    #: Drawn at ``fit``, so that predictions are repeatable and change nothing.
    _seed: int

    @property
    def _methods(self) -> list[str]:
        """The values that ``method`` takes."""
        return list(self._learners)

    @property
    def _method(self) -> str:
        """The learner that ``method`` stands for, given the other options."""
        return self.method

    def _learner(self, settings: Settings) -> L:
        """Return the learner of ``method``, which must honour the settings."""
        check_choice("method", self.method, self._methods)
        check_choice("missing", self.missing, ("em", "drop"))
        learner = self._learners[self._method]
        if settings.positive and not learner.honours_positive:
            raise ValueError(
                f"method={self.method!r} cannot honour positive=True. Use method='pl'."
            )
        return learner

    @property
    def _alpha(self) -> Any:
        """The option ``alpha``. Folds without one ask for cross-validation."""
        alpha = getattr(self, "alpha", None)
        has_folds = getattr(self, "cv", None) is not None
        return "cv" if alpha is None and has_folds else alpha

    @property
    def _cross_validates(self) -> bool:
        """Whether a fit with these options uses ``cv``."""
        return isinstance(self._alpha, str) and self._alpha == "cv"

    def _read_design(
        self, X: Table, rows: Any, sample_weight: Any, groups: Any
    ) -> Design:
        """Return the weights, groups and folds for a fit to X, read as ``rows``."""
        design = read_design(self, rows, sample_weight, groups, X)
        n_rows = len(rows)
        n_weighted = n_rows if design.weights is None else (design.weights > 0).sum()
        self._n_rows_given = n_rows, int(n_weighted)
        if not self._cross_validates:
            return design
        return with_splits(design, self.cv, X, groups)

    def _seeded(self, settings: S) -> S:
        """Draw the seed of a new fit, and return the settings with it."""
        self._seed = draw_seed(self.random_state)
        return replace(settings, seed=self._seed, is_unseeded=self.random_state is None)

    def _current_options(self) -> dict[str, Any]:
        """Return ``get_params``, whose look at the signature would slow each chunk."""
        if not hasattr(self, "_circumstances"):
            return self.get_params(deep=False)
        return {name: getattr(self, name) for name in self._circumstances.options}

    def _store(self, model: Model, fit: Fit) -> None:
        """Keep a fit's model, and say what its learner found wrong."""
        self.model_: Any = model
        self.n_iter_ = fit.n_iter
        self._circumstances: Circumstances = Circumstances(
            self._current_options(),
            library_version(),
            converged=not fit.problem,
            flawed=bool(fit.flaw),
        )
        self._report(fit)

    def _report(self, fit: Fit) -> None:
        if fit.problem:
            warn(fit.problem, ConvergenceWarning)
        if fit.flaw:
            warn(f"method={self._method!r} {fit.flaw}")

    def _for_parts(
        self, X: Table, sample_weight: Any, purpose: Purpose = "classes"
    ) -> Self:
        """Return an unfitted copy for parts of X: its classes, or resamples of it.

        This is the one hook of meta-estimators. Whatever a part might decide
        differently, such as a coding, is decided on the whole table and fixed.
        """
        template = clone(self)
        decided = clone(self)._decide(X, sample_weight, purpose)
        if purpose != "classes":
            decided |= {
                name: False for name in _OFF_IN_RESAMPLES if hasattr(self, name)
            }
        return template.set_params(**decided)

    @abstractmethod
    def _decide(
        self, X: Table, sample_weight: ArrayLike | None, purpose: Purpose
    ) -> dict[str, Any]:
        """Read the whole table, and return the options that `_for_parts` fixes."""

    @abstractmethod
    def _read_margins(self, X: Table) -> tuple[Floats, MarginKind]:
        """Read a new table as numbers, with NaN for gaps, and say what its margins are.

        A comparison of two groups' networks must allow for those.
        """

    @abstractmethod
    def _account(self) -> list[str]:
        """Return a methods section's sentences on the data and the method of a fit."""

    @abstractmethod
    def _draw(self, n_samples: int, random_state: Seed) -> Table:
        """Return rows of the fitted model, in the table's own terms."""

    @abstractmethod
    def score_samples(self, X: Table) -> Floats:
        """Return the log-likelihood of each row's observed cells."""

    def score(
        self, X: Table, y: None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the mean log-likelihood of the rows' observed cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows, with NaN for unobserved cells.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,), optional
            The rows' weights, of either kind.

        Returns
        -------
        float
            In nats; higher is better. Two models compare if they take the same columns
            as discrete, since a density does not compare with a probability.
        """
        scores = self.score_samples(X)
        weights = read_weights(sample_weight, len(scores), X)
        # The weights' own sum may be beyond floating point.
        shares = None if weights is None else weights / weights.max()
        return float(np.average(scores, weights=shares))

    @shows_progress
    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Table:
        """Draw rows from the fitted model, exactly where that is possible.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        random_state : int, RandomState or Generator, optional
            Seeds the draws. By default, the estimator's ``random_state`` does.

        Returns
        -------
        table of shape (n_samples, n_features)
            An array. Binary rows are in the coding seen at ``fit``; with words, as
            objects. A ``MixedMRF`` that was fitted to a frame returns one, with the
            same types, and its counts and amounts keep their own distributions.
        """
        check_is_fitted(self, "model_")
        if random_state is None:
            random_state = self.random_state
        return self._draw(n_samples, random_state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class VisibleMixin(OneToOneFeatureMixin):
    """For a density whose nodes are the table's columns, so that it has a network."""

    model_: Any

    @property
    def _estimate(self) -> Any:
        """The model whose weights are reported."""
        check_is_fitted(self, "model_")
        return self.model_

    @abstractmethod
    def _predict_nodes(self, X: Table) -> Predictions:
        """Return what the model's conditionals make of a table."""

    @property
    def adjacency_(self) -> Bools:
        """Which pairs have a non-zero weight, built dense at each access."""
        edges = self._estimate._network().edges
        return symmetric_matrix(edges, np.ones(len(edges), bool), self.model_.n_nodes)


class LeftOutMixin:
    """For a density whose search can give ``model_`` edges that the network lacks."""

    model_: Any
    _links: Links

    @property
    def _derived(self) -> Ints:
        """The positions of the copies and totals that the search set aside."""
        return derived_in(self._links)

    def _keep_left_out(self, fit: Fit[Any], columns: Ints | None = None) -> None:
        """Label those pairs. The learner saw these ``columns``, or else all."""
        labels = self.model_._labels
        self._links = fit.links
        if columns is not None:
            labels = [labels[j] for j in columns]
            self._links = tuple(columns[pairs] for pairs in fit.links)
        self.undecided_ = [(labels[i], labels[j]) for i, j in fit.undecided]
        self.unexplained_ = [(labels[i], labels[j]) for i, j in fit.unexplained]

    def _as_in_network(
        self, predict: Callable[[Floats], Floats], cells: Floats
    ) -> Floats:
        """Predict every cell, with no help from a total for the columns beside it."""
        predicted = predict(cells)
        if len(self._derived) == 0:
            return predicted
        is_derived = np.isin(np.arange(cells.shape[1]), self._derived)
        alone = predict(np.where(is_derived, np.nan, cells))
        return np.where(is_derived, predicted, alone)
