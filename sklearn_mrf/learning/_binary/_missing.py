"""Expectation-maximisation around any learner of complete binary rows.

The E-step replaces each incomplete row by weighted completions: all of them where they
are few, and otherwise draws whose random numbers are the same in every iteration.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.special import logit, softmax

from ..._utils.parallel import short_slices
from ..._utils.random import content_seed
from ..._utils.types import MISSING, Codes, Floats
from ...inference._binary._gibbs import LANES, GibbsChains
from ...inference._binary._rows import rest_of, solve_in_parts
from ...models import BinaryModel, BipartiteModel
from .._fit import Fit
from ._data import BinaryData

M = TypeVar("M", BinaryModel, BipartiteModel)

MAX_STEPS = 200
_NOISE = 0.5  # like the tolerance, in standard errors of the rows' statistics
_CELL_BUDGET = 4 * 10**6
_LEAST_DRAWS, _MOST_DRAWS = 4, 64
_MAX_ENTRIES = 2**16
_SWEEPS = 100


def _enumerate(model: BinaryModel, rows: Codes, k: int) -> tuple[Codes, Floats]:
    """Return all completions of rows with k missing cells, and their chances."""
    filled = np.repeat(rows[:, None, :], 2**k, axis=1)
    patterns = np.arange(2**k)[:, None] >> np.arange(k) & 1
    filled[filled == MISSING] = np.tile(patterns.ravel(), len(rows))
    flat = filled.reshape(-1, rows.shape[1])
    parts = short_slices(len(flat), 100 * model.n_nodes)
    scores = np.concatenate([model.log_potential(flat[part]) for part in parts])
    return filled, softmax(scores.reshape(len(rows), -1), axis=1)


def _draw(
    model: BinaryModel, rows: Codes, n_draws: int, seed: int, n_jobs: int | None
) -> tuple[Codes, Floats]:
    """Return sampled completions, and their equal chances."""
    filled = np.repeat(rows[:, None, :], n_draws, axis=1)
    seeds = np.array([content_seed(seed, row) for row in rows], dtype=np.uint64)
    parts = solve_in_parts(
        model,
        rows,
        lambda solver, part: solver.complete(rows[part], seeds[part], filled[part]),
        max_entries=_MAX_ENTRIES,
        n_jobs=n_jobs,
    )
    for r in np.flatnonzero(np.isnan(np.concatenate(list(parts)))):
        chains = GibbsChains(
            rest_of(model, rows[r]), max(n_draws, LANES), int(seeds[r])
        )
        chains.burn_in(_SWEEPS)
        filled[r][:, rows[r] == MISSING] = chains.states[:n_draws]
    return filled, np.full(filled.shape[:2], 1 / n_draws)


def complete_rows(
    model: BinaryModel, data: BinaryData, seed: int, n_jobs: int | None = None
) -> BinaryData:
    """Return weighted complete rows. Nodes past the data's columns are hidden units."""
    p, incomplete = data.n_nodes, (data.rows == MISSING).any(axis=1)
    n_draws = int(
        np.clip(
            _CELL_BUDGET // (p * max(incomplete.sum(), 1)), _LEAST_DRAWS, _MOST_DRAWS
        )
    )
    rows, weights = [data.rows[~incomplete]], [data.frequencies[~incomplete]]
    padded = np.pad(
        data.rows, [(0, 0), (0, model.n_nodes - p)], constant_values=MISSING
    )
    n_missing = np.minimum((padded == MISSING).sum(axis=1), n_draws.bit_length())
    for k in np.unique(n_missing[incomplete]):
        group = incomplete & (n_missing == k)
        if 2**k <= n_draws:
            filled, chances = _enumerate(model, padded[group], k)
        else:
            filled, chances = _draw(model, padded[group], n_draws, seed, n_jobs)
        rows.append(filled[:, :, :p].reshape(-1, p))
        weights.append((chances * data.frequencies[group, None]).ravel())
    completed = BinaryData(np.concatenate(rows), np.concatenate(weights), data.names)
    return completed.take(completed.frequencies > 0).collapsed()


def _summary(data: BinaryData, model: BinaryModel | BipartiteModel) -> Floats:
    """Return the statistics to watch, in units of their largest standard error."""
    if isinstance(model, BinaryModel) and data.n_nodes > 1000:
        statistics = data.pair_means(model.edges[model.edges[:, 1] < data.n_nodes])
    else:
        statistics = data.covariance().ravel()
    return np.concatenate([statistics, data.means]) * 2 * np.sqrt(data.total)


def expectation_maximisation(
    data: BinaryData,
    learn: Callable[[BinaryData, Fit[M] | None], Fit[M]],
    seed: int,
    n_jobs: int | None = None,
    tolerance: float = 0.005,
) -> tuple[Fit[M], BinaryData]:
    """Alternate completing and ``learn(rows, last fit)``; return the last of each."""
    if data.complete:
        return learn(data, None), data
    data = data.collapsed()
    independent = BinaryModel.from_edges([], [], logit(data.means.clip(1e-6, 1 - 1e-6)))
    completed = complete_rows(independent, data, seed, n_jobs)
    fit = learn(completed, None)
    watched, changes = fit.model, []
    before = _summary(completed, watched)
    for step in range(1, MAX_STEPS + 1):
        completed = complete_rows(fit.model._as_binary(), data, seed, n_jobs)
        fit, after = learn(completed, fit), _summary(completed, watched)
        changes.append(np.abs(after - before).max())
        before = after
        # Draws, stochastic learners and selection leave noise that never dies out.
        stalled = step > 5 and min(changes[:-4]) <= min(changes[-4:]) < _NOISE
        if changes[-1] < tolerance or stalled:
            return replace(fit, n_iter=step), completed
    problem = (
        f"EM had not settled after {MAX_STEPS} steps: a statistic still moved by "
        f"{changes[-1]:.2g} standard errors. Raise the penalty, or drop the columns "
        "that are mostly missing."
    )
    return replace(fit, n_iter=MAX_STEPS, problem=problem), completed
