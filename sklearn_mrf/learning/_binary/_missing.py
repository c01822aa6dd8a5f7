"""The E-step of binary rows.

It replaces each incomplete row by weighted completions: all of them where they are
few, and otherwise draws whose random numbers are the same in every iteration.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ..._utils.parallel import short_slices
from ..._utils.types import MISSING, TINY, Codes, Floats, Ints
from ...inference._binary import solve_in_parts
from ...models import BinaryModel
from .._settings import Settings
from ._data import BinaryData

# A case has this many draws for each unit of the odds that a pair is unseen. Their
# noise then adds a few percent at most to the variance of its weight.
_DRAWS_BY_ODDS = 24
# But the completed table has between these numbers of cells,
_LEAST_CELLS = 2**18
_MOST_CELLS = 4 * 10**6
# and a batch between these numbers of draws.
_LEAST_DRAWS = 4
_MOST_DRAWS = 64
# A row whose junction tree is larger is completed by Gibbs sampling.
_MAX_ENTRIES = 2**16


class _Plan(NamedTuple):
    """How the rows of a table are completed."""

    #: In one batch.
    n_draws: int
    #: For each row, its batches of draws. It has none if all completions are as few.
    n_batches: Ints
    #: For each row, its gaps, and with any gap the hidden units.
    n_missing: Ints


def _plan(data: BinaryData, n_hidden: int = 0) -> _Plan:
    n_gaps = np.count_nonzero(data.rows == MISSING, axis=1)
    incomplete = n_gaps > 0
    shares = data.observed / data.total
    least_seen = max(shares.min() * shares.mean(), TINY)
    needed = np.ceil(_DRAWS_BY_ODDS * (1 / least_seen - 1))
    n_cells = data.n_nodes * max(int(incomplete.sum()), 1)
    affordable = np.clip(needed, _LEAST_CELLS // n_cells, _MOST_CELLS // n_cells)
    n_draws = int(np.clip(affordable, _LEAST_DRAWS, _MOST_DRAWS))
    # A row's noise counts once for each of its cases, so they get draws of their own.
    n_cases = max(data.frequencies[incomplete].sum(), TINY)
    room = _MOST_CELLS / (data.n_nodes * n_draws)
    batches_a_case = min(needed / n_draws, room / n_cases, 1)
    n_batches = (batches_a_case * data.frequencies).round().clip(1).astype(np.int64)
    n_missing = n_gaps + n_hidden * incomplete
    n_batches[n_missing <= np.log2(n_draws * n_batches)] = 0
    return _Plan(n_draws, n_batches, n_missing)


def has_draws(data: BinaryData) -> bool:
    """Return whether any row has too many gaps to be completed in every way."""
    return bool(_plan(data).n_batches.any())


def _enumerate(model: BinaryModel, rows: Codes, k: int) -> tuple[Codes, Floats]:
    """Return all completions of rows with k missing cells, and their chances."""
    filled = np.repeat(rows[:, None, :], 2**k, axis=1)
    patterns = np.arange(2**k)[:, None] >> np.arange(k) & 1
    filled[filled == MISSING] = np.tile(patterns.ravel(), len(rows))
    flat = filled.reshape(-1, rows.shape[1])
    parts = short_slices(len(flat), 100 * model.n_nodes)
    scores = np.concatenate([model.log_potential(flat[part]) for part in parts])
    return filled, softmax(scores.reshape(len(rows), -1), axis=1)


def _content_seeds(rows: Codes, seed: int) -> NDArray[np.uint64]:
    """Return seeds that depend on the rows' cells, and not on their places."""
    rng = np.random.default_rng(seed)
    marks = rng.integers(2**64, size=rows.shape[1], dtype=np.uint64)
    return np.einsum("rc,c->r", rows.view(np.uint8), marks)


def draw_completions(
    model: BinaryModel,
    rows: Codes,
    n_draws: int,
    settings: Settings,
    batches: Ints | int = 0,
) -> Codes:
    """Return stratified draws of each row's completion, from its numbered batch."""
    filled = np.repeat(rows[:, None, :], n_draws, axis=1)
    seeds = _content_seeds(rows, settings.seed) + np.asarray(batches, np.uint64)
    parts = solve_in_parts(
        model,
        rows,
        lambda solver, part: solver.complete(rows[part], seeds[part], filled[part]),
        max_entries=_MAX_ENTRIES,
        n_jobs=settings.n_jobs,
    )
    deque(parts, maxlen=0)
    return filled


def completions(
    model: BinaryModel, data: BinaryData, settings: Settings
) -> tuple[Codes, Ints, Floats]:
    """Return complete rows, the observed row behind each, and its chance given that."""
    p = data.n_nodes
    n_draws, n_batches, n_missing = _plan(data, model.n_nodes - p)
    hidden_columns = [(0, 0), (0, model.n_nodes - p)]
    padded = np.pad(data.rows, hidden_columns, constant_values=MISSING)

    rows = [data.rows[n_missing == 0]]
    origins = [np.flatnonzero(n_missing == 0)]
    shares = [np.ones(len(origins[0]))]

    def add(filled: Codes, sources: Ints, chances: Floats) -> None:
        rows.append(filled[:, :, :p].reshape(-1, p))
        origins.append(sources.repeat(filled.shape[1]))
        shares.append(chances.ravel())

    is_listed = (n_missing > 0) & (n_batches == 0)
    for k in np.unique(n_missing[is_listed]):
        group = np.flatnonzero(is_listed & (n_missing == k))
        filled, chances = _enumerate(model, padded[group], k)
        add(filled, group, chances)
    if n_batches.any():
        drawn = np.arange(len(padded)).repeat(n_batches)
        batches = np.arange(len(drawn)) - np.searchsorted(drawn, drawn)
        filled = draw_completions(model, padded[drawn], n_draws, settings, batches)
        add(filled, drawn, (1 / (n_draws * n_batches[drawn])).repeat(n_draws))
    return np.concatenate(rows), np.concatenate(origins), np.concatenate(shares)


def complete_rows(
    model: BinaryModel, data: BinaryData, settings: Settings
) -> BinaryData:
    """Return weighted complete rows. Nodes past the data's columns are hidden units."""
    rows, origins, chances = completions(model, data, settings)
    completed = BinaryData(rows, names=data.names)
    return completed.reweighted(chances * data.frequencies[origins]).collapsed()
