"""Questions about a two-layer model's visible rows, with hidden units summed out."""

from collections.abc import Iterator

import numpy as np

from ..._kernels.logistic import softplus_sums
from ..._utils.parallel import short_slices
from ..._utils.progress import progress
from ..._utils.random import content_seed
from ..._utils.types import MISSING, Bools, Codes, Floats
from ...models import BipartiteModel
from . import _rows
from ._branching import Branching, ask_each, cavities
from ._gaps import LayerGaps
from ._layers import layer_log_partition, layer_marginals, n_cells

# The largest enumeration for one row: past it, Monte Carlo is quicker.
_ROW_CELLS = 2**26
# Flipped fields are built in blocks of this many, which stay in the cache.
_BLOCK_CELLS = 2**17


def free_scores(model: BipartiteModel, X: Floats) -> Floats:
    """Return ``a . x + sum_j softplus(c_j + (Wx)_j)``, for complete rows."""
    fields = X @ model.weights.T + model.hidden_biases
    return X @ model.visible_biases + softplus_sums(fields) + model.offset


def flipped_fields(
    weights: Floats, fields: Floats, X: Floats
) -> Iterator[tuple[slice, Floats, Floats]]:
    """Yield rows, each cell's change if flipped, and the hidden fields after that."""
    step = max(_BLOCK_CELLS // weights.size, 1)
    by_visible = np.ascontiguousarray(weights.T)
    for first in range(0, len(X), step):
        part = slice(first, first + step)
        change = 1 - 2 * X[part]
        flipped = change[:, :, None] * by_visible
        flipped += fields[part, None, :]
        yield part, change, flipped.reshape(-1, len(weights))


def _rest(model: BipartiteModel, row: np.ndarray) -> BipartiteModel:
    """Return the model of the gaps and hidden units of a binary or grey row."""
    unseen = row == MISSING
    x = np.where(unseen, 0.0, row)
    return BipartiteModel(
        model.weights[:, unseen],
        model.visible_biases[unseen],
        model.hidden_biases + model.weights @ x,
        connectivity=model.connectivity[:, unseen],
        offset=model.offset + model.visible_biases @ x,
    )


def _nothing_seen(model: BipartiteModel) -> Codes:
    return np.full((1, model.n_nodes), MISSING, dtype=np.int8)


def _suit_particles(model: BipartiteModel, rows: np.ndarray, exact_cells: int) -> Bools:
    """Return which rows with gaps get branching particles before anything else.

    A machine with few units in a layer, or with absent edges, may have exact answers.
    """
    n_gaps = (rows == MISSING).sum(axis=1)
    if not model.connectivity.all():
        return np.zeros(len(rows), dtype=bool)
    if n_cells(model.n_visible, model.n_hidden) == np.inf:
        return n_gaps > 0
    cells = np.array([n_cells(m, model.n_hidden) for m in range(model.n_visible + 1)])
    return (n_gaps > 0) & (cells[n_gaps] > exact_cells)


def log_mass(
    model: BipartiteModel, rows: Codes, seed: int, n_jobs: int | None = None
) -> Floats:
    """Return the log sum of the potentials that agree with each row."""
    result = np.empty(len(rows))
    for part in short_slices(len(rows), 100 * model.n_nodes):
        result[part] = free_scores(model, rows[part].astype(np.float64))
    result[(rows == MISSING).any(axis=1)] = np.nan
    wide = _suit_particles(model, rows, _ROW_CELLS)
    masses = ask_each(Branching.log_mass, LayerGaps, model, rows[wide], seed, n_jobs)
    # None becomes NaN.
    result[wide] = np.array(masses, dtype=np.float64)
    for r in progress(np.flatnonzero(np.isnan(result)), "Rows"):
        rest = _rest(model, rows[r])
        if n_cells(rest.n_visible, rest.n_hidden) <= _ROW_CELLS:
            result[r] = layer_log_partition(rest).value
        else:
            row_seed = content_seed(seed, rows[r])
            blank = _nothing_seen(rest)
            result[r] = _rows.log_mass(rest.to_binary(), blank, row_seed, n_jobs)[0]
    return result


def hidden_chances(
    model: BipartiteModel, rows: Floats, seed: int, n_jobs: int | None = None
) -> Floats:
    """Return each hidden unit's chance of being on, given rows with NaN cells."""
    rows = np.nan_to_num(rows, nan=MISSING)
    result = np.full((len(rows), model.n_hidden), np.nan)
    wide = np.flatnonzero(_suit_particles(model, rows, _ROW_CELLS))
    found = ask_each(Branching.hidden_means, LayerGaps, model, rows[wide], seed, n_jobs)
    for r, chances in zip(wide, found, strict=True):
        if chances is not None:
            result[r] = chances
    for r in progress(np.flatnonzero(np.isnan(result).any(axis=1)), "Rows"):
        rest = _rest(model, rows[r])
        if n_cells(rest.n_visible, rest.n_hidden) <= _ROW_CELLS:
            means = layer_marginals(rest).nodes
        else:
            row_seed = content_seed(seed, rows[r])
            blank = _nothing_seen(rest)
            means = _rows.expectations(rest.to_binary(), blank, row_seed, n_jobs)[0]
        result[r] = means[rest.n_visible :]
    return result


def cavity_log_odds(
    model: BipartiteModel, rows: Codes, seed: int, n_jobs: int | None = None
) -> Floats:
    """Return each cell's log-odds of being on, given the row's other observed cells."""
    result = np.full(rows.shape, np.nan)
    complete = (rows != MISSING).all(axis=1)
    index = np.flatnonzero(complete)
    X = rows[complete].astype(np.float64)
    fields = X @ model.weights.T + model.hidden_biases
    before = softplus_sums(fields.copy())
    for part, change, flipped in flipped_fields(model.weights, fields, X):
        gain = softplus_sums(flipped).reshape(change.shape) - before[part, None]
        result[index[part]] = model.visible_biases + change * gain
    wide = _suit_particles(model, rows, _rows.MAX_ENTRIES)
    result[wide] = cavities(LayerGaps, model, rows[wide], seed, n_jobs, log_mass)
    left = np.isnan(result).any(axis=1)
    if left.any():
        hidden_columns = [(0, 0), (0, model.n_hidden)]
        padded = np.pad(rows[left], hidden_columns, constant_values=MISSING)
        odds = _rows.cavity_log_odds(model.to_binary(), padded, seed, n_jobs)
        result[left] = odds[:, : model.n_visible]
    return result
