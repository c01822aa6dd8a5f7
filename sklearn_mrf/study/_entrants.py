"""The estimators that enter a study."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from .._utils.options import check_choice
from ..estimators import BoltzmannMachine, GaussianMRF, RestrictedBoltzmannMachine
from ..graphs import as_graph
from ..models import BipartiteModel, GaussianModel
from ..models import Model as AnyModel

Entrant: TypeAlias = str | Callable[[Any], Any] | Any
Entrants: TypeAlias = Sequence[str] | Mapping[str, Entrant]

#: How hidden-unit models are trained from the truth. Their variance depends on it.
STOPPING_RULE: dict[str, Any] = {
    "k": 5,
    "learning_rate": 0.1,
    "batch_size": 100,
    "n_iter": 30,
}


def _named(method: str, truth: AnyModel) -> Any:
    if isinstance(truth, GaussianModel):
        check_choice("method", method, ("exact", "glasso"))
        return GaussianMRF(method, graph=truth.precision)
    if isinstance(truth, BipartiteModel):
        check_choice("method", method, ("cd", "pcd", "exact", "bp", "pl"))
        rule = STOPPING_RULE if method in ("cd", "pcd") else {}
        return RestrictedBoltzmannMachine(
            truth.n_hidden, method=method, init=truth, l2=0, **rule
        )
    check_choice("method", method, ("exact", "pl", "cd", "bp", "pmm"))
    return BoltzmannMachine(
        method,
        graph=as_graph(list(map(tuple, truth.edges.tolist())), truth.n_nodes),
        l2=0,
    )


def resolve(entrants: Entrants, truth: AnyModel) -> dict[str, Any]:
    """Return one unfitted estimator a name."""
    if isinstance(entrants, str):
        entrants = [entrants]
    if not isinstance(entrants, Mapping):
        if not isinstance(entrants, Sequence) or not all(
            isinstance(name, str) for name in entrants
        ):
            raise TypeError(
                "estimators is a list of method names, or a {name: estimator} dict."
            )
        entrants = dict(zip(entrants, entrants, strict=True))
    if not entrants:
        raise ValueError("A study needs at least one estimator.")
    estimators = {}
    for name, entrant in entrants.items():
        if isinstance(entrant, str):
            entrant = _named(entrant, truth)
        elif callable(entrant) and not hasattr(entrant, "fit"):
            entrant = entrant(truth)
        if isinstance(entrant, type) or not hasattr(entrant, "fit"):
            raise TypeError(
                f"The estimator {name!r} must be an instance with a fit method, got"
                f" {entrant!r}."
            )
        estimators[str(name)] = entrant
    return estimators
