"""The estimators that enter a study."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from .._utils.options import check_choice
from .._utils.types import Graph, Table
from ..estimators import (
    BoltzmannMachine,
    GaussianMRF,
    MixedMRF,
    RestrictedBoltzmannMachine,
)
from ..graphs import as_graph
from ..models import BinaryModel, BipartiteModel, GaussianModel, MixedModel, Model

#: A method's name, a function from the truth to an estimator, or an estimator.
Entrant: TypeAlias = str | Callable[[Any], Any] | Any
Entrants: TypeAlias = Sequence[str] | Mapping[str, Entrant]

#: How hidden-unit models are trained from the truth. Their variance depends on it.
STOPPING_RULE: dict[str, Any] = {
    "k": 5,
    "learning_rate": 0.1,
    "batch_size": 100,
    "n_iter": 30,
}


class _SinglePrecisionMachine(RestrictedBoltzmannMachine):
    """Trains in half the time. Its rounding is far below the noise of a minibatch."""

    def fit(self, X: Table, *arguments: Any, **keywords: Any) -> Self:
        return super().fit(X.astype(np.float32), *arguments, **keywords)


def _binary_entrant(method: str, truth: BinaryModel) -> BoltzmannMachine:
    check_choice("method", method, ("exact", "mcmc", "pl", "cd", "bp", "pmm"))
    return BoltzmannMachine(method, graph=_graph_of(truth), l2=0)


def _bipartite_entrant(
    method: str, truth: BipartiteModel
) -> RestrictedBoltzmannMachine:
    check_choice("method", method, ("cd", "pcd", "exact", "bp", "pl"))
    options: dict[str, Any] = {"method": method, "init": truth, "l2": 0}
    if method in ("cd", "pcd"):
        return _SinglePrecisionMachine(truth.n_hidden, **options, **STOPPING_RULE)
    return RestrictedBoltzmannMachine(truth.n_hidden, **options)


def _gaussian_entrant(method: str, truth: GaussianModel) -> GaussianMRF:
    check_choice("method", method, ("exact", "glasso"))
    return GaussianMRF(method, graph=truth.precision)


def _mixed_entrant(method: str, truth: MixedModel) -> MixedMRF:
    check_choice("method", method, ("exact", "pl", "stepwise", "group-lasso"))
    return MixedMRF(method, graph=_graph_of(truth), l2=0)


def _graph_of(truth: Model) -> Graph:
    return as_graph([tuple(edge) for edge in truth.edges.tolist()], truth.n_nodes)


#: What a method's name means in each family: a fit on the true graph, with no prior.
_NAMED_ENTRANTS: dict[type, Callable[[str, Any], Any]] = {
    BinaryModel: _binary_entrant,
    BipartiteModel: _bipartite_entrant,
    GaussianModel: _gaussian_entrant,
    MixedModel: _mixed_entrant,
}


def _named_entrant(method: str, truth: Model) -> Any:
    for family in type(truth).__mro__:
        if family in _NAMED_ENTRANTS:
            return _NAMED_ENTRANTS[family](method, truth)
    raise TypeError(f"A {type(truth).__name__} has no named methods; pass estimators.")


def _by_name(entrants: Entrants) -> Mapping[str, Entrant]:
    """Return the entrants as a mapping, in which a listed method names itself."""
    if isinstance(entrants, Mapping):
        return entrants
    methods = [entrants] if isinstance(entrants, str) else entrants
    if isinstance(methods, Sequence) and all(isinstance(m, str) for m in methods):
        return {method: method for method in methods}
    raise TypeError(
        "estimators is a list of method names, or a {name: estimator} dict."
    )


def _as_estimator(name: str, entrant: Entrant, truth: Model) -> Any:
    if isinstance(entrant, str):
        return _named_entrant(entrant, truth)
    if callable(entrant) and not hasattr(entrant, "fit"):
        entrant = entrant(truth)
    if isinstance(entrant, type) or not hasattr(entrant, "fit"):
        raise TypeError(
            f"The estimator {name!r} must be an instance with a fit method, got"
            f" {entrant!r}."
        )
    return entrant


def resolve(entrants: Entrants, truth: Model) -> dict[str, Any]:
    """Return one unfitted estimator a name."""
    named = _by_name(entrants)
    if not named:
        raise ValueError("A study needs at least one estimator.")
    return {
        str(name): _as_estimator(name, entrant, truth)
        for name, entrant in named.items()
    }
