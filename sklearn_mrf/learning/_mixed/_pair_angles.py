"""The partial correlations of discrete pairs, as angles.

An angle is the arc cosine of a correlation's share of that of copies. Near copies, it
grows with the root of the count of rows that disagree, and so is nearly normal.
"""

from typing import NamedTuple

import numpy as np

from ..._utils.types import TINY, Floats, Ints
from ...models import canonical_cells
from ._pair_families import Families
from ._pair_pilot import Pilot

# One more row that disagrees moves the correlation of copies by this over the rows.
_ONE_ROW = 2
# A partial correlation is in doubt by at least so many such rows.
_ROWS_IN_DOUBT = 2


class Angles(NamedTuple):
    """Some pairs' angles, which are NaN where the neighbours determine an end."""

    angles: Floats
    #: The sizes that copies would have.
    largest: Floats
    #: How far each row moves an angle towards 0, and the least variance of that.
    moves: Floats
    modelled: Floats
    #: The change in a correlation that one more row could bring.
    one_row: Floats

    @property
    def sizes(self) -> Floats:
        """The partial correlations themselves."""
        return self.largest * np.cos(self.angles)


def _residuals(pilot: Pilot, families: Families, node: int, other: int) -> Floats:
    """Return what least squares on a pair's neighbours leave of both its ends."""
    if not pilot.graph[node, other]:
        # Without a link, neither end needs the other's neighbours.
        return np.vstack([pilot.lines[node].residuals, pilot.lines[other].residuals])
    family = families.of(node, other)
    own = np.append(family.places(node), family.places(other))
    lines = np.vstack([family.lines(node), family.lines(other)])
    return np.linalg.inv(family.precision[own[:, None], own]) @ lines


def partial_angles(pilot: Pilot, families: Families, pairs: Ints) -> Angles:
    """Return the angles of some pairs of one shape, over the completed rows."""
    data = pilot.terms.data
    width = pilot.terms.widths[pairs[0, 0]]
    left = np.array([_residuals(pilot, families, *pair) for pair in pairs.tolist()])
    covariances = (left * data.frequencies) @ left.mT / data.total
    first, second, cells = canonical_cells(covariances, width)
    a, b = first @ left[:, :width], second @ left[:, width:]
    of_a, of_b = cells.mT @ a, cells @ b
    moves = (of_a * (b - of_a / 2)).sum(axis=1) - np.square(of_b).sum(axis=1) / 2

    ranks = np.minimum(first.any(axis=2).sum(axis=1), second.any(axis=2).sum(axis=1))
    largest = np.sqrt(ranks.clip(1))
    squares = np.square(cells).sum(axis=(1, 2)).clip(TINY)
    unexplained = 1 - np.square(cells.mT @ cells).sum(axis=(1, 2)) / squares
    variances = unexplained**2 / data.total
    # Noise lengthens the cells across their direction too.
    sizes = np.sqrt((squares - (cells[0].size - 1) * variances).clip(0))
    shares = (sizes / largest).clip(max=1)
    # Among near copies a handful of rows hold all the residuals.
    ends = np.split(covariances.diagonal(axis1=1, axis2=2), [width], axis=1)
    n_rows = data.total * np.sqrt(ends[0].mean(axis=1) * ends[1].mean(axis=1))
    doubts = np.where(ranks > 0, _ROWS_IN_DOUBT * _ONE_ROW / n_rows.clip(TINY), 0)
    doubts = doubts.clip(max=1)
    slopes = largest * np.sqrt(np.maximum(1 - shares**2, doubts))
    return Angles(
        np.where(ranks > 0, np.arccos(shares), np.nan),
        largest,
        moves / (np.sqrt(squares) * slopes * data.total)[:, None],
        np.maximum(variances, doubts**2) / slopes**2,
        doubts / _ROWS_IN_DOUBT,
    )
