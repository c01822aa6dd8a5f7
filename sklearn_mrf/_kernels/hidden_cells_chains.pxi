# Gibbs chains over one row's gaps, for hidden_cells.pyx.

cdef extern from "hidden_cells.h" nogil:
    enum: MOST_DRAWS

    ctypedef struct Network:
        ptrdiff_t n
        const int64_t* starts
        const int32_t* neighbours
        const float* weights
        const float* biases

    void sweep(const Network* network, float* state, LaneRandom* random, uint64_t* sites)
    void tempered_sweep(
        const Network* network, const float* pull, float beta, float* state,
        LaneRandom* random, double* potential,
    )
    void stratified_sweep(
        const Network* network, float* state, int n_draws, LaneRandom* random,
        uint64_t* shuffles,
    )

cdef enum:
    MOST_SWEEPS = 100  # to forget the start, where nothing bounds the time that it takes
    COOLING_PERIOD = 10  # one sweep in this many raises the couplings from zero
    EVEN_SWEEPS = 2  # the second evens out the noise that reached a cell from the others
    PADDING = 4  # the kernels take a node's arcs this many at a time

# Chains have forgotten their start once it can change a cell with only this chance.
cdef double FORGOTTEN = 1e-3


@cython.final
cdef class _Chains:
    """Work space for the chains of one row at a time."""

    cdef Network net
    cdef int64_t[::1] starts
    cdef int32_t[::1] neighbours
    cdef float[::1] weights, biases, state
    cdef LaneRandom random
    cdef uint64_t shuffles
    cdef int n_draws
    #: The most that all the other gaps can together change one gap's chance.
    cdef double influence

    def __init__(self, n_nodes, n_arcs, n_draws):
        self.n_draws = n_draws
        self.starts = np.zeros(n_nodes + 1, dtype=np.int64)
        self.neighbours = np.empty(n_arcs + PADDING * n_nodes, dtype=np.int32)
        self.weights = np.empty(n_arcs + PADDING * n_nodes, dtype=np.float32)
        self.biases = np.empty(n_nodes, dtype=np.float32)
        self.state = np.zeros(n_nodes * MOST_DRAWS, dtype=np.float32)
        self.net = Network(
            0, &self.starts[0], &self.neighbours[0], &self.weights[0], &self.biases[0]
        )

    cdef void open(
        self, const Graph* graph, const int64_t* edge_of, const double* weights,
        const double* biases, uint64_t seed,
    ) noexcept nogil:
        """Take the model of a row's gaps."""
        cdef int64_t k, filled = 0
        cdef double pull
        cdef int i
        self.net.n = graph.n
        self.influence = 0
        for i in range(graph.n):
            pull = 0
            for k in range(graph.starts[i], graph.starts[i + 1]):
                self.neighbours[filled] = graph.neighbours[k]
                self.weights[filled] = <float>weights[edge_of[k]]
                pull += fabs(weights[edge_of[k]])
                filled += 1
            while filled % PADDING:
                self.neighbours[filled] = i
                self.weights[filled] = 0
                filled += 1
            self.starts[i + 1] = filled
            self.biases[i] = <float>biases[i]
            self.influence = max(self.influence, pull / 4)  # a sigmoid's steepest slope
        seed_lanes(&self.random, substream(seed, 1))
        self.shuffles = substream(seed, 2)

    cdef inline float* cell(self, int draw, int node) noexcept nogil:
        return &self.state[(draw // LANES * self.net.n + node) * LANES + draw % LANES]

    cdef int sweeps_needed(self) noexcept nogil:
        """Return the sweeps after which the start is forgotten, by Dobrushin's bound."""
        if self.influence >= 1:
            return MOST_SWEEPS
        if self.influence <= FORGOTTEN:
            return 1
        return <int>min(ceil(log(FORGOTTEN) / log(self.influence)), <double>MOST_SWEEPS)

    cdef void burn_in(self, uint64_t seed) noexcept nogil:
        """Run each chain, cooling it in at first so that fewer are trapped."""
        cdef int t, first = 0, n_sweeps = self.sweeps_needed()
        cdef int n_cooling = n_sweeps // COOLING_PERIOD
        cdef double potentials[LANES]
        cdef LaneRandom random
        cdef float* block
        memset(potentials, 0, sizeof(potentials))
        while first < self.n_draws:
            block = self.cell(first, 0)
            memset(block, 0, self.net.n * LANES * sizeof(float))
            for t in range(n_sweeps):
                # Seeded from the end, so that a longer run meets the same last noise.
                seed_lanes(&random, substream(substream(seed, first), n_sweeps - t))
                if t < n_cooling:
                    tempered_sweep(
                        &self.net, NULL, <float>t / n_cooling, block, &random, potentials
                    )
                else:
                    sweep(&self.net, block, &random, NULL)
            first += LANES

    cdef void even_out(self) noexcept nogil:
        """Take the last sweeps, which keep the draws' law and steady their means."""
        cdef int _
        for _ in range(EVEN_SWEEPS):
            stratified_sweep(
                &self.net, &self.state[0], self.n_draws, &self.random, &self.shuffles
            )
