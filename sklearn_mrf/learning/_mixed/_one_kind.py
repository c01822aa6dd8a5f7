"""The graphs of tables that another family can search by itself, and faster."""

from typing import Any

import numpy as np

from ..._utils.types import MISSING, Ints
from .._binary import STRUCTURE_LEARNERS, BinaryData, learn_structure
from .._gaussian import (
    GAUSSIAN_LEARNERS,
    GaussianData,
    NoSolutionError,
    standardise_rows,
)
from .._settings import PathSettings
from ._data import MixedData
from ._graph import Graph, adjacency


def design_of(data: MixedData) -> dict[str, Any]:
    """Return what another family's table takes besides the rows."""
    fields = "weights", "names", "groups", "sampling", "copies"
    return {field: getattr(data, field) for field in fields}


def as_binary(data: MixedData) -> BinaryData:
    """Return a table in which no column shows more than two values."""
    lowest = np.fmin.reduce(data.rows)
    codes = np.where(np.isnan(data.rows), MISSING, data.rows > lowest)
    return BinaryData(codes.astype(np.int8, order="C"), **design_of(data))


def _binary_graph(data: MixedData, pairs: Ints, settings: PathSettings) -> Graph:
    table = as_binary(data)
    fit = learn_structure(STRUCTURE_LEARNERS["stepwise"], table, pairs, settings)
    edges = fit.model.edges[fit.model.edge_weights != 0]
    return Graph(edges, fit.path, undecided=fit.undecided)


def _gaussian_graph(data: MixedData, pairs: Ints, settings: PathSettings) -> Graph:
    rows = GaussianData(np.ascontiguousarray(data.values.T), **design_of(data))
    table = standardise_rows(rows, True, 0.0)
    p = data.n_nodes
    allowed = None if len(pairs) == p * (p - 1) // 2 else adjacency(pairs, p)
    fit = GAUSSIAN_LEARNERS["stepwise"].fit(table.data, allowed, settings)
    is_edge = table.restore_network(fit.model) != 0
    is_edge |= adjacency(np.vstack([fit.undecided, fit.unexplained]), p)
    edges = np.argwhere(np.triu(is_edge, 1))
    return Graph(
        edges,
        fit.path,
        undecided=fit.undecided,
        unexplained=fit.unexplained,
        normal=fit,
    )


def graph_of_one_kind(
    data: MixedData, pairs: Ints, settings: PathSettings
) -> Graph | None:
    """Return the edges, if the columns are all binary or all continuous.

    Every column must vary.
    """
    own = PathSettings(
        fdr=settings.fdr,
        keeps_path=settings.keeps_path,
        max_memory=settings.max_memory,
        n_jobs=settings.n_jobs,
    )
    if (data.n_levels == 2).all():
        return _binary_graph(data, pairs, own)
    if data.n_levels.any():
        return None
    try:
        return _gaussian_graph(data, pairs, own)
    except NoSolutionError:
        return None
