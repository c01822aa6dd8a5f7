"""The rows that a search holds out, and the cells of them that it scores."""

from collections.abc import Iterator

import numpy as np

from ..._utils.types import Floats
from .._selection import hold_out_units
from ._copies import Copies
from ._data import VisibleRows
from ._islands import Islands
from ._probe import Probe

# A small table holds out more than the usual share: so many cases, or a quarter.
_HELD_CASES = 40
_MOST_HELD = 0.25
# The most rows that a probe's cells come from.
_PROBE_ROWS = 1024
_PROBE_ROWS_WITH_GAPS = 256


def _held_units(
    data: VisibleRows, share: float, rng: np.random.Generator
) -> Iterator[Floats]:
    unseen = data.frequencies > 0
    while unseen.any():
        held = hold_out_units(data, share, rng) * unseen
        if not held.any():
            return
        yield held
        unseen &= held == 0


def held_out_folds(
    data: VisibleRows, share: float, islands: Islands | None, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield each row's frequency in validation, for folds that share no case.

    A weight and repeats give the same folds. The first has a case of each island.
    """
    share = max(share, min(_HELD_CASES / data.n_cases, _MOST_HELD))
    if not data.independent:
        yield from _held_units(data, share, rng)
        return
    n_held = min(round(share * data.n_cases), data.n_cases - 1)
    cases = data.draw(data.frequencies, data.n_cases, rng)
    if islands is not None:
        # Spread each island's cases evenly along the order, from its very start.
        places = islands.of_rows[cases]
        positions = np.empty(len(cases))
        for island, size in enumerate(np.bincount(places)):
            positions[places == island] = np.linspace(0, 1, size, endpoint=False)
        cases = cases[positions.argsort(kind="stable")]
    for first in range(0, len(cases), n_held):
        counts = np.bincount(cases[first : first + n_held], None, len(data.frequencies))
        yield np.minimum(counts * (data.total / data.n_cases), data.frequencies)


def probe_of(
    data: VisibleRows,
    weights: Floats,
    n_cells: int,
    copies: Copies,
    rng: np.random.Generator,
) -> Probe:
    """Return a probe of up to so many cells, from the rows that have these weights."""
    most = _PROBE_ROWS if data.complete else _PROBE_ROWS_WITH_GAPS
    n_cases = round(data.n_cases * weights.sum() / data.total)
    n_rows = int(np.clip(n_cases, 1, min(most, n_cells)))
    cells_a_row = min(n_cells // n_rows, data.n_nodes)
    return Probe(data, weights, n_rows, cells_a_row, rng, copies)
