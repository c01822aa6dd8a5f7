"""A draw in each gap of a table, from a fitted model given the rest of the row.

Each function returns one completion a row. Equal rows get independent ones.
"""

from collections import deque

import numpy as np

from .. import inference
from .._utils.random import draw_seed
from .._utils.types import MISSING, Floats
from ..inference._binary import solve_in_parts
from ..inference._gaussian import condition_rows, draw_within_intervals
from ..inference._mixed import draw_gaps
from ..models import BinaryModel, GaussianModel, MixedModel
from ._normal_margins import Margins
from ._ordinal_margins import OrdinalMargins

# A binary row whose junction tree is larger is completed by Gibbs sampling.
_MAX_ENTRIES = 2**12
# The scores at which a quantile function is searched for its flat stretches.
_GRID = np.linspace(-6, 6, 2401)
# A value that holds less of the normal's scale than this is as good as a point.
_LEAST_STRETCH = 0.25


def _with_hidden(rows: Floats, n_nodes: int) -> Floats:
    """Return rows with a gap for each hidden unit."""
    return np.pad(rows, [(0, 0), (0, n_nodes - rows.shape[1])], constant_values=np.nan)


def complete_binary(
    model: BinaryModel, rows: Floats, rng: np.random.Generator, n_jobs: int | None
) -> Floats:
    """Complete rows of 0 and 1. Nodes past their columns are hidden units."""
    codes = np.nan_to_num(_with_hidden(rows, model.n_nodes), nan=MISSING)
    codes = codes.astype(np.int8, order="C")
    seeds = rng.integers(2**64, size=len(rows), dtype=np.uint64)
    filled = codes[:, None].copy()
    parts = solve_in_parts(
        model,
        codes,
        lambda solver, part: solver.complete(codes[part], seeds[part], filled[part]),
        max_entries=_MAX_ENTRIES,
        n_jobs=n_jobs,
    )
    deque(parts, maxlen=0)
    return filled[:, 0, : rows.shape[1]].astype(np.float64)


def complete_mixed(
    model: MixedModel, rows: Floats, rng: np.random.Generator, n_jobs: int | None
) -> Floats:
    """Complete rows of states. Nodes past their columns are hidden units."""
    states = _with_hidden(rows, model.n_nodes)
    drawn = draw_gaps(model, states, 1, draw_seed(rng), n_jobs, independent=True)
    return drawn[:, 0, : rows.shape[1]]


def _intervals(margins: Margins, cells: Floats) -> tuple[Floats, Floats]:
    """Return the bounds of each cell on the normal, which only ties set apart."""
    if isinstance(margins, OrdinalMargins):
        return margins.intervals(cells)
    low, high = cells.copy(), cells.copy()
    if margins.ranked:
        # Draws go through the quantile functions, so it is those that are inverted.
        quantiles = margins.values(np.tile(_GRID[:, None], cells.shape[1]))
        for j, values in enumerate(quantiles.T):
            x = cells[:, j].clip(values[0], values[-1])
            starts = _GRID[np.searchsorted(values[:-1], x)]
            ends = _GRID[np.searchsorted(values[:-1], x, side="right")]
            is_tied = ends - starts > _LEAST_STRETCH
            low[:, j] = np.where(is_tied, starts, (starts + ends) / 2)
            high[:, j] = np.where(is_tied, ends, low[:, j])
    low[np.isnan(cells)] = -np.inf
    high[np.isnan(cells)] = np.inf
    return low, high


def complete_normal(
    model: GaussianModel,
    margins: Margins,
    cells: Floats,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Floats:
    """Complete the rows of a Gaussian field or its copula, in the table's units."""
    low, high = (bound - model.mean for bound in _intervals(margins, cells))
    is_gap = np.isinf(low) & np.isinf(high)
    precision = model.precision
    scores = low.copy()
    tied = ((low < high) & ~is_gap).any(axis=1)
    scores[tied] = draw_within_intervals(low[tied], high[tied], precision, rng)
    # A free draw, moved by the regression on its misses, is a conditional one.
    free = inference.sample(model, len(cells), random_state=rng) - model.mean
    misses = np.where(is_gap, np.nan, scores - free)
    moves = condition_rows(misses, np.zeros(model.n_nodes), precision, 0.0, n_jobs)
    drawn = margins.values(model.mean + free + moves.means)
    return np.where(np.isnan(cells), drawn, cells)
