"""The pseudo-likelihood on a sparse graph, as one small regression a node."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..._kernels import counts, nodewise
from ..._utils.edges import neighbourhoods
from ..._utils.parallel import thread_map
from ..._utils.types import MISSING, Floats, Ints
from ._data import BinaryData

# A node's rows are merged if they leave at most one case for this many,
_ROWS_A_CASE = 2
# and if the cases of all nodes then take no more than about 128 MiB.
_MOST_CASES = 2**24
# Rough times in nanoseconds: of a case, of each of its terms, and of each pair of them.
_CASE_TIME = 5.0
_TERM_TIME = 0.3
_PAIR_TIME = 0.05
# Likewise, of a cell of the Hessian in solving by it, and of a node's calls.
_SOLVE_TIME = 50.0
_NODE_TIME = 1e4
# One call of the kernel takes about this long.
_CALL_TIME = 2e6


def padded_shares(data: BinaryData) -> Floats:
    """Return each row's share of the weight, padded with zeros to whole words."""
    n_spare = 8 * data.bits[0].nbytes - len(data.rows)
    return np.concatenate([data.frequencies / data.total, np.zeros(n_spare)])


def with_constant(*strings: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Return some bit strings, and a last one of ones."""
    return np.vstack([*strings, ~np.zeros_like(strings[0][0])])


class Conditionals:
    """The loss of each node given its neighbours, on their distinct patterns.

    Once those are counted, its cost hardly depends on the number of rows. A gap has no
    term of its own, and stands at ``fill`` in the others.
    """

    def __init__(
        self, data: BinaryData, edges: Ints, fill: Floats | None, n_jobs: int | None
    ) -> None:
        p = data.n_nodes
        starts, neighbours, edge_of = neighbourhoods(edges, p)
        self._n_edges = len(edges)
        self._n_jobs = n_jobs
        self._means = data.means
        strings = [data.bits]
        factors = np.ones(len(neighbours))
        if fill is not None:
            # Each neighbour has a second term, for its gaps.
            strings.append(counts.pack_columns((data.rows == MISSING).view(np.int8)))
            starts = 2 * starts
            factors = np.column_stack([factors, fill[neighbours]]).ravel()
            neighbours = np.column_stack([neighbours, neighbours + p]).ravel()
            edge_of = edge_of.repeat(2)
        # Each node's terms begin with the constant, for its bias.
        self._starts = starts + np.arange(p + 1)
        self._terms = np.insert(neighbours, starts[:-1], len(strings) * p)
        self._factors = np.insert(factors, starts[:-1], 1)
        self._parameters = np.insert(edge_of, starts[:-1], len(edges) + np.arange(p))
        self._kernel = nodewise.Conditionals(
            with_constant(*strings),
            padded_shares(data),
            len(data.rows),
            self._starts,
            self._terms,
            fill is not None,
            min(len(data.rows) // _ROWS_A_CASE, _MOST_CASES // p),
        )
        times = self._kernel.n_cases * (_CASE_TIME + _TERM_TIME * np.diff(self._starts))
        #: The rough time of the loss, in nanoseconds.
        self.time = float(times.sum())
        cuts = np.flatnonzero(np.diff(np.cumsum(times) // _CALL_TIME)) + 1
        self._calls = list(zip([0, *cuts], [*cuts, p], strict=True))

    @property
    def n_cases(self) -> Ints:
        """The number of each node's distinct cases, or of rows if those are many."""
        return self._kernel.n_cases

    def _coefficients(self, weights: Floats, biases: Floats) -> Floats:
        return np.concatenate([weights, biases])[self._parameters] * self._factors

    def __call__(self, weights: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        """Return the mean loss and its two gradients."""
        beta = self._coefficients(weights, biases)
        slopes = np.empty_like(beta)

        def terms(nodes: tuple[int, int]) -> float:
            return self._kernel.terms(*nodes, beta, slopes)

        value = sum(thread_map(terms, self._calls, self._n_jobs))
        gradient = np.bincount(self._parameters, slopes * self._factors)
        return value, gradient[: self._n_edges], gradient[self._n_edges :]

    @cached_property
    def _layout(self) -> tuple[Ints, Ints]:
        """Where each node's block starts, and the cells on the blocks' diagonals."""
        sizes = np.diff(self._starts)
        bounds = np.concatenate([[0], np.cumsum(sizes**2)])
        node = np.repeat(np.arange(len(sizes)), sizes)
        place = np.arange(len(node)) - self._starts[node]
        return bounds, bounds[node] + place * (sizes[node] + 1)

    def hessian(
        self, weights: Floats, biases: Floats
    ) -> tuple[nodewise.Blocks, Floats]:
        """Return complete rows' Hessian in centred terms, and its diagonal."""
        beta = self._coefficients(weights, biases)
        centres = np.append(self._means, 0)[self._terms]
        bounds, on_diagonals = self._layout
        cells = np.empty(bounds[-1])

        def fill(nodes: tuple[int, int]) -> None:
            for i in range(*nodes):
                self._kernel.hessian(i, beta, centres, cells[bounds[i] : bounds[i + 1]])

        list(thread_map(fill, self._calls, self._n_jobs))
        diagonal = np.bincount(self._parameters, cells[on_diagonals])
        return nodewise.Blocks(self._starts, self._parameters, cells), diagonal


def newton_time(n_cases: Ints | int, degrees: Ints) -> float:
    """Return the rough time of a Newton step, in nanoseconds."""
    sizes = degrees + 1.0
    by_case = 2 * (_CASE_TIME + _TERM_TIME * sizes) + _PAIR_TIME * sizes**2
    return float((n_cases * by_case + _SOLVE_TIME * sizes**2 + _NODE_TIME).sum())
