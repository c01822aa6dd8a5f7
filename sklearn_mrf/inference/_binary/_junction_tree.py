"""Exact inference by junction tree."""

from functools import partial

import numpy as np

from ..._kernels.junction_tree import JunctionTree
from ..._utils.edges import Arcs
from ..._utils.messages import gibibytes
from ..._utils.parallel import count_threads, interruptible
from ..._utils.random import draw_seed
from ..._utils.types import Floats
from ...models import BinaryModel
from .._results import LogPartition, Marginals
from .._settings import MAX_MEMORY, Settings

_ENTRY_BYTES = 8
# The kernel indexes a table by 32 bits, so it compiles no wider tree.
_MAX_WIDTH = 31
# The search for an elimination order gives up past this width.
_MAX_MEASURED_WIDTH = 63
# From here, one step of the kernel is too long to wait for after Ctrl-C.
_LONG_ARCS = 200_000
_LONG_WIDTH = 24


class TooWideError(ValueError):
    """The junction tree would not fit in ``max_memory``, or is past the widest."""


def compile_tree(arcs: Arcs, max_memory: float = MAX_MEMORY) -> JunctionTree:
    """Return a graph's schedule. No table is allocated yet."""
    build = partial(JunctionTree, *arcs, max_memory / _ENTRY_BYTES)
    return interruptible(build) if len(arcs.neighbours) > _LONG_ARCS else build()


def tree_of(model: BinaryModel, max_memory: float = MAX_MEMORY) -> JunctionTree:
    """Return the model's schedule, compiled once."""
    key = "tree", max_memory
    if key not in model._memo:
        model._memo[key] = compile_tree(model._arcs, max_memory)
    return model._memo[key]


def fits(tree: JunctionTree, max_memory: float = MAX_MEMORY) -> bool:
    """Return whether a pass over the tree stays within the memory limit."""
    return tree.compiled and tree.n_bytes <= max_memory


def require_fit(
    tree: JunctionTree, arcs: Arcs, max_memory: float, way_out: str
) -> JunctionTree:
    """Return a graph's tree, or raise an error with its width, size and the way out."""
    if fits(tree, max_memory):
        return tree
    if max_memory < MAX_MEMORY:
        # With little memory the search gives up early, and may overstate the width.
        tree = compile_tree(arcs)
    width = str(tree.width)
    if tree.width > _MAX_MEASURED_WIDTH:
        width = f"at least {width}"
    if tree.width > _MAX_WIDTH:
        limit = f"the width is limited to {_MAX_WIDTH}, however much memory there is."
    else:
        limit = f"max_memory is {gibibytes(max_memory)}."
        way_out += " Or raise max_memory."
    raise TooWideError(
        f"The graph is too wide for exact inference: its junction tree has width"
        f" {width} and needs {gibibytes(tree.n_bytes)} or more, but {limit} {way_out}"
    )


def _run(
    tree: JunctionTree,
    weights: Floats,
    biases: Floats,
    n_jobs: int | None,
    *,
    maximise: bool = False,
    nodes: Floats | None = None,
    edges: Floats | None = None,
) -> tuple[float, Floats]:
    """Return log Z and the conditional tables, and fill in any means asked for."""
    run = partial(
        tree.run,
        weights,
        biases,
        maximise=maximise,
        nodes=nodes,
        edges=edges,
        n_threads=count_threads(n_jobs),
    )
    return interruptible(run) if tree.width >= _LONG_WIDTH else run()


def moments(
    tree: JunctionTree, weights: Floats, biases: Floats, n_jobs: int | None = None
) -> tuple[float, Floats, Floats]:
    """Return log Z and the means of the nodes and of the edges."""
    nodes = np.empty(len(biases))
    edges = np.empty(len(weights))
    log_z, _ = _run(tree, weights, biases, n_jobs, nodes=nodes, edges=edges)
    return log_z, nodes, edges


def _tree(model: BinaryModel, max_memory: float) -> JunctionTree:
    way_out = "Use method='auto' for an approximate answer."
    return require_fit(tree_of(model, max_memory), model._arcs, max_memory, way_out)


def log_z_of(model: BinaryModel, max_memory: float, n_jobs: int | None = None) -> float:
    """Return log Z, from the upward pass alone."""
    tree = _tree(model, max_memory)
    log_z, _ = _run(tree, model.edge_weights, model.biases, n_jobs)
    return log_z + model.offset


def exact_log_partition(model: BinaryModel, settings: Settings) -> LogPartition:
    """Return log Z."""
    log_z = log_z_of(model, settings.max_memory, settings.n_jobs)
    return LogPartition(log_z, "exact", stderr=0.0)


def exact_marginals(model: BinaryModel, settings: Settings) -> Marginals:
    """Return the means, from a pass up the tree and one down."""
    tree = _tree(model, settings.max_memory)
    _, nodes, edges = moments(tree, model.edge_weights, model.biases, settings.n_jobs)
    return Marginals(nodes, edges, "exact")


def exact_sample(model: BinaryModel, n_samples: int, settings: Settings) -> np.ndarray:
    """Draw each node given those eliminated after it (Scott 2002)."""
    tree = _tree(model, settings.max_memory)
    _, chances = _run(tree, model.edge_weights, model.biases, settings.n_jobs)
    seed = draw_seed(settings.random_state)
    return tree.sample(chances, n_samples, seed, count_threads(settings.n_jobs))


def exact_map_state(model: BinaryModel, settings: Settings) -> np.ndarray:
    """Return the mode, by a pass with maxima in place of sums."""
    tree = _tree(model, settings.max_memory)
    _, choices = _run(
        tree, model.edge_weights, model.biases, settings.n_jobs, maximise=True
    )
    # The choices are chances of 0 or 1, so any sample backtracks through them.
    return tree.sample(choices, 1, 0, 1)[0]
