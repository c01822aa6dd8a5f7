"""What a fitted mixed field says about rows."""

from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted

from .. import inference
from .._utils.edges import symmetric_matrix
from .._utils.messages import warn
from .._utils.progress import shows_progress
from .._utils.types import Floats, Ints, Seed, Table
from ..inference._mixed import conditionals, normaliser, observed_log_potential
from ..learning._mixed import MixedLearner
from ..models import MixedModel
from ._density import Density, LeftOutMixin, Predictions, VisibleMixin
from ._mixed_amounts import Amounts
from ._mixed_table import Container, decode, fill
from ._table import read_cells
from ._variables import MAX_LEVELS, States, Variables

# The chance that each discrete column sets aside for levels that the fit never saw. It
# is too small to move any other score. As many levels as a column can have share it.
_RESERVED = 1e-8


class _IfDiscrete:
    """Makes a method exist only after a fit with discrete columns.

    scikit-learn expects numbers from any ``predict_proba`` that it finds. Unlike its
    ``available_if``, this still tells of an estimator that is not fitted.
    """

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, estimator: Any, owner: Any = None) -> Callable[..., Any]:
        if estimator is None:
            return self._method
        check_is_fitted(estimator, "model_")
        if not estimator.model_.n_levels.any():
            raise AttributeError(
                "Every column is continuous, so none has probabilities. Use predict."
            )
        return MethodType(self._method, estimator)


