"""EM around any learner of complete binary rows, which lets it take gaps."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import logit

from ..._utils.types import Floats, Ints
from ...models import BinaryModel, Model
from .._em import Settled, Settling, expectation_maximisation
from .._learner import Fit
from .._settings import Settings
from ._data import BinaryData
from ._missing import complete_rows, has_draws
from ._optimise import Centred, GraphFit

M = TypeVar("M", bound=Model)

# The sizes are of the largest move of any statistic, in its standard errors.
_TIGHT = Settling(
    tolerance=0.01,
    max_steps=200,
    complaint=(
        "EM had not settled after {steps} steps: a statistic still moved by"
        " {change:.2g} standard errors. Raise the penalty, or drop the columns that are"
        " mostly missing."
    ),
    noise=1.0,
)
# For a guide, and for drawn completions, where smaller steps only follow the draws.
_LOOSE = replace(_TIGHT, tolerance=0.25, progress=0.25)
# An M-step's gradient may be this share of the last move of the statistics.
_ROUGHNESS = 0.1
# A count's standard error is taken to be at least this many cases.
_LEAST_CASES = 2.0
# A column that is constant in one fold still needs finite log-odds.
_LEAST_MEAN = 1e-6


class _Completion(NamedTuple):
    """Completed rows, and the model under which they were drawn."""

    rows: BinaryData
    model: Model


class _EStep:
    """Completes one table, and measures how far the moments of some pairs move."""

    def __init__(self, data: BinaryData, pairs: Ints, settings: Settings) -> None:
        self._data = data
        self._pairs = pairs
        self._settings = settings
        self._last: Floats | None = None
        variances = data.means * (1 - data.means)
        shares = data.observed / data.total
        # Where a share c is seen, a step covers c of the way, and errors are
        # 1 / sqrt(c) times those of complete rows.
        seen = np.concatenate([shares[pairs].prod(axis=1), shares])
        self._ways_left = 1 / np.sqrt(seen.clip(1 / data.total))
        spreads = np.concatenate([variances[pairs].prod(axis=1), variances])
        self._errors = np.sqrt(spreads.clip(_LEAST_CASES**2 / data.total) / data.total)
        #: The last step's largest move, in standard errors of complete rows.
        self.last_move = 1.0

    def expect(self, model: Model) -> _Completion:
        rows = complete_rows(model._as_binary(), self._data, self._settings)
        return _Completion(rows, model)

    def change(self, before: _Completion, after: _Completion) -> float:
        previous = self._moments(before.rows) if self._last is None else self._last
        self._last = self._moments(after.rows)
        moves = np.abs(self._last - previous)
        self.last_move = float(moves.max())
        return float((moves * self._ways_left).max())

    def _moments(self, rows: BinaryData) -> Floats:
        moments = np.concatenate([rows.pair_covariances(self._pairs), rows.means])
        return moments / self._errors

    def settle(
        self,
        maximise: Callable[[BinaryData, Fit[M] | None], Fit[M]],
        settling: Settling,
        start: BinaryModel | None = None,
    ) -> Settled[M, _Completion]:
        """Run EM, from a model or else from independent columns."""
        if start is None:
            log_odds = logit(self._data.means.clip(_LEAST_MEAN, 1 - _LEAST_MEAN))
            start = BinaryModel.from_edges([], [], log_odds)
        return expectation_maximisation(
            self.expect(start),
            lambda completion, last: maximise(completion.rows, last),
            self,
            settling,
        )


class _Momentum:
    """Nesterov's momentum, which starts afresh whenever EM turns back."""

    def __init__(self, data: BinaryData, edges: Ints) -> None:
        self._space = Centred(data, edges)
        self._n_steps = 0
        self._fitted: Floats | None = None
        self._ahead: Floats | None = None

    def ahead_of(self, model: BinaryModel) -> BinaryModel:
        """Return the model under which to complete the rows next."""
        fitted = self._space.pack(model)
        ahead = fitted
        if self._fitted is not None and self._ahead is not None:
            stride = fitted - self._fitted
            agreement = (fitted - self._ahead) @ (self._space.variances * stride)
            self._n_steps = self._n_steps + 1 if agreement > 0 else 0
            ahead = fitted + max(self._n_steps - 1, 0) / (self._n_steps + 2) * stride
        self._fitted = fitted
        self._ahead = ahead
        return self._space.model(ahead)


def fit_with_gaps(
    data: BinaryData,
    learn: Callable[[BinaryData, Fit[M] | None], Fit[M]],
    settings: Settings,
) -> Fit[M]:
    """Run plain EM around ``learn(complete rows, last fit)``, for any binary model."""
    if data.complete:
        return learn(data, None)
    pairs = np.column_stack(np.triu_indices(data.n_nodes, 1))
    settled = _EStep(data.collapsed(), pairs, settings).settle(learn, _TIGHT)
    return settled.annotate(learn(settled.statistics.rows, settled.fit))


def fit_graph_with_gaps(
    learn: GraphFit,
    data: BinaryData,
    edges: Ints,
    settings: Settings,
    start: BinaryModel | None = None,
    *,
    loosely: bool = False,
) -> tuple[Fit[BinaryModel], BinaryData]:
    """Return a learner's fit on a graph, and the complete rows that it fitted.

    Only the last M-step is solved to the settings' ``tol``.
    """
    if data.complete:
        return learn(data, edges, settings, start), data
    data = data.collapsed()
    e_step = _EStep(data, edges, settings)
    momentum = _Momentum(data, edges)

    def maximise(rows: BinaryData, last: Fit[BinaryModel] | None) -> Fit[BinaryModel]:
        tol = _ROUGHNESS * e_step.last_move / np.sqrt(data.total)
        rough = replace(settings, tol=tol)
        fit = learn(rows, edges, rough, start if last is None else last.model)
        return replace(fit, model=momentum.ahead_of(fit.model))

    settling = _LOOSE if loosely or has_draws(data) else _TIGHT
    settled = e_step.settle(maximise, settling, start)
    completed = settled.statistics.rows
    fit = learn(completed, edges, settings, settled.fit.model)
    return settled.annotate(fit), completed
