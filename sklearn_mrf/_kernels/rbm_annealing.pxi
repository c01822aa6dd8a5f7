# Annealed importance sampling in a two-layer model, for rbm.pyx.

cdef extern from "rbm_annealing.h" nogil:
    enum: GROUP, PATTERNS, TILE

    ctypedef struct Layer:
        ptrdiff_t n
        ptrdiff_t width
        const float* table
        const float* biases
        const float* log_odds
        float* state
        float* sent
        int32_t* patterns

    void send(const Layer* layer)
    void draw_layer(
        const Layer* layer, const Layer* other, const int64_t* chosen, float beta,
        LaneRandom* random, double* potentials,
    )


def _padded(array, multiple):
    """Return single-precision rows, with zeros up to a multiple of this length."""
    rows = np.atleast_2d(array)
    return np.pad(rows, [(0, 0), (0, -rows.shape[1] % multiple)]).astype(np.float32, "C")


cdef class LayerTables:
    """A layer's biases, its log-odds in each base, and sums of its groups' weights.

    ``weights`` has a row for each of its units, and a column for each of the other's.
    """

    cdef const float[:, ::1] biases, log_odds
    cdef const float[:, :, ::1] table
    cdef ptrdiff_t width

    def __init__(self, weights, biases, log_odds):
        self.biases = _padded(biases, LANES)
        self.log_odds = _padded(log_odds, LANES)
        outputs = np.hstack([_padded(weights, LANES), _padded(log_odds.T, LANES)])
        self.width = outputs.shape[1]
        outputs = _padded(outputs, TILE)
        n_tiles = outputs.shape[1] // TILE
        members = _padded(outputs.T, LANES).T.reshape(GROUP, -1, n_tiles, TILE)
        table = aligned_zeros((n_tiles, members.shape[1], PATTERNS, TILE))
        for bit, member in enumerate(members):
            added = member.transpose(1, 0, 2)[:, :, None]
            table[:, :, 2**bit : 2 ** (bit + 1)] = table[:, :, : 2**bit] + added
        self.table = table.reshape(n_tiles, -1, TILE)


cdef class _LayerChains:
    """One layer of a block of chains."""

    cdef Layer layer
    cdef object states, sent, patterns

    def __init__(self, LayerTables tables, states):
        self.states = _padded(states, LANES)
        self.sent = aligned_zeros((LANES, tables.width))
        self.patterns = np.empty(self.states.size // GROUP, dtype=np.int32)
        cdef float[:, ::1] state = self.states, sent = self.sent
        cdef int32_t[::1] patterns = self.patterns
        self.layer = Layer(
            state.shape[1], tables.width, &tables.table[0, 0, 0],
            &tables.biases[0, 0], &tables.log_odds[0, 0], &state[0, 0], &sent[0, 0],
            &patterns[0],
        )
        send(&self.layer)


cdef inline float* _scores(const Layer* layer, const Layer* other, int lane) noexcept nogil:
    """Return a layer's part in a chain's score under each base."""
    return layer.sent + lane * layer.width + other.n


def anneal(
    LayerTables visible_tables,
    LayerTables hidden_tables,
    states,
    ptrdiff_t n_visible,
    const double[::1] constants,
    const double[::1] betas,
    double[::1] potentials,
    double[::1] log_weights,
    uint64_t seed,
):
    """Do as ``gibbs.Sweeper.anneal`` does, for one block with a row of states a chain."""
    cdef _LayerChains lower = _LayerChains(visible_tables, states[:, :n_visible])
    cdef _LayerChains upper = _LayerChains(hidden_tables, states[:, n_visible:])
    cdef const Layer* visible = &lower.layer
    cdef const Layer* hidden = &upper.layer
    cdef ptrdiff_t n_components = constants.shape[0]
    cdef double[:, ::1] work = np.empty((2, n_components * LANES))
    cdef double* scores = &work[0, 0]
    cdef double* running = &work[1, 0]
    cdef Mixture mixture = Mixture(n_components, NULL, NULL)
    cdef int64_t[::1] chosen = np.zeros(LANES, dtype=np.int64)
    cdef LaneRandom random
    cdef ptrdiff_t t, k
    cdef int lane
    seed_lanes(&random, seed)
    with nogil:
        for t in range(1, betas.shape[0]):
            for lane in range(LANES):
                log_weights[lane] += (betas[t] - betas[t - 1]) * potentials[lane]
                for k in range(n_components):
                    scores[k * LANES + lane] = (
                        constants[k]
                        + _scores(visible, hidden, lane)[k]
                        + _scores(hidden, visible, lane)[k]
                    )
            add_log_sum(scores, n_components, 1 - betas[t - 1], -1, running, &log_weights[0])
            add_log_sum(scores, n_components, 1 - betas[t], 1, running, &log_weights[0])
            draw_components(&mixture, running, 0, &random, &chosen[0], NULL)
            draw_layer(visible, hidden, &chosen[0], betas[t], &random, &potentials[0])
            send(visible)
            draw_layer(hidden, visible, &chosen[0], betas[t], &random, &potentials[0])
            send(hidden)
    states[:, :n_visible] = lower.states[:, :n_visible]
    states[:, n_visible:] = upper.states[:, : states.shape[1] - n_visible]
