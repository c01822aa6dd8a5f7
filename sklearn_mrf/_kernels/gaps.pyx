"""The systems that a normal's rows pose for their unobserved cells.

With U unobserved, each row needs the inverse of ``K_UU``. A row with the same gaps as
the one before it shares that one's inverse.
"""

import numpy as np

cimport cython
from libc.math cimport log, sqrt
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memcpy
from scipy.linalg.cython_blas cimport dgemm
from scipy.linalg.cython_lapack cimport dpotrf, dpotri

from .signals cimport allow_interrupt


cdef extern from "small.h" nogil:
    double dot_of(const double* x, const double* y, int n)
    void subtract_products(const double* x, const double* y, int n_rows, int n, double* out)
    double invert_small(double* A, int n, int width)

cdef extern from "columns.h" nogil:
    void deviate_row(
        const double* x, ptrdiff_t p, double factor, const double* centre, double* out
    )

cdef enum:
    SMALL = 48  # past this size, LAPACK's blocked loops are the faster
    BATCH = 32  # rows whose products are summed in one call

# An odd multiplier, so that a pattern's key depends on every one of its gaps.
cdef uint64_t MIXER = 0x9E3779B97F4A7C15


@cython.final
cdef class _Pattern:
    """One set of unobserved cells, and their covariance given the others."""

    cdef const double[:, ::1] K
    cdef int32_t[::1] columns, others
    cdef double[::1] pull, diagonal
    cdef int size, width, n_others
    cdef double[::1] covariance  # in rows that are ``width`` apart
    cdef double log_det          # of K_UU
    cdef double[:, ::1] links, products

    def __init__(self, K, int most, bint with_variances):
        self.K = K
        self.columns = np.empty(len(K) + 1, dtype=np.int32)
        self.others = np.empty(len(K) + 1, dtype=np.int32)
        self.pull = np.empty(most + 1)
        self.size = -1
        self.covariance = np.empty((most + 1) * <ptrdiff_t>(most + 4))
        if with_variances:
            self.diagonal = np.diagonal(K).copy()
            self.links = np.empty((most + 1, len(K)))
            self.products = np.empty((most + 1, len(K)))

    cdef bint is_that_of(self, const double* row) noexcept nogil:
        """Return whether a row has these gaps. They are listed in ``others`` anyway."""
        cdef int32_t* others = &self.others[0]
        cdef int j, size = 0
        for j in range(self.K.shape[0]):
            others[size] = j
            size += row[j] != row[j]
        self.n_others = size
        return size == self.size and not memcmp(others, &self.columns[0], size * sizeof(int32_t))

    cdef void solve(self) noexcept nogil:
        """Take on the gaps of the row that was last compared."""
        cdef int size = self.n_others
        memcpy(&self.columns[0], &self.others[0], size * sizeof(int32_t))
        self.size = size
        self.width = (size + 3) // 4 * 4
        if size <= SMALL or not self._invert_large():
            self._gather()
            self.log_det = invert_small(&self.covariance[0], size, self.width)

    cdef void _gather(self) noexcept nogil:
        cdef const double* source
        cdef double* row
        cdef int a, b
        for a in range(self.size):
            source = &self.K[self.columns[a], 0]
            row = &self.covariance[<ptrdiff_t>a * self.width]
            for b in range(self.size):
                row[b] = source[self.columns[b]]
            for b in range(self.size, self.width):
                row[b] = 0

    cdef bint _invert_large(self) noexcept nogil:
        """Return False if rounding has left the block without a Cholesky factor."""
        cdef double* C = &self.covariance[0]
        cdef ptrdiff_t a, b
        cdef int info
        self._gather()
        dpotrf("U", &self.size, C, &self.width, &info)
        if info:
            return False
        self.log_det = 0
        for a in range(self.size):
            self.log_det += 2 * log(C[a * self.width + a])
        dpotri("U", &self.size, C, &self.width, &info)
        for a in range(self.size):
            for b in range(a):
                C[b * self.width + a] = C[a * self.width + b]
        return True

    cdef void fill(self, double* away) noexcept nogil:
        """Replace the zeros in the gaps of a row's deviations by their expectations."""
        cdef double* pull = &self.pull[0]
        cdef const double* row
        cdef double total
        cdef int a, b
        for a in range(self.size):
            pull[a] = dot_of(&self.K[self.columns[a], 0], away, self.K.shape[0])
        for a in range(self.size):
            row = &self.covariance[<ptrdiff_t>a * self.width]
            total = 0
            for b in range(self.size):
                total -= row[b] * pull[b]
            away[self.columns[a]] = total

    cdef void add_covariance(self, double weight, double* total) noexcept nogil:
        cdef const double* row
        cdef double* sums
        cdef int a, b
        for a in range(self.size):
            row = &self.covariance[<ptrdiff_t>a * self.width]
            sums = total + self.columns[a] * self.K.shape[0]
            for b in range(self.size):
                sums[self.columns[b]] += weight * row[b]

    cdef void variances(self, double* out) noexcept nogil:
        """Write each cell's variance, given the other observed cells."""
        cdef int a, j, p = self.K.shape[0]
        cdef double one = 1, zero = 0
        cdef double* links = &self.links[0, 0]
        cdef double* products = &self.products[0, 0]
        # The observed cells' own precision is a Schur complement.
        memcpy(out, &self.diagonal[0], p * sizeof(double))
        for a in range(self.size):
            memcpy(&self.links[a, 0], &self.K[self.columns[a], 0], p * sizeof(double))
        if self.size:
            dgemm(
                "N", "N", &p, &self.size, &self.size, &one, links, &p, &self.covariance[0],
                &self.width, &zero, products, &p,
            )
        subtract_products(links, products, self.size, p, out)
        for j in range(p):
            out[j] = 1 / out[j]
        for a in range(self.size):
            out[self.columns[a]] = self.covariance[<ptrdiff_t>a * self.width + a]


