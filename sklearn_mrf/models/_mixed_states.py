"""Reading a mixed model's states and evidence from the labels of their levels."""

from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._utils.arrays import as_floats
from .._utils.labels import as_index, as_pandas
from .._utils.messages import label
from .._utils.types import Evidence, Floats
from ._mixed_levels import is_missing, state_of
from ._variables import evidence_vector

if TYPE_CHECKING:
    from ._mixed import MixedModel


def _state_of(model: "MixedModel", node: int, value: Any) -> float:
    return state_of(value, model.categories[node], label(node, model.names))


def labelled_states(model: "MixedModel", table: Any) -> Floats | None:
    """Return the states in a table of labels, or None if it is a plain array."""
    if isinstance(table, pd.Series) and len(table) == model.n_nodes:
        return np.array([_state_of(model, *cell) for cell in enumerate(table)])
    if isinstance(table, pd.DataFrame) and table.shape[1] == model.n_nodes:
        states = np.empty(table.shape)
        for node, (_, cells) in enumerate(table.items()):
            if model.categories[node] is None and cells.dtype.kind in "biuf":
                states[:, node] = as_floats(cells)
                continue
            codes, labels = pd.factorize(cells)
            numbers = [_state_of(model, node, value) for value in labels]
            states[:, node] = np.array([*numbers, np.nan])[codes]
        return states
    if _holds_labels(table) and np.shape(table)[-1:] == (model.n_nodes,):
        cells = np.array(table, dtype=object)
        rows = pd.DataFrame(
            cells.reshape(-1, model.n_nodes), columns=as_index(model._labels)
        )
        return model._read_states(rows).reshape(cells.shape)
    return None


def read_evidence(model: "MixedModel", evidence: Evidence) -> Floats:
    """Return a state for each node, or NaN where it is not observed."""
    evidence = as_pandas(evidence)
    # To a model without names, only labels that are positions say anything.
    if isinstance(evidence, pd.Series) and not (
        model.names or evidence.index.dtype.kind in "iu"
    ):
        values = model._read_states(evidence)
    elif isinstance(evidence, Mapping | pd.Series):
        values = np.full(model.n_nodes, np.nan)
        for key, value in evidence.items():
            node = model._keys.position(key, model.n_nodes, "The evidence")
            values[node] = _state_of(model, node, value)
    else:
        if _holds_labels(evidence) and np.shape(evidence) == (model.n_nodes,):
            evidence = model._read_states(evidence)
        values = evidence_vector(evidence, model.n_nodes, model.names)
    return values


def _holds_labels(values: Any) -> bool:
    """Return whether a list or an array has text, or other labels than numbers."""
    if not isinstance(values, list | tuple | np.ndarray):
        return False
    array = np.asarray(values)
    if array.dtype.kind != "O":
        return array.dtype.kind not in "biuf"
    return not all(isinstance(one, Real) or is_missing(one) for one in array.flat)
