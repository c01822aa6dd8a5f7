"""Loopy belief propagation among nodes with any numbers of levels.

Messages are logarithms whose largest entry is 0, and -inf rules a level out. Each edge
keeps the message to its first node, and after it the message to its second.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, exp, fabs, log
from libc.stdint cimport int32_t, int64_t

from .logs cimport largest_log
from .signals cimport allow_interrupt

# A smaller sum of products may have lost terms to underflow, and is redone in logs.
cdef double LEAST_SUM = 1e-250
# Around a loop of hard constraints, messages can fall for ever. They stop here, so that
# -inf is always a proof; and a level of a lower log-belief than this may go on falling.
cdef double FLOOR = -1e100
cdef double NEGLIGIBLE = -50
# A node sends again once its messages have moved by this share of the tolerance.
cdef double STALE_SHARE = 0.1

cdef enum:
    # An exponential and a logarithm, in multiply-adds.
    LEVEL_WORK = 40


cdef inline double _log_sum(const double* x, Py_ssize_t n) noexcept nogil:
    cdef double peak = largest_log(x, n)
    cdef double total = 0
    cdef Py_ssize_t a
    if peak == -INFINITY:
        return peak
    for a in range(n):
        total += exp(x[a] - peak)
    return peak + log(total)


@cython.final
cdef class Propagation:
    """The messages of one model, from uniform ones. No cell of a table may exceed 0."""

    cdef const int64_t[::1] cell_starts, table_starts, arc_starts, edge_of, slots
    cdef const int32_t[::1] neighbours
    cdef const int64_t[:, ::1] edges
    cdef const double[::1] own, tables, factors
    cdef double[::1] messages
    # In the layout of the messages: a node's field without the message in that place.
    cdef double[::1] cavities
    cdef double[::1] fields   # each node's log-beliefs, whose largest is 0
    cdef double[::1] pending  # how far a node's messages have moved since it last sent
    cdef double[::1] chances, fresh, terms  # work space
    cdef double work
    #: True once some node has no level left, which proves that no state is allowed.
    cdef readonly bint contradicted

    def __init__(self, cell_starts, own, edges, tables, table_starts, arcs):
        self.cell_starts = cell_starts
        self.own = own
        self.edges = np.ascontiguousarray(edges)
        self.tables = tables
        self.factors = np.exp(tables)
        self.table_starts = table_starts
        self.arc_starts, self.neighbours, self.edge_of = arcs
        n_levels = np.diff(cell_starts)
        sizes = n_levels[edges].sum(axis=1)
        self.slots = np.cumsum(sizes) - sizes
        self.messages = np.zeros(sizes.sum())
        self.cavities = np.zeros(sizes.sum())
        self.fields = np.zeros(len(own))
        self.pending = np.full(len(n_levels), np.inf)
        self.chances, self.fresh, self.terms = np.empty((3, n_levels.max()))

    cdef inline Py_ssize_t _width(self, Py_ssize_t node) noexcept nogil:
        return self.cell_starts[node + 1] - self.cell_starts[node]

    cdef inline int64_t _slot(self, int64_t edge, Py_ssize_t node) noexcept nogil:
        """Where an edge's message to one of its nodes begins."""
        cdef Py_ssize_t first = self.edges[edge, 0]
        return self.slots[edge] + (0 if node == first else self._width(first))

    cdef double _gather(self, Py_ssize_t i) noexcept nogil:
        """Renew a node's field and cavities; return what was taken from the field.

        A cavity is the sum of the messages before it and after it. Subtracting one from
        the whole would fail on -inf.
        """
        cdef Py_ssize_t k = self._width(i)
        cdef double* field = &self.fields[self.cell_starts[i]]
        cdef double* later = &self.terms[0]
        cdef int64_t arc, slot
        cdef Py_ssize_t a
        for a in range(k):
            field[a] = self.own[self.cell_starts[i] + a]
            later[a] = 0
        for arc in range(self.arc_starts[i], self.arc_starts[i + 1]):
            slot = self._slot(self.edge_of[arc], i)
            for a in range(k):
                self.cavities[slot + a] = field[a]
                field[a] += self.messages[slot + a]
        for arc in range(self.arc_starts[i + 1] - 1, self.arc_starts[i] - 1, -1):
            slot = self._slot(self.edge_of[arc], i)
            for a in range(k):
                self.cavities[slot + a] += later[a]
                later[a] += self.messages[slot + a]
        cdef double peak = largest_log(field, k)
        if peak == -INFINITY:
            self.contradicted = True
        for a in range(k):
            field[a] -= peak
        return peak

    cdef void _sum_out(self, Py_ssize_t i, Py_ssize_t j, int64_t edge) noexcept nogil:
        """Put the undamped message from i to j in ``fresh``, up to a constant."""
        cdef Py_ssize_t k = self._width(i)
        cdef Py_ssize_t m = self._width(j)
        cdef Py_ssize_t step_i = m if i < j else 1
        cdef Py_ssize_t step_j = 1 if i < j else k
        cdef const double* cavity = &self.cavities[self._slot(edge, i)]
        cdef const double* factors = &self.factors[self.table_starts[edge]]
        cdef const double* table = &self.tables[self.table_starts[edge]]
        cdef double* chances = &self.chances[0]
        cdef double peak = largest_log(cavity, k)
        cdef double total
        cdef Py_ssize_t a, b
        for a in range(k):
            chances[a] = exp(cavity[a] - peak)
        for b in range(m):
            total = 0
            for a in range(k):
                total += chances[a] * factors[a * step_i + b * step_j]
            if total > LEAST_SUM:
                self.fresh[b] = log(total)
                continue
            for a in range(k):
                self.terms[a] = cavity[a] - peak + table[a * step_i + b * step_j]
            self.fresh[b] = _log_sum(&self.terms[0], k)
        self.work += (k + LEVEL_WORK) * m

    cdef double _send(self, Py_ssize_t i, int64_t arc, double damping) noexcept nogil:
        """Renew one message; return how far it was from its undamped value."""
        cdef Py_ssize_t j = self.neighbours[arc]
        cdef Py_ssize_t m = self._width(j)
        cdef double* message = &self.messages[self._slot(self.edge_of[arc], j)]
        cdef const double* belief = &self.fields[self.cell_starts[j]]
        cdef double change = 0
        cdef double value
        cdef Py_ssize_t b
        self._sum_out(i, j, self.edge_of[arc])
        cdef double peak = largest_log(&self.fresh[0], m)
        if peak == -INFINITY:
            self.contradicted = True
            return 0
        for b in range(m):
            value = self.fresh[b] - peak
            if value == -INFINITY:
                change = max(change, <double>(message[b] > -INFINITY))
                message[b] = value
                continue
            value = max(value, FLOOR)
            if value > message[b] or belief[b] > NEGLIGIBLE:
                change = max(change, fabs(value - message[b]))
            message[b] = damping * message[b] + (1 - damping) * value
        self.pending[j] += change
        return change

    def run(self, double damping, Py_ssize_t max_iter, double tol):
        """Sweep up and down the nodes in turn; return the last sweep's largest change."""
        cdef Py_ssize_t n = self.pending.shape[0]
        cdef double change = INFINITY
        cdef double sent
        cdef Py_ssize_t sweep, t, i
        cdef int64_t arc
        with nogil:
            for sweep in range(max_iter):
                change = 0
                for t in range(n):
                    i = n - 1 - t if sweep % 2 else t
                    if self.pending[i] <= STALE_SHARE * tol:
                        continue
                    self._gather(i)
                    sent = 0
                    for arc in range(self.arc_starts[i], self.arc_starts[i + 1]):
                        if not self.contradicted:
                            sent = max(sent, self._send(i, arc, damping))
                    # Damping leaves part of the way for the next sweep.
                    self.pending[i] = damping * sent
                    change = max(change, sent)
                    allow_interrupt(&self.work)
                if change <= tol or self.contradicted:
                    break
        return change

    def beliefs(self, double[::1] pairs):
        """Return the nodes' beliefs and the Bethe log Z; fill ``pairs`` unless empty.

        That log Z is the sum of the edges' log normalisers, less each node's own once
        for every edge after its first.
        """
        result = np.empty(self.own.shape[0])
        cdef double[::1] nodes = result
        cdef double[::1] scores = np.empty(self._largest_table())
        cdef double log_z = 0
        cdef double peak, log_total
        cdef const double* first
        cdef const double* second
        cdef Py_ssize_t filled = 0
        cdef Py_ssize_t i, j, e, a, b, k, m
        with nogil:
            for i in range(self.pending.shape[0]):
                peak = self._gather(i)
                log_total = _log_sum(&self.fields[self.cell_starts[i]], self._width(i))
                log_z += (1 - self.arc_starts[i + 1] + self.arc_starts[i]) * (peak + log_total)
                for a in range(self.cell_starts[i], self.cell_starts[i + 1]):
                    nodes[a] = exp(self.fields[a] - log_total)
            for e in range(self.edges.shape[0]):
                i = self.edges[e, 0]
                j = self.edges[e, 1]
                k = self._width(i)
                m = self._width(j)
                first = &self.cavities[self.slots[e]]
                second = first + k
                for a in range(k):
                    for b in range(m):
                        scores[a * m + b] = (
                            first[a] + second[b] + self.tables[self.table_starts[e] + a * m + b]
                        )
                log_total = _log_sum(&scores[0], k * m)
                if log_total == -INFINITY:
                    self.contradicted = True
                log_z += log_total
                if pairs.shape[0]:
                    for a in range(k * m):
                        pairs[filled + a] = exp(scores[a] - log_total)
                    filled += k * m
                self.work += LEVEL_WORK * k * m
                allow_interrupt(&self.work)
        return result, log_z

    def _largest_table(self):
        return np.diff(self.cell_starts)[np.asarray(self.edges)].prod(axis=1).max(initial=1)
