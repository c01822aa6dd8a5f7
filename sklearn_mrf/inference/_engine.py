"""What a model family supplies to the public functions."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from .._utils.types import Evidence, Floats
from ..models import Model, Network
from ._results import Entropy, LogPartition, Marginals
from ._settings import Settings

M = TypeVar("M", bound=Model)


class Engine(ABC, Generic[M]):
    """Inference in one family. Each question checks its own ``method``."""

    @abstractmethod
    def log_partition(
        self, model: M, evidence: Evidence, method: str, settings: Settings
    ) -> LogPartition:
        """Return the log of the potential's total over the unobserved nodes."""

    @abstractmethod
    def entropy(
        self, model: M, evidence: Evidence, method: str, settings: Settings
    ) -> Entropy:
        """Return the joint entropy of the unobserved nodes."""

    @abstractmethod
    def marginals(
        self, model: M, evidence: Evidence, method: str, settings: Settings
    ) -> Marginals:
        """Return the means of all nodes and edges."""

    @abstractmethod
    def map_state(
        self, model: M, evidence: Evidence, method: str, settings: Settings
    ) -> Floats:
        """Return the most probable state of all nodes."""

    @abstractmethod
    def sample(
        self,
        model: M,
        n_samples: int,
        evidence: Evidence,
        method: str,
        settings: Settings,
        dtype: DTypeLike,
    ) -> np.ndarray:
        """Return independent rows of all nodes."""

    @abstractmethod
    def perfect_method(self, model: M) -> str:
        """Return a `sample` method with perfect draws, or say why there is none."""

    @abstractmethod
    def fisher_information(self, model: M, method: str) -> Floats:
        """Return one row's information about the edges' parameters, then the nodes'.

        Where it must be estimated, `perfect_method`'s ``method`` draws the samples.
        """

    def network(self, model: M) -> Network:
        """Return the weighted graph, with any scale that takes inference to find."""
        return model._network()

    def trace(
        self, model: M, evidence: Evidence, method: str, settings: Settings
    ) -> np.ndarray:
        """Return the states of Markov chains after each sweep."""
        name = type(model).__name__
        raise TypeError(f"A {name} needs no chain: use inference.sample.")

    def next_query(
        self,
        model: M,
        n_samples: int,
        evidence: Evidence,
        method: str,
        settings: Settings,
    ) -> int:
        """Return the unobserved node that is most worth observing."""
        raise TypeError("next_query counts wrong labels, so it needs a binary model.")
