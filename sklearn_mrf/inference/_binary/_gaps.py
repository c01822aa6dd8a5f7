"""The distribution of one row's gaps, with any hidden units summed out."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import entr

from ..._kernels import branching
from ..._kernels.logistic import softplus_sums
from ..._utils.types import Floats, Ints
from ...models import BinaryModel, BipartiteModel

_MEAN_FIELD_STEPS = 8
# Odds are multiplied, not added as logs, so a field must stay within this.
_MAX_FIELD = 600


class Sample(NamedTuple):
    """Distinct weighted states of the gaps, one a column."""

    log_mass: float
    states: Floats
    shares: Floats
    #: The chance with which each state was kept.
    chances: Floats


def sigmoids(fields: Floats) -> Floats:
    """Overwrite log-odds with their chances, several times faster than ``expit``."""
    softplus_sums(fields)
    return fields


def entropies(means: Floats) -> Floats:
    """Return the entropy of independent cells with each row of means."""
    return (entr(means) + entr(1 - means)).sum(axis=-1)


def _dense_rows(matrix: sparse.csr_array, index: Ints) -> Floats:
    """Return ``matrix[index].toarray()``, without SciPy's checks, which take longer."""
    firsts = matrix.indptr[index]
    lengths = matrix.indptr[index + 1] - firsts
    rows = np.repeat(np.arange(len(index)), lengths)
    entries = np.arange(len(rows)) + (firsts + lengths - lengths.cumsum())[rows]
    result = np.zeros((len(index), matrix.shape[1]))
    result[rows, matrix.indices[entries]] = matrix.data[entries]
    return result


class Gaps(ABC):
    """A model given a row, in which NaN marks the gaps."""

    #: The log potential with every gap off, before the hidden units are summed out.
    offset: float
    #: Each cell's field then.
    fields: Floats
    #: Each gap's weights to the hidden units, and those units' fields then.
    links: Floats
    hidden_fields: Floats
    #: The weights among the gaps.
    couplings: Floats

    def __init__(self, row: Floats) -> None:
        is_gap = np.isnan(row)
        self.cells = np.flatnonzero(is_gap)
        self.observed = np.flatnonzero(~is_gap)
        self.values = np.where(is_gap, 0, row)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def n_units(self) -> int:
        """The number of gaps and hidden units."""
        return len(self) + len(self.hidden_fields)

    @property
    def is_moderate(self) -> bool:
        """Whether every unit's odds stay within floating point."""
        own = np.abs(self.fields[self.cells]) + np.abs(self.couplings).sum(axis=0)
        hidden = np.abs(self.hidden_fields) + np.abs(self.links).sum(axis=0)
        return bool(max(own.max(), hidden.max(initial=0)) < _MAX_FIELD)

    @abstractmethod
    def pulls(self, means: Floats) -> Floats:
        """Return what the other units add to each gap's field, at rows of means."""

    @abstractmethod
    def conditionals(self, states: Floats) -> Floats:
        """Return each gap's chance of being on, given the rest of each state."""

    @abstractmethod
    def flip_ratios(self, states: Floats, cells: Ints) -> Floats:
        """Return the factor on each state's potential, if an observed cell flips."""

    def hidden_log_odds(self, rows: Floats) -> Floats:
        """Return the hidden units' fields, given rows of the gaps' values."""
        fields = rows @ self.links
        fields += self.hidden_fields
        return fields

    def mean_fields(self, starts: Floats) -> tuple[Floats, Floats]:
        """Return the means at which rows settle, and each one's bound on the mass."""
        biases = self.fields[self.cells]
        means = starts[:, self.cells]
        for _ in range(_MEAN_FIELD_STEPS):
            # Cells that all move at once would swing without damping.
            means = (means + sigmoids(biases + self.pulls(means))) / 2
        terms = means * (biases + means @ self.couplings / 2)
        of_hidden = softplus_sums(self.hidden_log_odds(means))
        return means, self.offset + terms.sum(axis=1) + entropies(means) + of_hidden

    def grow(self, guesses: Floats, size: int, seed: int, step: int = 1) -> Sample:
        """Return states grown from the first gap or, with a step of -1, the last."""
        links = np.hstack([self.links[::step], self.couplings[::step, ::-step]])
        fields = np.concatenate([self.hidden_fields, self.fields[self.cells[::-step]]])
        log_sum, states, shares, chances = branching.grow(
            np.ascontiguousarray(links), fields, guesses[::step].copy(), size, seed
        )
        states = np.ascontiguousarray(states[::step])
        return Sample(self.offset + log_sum, states, shares, chances)


class CoupledGaps(Gaps):
    """Those of a model without hidden units."""

    def __init__(self, model: BinaryModel, row: Floats) -> None:
        super().__init__(row)
        pulls = model.weights @ self.values
        self.offset = model.offset + self.values @ (model.biases + pulls / 2)
        self.fields = model.biases + pulls
        self.links = np.empty((len(self), 0))
        self.hidden_fields = np.empty(0)
        self._weights = _dense_rows(model.weights, self.cells)
        self.couplings = self._weights[:, self.cells]

    def pulls(self, means: Floats) -> Floats:
        return means @ self.couplings

    def conditionals(self, states: Floats) -> Floats:
        fields = self.couplings @ states
        fields += self.fields[self.cells, None]
        return sigmoids(fields)

    def flip_ratios(self, states: Floats, cells: Ints) -> Floats:
        changes = 1 - 2 * self.values[cells]
        gains = (self._weights[:, cells] * changes).T @ states
        gains += (changes * self.fields[cells])[:, None]
        return np.exp(gains, out=gains)


class LayerGaps(Gaps):
    """Those in the visible layer of two. Observed cells may be grey."""

    def __init__(self, model: BipartiteModel, row: Floats) -> None:
        super().__init__(row)
        self.offset = model.offset + model.visible_biases @ self.values
        self.fields = model.visible_biases
        self._weights = model.weights.T
        self.links = np.ascontiguousarray(self._weights[self.cells])
        self.hidden_fields = model.hidden_biases + model.weights @ self.values
        self.couplings = np.zeros((len(self), len(self)))

    def pulls(self, means: Floats) -> Floats:
        return sigmoids(self.hidden_log_odds(means)) @ self.links.T

    def _ratios(self, states: Floats, cells: Ints, values: Floats) -> Floats:
        links = np.ascontiguousarray(self._weights[cells])
        fields = self.hidden_log_odds(states.T)
        return branching.flip_ratios(fields, links, self.fields[cells], values)

    def conditionals(self, states: Floats) -> Floats:
        stays = 1 / (1 + self._ratios(states, self.cells, states))
        return np.where(states, stays, 1 - stays)

    def flip_ratios(self, states: Floats, cells: Ints) -> Floats:
        shape = len(cells), states.shape[1]
        return self._ratios(
            states, cells, np.broadcast_to(self.values[cells, None], shape)
        )
