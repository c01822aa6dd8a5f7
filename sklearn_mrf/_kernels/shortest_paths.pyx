"""Shortest paths from every node: Dijkstra's search, and Brandes's sums over it."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from .signals cimport allow_interrupt

cdef enum:
    NONE = -1
    SETTLE_WORK = 100  # multiply-adds' worth of time to pass a node through the heap


cdef struct Arc:
    double length
    int64_t head


cdef struct Entry:
    double distance
    int64_t node


cdef struct Link:
    # A node just before another on a shortest path, and that other's previous link.
    int64_t parent
    int64_t next


cdef struct Search:
    const int64_t* starts  # node i owns the arcs from starts[i] up to starts[i + 1]
    const Arc* arcs
    double* distances
    double* n_paths
    double* dependencies
    int64_t* last_link
    Link* links
    int64_t* order   # the nodes as they were settled, nearest first
    Entry* heap
    int64_t* places  # each node's place in the heap, or NONE


def path_sums(const int64_t[:, ::1] edges, const double[::1] lengths, Py_ssize_t n_nodes):
    """Return each node's component size, summed distance within it, and betweenness.

    Lengths must be positive, with finite sums. Betweenness counts ordered pairs, and
    paths whose lengths are equal in floating point share their pair.
    """
    sums = np.zeros((3, n_nodes))
    if edges.shape[0] == 0:
        sums[0] = 1
        return sums
    cdef double[:, ::1] out = sums
    cdef Py_ssize_t n_arcs = 2 * edges.shape[0]
    cdef double[:, ::1] reals = np.zeros((3, n_nodes))
    cdef int64_t[:, ::1] integers = np.zeros((4, n_nodes + 1), dtype=np.int64)
    # An arc, a link and an entry of the heap each take two words.
    cdef int64_t[:, ::1] records = np.empty((2 * n_arcs + n_nodes, 2), dtype=np.int64)
    cdef Search search = Search(
        starts=&integers[0, 0],
        arcs=<Arc*>&records[0, 0],
        distances=&reals[0, 0],
        n_paths=&reals[1, 0],
        dependencies=&reals[2, 0],
        last_link=&integers[1, 0],
        links=<Link*>&records[n_arcs, 0],
        order=&integers[2, 0],
        heap=<Entry*>&records[2 * n_arcs, 0],
        places=&integers[3, 0],
    )
    cdef Py_ssize_t source, n_reached
    cdef double work = 0
    with nogil:
        _list_arcs(edges, lengths, n_nodes, &integers[0, 0], <Arc*>&records[0, 0])
        for source in range(n_nodes):
            search.distances[source] = INFINITY
            search.places[source] = NONE
        for source in range(n_nodes):
            n_reached = _settle_all(&search, source)
            out[0, source] = n_reached
            out[1, source] = _accumulate(&search, n_reached, &out[2, 0])
            work += n_reached * (<double>SETTLE_WORK + <double>n_arcs / n_nodes)
            allow_interrupt(&work)
    return sums


cdef void _list_arcs(
    const int64_t[:, ::1] edges,
    const double[::1] lengths,
    Py_ssize_t n_nodes,
    int64_t* starts,
    Arc* arcs,
) noexcept nogil:
    """Sort both directions of each edge by their tails. ``starts`` comes as zeros."""
    cdef Py_ssize_t edge, side, node
    for edge in range(edges.shape[0]):
        starts[edges[edge, 0]] += 1
        starts[edges[edge, 1]] += 1
    for node in range(n_nodes):
        starts[node + 1] += starts[node]
    # Each node's arcs are filled in from their end, which leaves their start.
    for edge in range(edges.shape[0]):
        for side in range(2):
            node = edges[edge, side]
            starts[node] -= 1
            arcs[starts[node]] = Arc(lengths[edge], edges[edge, 1 - side])


cdef Py_ssize_t _settle_all(Search* search, int64_t source) noexcept nogil:
    """Find and count the shortest paths from a source; return how many nodes it reaches."""
    cdef double* distances = search.distances
    cdef const Arc* arcs = search.arcs
    cdef Py_ssize_t n_waiting = 1
    cdef Py_ssize_t n_settled = 0
    cdef Py_ssize_t n_links = 0
    cdef int64_t node, head, k
    cdef double here, there
    distances[source] = 0
    search.n_paths[source] = 1
    search.last_link[source] = NONE
    search.heap[0] = Entry(0, source)
    while n_waiting:
        n_waiting -= 1
        node = _pop(search, n_waiting)
        search.order[n_settled] = node
        n_settled += 1
        here = distances[node]
        for k in range(search.starts[node], search.starts[node + 1]):
            head = arcs[k].head
            there = here + arcs[k].length
            if there > distances[head]:
                continue
            if there < distances[head]:
                if search.places[head] == NONE:
                    search.places[head] = n_waiting
                    n_waiting += 1
                _sift_up(search, search.places[head], Entry(there, head))
                distances[head] = there
                search.n_paths[head] = 0
                search.last_link[head] = NONE
            elif search.places[head] == NONE:
                # It is settled, and ties only because the arc is lost in rounding.
                continue
            search.n_paths[head] += search.n_paths[node]
            search.links[n_links] = Link(node, search.last_link[head])
            search.last_link[head] = n_links
            n_links += 1
    return n_settled


cdef double _accumulate(Search* search, Py_ssize_t n_reached, double* betweenness) noexcept nogil:
    """Add a source's paths to the betweenness, and return its summed distances.

    A node's dependency is the share of those paths that pass through it: over its
    children c, the sum of (its paths / c's paths) (1 + c's dependency). The nodes are
    left ready for the next source.
    """
    cdef double total = 0
    cdef double share
    cdef int64_t node, link, parent
    cdef Py_ssize_t k
    for k in range(n_reached - 1, -1, -1):
        node = search.order[k]
        share = (1 + search.dependencies[node]) / search.n_paths[node]
        link = search.last_link[node]
        while link != NONE:
            parent = search.links[link].parent
            search.dependencies[parent] += search.n_paths[parent] * share
            link = search.links[link].next
        if k > 0:
            betweenness[node] += search.dependencies[node]
        total += search.distances[node]
        search.distances[node] = INFINITY
        search.dependencies[node] = 0
    return total


cdef inline void _put(Search* search, Py_ssize_t place, Entry entry) noexcept nogil:
    search.heap[place] = entry
    search.places[entry.node] = place


cdef inline void _sift_up(Search* search, Py_ssize_t place, Entry entry) noexcept nogil:
    """Put an entry at this place of the heap, or as far above it as it belongs."""
    cdef Py_ssize_t above
    while place > 0:
        above = (place - 1) >> 1
        if search.heap[above].distance <= entry.distance:
            break
        _put(search, place, search.heap[above])
        place = above
    _put(search, place, entry)


cdef inline int64_t _pop(Search* search, Py_ssize_t n_left) noexcept nogil:
    """Remove the nearest node from a heap of ``n_left + 1``, and return it."""
    cdef Entry* heap = search.heap
    cdef int64_t nearest = heap[0].node
    cdef Py_ssize_t place = 0
    cdef Py_ssize_t child = 1
    # The hole sinks to the bottom, with no branch to mispredict, and the last entry
    # rises from there.
    while child < n_left:
        child += heap[child + 1].distance < heap[child].distance
        _put(search, place, heap[child])
        place = child
        child = 2 * place + 1
    if place < n_left:
        _sift_up(search, place, heap[n_left])
    search.places[nearest] = NONE
    return nearest
