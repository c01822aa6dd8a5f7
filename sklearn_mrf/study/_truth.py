"""A true model: how to sample it perfectly, and how to read estimates of it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .. import inference
from .._utils.edges import edge_keys, transfer, with_loops
from .._utils.random import draw_seed
from .._utils.types import Floats, Ints
from ..estimators._edges import weighted_graph
from ..learning._binary._data import BinaryData
from ..models import BinaryModel, BipartiteModel, GaussianModel
from ..models import Model as AnyModel

_TRIAL_SWEEPS = 4096
_CHEAP_ENTRIES = 2**20
_MAX_REDRAWS = 1000


def perfect_method(model: Any) -> str:
    """Return the ``inference.sample`` method to use, or say why there is none."""
    if not isinstance(model, AnyModel):
        raise TypeError(
            "The true model must be a BinaryModel, BipartiteModel or GaussianModel,"
            f" got {type(model).__name__}."
        )
    return inference.engine_of(model).perfect_method(model)


def draw(
    model: AnyModel, method: str, n_samples: int, seed: int, dtype: type = float
) -> np.ndarray:
    """Return perfect samples of the visible nodes."""
    rows = inference.sample(
        model, n_samples, method=method, dtype=dtype, n_sweeps=2**20, random_state=seed
    )
    return (
        np.ascontiguousarray(rows[:, : model.n_visible])
        if isinstance(model, BipartiteModel)
        else rows
    )


def draw_dataset(
    model: AnyModel,
    method: str,
    n_samples: int,
    rng: np.random.Generator,
    redraw_empty: bool,
) -> tuple[Any, int]:
    """Return a data set, and how many were discarded before it for an empty cell."""
    for n_redrawn in range(_MAX_REDRAWS):
        X = draw(model, method, n_samples, draw_seed(rng))
        if redraw_empty and isinstance(model, BinaryModel):
            data = BinaryData(X.astype(np.int8))
            if data.constant.any() or data.empty_cells(model.edges).any():
                continue
        names = (model.names or (0,))[: X.shape[1]]
        labelled = all(isinstance(name, str) for name in names)
        return pd.DataFrame(X, columns=list(names)) if labelled else X, n_redrawn
    raise ValueError(
        f"{_MAX_REDRAWS} data sets of {n_samples} rows all had an empty cell. Use more"
        " rows, or redraw_empty=False."
    )


def parameter_pairs(truth: AnyModel) -> Ints:
    """Return the true edges, then each node paired with itself."""
    return with_loops(truth.edges, truth.n_nodes)


def parameters(model: AnyModel, truth: AnyModel) -> Floats:
    """Return a model's weights and biases, or precisions, at the truth's pairs."""
    if isinstance(model, GaussianModel):
        cells = model.precision[tuple(parameter_pairs(truth).T)]
        return np.ravel(cells.toarray() if sparse.issparse(cells) else cells)
    binary = model._as_binary()
    weights = transfer(binary.edges, binary.edge_weights, truth.edges, truth.n_nodes)
    return np.concatenate([weights, binary.biases])


class Estimate(NamedTuple):
    values: Floats
    precision: float
    recall: float


def read_estimate(model: Any, truth: AnyModel) -> Estimate:
    """Compare a ``model_`` with the truth. An absent edge is an estimate of 0."""
    if not isinstance(model, AnyModel) or isinstance(
        model, GaussianModel
    ) != isinstance(truth, GaussianModel):
        raise TypeError(
            f"model_ must be a {type(truth).__name__}, got {type(model).__name__}."
        )
    if model.n_nodes != truth.n_nodes:
        raise ValueError(
            f"model_ has {model.n_nodes} nodes, and the truth {truth.n_nodes}."
        )
    if (
        model.names
        and truth.names
        and model.names != truth.names
        and set(model.names) == set(truth.names)
    ):
        raise ValueError("model_ has the truth's nodes in another order.")
    found, true = (
        edge_keys(weighted_graph(m).edges, truth.n_nodes) for m in (model, truth)
    )
    hits = len(np.intersect1d(found, true, assume_unique=True))
    shares = (hits / len(edges) if len(edges) else 1.0 for edges in (found, true))
    return Estimate(parameters(model, truth), *shares)
