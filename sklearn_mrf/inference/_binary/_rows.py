"""Questions about each row of a table with unobserved cells.

A row is solved exactly when its unobserved cells have a small junction tree. Else
it gets branching particles, and chains where those fail. Both are seeded by the row's
contents.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from scipy.special import logit
from sklearn.exceptions import ConvergenceWarning

from ..._kernels.hidden_cells import RowSolver
from ..._utils.messages import warn
from ..._utils.parallel import WORK_PER_CALL, short_slices, thread_map
from ..._utils.progress import progress
from ..._utils.random import content_seed
from ..._utils.types import MISSING, Bools, Codes, Floats, Ints
from ...models import BinaryModel
from .._across_modes import ensemble
from .._annealing import Effort
from .._settings import Settings
from .._weighing import weigh
from ._branching import Branching, ask_each, cavities
from ._gaps import CoupledGaps
from ._junction_tree import tree_of
from ._landscape import BinaryLandscape

T = TypeVar("T")

#: The largest junction tree for one row: past it, Monte Carlo is quicker.
MAX_ENTRIES = 2**21
_N_CHAINS = 32
# Every such row costs a run of its own, so each gets a second or so at most.
_FOR_MASS = Effort(variance=0.05, work=1e9)
_FOR_MEANS = Effort(variance=0.3, work=2e8)
# An observed cell is flipped by reweighting so many chains, in so many rounds.
_CAVITY_CHAINS = 64
_CAVITY_SWEEPS = 500
_CAVITY_ROUNDS = 64
_SWEEPS_A_ROUND = 3
# With fewer effective draws than this, the reweighted odds are over 5% uncertain.
_MIN_EFFECTIVE_DRAWS = 400
# A state that no draw showed is rare, not impossible.
_LEAST_CHANCE = 1e-5
# Squares of the reweighting ratios must stay within floating point.
_MAX_LOG_RATIO = 300


def solve_in_parts(
    model: BinaryModel,
    rows: Codes,
    job: Callable[[RowSolver, slice], T],
    *,
    max_entries: float = MAX_ENTRIES,
    passes: int = 1,
    n_jobs: int | None = None,
) -> Iterable[T]:
    """Yield ``job(solver, part)`` over slices of the rows that each finish quickly.

    The solver answers NaN for a row whose tree has more than ``max_entries``.
    """
    n_hidden = (rows == MISSING).sum(axis=1)
    entries = np.minimum(2.0 ** np.minimum(n_hidden, 62), max_entries)
    entries = np.minimum(entries, tree_of(model).entries)
    # Rough multiply-adds: a pass visits each entry and orders the hidden cells, and
    # absorbing the observed ones visits the whole model.
    pass_work = 5 * entries + 300 * n_hidden
    work = passes * pass_work + 10 * (len(model.edges) + model.n_nodes)
    cuts = np.flatnonzero(np.diff(np.cumsum(work) // (WORK_PER_CALL / 4))) + 1
    parts = map(slice, [0, *cuts], [*cuts, len(rows)])

    def run(part: slice) -> T:
        solver = RowSolver(*model._arcs, model.edge_weights, model.biases, max_entries)
        return job(solver, part)

    return progress(thread_map(run, parts, n_jobs), "Blocks of rows", len(cuts) + 1)


def rest_of(model: BinaryModel, row: Codes) -> BinaryModel:
    """Return the model of a row's unobserved cells."""
    return model.condition(np.where(row == MISSING, np.nan, row))


def _in_slices(model: BinaryModel, chosen: Bools) -> Iterator[Ints]:
    """Yield the chosen rows' numbers, few enough at a time to copy as floats."""
    index = np.flatnonzero(chosen)
    for part in short_slices(len(index), 100 * model.n_nodes + 2 * len(model.edges)):
        yield index[part]


def _warn_unmixed(n_unmixed: int) -> None:
    if n_unmixed:
        warn(
            f"The chains over the missing cells have not mixed in {n_unmixed} rows, so "
            "those results are rough. A model with weaker couplings, from a larger "
            "penalty, mixes faster.",
            ConvergenceWarning,
        )


def log_mass(
    model: BinaryModel, rows: Codes, seed: int, n_jobs: int | None = None
) -> Floats:
    """Return the log sum of the potentials that agree with each row."""
    result = np.empty(len(rows))
    complete = (rows != MISSING).all(axis=1)
    for index in _in_slices(model, complete):
        result[index] = model.log_potential(rows[index])
    if complete.all():
        return result
    rest = rows[~complete]
    parts = solve_in_parts(model, rest, lambda s, k: s.expect(rest[k]), n_jobs=n_jobs)
    result[~complete] = np.concatenate(list(parts)) + model.offset
    wide = np.flatnonzero(np.isnan(result))
    masses = ask_each(Branching.log_mass, CoupledGaps, model, rows[wide], seed, n_jobs)
    # None becomes NaN.
    result[wide] = np.array(masses, dtype=np.float64)
    n_unmixed = 0
    for r in progress(np.flatnonzero(np.isnan(result)), "Rows"):
        row_seed = content_seed(seed, rows[r])
        settings = Settings(n_chains=_N_CHAINS, random_state=row_seed, n_jobs=n_jobs)
        rest = BinaryLandscape(rest_of(model, rows[r]))
        estimate = weigh(rest, settings, _FOR_MASS).log_partition()
        result[r] = estimate.value
        n_unmixed += not estimate.converged
    _warn_unmixed(n_unmixed)
    return result


