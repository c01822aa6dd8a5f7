"""Learning from rows that are mostly gaps, by way of their latent classes.

Resampled gaps add their noise to the gradient, and a row's guesses cannot leave their
cluster, so small clusters are lost. Latent classes have neither fault, but miss all
other structure. Held-out rows decide between the two.
"""

import numpy as np

from ..._utils.types import Floats
from ._classes import latent_classes
from ._data import VisibleRows
from ._mixture import Mixture

# With more of the cells observed than this, the guesses do as well as the classes.
_MOST_OBSERVED = 0.35
# The rows that classes are fitted to, or that are drawn from them, and their cells.
_MOST_ROWS = 30_000
_MOST_CELLS = 2**23
# A few thousand draws of a machine give the chance of under so many cells, but no more.
_CELLS_A_PIECE = 12
_MOST_PIECES = 4000


def is_scant(data: VisibleRows) -> bool:
    """Return whether so few cells are observed that latent classes may do better."""
    return bool(data.observed_shares.mean() < _MOST_OBSERVED)


def _most_rows(n_columns: int) -> int:
    return min(_MOST_ROWS, _MOST_CELLS // n_columns + 1)


def _sample(data: VisibleRows, weights: Floats, rng: np.random.Generator) -> np.ndarray:
    """Return each case that these weights stand for, or as many as are affordable."""
    n_cases = max(round(data.n_cases * weights.sum() / data.total), 1)
    n_rows = min(n_cases, _most_rows(data.n_nodes))
    return data.dense(data.draw(weights, n_rows, rng))


def classes_of(data: VisibleRows, weights: Floats, rng: np.random.Generator) -> Mixture:
    """Return the latent classes of the rows that have these weights."""
    return latent_classes(_sample(data, weights, rng), data.means)


def complete_rows(classes: Mixture, rng: np.random.Generator) -> VisibleRows:
    """Return a table without gaps, drawn from the classes."""
    n_rows = _most_rows(classes.chances.shape[1])
    return VisibleRows(classes.draw(n_rows, rng).astype(np.float32))


def _held_pieces(
    data: VisibleRows, held: Floats, rng: np.random.Generator
) -> np.ndarray:
    """Return the held-out rows, each split into rows of a few observed cells."""
    pieces = []
    for row in _sample(data, held, rng):
        columns = np.flatnonzero(~np.isnan(row))
        for part in np.array_split(columns, len(columns) // _CELLS_A_PIECE + 1):
            pieces.append(np.full_like(row, np.nan))
            pieces[-1][part] = row[part]
        if len(pieces) >= _MOST_PIECES:
            break
    return np.array(pieces)


def classes_win(
    data: VisibleRows, held: Floats, rival: Mixture, rng: np.random.Generator
) -> bool:
    """Return whether classes win on the held-out cells, by over a standard error."""
    classes = classes_of(data, data.frequencies - held, rng)
    if len(classes.shares) == 1:
        # The search has already set its machine against independent columns.
        return False
    pieces = _held_pieces(data, held, rng)
    gains = classes.log_observed(pieces) - rival.log_observed(pieces)
    # A tie goes to the machine, which has yet to gain by cooling.
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))
