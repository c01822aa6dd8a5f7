"""Questions about each row of a mixed table with gaps.

Rows hold states: levels' numbers and values, with NaN in the gaps. A connected group of
gaps is solved exactly when its junction tree is small, and otherwise by sequential
Monte Carlo, seeded by the row's contents.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._kernels.mixed_rows import MixedRows
from ..._utils.messages import listing
from ..._utils.parallel import thread_map
from ..._utils.progress import progress
from ..._utils.types import Bools, Floats
from ...models import MixedModel


class _Effort(NamedTuple):
    """The largest tree for a group of gaps, and the particles that replace a larger."""

    max_cells: float
    n_particles: int


# Each tree takes about as long as its particles would. An answer for every cell needs a
# tree for each observed one, while draws need only a few particles.
_FOR_MASS = _Effort(2**22, 512)
_FOR_GAPS = _Effort(2**21, 512)
_FOR_ALL_CELLS = _Effort(2**18, 512)
_FOR_DRAWS = _Effort(2**18, 64)
_ROWS_A_TASK = 64


class Conditionals(NamedTuple):
    """Each cell's distribution, with a row for each row of the table."""

    #: In the layout of ``own``: each level's chance, or a continuous node's mean.
    means: Floats
    #: One a node, and 0 for a discrete one.
    variances: Floats


def _read(model: MixedModel, X: Floats) -> Floats:
    rows = np.ascontiguousarray(np.atleast_2d(model._read_states(X)), dtype=float)
    model._check_values(rows, "A row's value")
    return rows


def _solve(
    model: MixedModel,
    n_rows: int,
    job: Callable[[MixedRows, slice], None],
    effort: _Effort,
    seed: int,
    n_jobs: int | None,
) -> None:
    """Run ``job(solver, part)`` over slices that cover the rows."""

    def run(first: int) -> None:
        solver = MixedRows(
            *model._arcs,
            model.n_levels,
            model.own,
            model.own_starts,
            model.precisions,
            model.tables,
            model.table_starts,
            *effort,
            seed,
        )
        job(solver, slice(first, first + _ROWS_A_TASK))

    firsts = range(0, n_rows, _ROWS_A_TASK)
    for _ in progress(thread_map(run, firsts, n_jobs), "Blocks of rows", len(firsts)):
        pass


def _refuse(impossible: Bools | np.bool_) -> None:
    if impossible.any():
        rows = listing(map(str, np.flatnonzero(impossible)))
        raise ValueError(
            f"The observed cells of row {rows} are impossible under this model: no"
            " allowed state was found that agrees with them."
        )


def _refuse_forbidden_cells(model: MixedModel, rows: Floats) -> None:
    """Refuse rows whose observed cells are forbidden, whatever their gaps hold."""
    if -np.inf in model.own or -np.inf in model.tables:
        _refuse(observed_log_potential(model, rows) == -np.inf)


def observed_log_potential(
    model: MixedModel, X: Floats, seed: int = 0, n_jobs: int | None = None
) -> Floats:
    """Return the log of each row's potential, summed and integrated over its gaps.

    Less log Z, it is the log-probability of the observed cells; -inf if they are
    impossible.
    """
    rows = _read(model, X)
    masses = np.empty(len(rows))

    def job(solver: MixedRows, part: slice) -> None:
        masses[part] = solver.log_masses(rows[part])

    _solve(model, len(rows), job, _FOR_MASS, seed, n_jobs)
    return masses + model.offset


def conditionals(
    model: MixedModel,
    X: Floats,
    seed: int = 0,
    n_jobs: int | None = None,
    *,
    gaps_only: bool = False,
) -> Conditionals:
    """Return each cell's distribution, given the other observed cells of its row.

    With ``gaps_only``, which is all that imputation needs and is many times quicker, an
    observed cell is certain of its own value.
    """
    rows = _read(model, X)
    _refuse_forbidden_cells(model, rows)
    means = np.zeros((len(rows), len(model.own)))
    variances = np.zeros(rows.shape)

    def job(solver: MixedRows, part: slice) -> None:
        solver.conditionals(rows[part], means[part], variances[part], gaps_only)

    effort = _FOR_GAPS if gaps_only else _FOR_ALL_CELLS
    _solve(model, len(rows), job, effort, seed, n_jobs)
    _refuse(np.isnan(means).any(axis=1))
    return Conditionals(means, variances)


def draw_gaps(
    model: MixedModel,
    X: Floats,
    n_draws: int,
    seed: int,
    n_jobs: int | None = None,
    *,
    independent: bool = False,
) -> Floats:
    """Return completions of each row, in shape ``(n_rows, n_draws, n_nodes)``.

    Equal rows get equal draws, wherever they stand. With ``independent`` a row's
    position seeds it too, so that the errors of equal rows average out, as EM needs.
    """
    rows = _read(model, X)
    _refuse_forbidden_cells(model, rows)
    draws = np.empty((len(rows), n_draws, model.n_nodes))
    streams = np.arange(len(rows), dtype=np.int64) * independent

    def job(solver: MixedRows, part: slice) -> None:
        solver.draw(rows[part], draws[part], streams[part])

    _solve(model, len(rows) if draws.size else 0, job, _FOR_DRAWS, seed, n_jobs)
    _refuse(np.isnan(draws[:, :1]).any(axis=(1, 2)))
    return draws
