"""Exact inference in a two-layer model, by enumerating its smaller layer."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit, logsumexp, softmax

from ..._kernels.logistic import softplus_sums
from ..._utils.parallel import short_slices
from ..._utils.random import draw_seed
from ..._utils.types import Floats, Seed
from ...models import BipartiteModel
from .._results import LogPartition, Marginals
from .._settings import MAX_MEMORY
from ._junction_tree import fits, tree_of

MAX_CELLS = 2**31
MAX_UNITS = 25
# States are enumerated in blocks of this many fields, which stay in the cache.
_BLOCK_CELLS = 2**17
# An entry of a junction tree costs about as much as this many enumerated fields.
_ENTRY_COST = 4


def n_cells(n_visible: int, n_hidden: int) -> float:
    """Return the number of terms in an enumeration; infinity past the limits."""
    small, large = sorted([n_visible, n_hidden])
    cells = 2**small * max(large, 1)
    return cells if small <= MAX_UNITS and cells <= MAX_CELLS else np.inf


def enumeration_is_best(model: BipartiteModel, max_memory: float = MAX_MEMORY) -> bool:
    """Return whether enumeration is feasible, and cheaper than the junction tree."""
    cells = n_cells(model.n_visible, model.n_hidden)
    if cells == np.inf or model.connectivity.all():
        return cells < np.inf
    tree = tree_of(model.to_binary(), max_memory)
    return not fits(tree, max_memory) or cells < _ENTRY_COST * tree.entries


def _states(numbers: np.ndarray, n_units: int) -> Floats:
    """Return the binary digits of each number, as a row."""
    return (numbers[:, None] >> np.arange(n_units) & 1).astype(np.float64)


class Enumeration:
    """A two-layer model seen from its smaller layer."""

    def __init__(self, weights: Floats, visible: Floats, hidden: Floats) -> None:
        self._flipped = len(visible) < len(hidden)
        self._weights = weights.T if self._flipped else weights
        #: The biases of the enumerated layer, and of the one that is summed out.
        self._small = visible if self._flipped else hidden
        self._large = hidden if self._flipped else visible

    def _blocks(self) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Yield states, their scores with the other layer summed out, and its means."""
        n = len(self._small)
        # A block runs through the low digits, whose fields are worked out only once.
        low = min(n, (_BLOCK_CELLS // max(len(self._large), 1)).bit_length())
        states = _states(np.arange(2**low), n)
        low_fields = states @ self._weights + self._large
        for high in _states(np.arange(2 ** (n - low)), n - low):
            states[:, low:] = high
            fields = low_fields + high @ self._weights[low:]
            # softplus_sums also overwrites the fields with the means.
            yield states, states @ self._small + softplus_sums(fields), fields

    def log_z(self) -> float:
        """Return log Z."""
        return float(logsumexp([logsumexp(scores) for _, scores, _ in self._blocks()]))

    def moments(self) -> tuple[float, Floats, Floats, Floats]:
        """Return log Z and the means of ``h x'``, of x and of h."""
        # A last row and column, for a unit that is always on, hold the layers' own
        # sums. All are relative to the highest score so far, to avoid overflow.
        sums = np.zeros((len(self._small) + 1, len(self._large) + 1))
        peak = -np.inf
        for states, scores, means in self._blocks():
            previous = peak
            peak = max(peak, scores.max())
            mass = np.exp(scores - peak)
            weighted = np.vstack([states.T * mass, mass])
            sums *= np.exp(previous - peak)
            sums[:, :-1] += weighted @ means
            sums[:, -1] += weighted.sum(axis=1)
        log_z = peak + np.log(sums[-1, -1])
        sums = (sums.T if self._flipped else sums) / sums[-1, -1]
        return float(log_z), sums[:-1, :-1], sums[-1, :-1], sums[:-1, -1]

    def sample(self, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        """Return rows of visible, then hidden, states."""
        chances = softmax(np.concatenate([scores for _, scores, _ in self._blocks()]))
        drawn = rng.choice(len(chances), n_samples, p=chances)
        small = _states(drawn, len(self._small))
        large = np.empty((n_samples, len(self._large)), dtype=np.uint8)
        for part in short_slices(n_samples, 100 * len(self._large)):
            means = expit(small[part] @ self._weights + self._large)
            large[part] = rng.random(means.shape) < means
        layers = small.astype(np.uint8), large
        return np.hstack(layers if self._flipped else layers[::-1])


def _enumeration(model: BipartiteModel) -> Enumeration:
    return Enumeration(model.weights, model.visible_biases, model.hidden_biases)


def layer_log_partition(model: BipartiteModel) -> LogPartition:
    """Return the exact log Z."""
    return LogPartition(_enumeration(model).log_z() + model.offset, "exact", stderr=0.0)


def layer_marginals(model: BipartiteModel) -> Marginals:
    """Return the exact means."""
    _, pairs, visible, hidden = _enumeration(model).moments()
    nodes = np.concatenate([visible, hidden])
    return Marginals(nodes, pairs.T[model.connectivity.T], "exact")


def layer_sample(
    model: BipartiteModel, n_samples: int, random_state: Seed = None
) -> np.ndarray:
    """Return perfect samples of both layers."""
    rng = np.random.default_rng(draw_seed(random_state))
    return _enumeration(model).sample(n_samples, rng)


def gibbs_step(
    model: BipartiteModel, visible: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return both layers after drawing the hidden one, and then the visible."""

    def draw(fields: Floats) -> np.ndarray:
        return rng.random(fields.shape) < expit(fields)

    hidden = draw(visible @ model.weights.T + model.hidden_biases)
    visible = draw(hidden @ model.weights + model.visible_biases)
    return np.hstack([visible, hidden]).view(np.uint8)
