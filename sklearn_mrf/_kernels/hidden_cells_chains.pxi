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
    MOST_TRIALS = 12  # sweeps in which chains from opposite starts may come to agree
    FEW_CELLS = 4  # they agree when they differ in only so many, over all the lanes
    MOST_SWEEPS = 100  # to forget the start, where they do not
    COOLING_PERIOD = 10  # one sweep in this many raises the couplings from zero
    EVEN_SWEEPS = 2  # the second evens out the noise that reached a cell from the others
    PADDING = 4  # the kernels take a node's arcs this many at a time

# A block's burn-in has the stream of its first draw's number, which is none of these.
cdef enum:
    NOISE_STREAM = 1
    SHUFFLE_STREAM = 2
    TRIAL_STREAM = 3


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
        cdef int i
        self.net.n = graph.n
        for i in range(graph.n):
            for k in range(graph.starts[i], graph.starts[i + 1]):
                self.neighbours[filled] = graph.neighbours[k]
                self.weights[filled] = <float>weights[edge_of[k]]
                filled += 1
            while filled % PADDING:
                self.neighbours[filled] = i
                self.weights[filled] = 0
                filled += 1
            self.starts[i + 1] = filled
            self.biases[i] = <float>biases[i]
        seed_lanes(&self.random, substream(seed, NOISE_STREAM))
        self.shuffles = substream(seed, SHUFFLE_STREAM)

    cdef inline float* cell(self, int draw, int node) noexcept nogil:
        return &self.state[(draw // LANES * self.net.n + node) * LANES + draw % LANES]

    cdef int sweeps_needed(self, uint64_t seed) noexcept nogil:
        """Return twice the sweeps in which the same noise brings two starts together."""
        cdef float* low = self.cell(0, 0)
        cdef float* high = self.cell(LANES, 0)
        cdef int t, k, n_apart, size = self.net.n * LANES
        cdef LaneRandom random, same
        seed_lanes(&random, substream(seed, TRIAL_STREAM))
        same = random
        for k in range(size):
            low[k] = 0
            high[k] = 1
        for t in range(1, MOST_TRIALS + 1):
            sweep(&self.net, low, &random, NULL)
            sweep(&self.net, high, &same, NULL)
            n_apart = 0
            for k in range(size):
                n_apart += low[k] != high[k]
            if n_apart <= FEW_CELLS:
                return 2 * t
        return MOST_SWEEPS

    cdef void burn_in(self, int n_sweeps, uint64_t seed) noexcept nogil:
        """Run each chain, cooling it in at first so that fewer are trapped."""
        cdef int t, first = 0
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
