"""Fits without a prior, and the errors for those that have no finite optimum."""

import numpy as np

from ..._utils.messages import label, list_nodes, list_pairs, listing
from ..._utils.types import Floats
from .._lbfgs import Minimum
from .._prior import refuse_unbounded
from ._optimise import Problem, unexplained_shares
from ._space import Space

# Between these two tolerances, a weight that is running off grows by several units,
_LOOSE_TOL = 1e-4
_TIGHT_TOL = 1e-7
# and a finite one by far less than this.
_RUNAWAY_GROWTH = 1.0
# A measurement with less of its variance unexplained is a function of its neighbours.
_DETERMINED = 1e-10


def _refuse_empty_cells(space: Space, option: str) -> None:
    """Raise an error for an empty cell that has a parameter of its own."""
    data = space.data
    shown = [np.flatnonzero(c) for c in np.split(data.level_counts, data.starts[1:-1])]
    n_shown = np.array([len(levels) for levels in shown])
    is_saturated = ~data.constant & (space.basis.n_features == n_shown - 1)
    cells = []
    for i, j in space.edges[is_saturated[space.edges].all(axis=1)]:
        first, second = data.codes[data.places[[i, j]]].astype(np.int64)
        n_rows, n_columns = data.n_levels[[i, j]]
        flat = np.bincount(first * n_columns + second, data.weights, n_rows * n_columns)
        counts = flat.reshape(n_rows, n_columns)[np.ix_(shown[i], shown[j])]
        cells += [
            f"{label(i, data.names)} = {data.level_label(i, shown[i][a])!r} with"
            f" {label(j, data.names)} = {data.level_label(j, shown[j][b])!r}"
            for a, b in np.argwhere(counts == 0)
        ]
    if cells:
        refuse_unbounded(
            f"there is an empty cell, as no row has {listing(cells)}", option
        )


def _refuse_runaway(space: Space, loose: Floats, tight: Floats, option: str) -> None:
    """Raise an error for weights that keep growing as the tolerance is tightened."""
    before = space.potentials(loose)
    after = space.potentials(tight)
    rows, columns = space.table_levels
    # A measurement counts in its conditional standard deviations.
    units = (
        1 / np.sqrt(np.where(after.precisions > 0, after.precisions, 1))[space.owners]
    )
    growth = np.abs(after.tables - before.tables) * units[rows] * units[columns]
    if growth.max(initial=0) > _RUNAWAY_GROWTH:
        by_edge = np.maximum.reduceat(growth, space.table_bounds[:-1])
        fastest = space.edges[by_edge > by_edge.max() / 2]
        pairs = list_pairs(fastest, space.data.names)
        refuse_unbounded(
            f"the data are separated, and the weights of {pairs} grow without bound",
            option,
        )


def minimise_unpenalised(
    problem: Problem, start: Floats | None, option: str = "l2"
) -> Minimum:
    """Return the optimum without a prior, or an error that says why there is none.

    ``option`` is the one that the user set to 0.
    """
    space = problem.space
    _refuse_empty_cells(space, option)
    determined = np.flatnonzero(unexplained_shares(space)[0] < _DETERMINED)
    if len(determined):
        columns = list_nodes(determined, space.data.names)
        refuse_unbounded(f"other columns determine {columns} exactly", option)
    loose = problem.minimise(0, start, _LOOSE_TOL)
    tol = problem.settings.tol
    best = problem.minimise(0, loose.x, _TIGHT_TOL if tol is None else tol)
    _refuse_runaway(space, loose.x, best.x, option)
    return best._replace(n_iter=loose.n_iter + best.n_iter)
