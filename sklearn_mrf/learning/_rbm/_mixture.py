"""A mixture of independent columns, as a rough map of where the rows cluster."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

# More components than a table has clusters, so that they also follow their shapes.
_USUAL_COMPONENTS = 48
_ROWS_A_COMPONENT = 20
# Past those, a row starts a component if its squared distance from every other start is
# more than Gibbs steps cross, and so many times that from its nearest row.
LEAST_GAP = 6.0
_ISOLATION = 4
_MOST_COMPONENTS = 256
_EM_STEPS = 8
# Added each way to a component's counts, so that no row is impossible.
_PRIOR_ROWS = 0.2


def shares_and_log_total(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's softmax and logsumexp, without SciPy's cost a call."""
    peaks = scores.max(axis=1, keepdims=True)
    # Anything smaller would be subnormal, which is slow.
    masses = np.exp(np.maximum(scores - peaks, -40))
    totals = masses.sum(axis=1, keepdims=True)
    return masses / totals, (peaks + np.log(totals))[:, 0]


def _spread_out(rows: np.ndarray, n_chosen: int) -> np.ndarray:
    """Return the first few rows, and as many that each lie farthest from those before.

    So a rare cluster gets a component too. Without one, no chain could enter or leave.
    Any tight cluster that is still left out then adds a row of its own.
    """
    lengths = (rows * rows).sum(axis=1)
    nearest = np.full(len(rows), np.inf)
    chosen = []

    def choose(row: np.ndarray) -> None:
        np.minimum(nearest, lengths - 2 * (rows @ row) + row @ row, out=nearest)
        chosen.append(row)

    for k in range(n_chosen):
        choose(rows[k if k < n_chosen / 2 else nearest.argmax()])
    if nearest.max() > LEAST_GAP:
        reaches = np.maximum(_ISOLATION * _to_neighbours(rows, lengths), LEAST_GAP)
        while len(chosen) < _MOST_COMPONENTS and (nearest > reaches).any():
            choose(rows[(nearest - reaches).argmax()])
    return np.array(chosen)


def _to_neighbours(rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return each row's squared distance from the nearest other row."""
    distances = rows @ (-2 * rows.T)
    distances += lengths
    np.fill_diagonal(distances, np.inf)
    return distances.min(axis=1) + lengths


@dataclass(frozen=True, eq=False)
class Mixture:
    """``q(x) = sum_k share_k prod_i chance_ki^x_i (1 - chance_ki)^(1 - x_i)``."""

    shares: np.ndarray
    chances: np.ndarray
    #: A component's log joint probability with x is ``log_odds . x + offset``.
    log_odds: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, sizes: np.ndarray, chances: np.ndarray) -> Self:
        """Return the mixture whose shares are in proportion to these sizes."""
        shares = sizes / sizes.sum()
        log_off = np.log1p(-chances)
        offsets = log_off.sum(axis=1) + np.log(shares)
        return cls(shares, chances, np.log(chances) - log_off, offsets)

    @classmethod
    def fit(cls, rows: np.ndarray) -> Self:
        """Fit shuffled rows of chances by EM."""
        n_components = min(len(rows) // _ROWS_A_COMPONENT + 1, _USUAL_COMPONENTS)
        means = (rows.sum(axis=0) + 0.5) / (len(rows) + 1)
        starts = _spread_out(rows, n_components)
        mixture = cls.of(np.ones(len(starts), rows.dtype), (starts + means) / 2)
        for _ in range(_EM_STEPS):
            memberships, _ = shares_and_log_total(mixture._scores(rows))
            sizes = memberships.sum(axis=0) + _PRIOR_ROWS
            counts = memberships.T @ rows + _PRIOR_ROWS * (means + 0.5) / 2
            mixture = cls.of(sizes, counts / sizes[:, None])
        return mixture

    def _scores(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.log_odds.T + self.offsets

    def log_probability(self, rows: np.ndarray) -> np.ndarray:
        """Return log q of each row."""
        return shares_and_log_total(self._scores(rows))[1]

    def observed_scores(self, on: Any, off: Any) -> np.ndarray:
        """Return each component's log joint probability with the cells marked."""
        log_on = np.log(self.chances)
        log_off = np.log1p(-self.chances)
        return on @ log_on.T + off @ log_off.T + np.log(self.shares)

    def log_observed(self, rows: np.ndarray) -> np.ndarray:
        """Return log q of each row, with its NaN cells summed out."""
        scores = self.observed_scores(rows == 1, rows == 0)
        return shares_and_log_total(scores)[1]

    def draw(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Return independent rows."""
        components = np.searchsorted(np.cumsum(self.shares)[:-1], rng.random(n_rows))
        chances = self.chances[components]
        noise = rng.random(chances.shape, dtype=np.float32)
        return (noise < chances).astype(chances.dtype)
