"""The one table from a model's type to the code that answers questions about it."""

from typing import Any

from ..models import (
    BinaryModel,
    BipartiteModel,
    GaussianModel,
    MixedModel,
    Model,
    check_model,
)
from ._binary import BinaryEngine, BipartiteEngine
from ._engine import Engine
from ._gaussian import GaussianEngine
from ._mixed import MixedEngine

_ENGINES: dict[type[Model], Engine[Any]] = {
    BinaryModel: BinaryEngine(),
    BipartiteModel: BipartiteEngine(),
    GaussianModel: GaussianEngine(),
    MixedModel: MixedEngine(),
}


def engine_of(model: object) -> Engine[Any]:
    """Return the engine of a model's family, or a TypeError for anything else."""
    check_model(
        model,
        "Inference needs a BinaryModel, BipartiteModel, GaussianModel or MixedModel",
    )
    return next(_ENGINES[kind] for kind in type(model).__mro__ if kind in _ENGINES)
