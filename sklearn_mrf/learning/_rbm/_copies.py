"""Moves that flip groups of near-duplicate columns.

Copies of a column hold each other in place, so Gibbs steps change none of them. With g
such groups a machine has up to 2^g modes, far more than a mixture can map.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._kernels import rbm
from ..._utils.types import Floats, Ints
from ._data import VisibleRows
from ._machine import Machine, draw_units

# Copies with 7% of their cells wrong reach this. Looser ones let Gibbs steps through.
_LEAST_CORRELATION = 0.7
# Rivals are on together less often than by chance, by at least this share.
_LEAST_EXCLUSION = 0.7
# Sparse groups can be rivals by accident, so a group with rivals also flips alone.
_PAIRED_SHARE = 0.7
# The correlations come from so many rows, for so many columns at a time.
_SAMPLED_ROWS = 1000
_COLUMNS_A_BLOCK = 256


def unit_columns(data: VisibleRows) -> np.ndarray:
    """Return sampled columns as rows, whose inner products are their correlations."""
    index = data.draw(data.frequencies, _SAMPLED_ROWS, np.random.default_rng(0))
    columns = data.dense(index).T.astype(np.float32)
    seen = ~np.isnan(columns)
    counts = seen.sum(axis=1, keepdims=True).clip(1)
    columns -= np.nansum(columns, axis=1, keepdims=True) / counts
    columns[~seen] = 0
    # Zeros in the gaps shrink a product by more than they shrink the two lengths.
    squares = (columns**2).sum(axis=1, keepdims=True) * counts / _SAMPLED_ROWS
    return np.divide(columns, np.sqrt(squares), out=columns, where=squares > 0)


def _groups(columns: np.ndarray) -> list[Ints]:
    """Return the groups of columns that nearly equal each other, or their opposites."""
    free = np.ones(len(columns), dtype=bool)
    groups = []
    for first in range(0, len(columns), _COLUMNS_A_BLOCK):
        correlations = columns[first : first + _COLUMNS_A_BLOCK] @ columns.T
        for column, alike in enumerate(abs(correlations) > _LEAST_CORRELATION, first):
            group = np.flatnonzero(alike & free)
            if free[column] and len(group) > 1:
                groups.append(group)
                free[group] = False
    return groups


def _rivals(columns: np.ndarray, means: Floats) -> list[Ints]:
    """Return for each column those that are hardly ever on together with it.

    Two that never are have a correlation of ``-sqrt(odds_i odds_j)``.
    """
    roots = np.sqrt(means / (1 - means))
    exclusive = columns @ columns.T < -_LEAST_EXCLUSION * np.outer(roots, roots)
    return [np.flatnonzero(row) for row in exclusive]


@dataclass(frozen=True, eq=False)
class Copies:
    """The columns of each group, and the groups that each one excludes."""

    groups: list[Ints]
    rivals: list[Ints]

    @classmethod
    def find(cls, data: VisibleRows) -> Self:
        """Return the groups of a table, which may be none."""
        columns = unit_columns(data)
        groups = _groups(columns)
        firsts = [group[0] for group in groups]
        return cls(groups, _rivals(columns[firsts], data.means[firsts]))

    def blocks(self, rng: np.random.Generator) -> Iterator[Ints]:
        """Yield each group, at times with a rival: one-hot levels change in pairs."""
        for group, rivals in zip(self.groups, self.rivals, strict=True):
            if len(rivals) and rng.random() < _PAIRED_SHARE:
                rival = rivals[rng.integers(len(rivals))]
                yield np.concatenate([group, self.groups[rival]])
            else:
                yield group


NO_COPIES = Copies([], [])


def _flip_blocks(
    machine: Machine,
    rows: np.ndarray,
    blocks: Iterable[Ints],
    thresholds: Floats,
    free: np.ndarray | None = None,
) -> tuple[np.ndarray, Floats]:
    """Flip where the gain passes its threshold; return the hidden fields, and gains."""
    listed = list(blocks)
    fields = machine.hidden_fields(rows)
    gains = rbm.flip_blocks(
        rows,
        fields,
        np.ascontiguousarray(machine.weights.T),
        machine.visible_biases,
        np.concatenate(listed, dtype=np.int64),
        np.cumsum([len(block) for block in listed], dtype=np.int64),
        thresholds,
        free,
    )
    return fields, gains


def flip_gains(machine: Machine, rows: np.ndarray, blocks: list[Ints]) -> Floats:
    """Return what flipping each block would add to each row's log potential."""
    never = np.full((len(rows), len(blocks)), np.inf)
    return _flip_blocks(machine, rows, blocks, never)[1]


def flip(
    machine: Machine, chains: np.ndarray, copies: Copies, rng: np.random.Generator
) -> None:
    """Offer each chain the opposite of each block, and update ``chains`` in place.

    With the hidden units summed out, x moves to y with chance ``p(y) / (p(x) + p(y))``.
    This is a Gibbs step between the two, and leaves the model's distribution as it is.
    """
    if not copies.groups:
        return
    rows = machine.draw_visible(chains, rng)
    noise = rng.logistic(size=(len(rows), len(copies.groups)))
    fields, _ = _flip_blocks(machine, rows, copies.blocks(rng), noise)
    chains[:] = draw_units(fields, rng)


def flip_guesses(
    machine: Machine,
    rows: np.ndarray,
    gaps: np.ndarray,
    copies: Copies,
    rng: np.random.Generator,
) -> None:
    """Flip each group's guessed cells likewise, in place.

    Otherwise several wrong guesses would for ever outvote one observed cell.
    """
    if copies.groups:
        noise = rng.logistic(size=(len(rows), len(copies.groups)))
        _flip_blocks(machine, rows, copies.blocks(rng), noise, gaps)
