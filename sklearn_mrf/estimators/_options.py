"""Aligning the options that refer to columns with the table's own."""

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import as_floats
from .._utils.labels import aligned
from .._utils.types import Floats, Graph, Ints, Names
from ..graphs import edge_list

MAX_COMPLETE_NODES = 5000


def check_width(graph: Graph, p: int) -> None:
    """Refuse a table that is too wide for all of its pairs."""
    if graph is None and p > MAX_COMPLETE_NODES:
        raise ValueError(
            f"The complete graph is limited to {MAX_COMPLETE_NODES} columns, and X has "
            f"{p}, which make {p * (p - 1) // 2} pairs. Pass a graph of the pairs to "
            "consider, or check that rows are cases and columns are variables."
        )


def allowed_edges(graph: Graph, p: int, names: Names) -> Ints:
    """Return the edges of a binary estimator's ``graph``, aligned with its columns."""
    check_width(graph, p)
    return edge_list(graph, p, names)


def read_floors(var_smoothing: ArrayLike, p: int, names: Names) -> float | Floats:
    """Return the option as one share, or as each column's least variance."""
    floors = as_floats(aligned(var_smoothing, names, "var_smoothing"))
    positive = (np.isfinite(floors) & (floors > 0)).all()
    if floors.shape not in ((), (p,)) or not positive:
        raise ValueError(
            "var_smoothing must be a positive number, or one a column; got"
            f" {var_smoothing!r}."
        )
    return floors if floors.ndim else float(floors)
