"""What a mixed model's tables say, whichever way its terms are shared among them."""

from typing import TYPE_CHECKING

import numpy as np

from .._utils.types import Bools, Floats
from ._mixed_layout import by_shape, runs, stacked, starts_of

if TYPE_CHECKING:
    from ._mixed import MixedModel


def centred(table: Floats, discrete: Bools) -> Floats:
    """Return a table less its row and column effects, along its discrete axes."""
    allowed = np.isfinite(table)
    if allowed.all():
        for axis in np.flatnonzero(discrete):
            table = table - table.mean(axis=axis, keepdims=True)
        return table
    # The least-squares effects on the allowed cells, from their normal equations.
    values = np.where(allowed, table, 0.0)
    normal = np.block(
        [
            [np.diag(allowed.sum(axis=1)), allowed],
            [allowed.T, np.diag(allowed.sum(axis=0))],
        ]
    )
    sums = np.concatenate([values.sum(axis=1), values.sum(axis=0)])
    effects = np.linalg.lstsq(normal, sums, rcond=None)[0]
    return table - effects[: len(table), None] - effects[len(table) :]


def edge_sizes(model: "MixedModel") -> tuple[Floats, Bools]:
    """Return each edge's size, with its sign if it has one, and whether it has."""
    widths = model.widths
    bounds = starts_of(widths**2)
    covariances = model._covariances
    if covariances is None:
        levels = np.repeat(widths, widths**2)
        diagonal = runs(0 * widths, widths**2) % (levels + 1) == 0
        covariances = diagonal / levels - 1 / levels**2
        continuous = model.n_levels == 0
        covariances[bounds[:-1][continuous]] = 1 / model.precisions[continuous]
    sizes = np.zeros(len(model.edges))
    trends = np.zeros(len(model.edges))
    for group, a, b in by_shape(widths[model.edges]):
        i, j = model.edges[group].T
        tables = stacked(model.tables, model.table_starts[group], a, b)
        left = stacked(covariances, bounds[i], a, a) @ tables
        right = tables @ stacked(covariances, bounds[j], b, b)
        sizes[group] = np.sqrt(np.maximum((left * right).sum(axis=(1, 2)), 0))
        trends[group] = _scores(a) @ tables @ _scores(b)
    signed = (np.array(model.kinds) != "nominal")[model.edges].all(axis=1)
    return np.where(signed & (trends < 0), -sizes, sizes), signed


def _scores(width: int) -> Floats:
    return np.arange(width) - (width - 1) / 2 if width > 1 else np.ones(1)
