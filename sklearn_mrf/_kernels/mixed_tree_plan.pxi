# The steps of a mixed junction tree, from the graph and the numbers of levels alone.


cdef int plan_tree(
    const Discrete* model, double max_cells, Arena* arena, Tree* tree
) except -1 nogil:
    """Choose an order, and list its steps if their cliques stay within ``max_cells``."""
    cdef int n = model.graph.n
    cdef int32_t* order = take_int32(arena, n)
    cdef int max_width = min(<int>log2(max_cells + 1) + 1, <int>MAX_WIDTH)
    cdef Cost cost = choose_weighted_order(
        &model.graph, model.levels, max_width, max_cells, order
    )
    cdef int t
    if cost.entries < 0:
        with gil:
            raise MemoryError
    tree[0] = Tree(cost.width, cost.entries, 0, NULL, NULL)
    if cost.entries > max_cells or cost.width > MAX_WIDTH:
        return 0
    tree.steps = <Step*>take(arena, n, sizeof(Step))
    tree.position = take_int32(arena, n)
    for t in range(n):
        tree.position[order[t]] = t
        tree.steps[t].node = order[t]
        tree.steps[t].first_child = -1
    _link_steps(model, tree, take_int32(arena, <size_t>n * cost.width))
    return 0


cdef inline void _add_member(Step* step, int32_t member) noexcept nogil:
    cdef int at = 0
    cdef int k
    while at < step.size and step.members[at] < member:
        at += 1
    if at == step.size or step.members[at] != member:
        for k in range(step.size, at, -1):
            step.members[k] = step.members[k - 1]
        step.members[at] = member
        step.size += 1


cdef void _link_steps(const Discrete* model, Tree* tree, int32_t* members) noexcept nogil:
    """Find each separator: the node's later neighbours, and what its children pass on."""
    cdef const Graph* graph = &model.graph
    cdef Step* steps = tree.steps
    cdef Step* step
    cdef int64_t k, received
    cdef int64_t offset = 0
    cdef int64_t most_received = 0
    cdef int t, child
    for t in range(graph.n):
        step = &steps[t]
        step.members = members
        received = 0
        child = step.first_child
        while child >= 0:
            for k in range(1, steps[child].size):
                _add_member(step, steps[child].members[k])
            received += steps[child].entries
            child = steps[child].sibling
        for k in range(graph.starts[step.node], graph.starts[step.node + 1]):
            if tree.position[graph.neighbours[k]] > t:
                _add_member(step, tree.position[graph.neighbours[k]])
        step.offset = offset
        step.entries = 1
        for k in range(step.size):
            step.entries *= model.levels[steps[step.members[k]].node]
        if step.size:
            step.sibling = steps[step.members[0]].first_child
            steps[step.members[0]].first_child = t
        offset += step.entries
        members += step.size
        most_received = max(most_received, received)
    tree.entries = offset + most_received
