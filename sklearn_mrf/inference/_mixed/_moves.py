"""Likely states of a discrete model, by graph cuts and by simulated annealing."""

from collections import defaultdict

import numpy as np

from ..._kernels.graph_cut import Expansion
from ..._utils.messages import warn
from ..._utils.options import or_default
from ..._utils.random import draw_seed
from ..._utils.types import Floats
from ...models import MixedModel
from .._chains import N_CHAINS, N_SWEEPS
from .._settings import Settings
from ._gibbs import LevelChains
from ._groups import Group, edge_values, flattened, groups_of, least_allowed
from ._junction_tree import NoStateError
from ._landscape import LevelLandscape, best_levels
from ._links import Links
from ._schedules import Schedule

# Rounding may break an inequality by this share of the terms in it.
_ROUNDING = 1e-12
# Each level keeps the flows of its last move, if they take no more cells than this.
_MOST_FLOWS = 2**25
# The final sweeps are so cold that they only climb, to the nearest local optimum.
_QUENCH = np.full(20, 1e7)
# Up to this cost of a sweep, annealing takes about a second.
_CHEAP_SWEEP = 5e5


def _is_metric(tables: Floats) -> bool:
    """Return whether every move couples the two nodes positively, as a cut needs.

    That is ``T[a, b] + T[c, c] >= T[a, c] + T[c, b]``: the triangle inequality of -T.
    """
    _, n_rows, n_columns = tables.shape
    if n_rows != n_columns:
        return False
    slack = _ROUNDING * np.abs(least_allowed(tables))[:, None, None]
    return all(
        (
            tables + tables[:, c, c, None, None] + slack
            >= tables[:, :, c, None] + tables[:, None, c, :]
        ).all()
        for c in range(n_rows)
    )


def is_cuttable(model: MixedModel) -> bool:
    """Return whether all nodes have two levels and attract, so that a cut is exact."""
    if (model.n_levels != 2).any():
        return False
    # A forbidden pair must be one on which the nodes differ.
    return all(
        _is_metric(tables) and np.isfinite(tables[:, [0, 1], [0, 1]]).all()
        for _, _, tables in groups_of(model)
    )


def _expansion(model: MixedModel, groups: list[Group]) -> Expansion:
    """Return the kernel, with forbidden pairs at a cost that nothing can repay."""
    own = np.abs(model.own[np.isfinite(model.own)]).sum()
    ranges = edge_values(groups, lambda t: t.max(axis=(1, 2)) - least_allowed(t))
    penalty = 2 * (1 + own + ranges.sum())

    def finite(tables: Floats) -> Floats:
        return np.maximum(tables, least_allowed(tables)[:, None, None] - penalty)

    tables = flattened(groups, finite)
    return Expansion(model.own_starts, model.own, model.edges, *tables)


def _expanded(model: MixedModel, start: np.ndarray) -> np.ndarray:
    """Offer each level in turn to all the nodes, until none gains anything."""
    kernel = _expansion(model, groups_of(model))
    state = start.astype(np.int32)
    n_levels = int(model.n_levels.max())
    n_kept = max(_MOST_FLOWS // max(len(model.edges), 1), 1)
    flows: dict[int, Floats] = defaultdict(lambda: np.zeros(len(model.edges)))
    level = 0
    n_settled = 0
    while n_settled < n_levels:
        gained = kernel.move(state, level, flows[min(level, n_kept)])
        n_settled = 1 if gained else n_settled + 1
        level = (level + 1) % n_levels
    return state


def graph_cut_map_state(model: MixedModel, settings: Settings) -> np.ndarray:
    """Return the exact mode: the best move from the first levels to the second."""
    if not is_cuttable(model):
        raise ValueError(
            "method='graph-cut' needs nodes of two levels whose edges all attract. Use"
            " method='expansion', which repeats cuts and may miss the mode."
        )
    state = np.isinf(model.own[::2]).astype(np.int32)
    _expansion(model, groups_of(model)).move(state, 1, np.zeros(len(model.edges)))
    if model.log_potential(state) == -np.inf:
        raise NoStateError
    return state


def expansion_map_state(model: MixedModel, settings: Settings) -> np.ndarray:
    """Return a state that no move improves, from each node's own best level."""
    state = _expanded(model, best_levels(model, model.own))
    if model.log_potential(state) > -np.inf:
        return state
    # No move leaves the allowed states, so it is enough to start among them.
    seed = draw_seed(settings.random_state)
    chains = LevelChains(model, state[None], seed, settings.n_jobs)
    chains.mend()
    return _expanded(model, chains.best_state())


def anneal_map_state(model: MixedModel, settings: Settings) -> np.ndarray:
    """Cool from where the couplings are negligible to where every level is decided."""
    n_chains = or_default(settings.n_chains, N_CHAINS)
    n_sweeps = or_default(settings.n_sweeps, N_SWEEPS)
    seed = draw_seed(settings.random_state)
    chains = LevelChains.uniform(model, n_chains, seed, settings.n_jobs)
    chains.cool(Schedule.freezing(Links.of(model), n_sweeps))
    return _quenched(chains)


def _quenched(chains: LevelChains) -> np.ndarray:
    chains.mend()
    chains.cool(Schedule.hard(_QUENCH))
    return chains.best_state()


def likely_state(model: MixedModel, settings: Settings) -> np.ndarray:
    """Return the best state of the methods that suit the model, with a warning."""
    is_metric = all(_is_metric(group.tables) for group in groups_of(model))
    states = [expansion_map_state(model, settings)]
    method = "expansion"
    is_small = len(model.own) < _CHEAP_SWEEP and Links.of(model).cost < _CHEAP_SWEEP
    if is_small or not is_metric:
        method = method if is_metric else "anneal"
        # Cooling passes by a narrow, deep mode, which other starts may lie in.
        rng = np.random.default_rng(draw_seed(settings.random_state))
        starts = LevelLandscape(model).far_apart_starts(N_CHAINS, rng, settings.n_jobs)
        narrow = _quenched(LevelChains(model, starts, draw_seed(rng), settings.n_jobs))
        found = anneal_map_state(model, settings), narrow
        states += [_expanded(model, state) for state in found]
    warn(
        "No exact method applies to this model, so the state is the best that a search"
        f" found, and may not be the mode. Pass method='{method}' to accept that."
    )
    return max(states, key=lambda state: float(model.log_potential(state)))
