"""A mixed model reduced to its unobserved discrete nodes, and the way back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ..._utils.random import draw_seed
from ..._utils.types import Evidence, Floats
from ...models import MixedModel
from .._results import Marginals
from .._settings import Settings
from ._cells import cell_ends
from ._continuous import Integral
from ._junction_tree import NoStateError, fits


class Query:
    """Methods work on ``rest``: no evidence and no continuous node is left in it."""

    def __init__(
        self, model: MixedModel, evidence: Evidence, settings: Settings
    ) -> None:
        self.model = model
        self.settings = settings
        self.values = model._read_evidence(evidence)
        # A node of one level costs the tree nothing once it counts as observed.
        self.values[model.n_levels == 1] = 0
        self.free = np.isnan(self.values)
        self.rest = model if self.free.all() else model.condition(self.values)
        self.integral = None
        if not self.rest.n_levels.all():
            self.integral = _integral_of(self.rest, settings.max_memory)
            self.rest = self.integral.rest

    def resolve(self, method: str) -> str:
        """Return the method to run: for ``auto``, exact where the tree fits."""
        if not self.rest.n_nodes:
            return "exact"
        if method == "auto" and fits(self.rest, self.settings.max_memory):
            return "exact"
        return method

    def fill(self, levels: np.ndarray, *, draw: bool) -> np.ndarray:
        """Widen the last axis to all nodes; continuous ones are drawn, or the mode."""
        states = levels
        if self.integral is not None:
            # A stream apart from that of the levels, which may have had the same seed.
            rng = None
            if draw:
                rng = np.random.default_rng([draw_seed(self.settings.random_state), 1])
            states = self.integral.fill(levels, rng)
        if self.free.all():
            return states
        dtype = states.dtype if self.model.n_levels.all() else float
        dtype = np.promote_types(
            dtype, np.min_scalar_type(self.model.n_levels.max() - 1)
        )
        full = np.empty((*states.shape[:-1], len(self.free)), dtype=dtype)
        full[..., ~self.free] = self.values[~self.free]
        full[..., self.free] = states
        return full

    def fill_marginals(self, part: Marginals) -> Marginals:
        """Return the flat marginals of all nodes and edges, given those of ``rest``."""
        if part.edges is not None and len(self.rest.edges) and not part.edges.size:
            # An approximate method found the edges' cells too many to keep.
            part = replace(part, edges=None)
        if self.integral is not None:
            part = self.integral.fill_marginals(part, self.settings.return_std)
        if self.free.all():
            return part
        model = self.model
        free = np.repeat(self.free, model.widths)
        positions, features = model._features(self.values)
        nodes = np.zeros(len(model.own))
        nodes[model.own_starts[:-1] + positions] = features
        nodes[free] = part.nodes
        edges = None
        if part.edges is not None:
            # An observed node is independent of every other.
            rows, columns = cell_ends(model)
            edges = nodes[rows] * nodes[columns]
            edges[free[rows] & free[columns]] = part.edges
        std = None
        if part.std is not None or (self.integral is None and not model.n_levels.all()):
            std = np.where(model.n_levels > 0, np.nan, 0.0)
            std[self.free] = np.nan if part.std is None else part.std
        return replace(
            part,
            nodes=nodes,
            edges=edges,
            stderr=_widened(part.stderr, free, 0.0),
            r_hat=_widened(part.r_hat, free, 1.0),
            std=std,
        )


@contextmanager
def reduced(
    model: MixedModel, evidence: Evidence, settings: Settings
) -> Iterator[Query]:
    """Yield the query, and blame the evidence if it turns out to leave no state."""
    query = Query(model, evidence, settings)
    try:
        yield query
    except NoStateError:
        if (query.free | (model.n_levels <= 1)).all():
            raise
        raise ValueError(
            "The evidence is impossible under this model: it leaves the other nodes no"
            " allowed state."
        ) from None


def _integral_of(model: MixedModel, max_memory: float) -> Integral:
    key = "integral", max_memory
    if key not in model._memo:
        # A copy, so that the memo does not keep its own model alive.
        model._memo[key] = Integral(model._replace(), max_memory)
    return model._memo[key]


def _widened(part: Floats | None, free: np.ndarray, observed: float) -> Floats | None:
    if part is None:
        return None
    full = np.full(len(free), observed)
    full[free] = part
    return full
