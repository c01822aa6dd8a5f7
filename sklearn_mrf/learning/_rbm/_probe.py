"""A cheap estimate of the pseudo-likelihood, which follows the training."""

import numpy as np
from scipy.special import logsumexp

from ..._utils.parallel import short_slices
from ..._utils.types import Floats
from ._copies import NO_COPIES, Copies, block_loss, flip_guesses
from ._data import VisibleRows
from ._machine import Machine, softplus_sums

# Gaps are summed out over so many draws, so many sweeps apart, after a burn-in.
_GAP_DRAWS = 6
_GAP_SWEEPS = 4
_BURN_IN = 12
# Each group of copies is scored on so many of the rows.
_BLOCK_ROWS = 256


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

    def _losses(self, machine: Machine, rows: np.ndarray) -> Floats:
        """Return each cell's -log P(cell given the rest of its completed row)."""
        by_visible = np.ascontiguousarray(machine.weights.T)
        fields = machine.hidden_fields(rows)
        change = 1 - 2 * rows[self._row, self._column]
        # What flipping the cell adds to the row's log potential.
        gain = np.empty(len(change))
        for part in short_slices(len(change), 1000 * fields.shape[1]):
            flipped = fields[self._row[part]]
            flipped += change[part, None] * by_visible[self._column[part]]
            gain[part] = softplus_sums(flipped)
        gain -= softplus_sums(fields)[self._row]
        return np.logaddexp(0, gain + change * machine.visible_biases[self._column])

    def _resample(
        self,
        machine: Machine,
        rows: np.ndarray,
        n_sweeps: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return the probe's first rows, with new guesses in their gaps."""
        gaps = np.ascontiguousarray(self._gaps[: len(rows)])
        for _ in range(n_sweeps // _GAP_SWEEPS):
            rows = np.array(rows, order="C")
            flip_guesses(machine, rows, gaps.view(np.uint8), self._copies, rng)
            rows = machine.resample(rows, gaps, _GAP_SWEEPS, rng)
        return rows

    def _losses_with_gaps(self, machine: Machine, rows: np.ndarray) -> Floats:
        """Return each cell's -log P(cell given the row's other observed cells).

        That chance is the harmonic mean of P(cell given the rest), over gaps drawn
        given all the observed cells.
        """
        # The same noise at each call, so that scores differ by the machines alone.
        rng = np.random.default_rng(0)
        rows = self._resample(machine, rows, _BURN_IN, rng)
        losses = []
        for _ in range(_GAP_DRAWS):
            rows = self._resample(machine, rows, _GAP_SWEEPS, rng)
            losses.append(self._losses(machine, rows))
        return logsumexp(losses, axis=0) - np.log(_GAP_DRAWS)

    def _block_loss(self, machine: Machine, rows: np.ndarray) -> float:
        if not self._copies.groups:
            return 0.0
        rng = np.random.default_rng(0)
        rows = rows[:_BLOCK_ROWS]
        if self._gaps.any():
            rows = self._resample(machine, rows, _BURN_IN, rng)
        return block_loss(machine, rows, self._copies, rng)

    def score(self, machine: Machine) -> float:
        """Return the estimate of a row's log pseudo-likelihood."""
        rows = self._rows.astype(machine.weights.dtype)
        find_losses = self._losses_with_gaps if self._gaps.any() else self._losses
        cells_a_row = (~self._gaps).sum(axis=1).mean()
        cell_loss = find_losses(machine, rows).mean() * cells_a_row
        return -float(cell_loss + self._block_loss(machine, rows))

    def evidence(self, gain: float) -> float:
        """Return the log likelihood ratio of these cells, for a gain in `score`.

        The pseudo-likelihood counts each dependence twice, once from either end.
        """
        cells_a_row = (~self._gaps).sum(axis=1).mean()
        return gain * self.n_cells / cells_a_row / 2