def count_gaps(const double[:, ::1] rows):
    """Return each row's number of NaN, and a key that rows with the same ones share."""
    result = np.empty((2, rows.shape[0]), dtype=np.int64)
    cdef int64_t[:, ::1] out = result
    cdef ptrdiff_t r, j
    cdef uint64_t key, is_gap
    cdef int64_t count
    with nogil:
        for r in range(rows.shape[0]):
            count = key = 0
            for j in range(rows.shape[1]):
                is_gap = rows[r, j] != rows[r, j]
                count += is_gap
                key += is_gap * (((j + 1) * MIXER) ^ ((j + 1) * MIXER >> 29))
            out[0, r] = count
            out[1, r] = key
    return result[0], result[1]


def solve_gaps(
    const double[:, ::1] rows,
    const double[::1] mean,
    const double[:, ::1] K,
    const int64_t[::1] listed,
    int most,
    const double[::1] weights,
    double[:, ::1] away,
    double[::1] log_dets,
    double[:, ::1] variances,
):
    """Condition the listed rows, none of which has over ``most`` unobserved cells.

    Write their expected deviations from the mean in ``away``, and ``log det K_UU``. Unless
    it is None, write in ``variances`` each cell's, given the other observed cells.
    Return the weighted sum of the rows' covariances, which is empty without weights.
    """
    cdef bint with_variances = variances is not None
    cdef bint with_weights = weights is not None
    cdef _Pattern pattern = _Pattern(K, most, with_variances)
    cdef ptrdiff_t p = K.shape[0]
    result = np.zeros((p, p)) if with_weights else np.zeros((0, 0))
    cdef double[:, ::1] covariance = result
    cdef ptrdiff_t k, row
    cdef double weight = 0, work = 0
    with nogil:
        for k in range(listed.shape[0]):
            row = listed[k]
            if not pattern.is_that_of(&rows[row, 0]):
                if weight:
                    pattern.add_covariance(weight, &covariance[0, 0])
                weight = 0
                pattern.solve()
                if with_variances:
                    pattern.variances(&variances[row, 0])
                work += <double>pattern.size * pattern.size * p
            elif with_variances:
                memcpy(&variances[row, 0], &variances[listed[k - 1], 0], p * sizeof(double))
            deviate_row(&rows[row, 0], p, 1, &mean[0], &away[row, 0])
            pattern.fill(&away[row, 0])
            log_dets[row] = pattern.log_det
            if with_weights:
                weight += weights[row]
            work += (pattern.size + 1) * p
            allow_interrupt(&work)
        if weight:
            pattern.add_covariance(weight, &covariance[0, 0])
    return result


def blind_products(
    const double[:, ::1] rows,
    const double[::1] mean,
    const double[:, ::1] K,
    const int64_t[::1] listed,
    int most,
    const double[::1] weights,
    const int64_t[::1] starts,
    const int64_t[::1] members,
):
    """Sum the products of each node's members, with their gaps filled blind to the node.

    Node i has ``members[starts[i]:starts[i + 1]]``, where p is a column of ones. A row
    counts if it shows the node, by its weight times the node's precision given the row's
    other cells, over ``K_ii``.
    Return the nodes' square matrices, about the mean, one after another.
    """
    cdef _Pattern pattern = _Pattern(K, most, True)
    cdef int p = K.shape[0], width = members.shape[0]
    result = np.zeros((np.diff(starts) ** 2).sum())
    cdef double[::1] sums = result
    cdef double[:, ::1] batch = np.empty((BATCH, width))
    cdef double[::1] away = np.ones(p + 1)
    cdef double[::1] variances = np.empty(p)
    # Each gap's row of slopes. An observed cell gets the last row, which stays zero.
    cdef int32_t[::1] places = np.empty(p + 1, dtype=np.int32)
    cdef double[:, ::1] slopes = pattern.products
    cdef double one = 1, work = 0
    cdef double root, residual
    cdef double* block
    cdef double* cells
    cdef ptrdiff_t k, row, i, j, arc
    cdef int a, size, n_batched = 0
    slopes[most, :] = 0
    with nogil:
        for k in range(listed.shape[0]):
            row = listed[k]
            if not pattern.is_that_of(&rows[row, 0]):
                pattern.solve()
                pattern.variances(&variances[0])
                places[:] = most
                for a in range(pattern.size):
                    places[pattern.columns[a]] = a
            deviate_row(&rows[row, 0], p, 1, &mean[0], &away[0])
            pattern.fill(&away[0])
            cells = &batch[n_batched, 0]
            for i in range(p):
                root = residual = 0
                if places[i] == most:
                    root = sqrt(weights[row] / (variances[i] * K[i, i]))
                    residual = variances[i] * dot_of(&K[i, 0], &away[0], p)
                # A filled cell gives back what the node's own residual added to it.
                for arc in range(starts[i], starts[i + 1]):
                    j = members[arc]
                    cells[arc] = root * (away[j] + slopes[places[j], i] * residual)
            n_batched += 1
            if n_batched == BATCH or k == listed.shape[0] - 1:
                block = &sums[0]
                for i in range(p):
                    size = starts[i + 1] - starts[i]
                    cells = &batch[0, starts[i]]
                    dgemm(
                        "N", "T", &size, &size, &n_batched, &one, cells, &width, cells,
                        &width, &one, block, &size,
                    )
                    block += <ptrdiff_t>size * size
                n_batched = 0
            work += (<double>pattern.size * pattern.size + p) * p
            allow_interrupt(&work)
    return result
