"""A binary model with its evidence absorbed, and the way back to all of its nodes."""

from functools import cached_property
from typing import Generic

import numpy as np

from ..._utils.types import Evidence, Floats
from ...models import BinaryModel
from .._engine import M
from .._results import Marginals
from ._junction_tree import fits, tree_of


class Query(Generic[M]):
    """Methods work on ``rest``, the model of the unobserved nodes."""

    def __init__(self, model: M, evidence: Evidence, max_memory: float) -> None:
        self.model = model
        self.max_memory = max_memory
        self.values = model._read_evidence(evidence)
        self.free = np.isnan(self.values)

    @cached_property
    def conditioned(self) -> M:
        """The model of the unobserved nodes, in the form of the whole."""
        return self.model if self.free.all() else self.model.condition(self.values)

    @property
    def rest(self) -> BinaryModel:
        """The same, in the general form."""
        return self.conditioned._as_binary()

    def resolve(self, method: str, otherwise: str) -> str:
        """Return the method to run: for ``auto``, exact where the tree fits."""
        if not self.free.any():
            return "exact"
        if method != "auto":
            return method
        exact = fits(tree_of(self.rest, self.max_memory), self.max_memory)
        return "exact" if exact else otherwise

    def fill(
        self, states: np.ndarray, observed: Floats | float | None = None
    ) -> np.ndarray:
        """Widen the last axis to all nodes, adding the evidence or ``observed``."""
        if self.free.all():
            return states
        full = np.empty((*states.shape[:-1], len(self.free)), dtype=states.dtype)
        if observed is None:
            observed = self.values[~self.free]
        full[..., ~self.free] = observed
        full[..., self.free] = states
        return full

    def fill_marginals(self, part: Marginals) -> Marginals:
        """Return the marginals of all nodes and edges, given those of ``rest``."""
        if self.free.all():
            return part
        nodes = self.fill(part.nodes)
        pairs = self.model.edges
        # An observed node is independent of every other.
        edges = nodes[pairs].prod(axis=1)
        edges[self.free[pairs].all(axis=1)] = part.edges
        return Marginals(
            nodes,
            edges,
            part.kind,
            part.converged,
            stderr=None if part.stderr is None else self.fill(part.stderr, 0.0),
            r_hat=None if part.r_hat is None else self.fill(part.r_hat, 1.0),
        )
