"""A true model: how to draw data sets from it, and how to read estimates of it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import inference
from .._utils.edges import edge_keys
from .._utils.random import draw_seed
from .._utils.types import Floats
from ..models import Model, check_model

# Coupling from the past was seen to coalesce, so this limit is only a safeguard.
_MAX_SWEEPS = 2**20
# Beyond this, the data sets that are kept are too rare to represent the truth.
_MAX_REDRAWS = 1000


class Dataset(NamedTuple):
    """Rows, and how many data sets were discarded before them for an empty cell."""

    X: np.ndarray | pd.DataFrame
    n_redrawn: int


@dataclass(frozen=True, eq=False)
class Population:
    """A true model, and how its data sets are drawn."""

    truth: Model
    #: A method of ``inference.sample`` that is perfect for the truth.
    sampler: str
    n_samples: int
    redraw_empty: bool

    def draw(self, rng: np.random.Generator) -> Dataset:
        """Return perfect samples of the visible nodes."""
        for n_redrawn in range(_MAX_REDRAWS):
            states = inference.sample(
                self.truth,
                self.n_samples,
                method=self.sampler,
                dtype=float,
                n_sweeps=_MAX_SWEEPS,
                random_state=draw_seed(rng),
            )
            X = np.ascontiguousarray(states[:, : self.truth._n_visible])
            if not (self.redraw_empty and _has_empty_cell(X, self.truth)):
                return Dataset(self.truth._as_table(X), n_redrawn)
        raise ValueError(
            f"{_MAX_REDRAWS} data sets of {self.n_samples} rows all had an empty cell."
            " Use more rows, or redraw_empty=False."
        )


def _has_empty_cell(X: Floats, truth: Model) -> bool:
    """Return whether fully observed data leave a level's or an edge's cell empty."""
    if truth._n_visible < truth.n_nodes:
        return False
    # The rows that show each of a node's levels, as bits. A measurement has none.
    shown = [
        np.packbits(column == np.arange(count)[:, None], axis=1)
        for column, count in zip(X.T.copy(), truth._level_counts, strict=True)
    ]
    if not all(levels.any(axis=1).all() for levels in shown):
        return True
    return not all(
        (level & shown[j]).any(axis=1).all()
        for i, j in truth.edges.tolist()
        for level in shown[i]
    )


class Estimate(NamedTuple):
    """A fit's values of the true parameters, and how well it found the true edges."""

    values: Floats
    precision: float
    recall: float


def _check_comparable(fitted: object, truth: Model) -> Model:
    """Return a ``model_`` if it is a model of the truth's variables."""
    need = f"model_ must be a {type(truth).__name__}"
    model = check_model(fitted, need)
    if model._domain != truth._domain:
        raise TypeError(f"{need}, got {type(model).__name__}.")
    if model.n_nodes != truth.n_nodes:
        raise ValueError(
            f"model_ has {model.n_nodes} nodes, and the truth {truth.n_nodes}."
        )
    same_names = set(model.names or ()) == set(truth.names or ())
    if same_names and model.names != truth.names:
        raise ValueError("model_ has the truth's nodes in another order.")
    return model._on_levels_of(truth)


def read_estimate(fitted: Any, truth: Model) -> Estimate:
    """Compare a ``model_`` with the truth. An absent edge is an estimate of 0."""
    model = _check_comparable(fitted, truth)
    found_edges = edge_keys(model._network().edges, truth.n_nodes)
    true_edges = edge_keys(truth._network().edges, truth.n_nodes)
    n_hits = len(np.intersect1d(found_edges, true_edges, assume_unique=True))
    # With no edge to be wrong about, the share that is right is 1.
    precision = n_hits / len(found_edges) if len(found_edges) else 1.0
    recall = n_hits / len(true_edges) if len(true_edges) else 1.0
    return Estimate(model._parameters(truth.edges), precision, recall)
