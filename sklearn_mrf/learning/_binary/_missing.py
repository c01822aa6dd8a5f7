"""The E-step of binary rows.

It replaces each incomplete row by weighted completions: all of them where they are
few, and otherwise draws whose random numbers are the same in every iteration.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ..._utils.parallel import short_slices
from ..._utils.types import MISSING, TINY, Codes, Floats, Ints
from ...inference._binary import solve_in_parts
from ...models import BinaryModel
from .._settings import Settings
from ._data import BinaryData

# A row has this many draws for each unit of the odds that a pair is unseen. Their noise
# then adds under 2% to an estimate's variance, since they are stratified.
_DRAWS_BY_ODDS = 24
_ENOUGH_DRAWS = 32
# But the completed table has between these numbers of cells,
_LEAST_CELLS = 2**18
_MOST_CELLS = 2**21
# and each row between these numbers of draws.
_LEAST_DRAWS = 4
_MOST_DRAWS = 64
# A row whose junction tree is larger is completed by Gibbs sampling.
_MAX_ENTRIES = 2**16


def _count_draws(data: BinaryData) -> int:
    """Return the most completions of one row."""
    shares = data.observed / data.total
    least_seen = max(shares.min() * shares.mean(), TINY)
    needed = min(np.ceil(_DRAWS_BY_ODDS * (1 / least_seen - 1)), _ENOUGH_DRAWS)
    n_cells = data.n_nodes * max(np.count_nonzero(data.rows.min(axis=1) == MISSING), 1)
    affordable = np.clip(needed, _LEAST_CELLS // n_cells, _MOST_CELLS // n_cells)
    return int(np.clip(affordable, _LEAST_DRAWS, _MOST_DRAWS))


def has_draws(data: BinaryData) -> bool:
    """Return whether any row has too many gaps to be completed in every way."""
    most_gaps = (data.rows == MISSING).sum(axis=1).max()
    return bool(most_gaps >= _count_draws(data).bit_length())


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
    model: BinaryModel, rows: Codes, n_draws: int, settings: Settings
) -> tuple[Codes, Floats]:
    """Return stratified draws of each row's completion, and their equal chances."""
    filled = np.repeat(rows[:, None, :], n_draws, axis=1)
    seeds = _content_seeds(rows, settings.seed)
    parts = solve_in_parts(
        model,
        rows,
        lambda solver, part: solver.complete(rows[part], seeds[part], filled[part]),
        max_entries=_MAX_ENTRIES,
        n_jobs=settings.n_jobs,
    )
    deque(parts, maxlen=0)
    return filled, np.full(filled.shape[:2], 1 / n_draws)


def completions(
    model: BinaryModel, data: BinaryData, settings: Settings
) -> tuple[Codes, Ints, Floats]:
    """Return complete rows, the observed row behind each, and its chance given that."""
    p = data.n_nodes
    incomplete = (data.rows == MISSING).any(axis=1)
    n_draws = _count_draws(data)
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
