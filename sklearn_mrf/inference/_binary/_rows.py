"""Questions about each row of a table with unobserved cells.

A row is solved exactly when its unobserved cells have a small junction tree, and
otherwise by Monte Carlo, seeded by the row's contents.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
from scipy.special import logit
from sklearn.exceptions import ConvergenceWarning

from ..._kernels.hidden_cells import RowSolver
from ..._utils.messages import warn
from ..._utils.parallel import WORK_PER_CALL, short_slices, thread_map
from ..._utils.random import content_seed
from ..._utils.types import MISSING, Codes, Floats
from ...models import BinaryModel
from .._chains import estimate_marginals
from ._ais import anneal_importance
from ._gibbs import GibbsChains
from ._junction_tree import tree_of

T = TypeVar("T")

MAX_ENTRIES = 2**21
_MIN_EFFECTIVE_DRAWS = 400


def solve_in_parts(
    model: BinaryModel,
    rows: Codes,
    job: Callable[[RowSolver, slice], T],
    *,
    max_entries: float = MAX_ENTRIES,
    passes: int = 1,
    n_jobs: int | None = None,
) -> Iterator[T]:
    """Yield ``job(solver, part)`` over slices of the rows that each finish quickly."""
    hidden = (rows == MISSING).sum(axis=1)
    entries = np.minimum(2.0 ** np.minimum(hidden, 62), max_entries)
    entries = np.minimum(entries, tree_of(model).entries)
    work = passes * (5 * entries + 300 * hidden) + 10 * (
        len(model.edges) + model.n_nodes
    )
    cuts = np.flatnonzero(np.diff(np.cumsum(work) // (WORK_PER_CALL / 4))) + 1
    parts = map(slice, [0, *cuts], [*cuts, len(rows)])

    def run(part: slice) -> T:
        solver = RowSolver(*model._arcs, model.edge_weights, model.biases, max_entries)
        return job(solver, part)

    return thread_map(run, parts, n_jobs)


def rest_of(model: BinaryModel, row: Codes) -> BinaryModel:
    """Return the model of a row's unobserved cells."""
    return model.condition(np.where(row == MISSING, np.nan, row))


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
    result, complete = np.empty(len(rows)), (rows != MISSING).all(axis=1)
    index = np.flatnonzero(complete)
    for part in short_slices(len(index), 100 * model.n_nodes + 2 * len(model.edges)):
        result[index[part]] = model.log_potential(rows[index[part]])
    if complete.all():
        return result
    rest = rows[~complete]
    parts = solve_in_parts(model, rest, lambda s, k: s.expect(rest[k]), n_jobs=n_jobs)
    result[~complete] = np.concatenate(list(parts)) + model.offset
    n_unmixed = 0
    for r in np.flatnonzero(np.isnan(result)):
        row_seed = content_seed(seed, rows[r])
        estimate = anneal_importance(
            rest_of(model, rows[r]), 32, None, row_seed, n_jobs
        )
        result[r], n_unmixed = estimate.value, n_unmixed + (not estimate.converged)
    _warn_unmixed(n_unmixed)
    return result


def _sampled_means(
    model: BinaryModel, row: Codes, seed: int, n_jobs: int | None
) -> tuple[Floats, bool]:
    chains = GibbsChains(rest_of(model, row), 32, content_seed(seed, row), n_jobs)
    estimate = estimate_marginals(chains)
    means = row.astype(np.float64)
    means[row == MISSING] = estimate.nodes
    return means, estimate.converged


def expectations(
    model: BinaryModel, rows: Codes, seed: int, n_jobs: int | None = None
) -> Floats:
    """Return the rows with each unobserved cell's chance of being on filled in."""
    result, index = (
        rows.astype(np.float64),
        np.flatnonzero((rows == MISSING).any(axis=1)),
    )
    if len(index) == 0:
        return result
    rest, means = rows[index], result[index]
    parts = solve_in_parts(
        model, rest, lambda s, k: s.expect(rest[k], means[k]), n_jobs=n_jobs
    )
    n_unmixed = 0
    for r in np.flatnonzero(np.isnan(np.concatenate(list(parts)))):
        means[r], mixed = _sampled_means(model, rest[r], seed, n_jobs)
        n_unmixed += not mixed
    _warn_unmixed(n_unmixed)
    result[index] = means
    return result


def cavity_log_odds(
    model: BinaryModel, rows: Codes, seed: int, n_jobs: int | None = None
) -> Floats:
    """Return each cell's log-odds of being on, given the row's other observed cells."""
    result, complete = np.empty(rows.shape), (rows != MISSING).all(axis=1)
    index = np.flatnonzero(complete)
    for part in short_slices(len(index), 100 * model.n_nodes + 2 * len(model.edges)):
        result[index[part]] = rows[index[part]] @ model.weights + model.biases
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
    n_unmixed = 0
    for r in np.flatnonzero(np.isnan(result[:, 0])):
        result[r], mixed = _sampled_cavity(model, rows[r], seed, n_jobs)
        n_unmixed += not mixed
    _warn_unmixed(n_unmixed)
    return result


def _log_odds(shares: Floats) -> Floats:
    """A state that no draw showed is rare, not impossible."""
    return logit(np.clip(shares, 1e-5, 1 - 1e-5))


def _sampled_cavity(
    model: BinaryModel, row: Codes, seed: int, n_jobs: int | None
) -> tuple[Floats, bool]:
    """Flip each observed cell by reweighting draws, or resample where too few count."""
    hidden, observed = row == MISSING, np.flatnonzero(row != MISSING)
    chains = GibbsChains(rest_of(model, row), 64, content_seed(seed, row), n_jobs)
    estimate = estimate_marginals(chains, 500)
    result, mixed = np.empty(len(row)), estimate.converged
    result[hidden] = _log_odds(estimate.nodes)

    weights, sign = model.weights[observed], 1 - 2 * row[observed]
    fixed = model.biases[observed] + weights @ (row == 1)
    links = weights[:, np.flatnonzero(hidden)]
    # Centring keeps the exponentials in range.
    centre, sums = links @ estimate.nodes, np.zeros((2, len(observed)))
    n_rounds = 64
    for _ in range(n_rounds):
        chains.run(3)
        ratios = np.exp((sign * ((links @ chains.states.T).T - centre)).clip(-300, 300))
        sums += ratios.sum(axis=0), (ratios**2).sum(axis=0)
    result[observed] = fixed + centre + sign * np.log(sums[0] / (64 * n_rounds))
    for i in observed[sums[0] ** 2 < _MIN_EFFECTIVE_DRAWS * sums[1]]:
        freed = row.copy()
        freed[i] = MISSING
        means, also_mixed = _sampled_means(model, freed, seed, n_jobs)
        result[i], mixed = _log_odds(means[i]), mixed and also_mixed
    return result, mixed
