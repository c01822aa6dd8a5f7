"""The machine that training starts at, within the options that constrain it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._utils.labels import aligned, as_index
from .._utils.types import Bools, Names
from ..learning import TrainingSettings
from ..learning._rbm import NormalMachine, RealRows, Start, VisibleRows
from ..models import BipartiteModel, read_connectivity, read_normal_start, read_start


def _mask(estimator: Any, usual: Bools) -> Bools:
    if estimator.connectivity is None:
        return usual
    return read_connectivity(estimator.connectivity, usual.shape, estimator._names)


def binary_start(
    estimator: Any, make: Start, data: VisibleRows, settings: TrainingSettings
) -> BipartiteModel:
    """Return ``init`` or a random model."""
    shape = estimator.n_components, data.n_nodes
    names = estimator._names
    start = None if estimator.init is None else read_start(estimator.init, shape, names)
    mask = np.ones(shape, dtype=bool) if start is None else start.connectivity
    mask = _mask(estimator, mask)
    if start is None:
        start = make(data, mask, settings)
    weights = start.weights.clip(0) if settings.positive else start.weights
    return BipartiteModel(
        weights * mask,
        start.visible_biases,
        start.hidden_biases,
        connectivity=mask,
        names=names,
    )


def _read_init(init: Any, shape: tuple[int, int], names: Names) -> NormalMachine:
    start = NormalMachine.of(read_normal_start(init, shape))
    if init.names is None:
        return start
    positions = pd.Series(range(shape[1]), as_index(init.names[: shape[1]]))
    order = aligned(positions, names, "init").to_numpy()
    return replace(
        start,
        weights=start.weights[:, order],
        visible_biases=start.visible_biases[order],
        variances=start.variances[order],
    )


def normal_start(estimator: Any, data: RealRows) -> NormalMachine:
    """Return ``init``, or else independent normals."""
    shape = estimator.n_components, data.n_nodes
    mask = _mask(estimator, np.ones(shape, dtype=bool))
    if estimator.init is None:
        return data.independent_machine(mask)
    start = _read_init(estimator.init, shape, estimator._names)
    weights = start.weights.clip(0) if estimator.positive else start.weights
    return replace(start, weights=weights * mask, connectivity=mask)