def _sampled_means(
    model: BinaryModel, row: Codes, seed: int, n_jobs: int | None
) -> tuple[Floats, bool]:
    """Return the row with Gibbs means filled in, and whether the chains mixed."""
    row_seed = content_seed(seed, row)
    settings = Settings(n_chains=_N_CHAINS, random_state=row_seed, n_jobs=n_jobs)
    rest = BinaryLandscape(rest_of(model, row))
    estimate = ensemble(rest, settings, _FOR_MEANS).marginals
    means = row.astype(np.float64)
    means[row == MISSING] = estimate.nodes
    return means, estimate.converged


def expectations(
    model: BinaryModel, rows: Codes, seed: int, n_jobs: int | None = None
) -> Floats:
    """Return the rows with each unobserved cell's chance of being on filled in."""
    result = rows.astype(np.float64)
    index = np.flatnonzero((rows == MISSING).any(axis=1))
    if len(index) == 0:
        return result
    rest = rows[index]
    means = result[index]
    parts = solve_in_parts(
        model, rest, lambda s, k: s.expect(rest[k], means[k]), n_jobs=n_jobs
    )
    wide = np.flatnonzero(np.isnan(np.concatenate(list(parts))))
    answers = ask_each(Branching.means, CoupledGaps, model, rest[wide], seed, n_jobs)
    n_unmixed = 0
    for r, answer in zip(progress(wide, "Rows"), answers, strict=True):
        if answer is None:
            means[r], mixed = _sampled_means(model, rest[r], seed, n_jobs)
            n_unmixed += not mixed
        else:
            means[r, rest[r] == MISSING] = answer
    _warn_unmixed(n_unmixed)
    result[index] = means
    return result


def cavity_log_odds(
    model: BinaryModel, rows: Codes, seed: int, n_jobs: int | None = None
) -> Floats:
    """Return each cell's log-odds of being on, given the row's other observed cells."""
    result = np.empty(rows.shape)
    complete = (rows != MISSING).all(axis=1)
    for index in _in_slices(model, complete):
        result[index] = rows[index] @ model.weights + model.biases
    if complete.all():
        return result
    rest = rows[~complete]
    # Each observed cell costs a pass, unless the whole model is cheap.
    budget = max(MAX_ENTRIES / 8, min(tree_of(model).entries, MAX_ENTRIES))
    parts = solve_in_parts(
        model,
        rest,
        lambda solver, k: solver.cavity(rest[k]),
        max_entries=budget,
        passes=model.n_nodes,
        n_jobs=n_jobs,
    )
    result[~complete] = np.concatenate(list(parts))
    wide = np.isnan(result[:, 0])
    result[wide] = cavities(CoupledGaps, model, rows[wide], seed, n_jobs, log_mass)
    n_unmixed = 0
    for r in progress(np.flatnonzero(np.isnan(result[:, 0])), "Rows"):
        result[r], mixed = _sampled_cavity(model, rows[r], seed, n_jobs)
        n_unmixed += not mixed
    _warn_unmixed(n_unmixed)
    return result


def _log_odds(shares: Floats) -> Floats:
    return logit(np.clip(shares, _LEAST_CHANCE, 1 - _LEAST_CHANCE))


def _sampled_cavity(
    model: BinaryModel, row: Codes, seed: int, n_jobs: int | None
) -> tuple[Floats, bool]:
    """Flip each observed cell by reweighting draws, or resample where too few count.

    Flipping cell i multiplies the row's mass by the mean of ``exp(+-field_i)`` over
    draws of the hidden cells.
    """
    hidden = row == MISSING
    observed = np.flatnonzero(row != MISSING)
    row_seed = content_seed(seed, row)
    settings = Settings(
        n_chains=_CAVITY_CHAINS,
        n_sweeps=_CAVITY_SWEEPS,
        random_state=row_seed,
        n_jobs=n_jobs,
    )
    rest = BinaryLandscape(rest_of(model, row))
    chains, shares, estimate = ensemble(rest, settings, _FOR_MEANS)
    mixed = estimate.converged
    result = np.empty(len(row))
    result[hidden] = _log_odds(estimate.nodes)

    weights = model.weights[observed]
    change = 1 - 2 * row[observed]
    fixed_fields = model.biases[observed] + weights @ (row == 1)
    links = weights[:, np.flatnonzero(hidden)]
    # Centring keeps the exponentials in range.
    centre = links @ estimate.nodes
    sums = np.zeros(len(observed))
    squares = np.zeros(len(observed))
    for _ in range(_CAVITY_ROUNDS):
        chains.run(_SWEEPS_A_ROUND)
        log_ratios = change * ((links @ chains.states.T).T - centre)
        ratios = np.exp(log_ratios.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO))
        sums += shares @ ratios
        squares += shares**2 @ ratios**2
    mean_ratios = sums / _CAVITY_ROUNDS
    result[observed] = fixed_fields + centre + change * np.log(mean_ratios)

    for i in observed[sums**2 < _MIN_EFFECTIVE_DRAWS * squares]:
        freed = row.copy()
        freed[i] = MISSING
        means, also_mixed = _sampled_means(model, freed, seed, n_jobs)
        result[i] = _log_odds(means[i])
        mixed &= also_mixed
    return result, mixed