class MixedDensity(VisibleMixin, LeftOutMixin, Density[MixedLearner]):
    """A mixed ``model_``, and the variables that bring a table to its states."""

    model_: MixedModel
    predictor_: MixedModel
    #: The model whose edges are the network.
    _sparse_model: MixedModel
    _joint_flaw: str | None = None
    _variables: Variables
    #: That of the fit's table, without its rows' labels.
    _container: Container
    _amounts: Amounts
    constant_columns_: Ints

    @property
    def kinds_(self) -> dict[Any, str]:
        """Each column's kind, by its name or else its position."""
        check_is_fitted(self, "model_")
        return self._variables.as_options()["kinds"]

    @property
    def categories_(self) -> dict[Any, list[Any]]:
        """Each discrete column's levels, in the order of ``predict_proba``."""
        check_is_fitted(self, "model_")
        named = zip(self._variables.labels, self._variables.columns, strict=True)
        return {name: list(one.levels) for name, one in named if one.is_discrete}

    @property
    def _estimate(self) -> MixedModel:
        check_is_fitted(self, "model_")
        return self._sparse_model

    @property
    def weights_(self) -> Floats:
        """The edges on the scale of a partial correlation, as a new dense matrix."""
        network = self._estimate._network()
        return symmetric_matrix(network.edges, network.weights, self.n_features_in_)

    def _read_states(self, X: Table) -> States:
        check_is_fitted(self, "model_")
        states = self._variables.encode(read_cells(self, X, reset=False))
        states.warn_of_unseen(self._names)
        return states

    def _read(self, X: Table) -> Floats:
        return self._read_states(X).rows

    def _conditionals(
        self, rows: Floats, gaps_only: bool = False
    ) -> tuple[list[Floats], Floats]:
        """Return each column's means or levels' chances, and the cells' variances."""
        flat, variances = conditionals(
            self.predictor_, rows, self._seed, self.n_jobs, gaps_only=gaps_only
        )
        return np.split(flat, self.model_.own_starts[1:-1], axis=1), variances

    def _best_states(self, rows: Floats, gaps_only: bool = False) -> Floats:
        """Return each cell's likeliest level, or its mean."""
        means, variances = self._conditionals(rows, gaps_only)
        blocks = zip(means, self.model_.n_levels, strict=True)
        best = [block.argmax(axis=1) if k else block[:, 0] for block, k in blocks]
        states = np.column_stack(best).astype(np.float64)
        self._amounts.bound_means(states, variances)
        return states

    def _predict_nodes(self, X: Table) -> Predictions:
        rows = self._read(X)
        best = self._as_in_network(self._best_states, rows)
        return Predictions(rows, best, self.model_.n_levels > 0)

    def _warn_if_far(self) -> None:
        """Warn before using a joint distribution that is known to miss the data."""
        if self._joint_flaw:
            warn(self._joint_flaw)

    def _draw_states(self, n_samples: int, random_state: Seed) -> Floats:
        if random_state is None:
            random_state = self.random_state
        self._warn_if_far()
        states = inference.sample(
            self.model_, n_samples, random_state=random_state, n_jobs=self.n_jobs
        )
        return np.asarray(states, dtype=np.float64)

    def _draw(self, n_samples: int, random_state: Seed) -> Table:
        states = self._draw_states(n_samples, random_state)
        self._amounts.reshape_draws(states, self.n_jobs)
        return decode(self._variables, states, self._container, rounds=True)

    def _output_container(self, X: Table) -> Container:
        """Return that of X, or the frame that ``set_output`` asks for.

        scikit-learn's own conversion goes through one array, which loses the types.
        """
        own = Container.of(X)
        setting = getattr(self, "_sklearn_output_config", {})
        wanted = setting.get("transform", get_config()["transform_output"])
        if wanted not in ("pandas", "polars"):
            # After a fit to an array, a frame's labels are not those of the output.
            return self._container if self._container.library == "numpy" else own
        if wanted == own.library:
            return own
        names = self.get_feature_names_out()
        return Container(wanted, names if wanted == "pandas" else dict.fromkeys(names))

    @_IfDiscrete
    @shows_progress
    def predict_proba(self, X: Table) -> dict[Any, Floats]:
        """Return the chances of each discrete cell's levels, given the rest of its row.

        A fit without discrete columns does not have this method.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN or None for unobserved cells.

        Returns
        -------
        dict
            For each discrete column, an array of shape (n_samples, n_levels), with the
            levels in the order of ``categories_``.
        """
        blocks, _ = self._conditionals(self._read(X))
        labels = self._variables.labels
        discrete = np.flatnonzero(self.model_.n_levels)
        return {labels[j]: np.ascontiguousarray(blocks[j]) for j in discrete}

    @shows_progress
    def predict(self, X: Table) -> Table:
        """Return each cell's likeliest level or its mean, given the rest of its row.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN or None for unobserved cells.

        Returns
        -------
        table of shape (n_samples, n_features)
            A frame with the index of X if that is a frame, and otherwise an array. The
            columns have their types from ``fit``, but a mean is never rounded. It
            keeps to a column's bounds, such as zero if no value was negative.
        """
        best = self._best_states(self._read(X))
        return decode(self._variables, best, Container.of(X), rounds=False)

    @shows_progress
    def transform(self, X: Table) -> Table:
        """Fill each gap with its likeliest level or its mean, given the other cells.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN or None for unobserved cells.

        Returns
        -------
        table of shape (n_samples, n_features)
            Of the same kind as X, with its index, types and observed cells. A mean is
            rounded in a column of an integer type, and keeps to a column's bounds, such
            as zero if no value was negative.
        """
        rows, unseen = self._read_states(X)
        gaps = np.isnan(rows)
        for j, (is_unseen, _) in unseen.items():
            gaps[is_unseen, j] = False
        incomplete = gaps.any(axis=1)
        if incomplete.any():
            best = self._best_states(rows[incomplete], gaps_only=True)
            rows[gaps] = best[gaps[incomplete]]
        return fill(self._variables, X, rows, gaps, self._output_container(X))

    @shows_progress
    def log_partition(self) -> inference.LogPartition:
        """Return the log Z that ``score`` uses.

        Returns
        -------
        LogPartition
            Exact where that is possible, and otherwise by annealed importance
            sampling. Its ``stderr`` is then also that of ``score`` on complete rows.
        """
        check_is_fitted(self, "model_")
        self._warn_if_far()
        return normaliser(self.model_, self._seed, self.n_jobs)

    def _reserve(self, states: States) -> Floats:
        """Return each row's log chance that just its own cells hold known levels."""
        is_known = ~np.isnan(states.rows[:, self.model_.n_levels > 0])
        terms = is_known.sum(axis=1) * np.log1p(-_RESERVED)
        for is_unseen, _ in states.unseen.values():
            terms[is_unseen] += np.log(_RESERVED / MAX_LEVELS)
        return terms

    @shows_progress
    def score_samples(self, X: Table) -> Floats:
        """Return the normalised log-likelihood of each row's observed cells.

        It is a probability for the discrete cells, times a density in the table's own
        units for the continuous ones. Each discrete column reserves a chance of 1e-8
        for levels that the fit never saw, and each such cell costs 24 nats.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN or None for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples,)
            Exact where that is possible; see :meth:`log_partition`.
        """
        states = self._read_states(X)
        scores = self._reserve(states)
        # A row with no observed cell has likelihood 1, whatever log Z is.
        seen = ~np.isnan(states.rows).all(axis=1)
        if seen.any():
            mass = self._log_masses(self.model_, states.rows[seen])
            scores[seen] += mass - self.log_partition().value
        return scores

    @shows_progress
    def pseudo_log_likelihood(self, X: Table) -> Floats:
        """Return each row's sum of log p(cell given the other observed cells).

        It needs no log Z, but compares models less well than ``score_samples``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows, with NaN or None for unobserved cells.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        states = self._read_states(X)
        blocks, variances = self._conditionals(states.rows)
        n_levels = self.model_.n_levels
        scores = self._reserve(states)
        for j in np.flatnonzero(n_levels):
            seen = np.flatnonzero(~np.isnan(states.rows[:, j]))
            levels = states.rows[seen, j].astype(np.intp)
            with np.errstate(divide="ignore"):
                scores[seen] += np.log(blocks[j][seen, levels])
        # Beside a discrete gap a measurement is a mixture, which no two moments give.
        is_mixture = np.isnan(states.rows[:, n_levels > 0]).any(axis=1)
        for j in np.flatnonzero(n_levels == 0):
            variance = variances[:, j]
            errors = states.rows[:, j] - blocks[j][:, 0]
            deviances = errors**2 / variance + np.log(2 * np.pi * variance)
            scores -= np.where(np.isnan(errors) | is_mixture, 0, deviances) / 2
        scores[is_mixture] += self._measured_terms(states.rows[is_mixture])
        return scores

    def _log_masses(self, model: MixedModel, rows: Floats) -> Floats:
        return observed_log_potential(model, rows, self._seed, self.n_jobs)

    def _measured_terms(self, rows: Floats) -> Floats:
        """Return each row's sum of log p(row) - log p(row without a measurement)."""
        whole = self._log_masses(self.predictor_, rows)
        terms = np.zeros(len(rows))
        for j in np.flatnonzero(self.model_.n_levels == 0):
            seen = ~np.isnan(rows[:, j])
            without = rows[seen]
            without[:, j] = np.nan
            terms[seen] += whole[seen] - self._log_masses(self.predictor_, without)
        return terms
