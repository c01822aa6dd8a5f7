"""The parameters of a machine in training, and Gibbs steps on them."""

from dataclasses import dataclass

import numpy as np

from ..._kernels import logistic, rbm
from ..._utils.random import draw_seed
from ..._utils.types import Floats


def draw_units(fields: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return 0/1 states with these log-odds, in the same precision."""
    if fields.dtype == np.float32:
        states = fields.copy()
        rbm.draw(states, draw_seed(rng))
        return states
    # tanh(x / 2) is 2 * sigmoid(x) - 1, and NumPy's is several times as fast.
    noise = 2 * rng.random(fields.shape, dtype=np.float32) - 1
    return (noise < np.tanh(fields / 2)).astype(fields.dtype)


def softplus_sums(fields: np.ndarray) -> Floats:
    """Return what the hidden units add to each row's log potential."""
    if fields.dtype == np.float32:
        return rbm.softplus_sums(fields)
    return logistic.softplus_sums(fields.copy())


@dataclass(frozen=True, eq=False)
class Machine:
    """Arrays that the kernel updates in place."""

    weights: np.ndarray
    visible_biases: np.ndarray
    hidden_biases: np.ndarray

    def hidden_fields(self, visible: np.ndarray) -> np.ndarray:
        """Return the hidden units' log-odds, given visible rows."""
        return visible @ self.weights.T + self.hidden_biases

    def visible_fields(self, hidden: np.ndarray) -> np.ndarray:
        """Return the visible units' log-odds, given hidden states."""
        return hidden @ self.weights + self.visible_biases

    def draw_hidden(self, visible: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Sample the hidden layer, given the visible one."""
        return draw_units(self.hidden_fields(visible), rng)

    def draw_visible(self, hidden: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Sample the visible layer, given the hidden one."""
        return draw_units(self.visible_fields(hidden), rng)

    def resample(
        self,
        rows: np.ndarray,
        gaps: np.ndarray,
        n_sweeps: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return the rows after Gibbs sweeps over the cells marked as gaps."""
        for _ in range(n_sweeps):
            drawn = self.draw_visible(self.draw_hidden(rows, rng), rng)
            rows = np.where(gaps, drawn, rows)
        return rows

    def log_potential(self, visible: np.ndarray, fields: np.ndarray) -> Floats:
        """Return ``a . x + sum_j softplus(field_j)``, from the rows' hidden fields."""
        return visible @ self.visible_biases + softplus_sums(fields)
