"""Aligning the options that refer to columns with the table's own."""

from .._utils.types import Graph, Ints, Names
from ..graphs import edge_list

MAX_COMPLETE_NODES = 5000


def allowed_edges(graph: Graph, p: int, names: Names) -> Ints:
    """Return the edges of a binary estimator's ``graph``, aligned with its columns."""
    if graph is None and p > MAX_COMPLETE_NODES:
        raise ValueError(
            f"The complete graph is limited to {MAX_COMPLETE_NODES} columns, and X has "
            f"{p}, which make {p * (p - 1) // 2} pairs. Pass a graph of the pairs to "
            "consider, or check that rows are cases and columns are variables."
        )
    return edge_list(graph, p, names)
