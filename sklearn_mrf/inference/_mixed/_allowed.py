"""A state that breaks no hard constraint, by a complete search."""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from ..._utils.parallel import interruptible
from ..._utils.types import Ints
from ...models import MixedModel
from ._groups import groups_of
from ._junction_tree import NoStateError

# The search gives up after this long, since the problem is NP-complete.
_MOST_SECONDS = 60
_INFEASIBLE = 2


def allowed_state(model: MixedModel) -> Ints:
    """Return one allowed state, or raise an error that says why there is none."""
    if allowed_state not in model._memo:
        model._memo[allowed_state] = _search(model)
    return model._memo[allowed_state]


def _search(model: MixedModel) -> Ints:
    """Solve for one indicator a level, as an integer program."""
    n_cells = len(model.own)
    layout = np.ones(n_cells), np.arange(n_cells), model.own_starts
    one_level = LinearConstraint(_matrix(*layout, n_cells), 1, 1)
    result = interruptible(
        lambda: milp(
            np.zeros(n_cells),
            integrality=np.ones(n_cells),
            bounds=Bounds(0, np.isfinite(model.own).astype(float)),
            constraints=[one_level, *_exclusions(model)],
            options={"time_limit": _MOST_SECONDS},
        )
    )
    if result.status == _INFEASIBLE:
        raise NoStateError
    if result.x is None:
        raise RuntimeError(
            f"A search of {_MOST_SECONDS} seconds found no allowed state of this model,"
            " and no proof that there is none. Forbid fewer pairs of levels."
        )
    return np.flatnonzero(result.x > 0.5) - model.own_starts[:-1]


def _exclusions(model: MixedModel) -> list[LinearConstraint]:
    """Allow at most one of a level and the neighbour's levels that it forbids."""
    constraints = []
    for edges, which, tables in groups_of(model):
        forbidden = np.isinf(tables)[which]
        edge, level = np.nonzero(forbidden.any(axis=2))
        if len(edge):
            first, second = model.own_starts[model.edges[edges[edge]]].T
            others = second[:, None] + np.arange(tables.shape[2])
            cells = np.column_stack([first + level, others])
            used = np.column_stack([np.ones(len(edge)), forbidden[edge, level]])
            starts = np.arange(len(edge) + 1) * cells.shape[1]
            matrix = _matrix(used.ravel(), cells.ravel(), starts, len(model.own))
            constraints.append(LinearConstraint(matrix, 0, 1))
    return constraints


def _matrix(
    values: np.ndarray, columns: Ints, starts: Ints, n_columns: int
) -> sparse.csr_array:
    # The solver takes only 32-bit indices.
    arrays = values, columns.astype(np.int32), starts.astype(np.int32)
    return sparse.csr_array(arrays, shape=(len(starts) - 1, n_columns))
