"""Exact inference in an all-discrete model, by junction tree."""

from functools import partial
from typing import Any

import numpy as np

from ..._kernels.mixed_tree import MixedTree
from ..._utils.messages import gibibytes
from ..._utils.parallel import interruptible
from ..._utils.random import draw_seed
from ..._utils.types import Floats
from ...models import MixedModel, starts_of
from .._binary import TooWideError
from .._results import Entropy, LogPartition, Marginals
from .._settings import Settings
from ._cells import cell_sources, table_sizes

# Only messages are stored, so with many levels time would run out long before memory.
# A pass may visit this many cells for each byte allowed: some seconds, by default.
_CELLS_A_BYTE = 4
# The kernel indexes its tables by 64 bits.
_MAX_CELLS = 2.0**60
# From here, choosing an order is too long to wait for after Ctrl-C.
_LONG_EDGES = 100_000


class NoStateError(ValueError):
    """Every state of the model is forbidden."""

    def __init__(self) -> None:
        super().__init__(
            "The model has no allowed state: every combination of levels meets a log"
            " potential of -inf."
        )


def tree_of(model: MixedModel, max_memory: float) -> MixedTree:
    """Return the model's steps, found once. No table is allocated yet."""
    key = "tree", max_memory
    if key not in model._memo:
        max_cells = min(_CELLS_A_BYTE * max_memory, _MAX_CELLS)
        build = partial(MixedTree, *model._arcs, model.n_levels, max_cells)
        is_long = len(model.edges) > _LONG_EDGES
        model._memo[key] = interruptible(build) if is_long else build()
    return model._memo[key]


def fits(model: MixedModel, max_memory: float) -> bool:
    """Return whether the model's tree stays within the limit."""
    tree = tree_of(model, max_memory)
    return tree.compiled and tree.n_bytes <= max_memory


def _run(model: MixedModel, max_memory: float, **wanted: Any) -> float:
    """Return log Z, and fill in the arrays that are ``wanted``."""
    tree = tree_of(model, max_memory)
    if not fits(model, max_memory):
        need = (
            f"needs {gibibytes(tree.n_bytes)}"
            if tree.compiled
            else f"has over {_CELLS_A_BYTE * max_memory:.2g} cells"
        )
        raise TooWideError(
            "The graph is too wide for exact inference: the junction tree of its"
            f" discrete nodes {need}, which is too much for a max_memory of"
            f" {gibibytes(max_memory)}. Use method='auto' for an approximate answer."
            " Or raise max_memory."
        )
    potentials = model.own, model.own_starts, model.tables, model.table_starts
    log_z = tree.run(*potentials, **wanted)
    if log_z == -np.inf:
        raise NoStateError
    return log_z + model.offset


def moments(model: MixedModel, max_memory: float) -> tuple[float, Floats, Floats]:
    """Return log Z, and the flat marginals of the nodes and of the edges."""
    starts = starts_of(table_sizes(model))
    nodes = np.zeros(len(model.own))
    pairs = np.zeros(starts[-1] if fits(model, max_memory) else 0)
    log_z = _run(model, max_memory, nodes=nodes, pairs=pairs, pair_starts=starts)
    return log_z, nodes, pairs


def exact_log_partition(model: MixedModel, settings: Settings) -> LogPartition:
    """Return log Z, from the upward pass alone."""
    return LogPartition(_run(model, settings.max_memory), "exact", stderr=0.0)


def exact_marginals(model: MixedModel, settings: Settings) -> Marginals:
    """Return the marginals, from a pass up the tree and one down."""
    _, nodes, pairs = moments(model, settings.max_memory)
    return Marginals(nodes, pairs, "exact")


def exact_entropy(model: MixedModel, settings: Settings) -> Entropy:
    """Return log Z minus the mean log potential."""
    log_z, nodes, pairs = moments(model, settings.max_memory)
    potential = model.offset
    for chances, terms in (
        (nodes, model.own),
        (pairs, model.tables[cell_sources(model)]),
    ):
        # A forbidden cell has no chance, and adds nothing.
        potential += chances @ np.where(chances > 0, terms, 0.0)
    # Rounding can leave a model that is certain of its state just below zero.
    return Entropy(max(float(log_z - potential), 0.0), "exact")


def exact_sample(model: MixedModel, n_samples: int, settings: Settings) -> np.ndarray:
    """Draw each node given those eliminated after it."""
    states = np.empty((n_samples, model.n_nodes), dtype=np.int32)
    seed = draw_seed(settings.random_state)
    _run(model, settings.max_memory, states=states, seed=seed)
    return states


def exact_map_state(model: MixedModel, settings: Settings) -> np.ndarray:
    """Return the mode, by a pass with maxima in place of sums."""
    states = np.empty((1, model.n_nodes), dtype=np.int32)
    _run(model, settings.max_memory, maximise=True, states=states)
    return states[0]
