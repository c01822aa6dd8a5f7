"""Exact inference by junction tree."""

from functools import partial
from typing import Any

import numpy as np

from ..._kernels.junction_tree import JunctionTree
from ..._utils.edges import Arcs
from ..._utils.messages import gibibytes
from ..._utils.parallel import count_threads, interruptible
from ..._utils.random import draw_seed
from ..._utils.types import Floats, Seed
from ...models import BinaryModel
from .._results import LogPartition, Marginals

MAX_MEMORY = 2.0**30
# From here, one step of the kernel is too long to wait for after Ctrl-C.
_LONG_ARCS, _LONG_WIDTH = 200_000, 24


class TooWideError(ValueError):
    """The junction tree would not fit in ``max_memory``."""


def compile_tree(arcs: Arcs, max_memory: float = MAX_MEMORY) -> JunctionTree:
    """Return a graph's schedule. No table is allocated yet."""
    build = partial(JunctionTree, *arcs, max_memory / 8)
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


def require_fit(tree: JunctionTree, max_memory: float, way_out: str) -> JunctionTree:
    """Return the tree, or raise an error with its width, its size and the way out."""
    if not fits(tree, max_memory):
        width = f"{'at least ' if tree.width > 63 else ''}{tree.width}"
        raise TooWideError(
            f"The graph is too wide for exact inference: its junction tree has width "
            f"{width} and needs {gibibytes(tree.n_bytes)} or more, but max_memory is "
            f"{gibibytes(max_memory)}. {way_out}"
        )
    return tree


def _run(
    tree: JunctionTree, *parameters: Floats, **options: Any
) -> tuple[float, Floats]:
    run = partial(tree.run, *parameters, **options)
    return interruptible(run) if tree.width >= _LONG_WIDTH else run()


def moments(
    tree: JunctionTree, weights: Floats, biases: Floats, n_jobs: int | None = None
) -> tuple[float, Floats, Floats]:
    """Return log Z and the means of the nodes and of the edges."""
    nodes, edges = np.empty(len(biases)), np.empty(len(weights))
    log_z, _ = _run(
        tree, weights, biases, nodes=nodes, edges=edges, n_threads=count_threads(n_jobs)
    )
    return log_z, nodes, edges


def _tree(model: BinaryModel, max_memory: float) -> JunctionTree:
    way_out = "Raise max_memory, or use method='auto' for an approximate answer."
    return require_fit(tree_of(model, max_memory), max_memory, way_out)


def exact_log_partition(
    model: BinaryModel, max_memory: float = MAX_MEMORY, n_jobs: int | None = None
) -> LogPartition:
    log_z, _ = _run(
        _tree(model, max_memory),
        model.edge_weights,
        model.biases,
        n_threads=count_threads(n_jobs),
    )
    return LogPartition(log_z + model.offset, "exact", stderr=0.0)


def exact_marginals(
    model: BinaryModel, max_memory: float = MAX_MEMORY, n_jobs: int | None = None
) -> Marginals:
    tree = _tree(model, max_memory)
    _, nodes, edges = moments(tree, model.edge_weights, model.biases, n_jobs)
    return Marginals(nodes, edges, "exact")


def exact_sample(
    model: BinaryModel,
    n_samples: int,
    max_memory: float = MAX_MEMORY,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    tree, n_threads = _tree(model, max_memory), count_threads(n_jobs)
    _, chances = _run(tree, model.edge_weights, model.biases, n_threads=n_threads)
    return tree.sample(chances, n_samples, draw_seed(random_state), n_threads)


def exact_map_state(
    model: BinaryModel, max_memory: float = MAX_MEMORY, n_jobs: int | None = None
) -> np.ndarray:
    tree, n_threads = _tree(model, max_memory), count_threads(n_jobs)
    _, choices = _run(
        tree, model.edge_weights, model.biases, maximise=True, n_threads=n_threads
    )
    # The choices are chances of 0 or 1, so any sample backtracks through them.
    return tree.sample(choices, 1, 0, 1)[0]
