"""The steps of a graph search, and its ledger of each allowed pair's worth."""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, fabs, isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t

cdef enum:
    FIRST_PRICES = 256  # enough for most graphs, and quick to work out


cdef class Worths:
    """Base of a family's regressions, if they are compiled."""

    cdef int fill(
        self, int node, const int32_t* candidates, const uint8_t* linked, int n_candidates,
        double* worths,
    ) except -1:
        """Write each candidate's worth to a node, given the other linked ones."""
        raise NotImplementedError

    def __call__(self, int node, const int32_t[::1] candidates, const uint8_t[::1] linked):
        """Return the worths that `fill` writes."""
        result = np.empty(candidates.shape[0])
        cdef double[::1] worths = result
        if len(result):
            self.fill(node, &candidates[0], &linked[0], len(result), &worths[0])
        return result


cdef struct Move:
    int node
    int64_t arc  # -1 for no move
    double worth


@cython.final
cdef class Ledger:
    """Holds each pair's deviance at both of its nodes, for the arcs of sorted pairs.

    A pair's worth is the mean of the two, times ``1 + ties[i] + ties[j]``. ``linked``
    has one flag an arc, equal on both arcs of a pair, and `search` changes it in place.
    ``worths(node, candidates, linked)`` is a `Worths`, or any function like one.
    Where just one of a pair's nodes is among any ``hubs``, the other's deviance counts twice.
    """

    cdef const int64_t[::1] starts, edge_of
    cdef const int32_t[::1] neighbours
    cdef const double[::1] ties
    cdef const uint8_t[::1] hubs
    cdef uint8_t[::1] linked, frozen
    cdef bint has_hubs
    cdef object worths, neighbour_array, linked_array
    cdef double[::1] fresh  # one node's new deviances
    cdef double[:, ::1] deviances
    # For each node, the most that dropping and adding one of its pairs could gain. A
    # pair changes only with one of its nodes, whose bound then covers it.
    cdef double[:, ::1] bounds

    def __init__(self, starts, neighbours, edge_of, ties, linked, worths, hubs=None):
        self.starts = starts
        self.neighbours = self.neighbour_array = neighbours
        self.edge_of = edge_of
        self.ties = ties
        self.hubs = np.zeros(len(ties), dtype=np.uint8) if hubs is None else hubs
        self.has_hubs = hubs is not None
        self.linked = self.linked_array = linked
        self.frozen = np.zeros(len(linked), dtype=np.uint8)
        self.worths = worths
        self.fresh = np.empty(len(ties))
        self.deviances = np.zeros((len(neighbours) // 2, 2))
        self.bounds = np.empty((2, len(ties)))
        for node in range(len(ties)):
            self._regress(node)

    cdef int _regress(self, int node) except -1:
        """Renew a node's deviances, one for each of its arcs."""
        cdef int64_t first = self.starts[node]
        cdef int64_t last = self.starts[node + 1]
        cdef const double[::1] given
        cdef const double* fresh = &self.fresh[0]
        cdef int64_t arc
        cdef bint is_second
        self.bounds[0, node] = INFINITY
        self.bounds[1, node] = INFINITY
        if first == last:
            return 0
        PyErr_CheckSignals()
        if isinstance(self.worths, Worths):
            (<Worths>self.worths).fill(
                node, &self.neighbours[first], &self.linked[first], last - first,
                &self.fresh[0],
            )
        else:
            own = self.neighbour_array[first:last], self.linked_array[first:last]
            given = np.ascontiguousarray(self.worths(node, *own), dtype=np.float64)
            if given.shape[0] != last - first:
                raise ValueError("A node needs one deviance for each of its candidates.")
            fresh = &given[0]
        for arc in range(first, last):
            is_second = self.neighbours[arc] < node
            if self.has_hubs and self.hubs[node] != self.hubs[self.neighbours[arc]]:
                if self.hubs[node]:
                    continue
                self.deviances[self.edge_of[arc], not is_second] = fresh[arc - first]
            self.deviances[self.edge_of[arc], is_second] = fresh[arc - first]
        return 0

    cdef int64_t _scan(self, int node, bint adding) noexcept:
        """Make a node's bound exact, and return the arc that reaches it."""
        cdef double half = 0.5 if adding else -0.5
        cdef double best = -INFINITY
        cdef double gain
        cdef int64_t found = -1
        cdef int64_t arc, pair
        for arc in range(self.starts[node], self.starts[node + 1]):
            if self.linked[arc] == adding or self.frozen[arc]:
                continue
            pair = self.edge_of[arc]
            gain = half * (self.deviances[pair, 0] + self.deviances[pair, 1])
            gain *= 1 + (self.ties[node] + self.ties[self.neighbours[arc]])
            if gain > best:
                best = gain
                found = arc
        self.bounds[adding, node] = best
        return found

    cdef Move _best(self, bint adding, double least_gain) noexcept:
        """Return the move that gains most, if that is more than the least.

        Adding a pair gains its worth, and dropping it gains minus that.
        """
        cdef const double* bounds = &self.bounds[adding, 0]
        cdef int scanned = -1
        cdef int64_t arc = -1
        cdef int node, k
        cdef double gain
        while True:
            node = 0
            gain = bounds[0]
            for k in range(self.bounds.shape[1]):
                if bounds[k] > gain:
                    node = k
                    gain = bounds[k]
            if not gain > least_gain:
                return Move(0, -1, 0)
            if scanned >= 0 and bounds[scanned] == gain:
                return Move(scanned, arc, gain if adding else -gain)
            arc = self._scan(node, adding)
            scanned = node

    cdef int64_t _reverse(self, int node, int64_t arc) noexcept:
        """Return the other arc of the same pair."""
        cdef int64_t back = self.starts[self.neighbours[arc]]
        while self.neighbours[back] != node:
            back += 1
        return back

    def search(self, prices):
        """Drop the edge furthest below its price, or else add the pair furthest above.

        ``prices(n)`` returns those of the first n edges. Return a row for the start and
        for each step: the sum of prices less worths, the edges, the worth and the price.
        """
        cdef int64_t n_pairs = self.deviances.shape[0]
        cdef int64_t n_edges = np.count_nonzero(self.linked_array) // 2
        cdef const double[::1] costs = np.empty(0)
        cdef int64_t back, following, n_prices = FIRST_PRICES
        cdef double cost, score = 0
        cdef bint adding
        cdef Move move
        cdef int other
        steps = [score, n_edges, NAN, NAN]
        # A graph's key is the exclusive or of the hashes of the pairs that changed.
        key = 0
        visited = {key}
        while n_pairs:
            following = min(n_edges + 1, n_pairs)
            if following > costs.shape[0]:
                while n_prices < following:
                    n_prices *= 4
                costs = prices(min(n_prices, n_pairs))
            cost = costs[max(n_edges - 1, 0)]
            move = self._best(False, -cost)
            adding = move.arc < 0
            if adding:
                cost = costs[following - 1]
                move = self._best(True, cost)
            if move.arc < 0:
                break
            other = self.neighbours[move.arc]
            back = self._reverse(move.node, move.arc)
            next_key = key ^ hash((min(move.node, other), max(move.node, other)))
            if next_key in visited:
                # A pair whose two tests disagree is left out, and the search goes on.
                self.frozen[move.arc] = self.frozen[back] = True
                if adding:
                    continue
            key = next_key
            visited.add(key)
            self.linked[move.arc] = self.linked[back] = adding
            # Only the pair's two nodes need new regressions.
            self._regress(move.node)
            self._regress(other)
            n_edges += 1 if adding else -1
            if isfinite(move.worth):
                score -= fabs(move.worth - cost)
            steps += [score, <double>n_edges, move.worth, cost]
        return np.array(steps, dtype=np.float64).reshape(-1, 4)
