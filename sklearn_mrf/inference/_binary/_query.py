"""A binary model with its evidence absorbed, and the way back to all of its nodes."""

from functools import cached_property

import numpy as np

from ..._utils.types import Evidence, Floats
from ...models import BinaryModel, BipartiteModel
from .._results import Marginals
from ._junction_tree import fits, tree_of
from ._layers import enumeration_is_best


def as_binary(model: BinaryModel | BipartiteModel) -> BinaryModel:
    """Return either kind of binary model in the general form."""
    return model.to_binary() if isinstance(model, BipartiteModel) else model


class Query:
    """Methods work on ``rest``, the model of the unobserved nodes."""

    def __init__(
        self, model: BinaryModel | BipartiteModel, evidence: Evidence, max_memory: float
    ) -> None:
        self.model, self.max_memory = model, max_memory
        self.values = model._read_evidence(evidence)
        self.free = np.isnan(self.values)

    @cached_property
    def _conditioned(self) -> BinaryModel | BipartiteModel:
        return self.model if self.free.all() else self.model.condition(self.values)

    @property
    def rest(self) -> BinaryModel:
        return as_binary(self._conditioned)

    def enumerable(self, method: str) -> BipartiteModel | None:
        """Return the two-layer form of ``rest``, if that is the way to answer."""
        if method in ("auto", "exact") and isinstance(self.model, BipartiteModel):
            rest = self._conditioned
            if isinstance(rest, BipartiteModel) and enumeration_is_best(
                rest, self.max_memory
            ):
                return rest
        return None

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
        full[..., ~self.free] = (
            self.values[~self.free] if observed is None else observed
        )
        full[..., self.free] = states
        return full

    def fill_marginals(self, part: Marginals) -> Marginals:
        """Return the marginals of all nodes and edges, given those of ``rest``."""
        if self.free.all():
            return part
        nodes, pairs = self.fill(part.nodes), self.model.edges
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
