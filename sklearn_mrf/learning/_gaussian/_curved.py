"""The checks for curved relations, on a Gaussian search's fit."""

from typing import TypeGuard

import numpy as np

from ..._utils.types import Bools
from .._collinear import determined_sets
from .._curves import curved_edges, many_valued, monotone_copies
from .._settings import PathSettings
from ._data import Data, GaussianData, ItemRows, Normal
from ._derived import Derived, complete_moments, regress
from ._factors import rows_without_factors


def for_resampling(table: GaussianData) -> GaussianData:
    """Return a table whose resamples skip these checks, if none could need them."""
    if many_valued(table.rows).any() or determined_sets(table.rows):
        return table
    return ItemRows(table.rows, names=table.names)


def may_hold_measurements(data: Data) -> TypeGuard[GaussianData]:
    """Return whether there are rows, which are not known to be rating scales."""
    return isinstance(data, GaussianData) and not isinstance(data, ItemRows)


def curved_copies(
    data: Data, fit: Normal, allowed: Bools | None, settings: PathSettings
) -> Derived | None:
    """Return the columns that are a monotone function of a neighbour, if any."""
    if not may_hold_measurements(data):
        return None
    linked = np.triu(fit.sparse_precision != 0, 1)
    if allowed is not None:
        # A column with forbidden pairs can neither take edges over nor hand them on.
        is_free = (~allowed).sum(axis=0) == ~allowed.diagonal()
        linked &= is_free & is_free[:, None]
    links = monotone_copies(data, np.argwhere(linked), settings.fdr)
    if len(links) == 0:
        return None
    regressions = []
    for link in links:
        own = regress(complete_moments(data.select(link))[0], 1, np.array([0]))
        regressions.append(own._replace(column=link[1], terms=link[:1]))
    return Derived.of(regressions, data.n_nodes)


def explained_edges(
    data: Data, fit: Normal, allowed: Bools | None, settings: PathSettings
) -> Bools:
    """Return the edges of a fit's network that curved relations explain."""
    if not may_hold_measurements(data):
        return np.zeros((data.n_nodes, data.n_nodes), dtype=bool)
    if fit.n_factors:
        data, _ = rows_without_factors(data, fit, settings.n_jobs)
    return curved_edges(data, fit.sparse_precision != 0, allowed, settings.fdr)
