"""The flat arrays of a mixed model: index arithmetic, and checks on what users give."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.arrays import as_floats
from .._utils.edges import edge_keys
from .._utils.linear import factorise
from .._utils.messages import list_nodes, list_pairs
from .._utils.types import Floats, Ints, Names

# Up to this many continuous nodes, a dense factor is the quicker check.
_DENSE_NODES = 200


def starts_of(sizes: Ints) -> Ints:
    """Return where each of some consecutive runs begins, and where the last ends."""
    starts = np.zeros(len(sizes) + 1, dtype=np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def runs(starts: Ints, sizes: Ints, steps: Ints | None = None) -> Ints:
    """Return ``start, start + step, ...`` for each run, one run after another."""
    bounds = starts_of(sizes)
    within = np.arange(bounds[-1]) - np.repeat(bounds[:-1], sizes)
    if steps is not None:
        within *= np.repeat(steps, sizes)
    return np.repeat(starts, sizes) + within


def by_shape(shapes: Ints) -> Iterator[tuple[Ints, int, int]]:
    """Yield the numbers of the tables of each shape, with its rows and columns."""
    if not len(shapes):
        return
    keys = edge_keys(shapes, shapes.max() + 1)
    order = np.argsort(keys, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        yield group, int(shapes[group[0], 0]), int(shapes[group[0], 1])


def stacked(flat: Floats, starts: Ints, n_rows: int, n_columns: int) -> Floats:
    """Return the tables of one shape that begin at ``starts``, as a 3-D array."""
    cells = starts[:, None] + np.arange(n_rows * n_columns)
    return flat[cells].reshape(len(starts), n_rows, n_columns)


def whole_numbers(values: Any, name: str) -> Ints:
    """Return a private integer copy, without rounding anything."""
    array = np.asarray(values)
    is_whole = array.dtype.kind in "iu" or (
        array.dtype.kind == "f"
        and np.isfinite(array).all()
        and (array == np.rint(array)).all()
    )
    if not is_whole:
        raise ValueError(f"{name} must hold whole numbers.")
    return np.array(array, dtype=np.int64, order="C")


def flat_floats(values: Any, name: str, length: int | None = None) -> Floats:
    """Return a private float copy of a vector."""
    array = as_floats(values)
    if array.ndim != 1 or length not in (None, len(array)):
        wanted = "a vector" if length is None else f"a vector of {length} numbers"
        raise ValueError(f"{name} must be {wanted}, got shape {array.shape}.")
    return array


def check_own(own: Floats, n_levels: Ints, precisions: Floats, names: Names) -> None:
    """Refuse own terms that leave some node without a distribution."""
    continuous = n_levels == 0
    starts = starts_of(np.maximum(n_levels, 1))[:-1]
    # The maximum is NaN or +inf if any value is, and -inf if all are.
    best = own if np.isfinite(own).all() else np.maximum.reduceat(own, starts)
    if not np.isfinite(best).all():
        _refuse_nodes(~(best < np.inf), names, "has NaN or +inf in its own terms")
        _refuse_nodes(continuous & (best == -np.inf), names, "has a term of -inf")
        _refuse_nodes(best == -np.inf, names, "has every level forbidden")
    proper = np.isfinite(precisions) & (precisions > 0)
    _refuse_nodes(continuous & ~proper, names, "needs a finite, positive precision")
    _refuse_nodes(
        ~continuous & (precisions != 0), names, "is discrete, so its precision is 0"
    )


def _refuse_nodes(wrong: np.ndarray, names: Names, fault: str) -> None:
    if wrong.any():
        nodes = np.flatnonzero(wrong)
        subject = "Node" if len(nodes) == 1 else "Each of the nodes"
        raise ValueError(f"{subject} {list_nodes(nodes, names)} {fault}.")


def read_edges(edges: Any, n_nodes: int) -> Ints:
    """Return pairs of positions, in the order given."""
    pairs = whole_numbers(edges, "edges")
    if pairs.size and pairs.shape[1:] != (2,):
        raise ValueError(f"edges must have shape (n_edges, 2), got {pairs.shape}.")
    pairs = pairs.reshape(-1, 2)
    outside = pairs.size and (pairs.min() < 0 or pairs.max() >= n_nodes)
    if outside or (pairs[:, 0] == pairs[:, 1]).any():
        raise ValueError(
            f"An edge must join two different nodes in 0 to {n_nodes - 1}."
        )
    return pairs


def read_table_starts(table_starts: Any, sizes: Ints, n_cells: int) -> Ints:
    """Return where each edge's table begins; by default they follow one another."""
    if table_starts is None:
        starts = starts_of(sizes)
        if starts[-1] != n_cells:
            raise ValueError(
                f"The edges' tables have {starts[-1]} cells in all, but tables holds"
                f" {n_cells}."
            )
        return starts[:-1]
    starts = whole_numbers(table_starts, "table_starts")
    if starts.shape != sizes.shape:
        raise ValueError(
            f"table_starts needs one position for each of the {len(sizes)} edges, got"
            f" shape {starts.shape}."
        )
    if ((starts < 0) | (starts > n_cells - sizes)).any():
        raise ValueError(
            f"table_starts puts a table outside the {n_cells} cells of tables."
        )
    return starts


