"""The E-step of binary rows, which lets any learner of complete ones take gaps.

It replaces each incomplete row by weighted completions: all of them where they are
few, and otherwise draws whose random numbers are the same in every iteration.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import logit, softmax

from ..._utils.parallel import short_slices
from ..._utils.random import content_seed
from ..._utils.types import MISSING, Codes, Floats, Ints
from ...inference._binary import LANES, GibbsChains, rest_of, solve_in_parts
from ...models import BinaryModel, Model
from .._em import Settled, Settling, expectation_maximisation
from .._learner import Fit
from .._settings import Settings
from ._data import BinaryData

M = TypeVar("M", bound=Model)

_MAX_STEPS = 200
# Both are in standard errors of the rows' statistics.
_TOLERANCE = 0.005
_NOISE = 0.5
_UNSETTLED = (
    "EM had not settled after {steps} steps: a statistic still moved by {change:.2g}"
    " standard errors. Raise the penalty, or drop the columns that are mostly missing."
)
# The completed table aims at this many cells, within these completions a row.
_CELL_BUDGET = 4 * 10**6
_LEAST_DRAWS = 4
_MOST_DRAWS = 64
# A row whose junction tree is larger is completed by so many Gibbs sweeps.
_MAX_ENTRIES = 2**16
_SWEEPS = 100
# With more columns, the whole covariance is too costly to watch at every step.
_MAX_WATCHED_COLUMNS = 1000
# A column that is constant in one fold still needs finite log-odds.
_LEAST_MEAN = 1e-6


def _enumerate(model: BinaryModel, rows: Codes, k: int) -> tuple[Codes, Floats]:
    """Return all completions of rows with k missing cells, and their chances."""
    filled = np.repeat(rows[:, None, :], 2**k, axis=1)
    patterns = np.arange(2**k)[:, None] >> np.arange(k) & 1
    filled[filled == MISSING] = np.tile(patterns.ravel(), len(rows))
    flat = filled.reshape(-1, rows.shape[1])
    parts = short_slices(len(flat), 100 * model.n_nodes)
    scores = np.concatenate([model.log_potential(flat[part]) for part in parts])
    return filled, softmax(scores.reshape(len(rows), -1), axis=1)


def draw_completions(
    model: BinaryModel, rows: Codes, n_draws: int, settings: Settings
) -> tuple[Codes, Floats]:
    """Return sampled completions, and their equal chances."""
    filled = np.repeat(rows[:, None, :], n_draws, axis=1)
    seeds = np.array([content_seed(settings.seed, row) for row in rows], np.uint64)
    parts = solve_in_parts(
        model,
        rows,
        lambda solver, part: solver.complete(rows[part], seeds[part], filled[part]),
        max_entries=_MAX_ENTRIES,
        n_jobs=settings.n_jobs,
    )
    too_wide = np.isnan(np.concatenate(list(parts)))
    for r in np.flatnonzero(too_wide):
        rest = rest_of(model, rows[r])
        chains = GibbsChains(rest, max(n_draws, LANES), int(seeds[r]))
        chains.burn_in(_SWEEPS)
        filled[r][:, rows[r] == MISSING] = chains.states[:n_draws]
    return filled, np.full(filled.shape[:2], 1 / n_draws)


def completions(
    model: BinaryModel, data: BinaryData, settings: Settings
) -> tuple[Codes, Ints, Floats]:
    """Return complete rows, the observed row behind each, and its chance given that."""
    p = data.n_nodes
    incomplete = (data.rows == MISSING).any(axis=1)
    affordable = _CELL_BUDGET // (p * max(incomplete.sum(), 1))
    n_draws = int(np.clip(affordable, _LEAST_DRAWS, _MOST_DRAWS))
    hidden_columns = [(0, 0), (0, model.n_nodes - p)]
    padded = np.pad(data.rows, hidden_columns, constant_values=MISSING)
    # All the rows that have too many gaps to enumerate fall into one group.
    n_missing = np.minimum((padded == MISSING).sum(axis=1), n_draws.bit_length())

    rows = [data.rows[~incomplete]]
    origins = [np.flatnonzero(~incomplete)]
    shares = [np.ones(len(origins[0]))]
    for k in np.unique(n_missing[incomplete]):
        group = incomplete & (n_missing == k)
        if 2**k <= n_draws:
            filled, chances = _enumerate(model, padded[group], k)
        else:
            filled, chances = draw_completions(model, padded[group], n_draws, settings)
        rows.append(filled[:, :, :p].reshape(-1, p))
        origins.append(np.flatnonzero(group).repeat(chances.shape[1]))
        shares.append(chances.ravel())
    return np.concatenate(rows), np.concatenate(origins), np.concatenate(shares)


def complete_rows(
    model: BinaryModel, data: BinaryData, settings: Settings
) -> BinaryData:
    """Return weighted complete rows. Nodes past the data's columns are hidden units."""
    rows, origins, chances = completions(model, data, settings)
    completed = BinaryData(rows, names=data.names)
    return completed.reweighted(chances * data.frequencies[origins]).collapsed()


class _Completion(NamedTuple):
    """Completed rows, and the model under which they were drawn."""

    rows: BinaryData
    model: Model


class _EStep:
    """Completes one table, and measures how far its moments move."""

    def __init__(self, data: BinaryData, settings: Settings) -> None:
        self._data = data
        self._settings = settings
        self._last: Floats | None = None

    def expect(self, model: Model) -> _Completion:
        rows = complete_rows(model._as_binary(), self._data, self._settings)
        return _Completion(rows, model)

    def change(self, before: _Completion, after: _Completion) -> float:
        if self._last is None:
            self._last = _watched(before.rows, after.model)
        previous = self._last
        self._last = _watched(after.rows, after.model)
        return np.abs(self._last - previous).max()


def _watched(data: BinaryData, model: Model) -> Floats:
    """Return the moments, in units of their largest standard error, 1 / (2 sqrt n)."""
    if data.n_nodes > _MAX_WATCHED_COLUMNS and model.n_nodes == data.n_nodes:
        pairs = data.pair_means(model.edges)
    else:
        pairs = data.covariance().ravel()
    return np.concatenate([pairs, data.means]) * 2 * np.sqrt(data.total)


def fit_with_gaps(
    data: BinaryData,
    learn: Callable[[BinaryData, Fit[M] | None], Fit[M]],
    settings: Settings,
    tolerance: float = _TOLERANCE,
    start: BinaryModel | None = None,
) -> tuple[Fit[M], BinaryData]:
    """Run EM around ``learn(complete rows, last fit)``; return the last of each."""
    if data.complete:
        return learn(data, None), data
    data = data.collapsed()
    e_step = _EStep(data, settings)
    log_odds = logit(data.means.clip(_LEAST_MEAN, 1 - _LEAST_MEAN))
    independent = BinaryModel.from_edges([], [], log_odds)
    settling = Settling(
        tolerance=tolerance, max_steps=_MAX_STEPS, complaint=_UNSETTLED, noise=_NOISE
    )
    settled: Settled[M, _Completion] = expectation_maximisation(
        e_step.expect(independent if start is None else start),
        lambda completion, last: learn(completion.rows, last),
        e_step,
        settling,
    )
    completed = settled.statistics.rows
    return settled.annotate(learn(completed, settled.fit)), completed
