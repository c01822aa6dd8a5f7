"""The graphical lasso on a few allowed pairs of very many columns.

The usual solver holds the whole covariance. This one takes proximal gradient steps on
the precision, and needs only those entries of its inverse that a sparse factor gives.
It suits a covariance whose eigenvalues are well above zero.
"""

import numpy as np
from scipy import sparse

from ..._utils.cholesky import Cholesky, analyse, too_large
from ..._utils.edges import with_loops
from ..._utils.types import Floats, Ints
from .._lbfgs import Minimum, shortfall

_MAX_ITER = 5000
# A step must improve on the worst of this many last values, which lets long ones by.
_MEMORY = 10
_ZERO_PIVOT = 1e-12
_SHORTEST_STEP = 1e-14


class SparseLogdet:
    """Minimises ``(tr(S K) - log det K) / 2 + sum penalty |K_ij|`` over the pairs.

    ``S`` and the solution hold an entry for each pair, and then the diagonal. Each
    solution starts from the last.
    """

    def __init__(self, pairs: Ints, S: Floats) -> None:
        p = len(S) - len(pairs)
        self._S = S
        self._cells = with_loops(pairs, p)
        is_pair = np.arange(len(S)) < len(pairs)
        # A pair has two cells in the matrix.
        self._shares = np.where(is_pair, 1, 0.5)
        # The curvature for independent columns, which scales the steps.
        self._curvature = self._shares * S[len(pairs) :][self._cells].prod(axis=1)
        self._K = np.where(is_pair, 0, 1 / S[len(pairs) :][self._cells[:, 0]])
        # Entries that hold their own numbers show where the analysis moves each.
        numbers = np.arange(1.0, len(S) + 1) * self._shares
        upper = sparse.csr_array((numbers, tuple(self._cells.T)), (p, p))
        matrix = upper + upper.T
        pattern = analyse(matrix)
        if pattern is None:
            raise too_large(matrix)
        self._pattern = pattern
        self._sources = pattern.upper.data.astype(np.int64) - 1

    def _smooth(self, K: Floats) -> tuple[float, Floats]:
        """Return the unpenalised objective and its gradient; infinity if indefinite."""
        self._pattern.upper.data[:] = K[self._sources]
        try:
            factor = Cholesky(self._pattern, _ZERO_PIVOT)
        except ValueError:
            return np.inf, K
        rows, columns = self._cells.T
        inverse = factor.inverse_entries(rows, columns, overwrite=True)
        value = (self._shares * self._S) @ K - factor.log_determinant / 2
        return value, self._shares * (self._S - inverse)

    def solve(self, penalties: Floats, tol: float) -> Minimum:
        """Step by Barzilai and Borwein's lengths, until no slope exceeds ``tol``."""
        K = self._K
        penalties = np.append(penalties, np.zeros(len(K) - len(penalties)))
        value, gradient = self._smooth(K)
        values = [value + penalties @ np.abs(K)]
        length = 1.0
        for n_iter in range(1, _MAX_ITER + 1):
            pull = np.where(K == 0, -gradient.clip(-penalties, penalties), 0)
            residual = np.abs(gradient + pull + penalties * np.sign(K)).max()
            if residual <= tol or length < _SHORTEST_STEP or n_iter == _MAX_ITER:
                break
            steps = length / self._curvature
            trial = K - steps * gradient
            trial -= trial.clip(-steps * penalties, steps * penalties)
            value, new_gradient = self._smooth(trial)
            value += penalties @ np.abs(trial)
            if not value < max(values[-_MEMORY:]):
                length /= 2
                continue
            move = trial - K
            length = float(
                self._curvature @ move**2 / (move @ (new_gradient - gradient))
            )
            K = trial
            gradient = new_gradient
            values.append(value)
        self._K = K
        problem = shortfall(residual, values[-1], n_iter, tol, "Raise alpha or tol.")
        return Minimum(K, values[-1], n_iter, problem)
