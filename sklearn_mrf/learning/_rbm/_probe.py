"""A cheap estimate of the pseudo-likelihood, which follows the training."""

import numpy as np
from scipy.special import logsumexp

from ..._utils.parallel import short_slices
from ..._utils.types import Floats
from ._copies import NO_COPIES, Copies, flip_gains, flip_guesses
from ._data import VisibleRows
from ._machine import Machine, softplus_sums

# Gaps are summed out over so many draws, so many sweeps apart, after so many more.
_GAP_DRAWS = 6
_GAP_SWEEPS = 4
_BURN_IN = 3
# Each group of copies is scored on so many of the rows, if they show so many cells.
_BLOCK_ROWS = 256
_LEAST_SHOWN = 3


def _losses(gains: list[Floats]) -> Floats:
    """Return -log P(the observed cells, given that they are these or the flipped ones).

    The odds of a flip are the mean of its odds over the draws of the gaps.
    """
    return np.logaddexp(0, logsumexp(gains, axis=0) - np.log(len(gains)))


class Probe:
    """A fixed sample of observed cells: ``n_cells`` from each of ``n_rows`` rows.

    A cell's copies give it away, even to a machine that knows only its training rows.
    So each group of ``copies`` also counts as one more cell.
    """

    def __init__(
        self,
        data: VisibleRows,
        weights: Floats,
        n_rows: int,
        n_cells: int,
        rng: np.random.Generator,
        copies: Copies = NO_COPIES,
    ) -> None:
        self._copies = copies
        chosen = data.dense(data.draw(weights, n_rows, rng))
        self._gaps = np.isnan(chosen)
        self._rows = np.where(self._gaps, data.means, chosen) > 0.5
        size = n_rows * n_cells
        if self._gaps.any():
            observed = np.flatnonzero(~self._gaps)
            cells = rng.permutation(observed)[:size]
            self._row, self._column = np.divmod(cells, data.n_nodes)
        else:
            self._row = np.repeat(np.arange(n_rows), n_cells)
            self._column = rng.permutation(size + data.n_nodes)[:size] % data.n_nodes

    @property
    def n_cells(self) -> int:
        """The cells that are scored."""
        return len(self._row)

    def _cell_gains(self, machine: Machine, rows: np.ndarray) -> Floats:
        """Return what flipping each cell would add to its row's log potential."""
        by_visible = np.ascontiguousarray(machine.weights.T)
        fields = machine.hidden_fields(rows)
        change = 1 - 2 * rows[self._row, self._column]
        gain = np.empty(len(change))
        for part in short_slices(len(change), 1000 * fields.shape[1]):
            flipped = fields[self._row[part]]
            flipped += change[part, None] * by_visible[self._column[part]]
            gain[part] = softplus_sums(flipped)
        gain -= softplus_sums(fields)[self._row]
        return gain + change * machine.visible_biases[self._column]

    def _completions(self, machine: Machine) -> list[np.ndarray]:
        """Return the rows, with several draws of any gaps given the observed cells."""
        rows = self._rows.astype(machine.weights.dtype, order="C")
        if not self._gaps.any():
            return [rows]
        # The same noise at each call, so that scores differ by the machines alone.
        rng = np.random.default_rng(0)
        gaps = np.ascontiguousarray(self._gaps)
        draws = []
        for _ in range(_BURN_IN + _GAP_DRAWS):
            rows = np.array(rows, order="C")
            flip_guesses(machine, rows, gaps.view(np.uint8), self._copies, rng)
            rows = machine.resample(rows, gaps, _GAP_SWEEPS, rng)
            draws.append(rows)
        return draws[_BURN_IN:]

    def _block_loss(self, machine: Machine, completions: list[np.ndarray]) -> float:
        """Return a row's summed loss over the blocks that it shows well.

        Elsewhere the cells tell as much, and a block's guesses flatter the machine.
        """
        blocks = list(self._copies.blocks(np.random.default_rng(0)))
        if not blocks:
            return 0.0
        seen = ~self._gaps[:_BLOCK_ROWS]
        counts = np.column_stack([seen[:, block].sum(axis=1) for block in blocks])
        shown = counts >= [min(len(block), _LEAST_SHOWN) for block in blocks]
        gains = [flip_gains(machine, x[:_BLOCK_ROWS], blocks) for x in completions]
        return (_losses(gains) * shown).sum(axis=1).mean()

    def score(self, machine: Machine) -> float:
        """Return the estimate of a row's log pseudo-likelihood."""
        completions = self._completions(machine)
        cells_a_row = (~self._gaps).sum(axis=1).mean()
        gains = [self._cell_gains(machine, rows) for rows in completions]
        cell_loss = _losses(gains).mean() * cells_a_row
        return -float(cell_loss + self._block_loss(machine, completions))

    def evidence(self, gain: float) -> float:
        """Return the log likelihood ratio of these cells, for a gain in `score`.

        The pseudo-likelihood counts each dependence twice, once from either end.
        """
        cells_a_row = (~self._gaps).sum(axis=1).mean()
        return gain * self.n_cells / cells_a_row / 2