def count_in_tables(marked: np.ndarray, starts: Ints, sizes: Ints) -> Ints:
    """Return the number of marked cells in each table."""
    before = starts_of(marked)
    return before[starts + sizes] - before[starts]


def check_tables(
    edges: Ints, tables: Floats, starts: Ints, n_levels: Ints, names: Names
) -> None:
    """Refuse tables that are not log potentials, or that allow nothing."""
    if np.isfinite(tables).all():
        return
    levels = n_levels[edges]
    sizes = np.maximum(levels, 1).prod(axis=1)
    forbidden = count_in_tables(tables == -np.inf, starts, sizes)
    faults = {
        "holds NaN or +inf": count_in_tables(~(tables < np.inf), starts, sizes) > 0,
        "holds -inf, which needs two discrete nodes": (
            (forbidden > 0) & (levels == 0).any(axis=1)
        ),
        "forbids every pair of levels": forbidden == sizes,
    }
    for fault, wrong in faults.items():
        if wrong.any():
            raise ValueError(f"The table of {list_pairs(edges[wrong], names)} {fault}.")


def sort_edges(
    edges: Ints, tables: Floats, starts: Ints, widths: Ints, names: Names
) -> tuple[Ints, Floats, Ints]:
    """Return sorted edges ``i < j``, their tables and where those begin."""
    backward = np.flatnonzero(edges[:, 0] > edges[:, 1])
    if backward.size:
        parts = [tables]
        n_cells = len(tables)
        # A shared table is transposed once, so that it stays shared.
        for group, n_rows, n_columns in by_shape(widths[edges[backward]]):
            distinct, which = np.unique(starts[backward[group]], return_inverse=True)
            turned = stacked(tables, distinct, n_rows, n_columns).transpose(0, 2, 1)
            starts[backward[group]] = n_cells + which * n_rows * n_columns
            parts.append(turned.ravel())
            n_cells += turned.size
        tables = np.concatenate(parts)
        edges = np.sort(edges, axis=1)
    keys = edge_keys(edges, len(widths))
    if (keys[1:] <= keys[:-1]).any():
        order = np.argsort(keys, kind="stable")
        edges = edges[order]
        starts = starts[order]
        repeated = np.unique(edges[1:][np.diff(keys[order]) == 0], axis=0)
        if repeated.size:
            raise ValueError(
                "Each pair takes one table, in one order, but these have several:"
                f" {list_pairs(repeated, names)}. Add their log potentials."
            )
    return edges, tables, starts


def precision_matrix(
    n_levels: Ints, precisions: Floats, edges: Ints, tables: Floats, starts: Ints
) -> sparse.csr_array:
    """Return K, over the continuous nodes in their order."""
    continuous = n_levels == 0
    inside = continuous[edges[:, 0]] & continuous[edges[:, 1]]
    i, j = (np.cumsum(continuous) - 1)[edges[inside]].T
    links = -tables[starts[inside]]
    loops = np.arange(continuous.sum())
    rows = np.concatenate([i, j, loops]).astype(np.int32)
    columns = np.concatenate([j, i, loops]).astype(np.int32)
    values = np.concatenate([links, links, precisions[continuous]])
    return sparse.csr_array((values, (rows, columns)), shape=(len(loops), len(loops)))


def check_definite(precision: sparse.csr_array) -> None:
    """Refuse a precision with which the continuous nodes have no distribution."""
    n = precision.shape[0]
    if precision.nnz == n:
        return
    try:
        factor = factorise(precision.toarray() if n <= _DENSE_NODES else precision)
        # A sparse factor is made, and so checked, only by a solve that needs it.
        factor.solve(np.zeros(n))
    except ValueError:
        raise ValueError(
            "The continuous nodes' precision matrix is not positive definite, so they"
            " have no distribution. It has the precisions on its diagonal, and minus"
            " the edges' tables elsewhere."
        ) from None
