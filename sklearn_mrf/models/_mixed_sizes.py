"""What a mixed model's tables say, whichever way its terms are shared among them.

Moving a row or column effect from a table into a node's own terms leaves the
distribution as it is. Nothing here changes with such a choice of *gauge*.
"""

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import helmert

from .._utils.linear import symmetric_root
from .._utils.types import TINY, Bools, Floats, Ints
from ._mixed_isolated import LEAST_SIZE, isolated_pairs
from ._mixed_layout import by_shape, count_in_tables, runs, stacked, starts_of
from ._mixed_partials import partial_sizes
from ._patterns import Pattern

if TYPE_CHECKING:
    from ._mixed import MixedModel

# The cells of the tables that are unpacked at once.
_BLOCK_CELLS = 2**20
# What centring leaves of a table, up to this share of its largest cell, is rounding.
_ROUNDING = 1e-13
# A linear trend below this share of its table's size has no direction.
_NO_TREND = 1e-9
# A centred table with no cell above this needs no correction of its size.
_WEAK = 0.01
# Between these correlations of a pair alone, its size passes from that of its table to
# its partial correlation.
_TURNS_STRONG = 0.3, 0.6


def centred(table: Floats, discrete: Bools) -> Floats:
    """Return a table less its row and column effects, along its discrete axes."""
    allowed = np.isfinite(table)
    if allowed.all():
        return centred_stack(table[None], discrete[None])[0]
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
    residuals = table - effects[: len(table), None] - effects[len(table) :]
    return np.where(
        np.abs(residuals) > _ROUNDING * np.abs(values).max(), residuals, 0.0
    )


def centred_stack(tables: Floats, discrete: Bools) -> Floats:
    """Centre finite tables of one shape, given which of their nodes are discrete."""
    noise = _ROUNDING * np.abs(tables).max(axis=(1, 2), keepdims=True)
    for axis in (1, 2):
        means = tables.mean(axis=axis, keepdims=True)
        tables = tables - means * discrete[:, axis - 1, None, None]
    return np.where(np.abs(tables) > noise, tables, 0.0)


def _blocks(model: "MixedModel", edges: Ints) -> Iterator[tuple[Ints, Floats]]:
    """Yield some of the numbered edges at a time, with their tables of one shape."""
    for group, a, b in by_shape(model.widths[model.edges[edges]]):
        step = max(_BLOCK_CELLS // max(a, b) ** 2, 1)
        for start in range(0, len(group), step):
            chosen = edges[group[start : start + step]]
            yield chosen, stacked(model.tables, model.table_starts[chosen], a, b)


def forbidding(model: "MixedModel") -> Bools:
    """Return whether each edge's table has a forbidden cell."""
    n_cells = model.widths[model.edges].prod(axis=1)
    return count_in_tables(model.tables == -np.inf, model.table_starts, n_cells) > 0


def edge_sizes(model: "MixedModel") -> tuple[Floats, Bools]:
    """Return each edge's size, signed if it can be, and the nodes that allow no sign.

    The size is the Frobenius norm of ``V_i^(1/2) T V_j^(1/2)``, which between
    continuous nodes is their partial correlation. V is the covariance that least
    squares on a node's natural parameters leave of it. Its conditional covariance
    would do for weak links, but vanishes where the neighbours separate its levels.
    The sign is that of the table's linear trend in the levels' numbers. A model's
    `edge_gains` multiply the sizes.
    """
    covariances = _covariances(model)
    starts = starts_of(model.widths**2)
    sizes, trends = np.zeros((2, len(model.edges)))
    forbids = forbidding(model)
    for edges, tables in _blocks(model, np.arange(len(model.edges))):
        ends = model.edges[edges]
        hard = np.flatnonzero(forbids[edges])
        associations = _soften(model, edges, tables, hard)
        tables = centred_stack(tables, model.n_levels[ends] > 0)
        _, a, b = tables.shape
        # The squared norm is the trace of V_i T V_j T'.
        left = stacked(covariances, starts[ends[:, 0]], a, a) @ tables
        right = tables @ stacked(covariances, starts[ends[:, 1]], b, b)
        sizes[edges] = np.sqrt(np.maximum((left * right).sum(axis=(1, 2)), 0))
        sizes[edges[hard]] = np.where(associations, associations, sizes[edges[hard]])
        trend = _scores(a) @ tables @ _scores(b)
        has_trend = np.abs(trend) > _NO_TREND * np.abs(tables).max(axis=(1, 2))
        trends[edges] = trend * has_trend
    if (gains := model._gains) is not None:
        sizes = gains * np.where(gains > 1, sizes.clip(LEAST_SIZE), sizes)

    nominal = np.array([kind == "nominal" for kind in model.kinds], dtype=bool)
    # An ordinal node with an edge that has no trend is not acting as an ordinal one.
    level = model.edges[(trends == 0) & (sizes > 0) & ~nominal[model.edges].any(axis=1)]
    nominal[level[model.n_levels[level] > 2]] = True
    negative = (trends < 0) & ~nominal[model.edges].any(axis=1)
    return np.where(negative, -sizes, sizes), nominal


def strengths(correlations: Floats) -> Floats:
    """Return the share of a discrete pair's size that is its partial correlation.

    ``correlations`` are those that the pairs would have alone. A weak pair's partial
    correlation also holds what straight lines miss of its neighbours, and so is not 0
    without an edge. A strong pair's log odds hang on its rarest combination of levels.
    """
    way = np.interp(correlations, _TURNS_STRONG, (0, 1))
    return way**2 * (3 - 2 * way)


def edge_gains(
    model: "MixedModel", shares: Floats, rows: Floats, weights: Floats, n_rows: float
) -> Floats:
    """Return the factors that make correlations of the sizes between discrete nodes.

    The levels' ``shares`` lie as the model's own terms do. The weighted ``rows`` are a
    fit's, or stand for the model's distribution, and count as ``n_rows``.
    """
    gains = np.ones(len(model.edges))
    is_soft = (model.n_levels[model.edges] > 1).all(axis=1) & ~forbidding(model)
    if not is_soft.any():
        return gains
    sizes = np.abs(edge_sizes(model._replace(_gains=None))[0])
    is_ordinal = np.array([kind == "ordinal" for kind in model.kinds])
    has_line = is_ordinal | (model.n_levels <= 2)
    of_partial = np.zeros(len(gains))
    for edges, tables in _blocks(model, np.flatnonzero(is_soft)):
        tables = centred_stack(tables, np.ones((len(edges), 2), dtype=bool))
        peaks = np.abs(tables).max(axis=(1, 2))
        strong = peaks > _WEAK
        edges, tables, peaks = edges[strong], tables[strong], peaks[strong]
        margins, scores = [], []
        for axis, nodes in enumerate(model.edges[edges].T, start=1):
            width = tables.shape[axis]
            margins.append(shares[model.own_starts[nodes, None] + np.arange(width)])
            bends = np.abs(np.diff(tables, 2, axis=axis)).max(axis=3 - axis)
            # A level without rows only borrows its neighbour's couplings.
            shown = margins[-1] > 0
            bends *= shown[:, :-2] & shown[:, 1:-1] & shown[:, 2:]
            bends = bends.max(axis=1, initial=0)
            is_linear = is_ordinal[nodes] & (bends <= _NO_TREND * peaks)
            has_line[nodes[bends > _NO_TREND * peaks]] = False
            scores.append(np.outer(is_linear, _scores(width)))
        correlations, alone = isolated_pairs(tables, margins, scores)
        varies = np.minimum(*((own > 0).sum(axis=1) for own in margins)) > 1
        # No gain raises a size above its isolated pair's correlation.
        largest = np.maximum(sizes[edges], alone)
        gains[edges] = np.where(varies, correlations / largest, 1.0)
        of_partial[edges] = strengths(correlations)
    edges = np.flatnonzero(of_partial)
    partials = partial_sizes(model, model.edges[edges], has_line, rows, weights, n_rows)
    changes = partials / sizes[edges].clip(LEAST_SIZE) - gains[edges]
    gains[edges] += of_partial[edges] * np.nan_to_num(changes)
    return gains


def edge_patterns(
    model: "MixedModel", edges: Ints, sizes: Floats
) -> dict[tuple[int, int], Pattern]:
    """Return ``V_i^(1/2) T V_j^(1/2)`` for some numbered edges, given their sizes.

    The roots are symmetric, so a cell belongs to its two levels in whatever order.
    """
    covariances = _covariances(model)
    starts = starts_of(model.widths**2)
    size_of = dict(zip(edges.tolist(), sizes, strict=True))
    patterns = {}
    for chosen, tables in _blocks(model, edges):
        ends = model.edges[chosen]
        hard = np.flatnonzero(np.isinf(tables).any(axis=(1, 2)))
        _soften(model, chosen, tables, hard)
        tables = centred_stack(tables, model.n_levels[ends] > 0)
        _, a, b = tables.shape
        left = symmetric_root(stacked(covariances, starts[ends[:, 0]], a, a))
        right = symmetric_root(stacked(covariances, starts[ends[:, 1]], b, b))
        scaled = left @ tables @ right
        for edge, (i, j), cells in zip(chosen, ends.tolist(), scaled, strict=True):
            # A size has its gain, and that of a table with forbidden cells is its phi.
            cells *= size_of[edge] / max(np.linalg.norm(cells), TINY)
            patterns[i, j] = Pattern(cells, _levels(model, i), _levels(model, j))
    return patterns


def _levels(model: "MixedModel", node: int) -> tuple[Hashable, ...]:
    named = model.categories[node] if model.categories else None
    return tuple(named or range(model.n_levels[node])) or (None,)


def _soften(model: "MixedModel", edges: Ints, tables: Floats, hard: Ints) -> Floats:
    """Make the ``hard`` tables finite, in place, and return `_association`'s sizes."""
    known: dict[bytes, tuple[Floats, float]] = {}
    sizes = np.zeros(len(hard))
    for place, k in enumerate(hard):
        first, second = (
            model.own[model.own_starts[node] : model.own_starts[node + 1]] > -np.inf
            for node in model.edges[edges[k]]
        )
        table = np.where(np.outer(first, second), tables[k], -np.inf)
        if (key := table.tobytes()) not in known:
            known[key] = _association(table)
        tables[k], sizes[place] = known[key]
    return sizes


def _association(table: Floats) -> tuple[Floats, float]:
    """Return a finite stand-in for a table with forbidden cells, and its size or 0.

    If the cells only rule out whole levels, the rest is a table like any other. If not,
    a log odds ratio is infinite. The size is then the phi coefficient of the pair taken
    alone, which for a weak table is the usual size.
    """
    allowed = np.isfinite(table)
    if not allowed.any():
        return np.zeros(table.shape), 0.0
    logs = centred(table, np.ones(2, dtype=bool))
    if (allowed == np.outer(allowed.any(axis=1), allowed.any(axis=0))).all():
        return np.where(allowed, logs, 0.0), 0.0
    joint = np.exp(logs - logs.max())
    joint /= joint.sum()
    independent = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    excess = joint - independent
    possible = independent > 0
    return excess, float(np.sqrt((excess[possible] ** 2 / independent[possible]).sum()))


def _covariances(model: "MixedModel") -> Floats:
    """Return the model's V, or else that for equally likely allowed levels."""
    if model._covariances is not None:
        return model._covariances
    allowed = (model.own > -np.inf).astype(np.float64)
    counts = np.add.reduceat(allowed, model.own_starts[:-1])
    return mean_covariances(model, (allowed / np.repeat(counts, model.widths))[None])


def mean_covariances(
    model: "MixedModel", chances: Floats, weights: Floats | None = None
) -> Floats:
    """Return the mean conditional covariances, from rows of the levels' chances."""
    widths = model.widths
    weights = np.ones(len(chances)) if weights is None else weights
    shares = weights / weights.sum()
    starts = starts_of(widths**2)
    covariances = np.empty(starts[-1])
    for nodes, width, _ in by_shape(np.column_stack([widths, widths])):
        own = chances[:, model.own_starts[nodes, None] + np.arange(width)]
        by_node = own.transpose(1, 2, 0)
        # Given the others, the covariance of a level's marks is diag(q) - q q'.
        means = by_node @ shares
        products = (by_node * shares) @ by_node.transpose(0, 2, 1)
        matrices = means[:, :, None] * np.eye(width) - products
        covariances[runs(starts[nodes], widths[nodes] ** 2)] = matrices.ravel()
    continuous = model.n_levels == 0
    covariances[starts[:-1][continuous]] = 1 / model.precisions[continuous]
    return covariances


def contrasts(kind: str, n_levels: int) -> Floats:
    """Return a row a level, of the orthonormal features that a node's edges weigh."""
    if kind == "ordinal" and n_levels > 1:
        scores = _scores(n_levels)[:, None]
        return scores / np.linalg.norm(scores)
    return helmert(n_levels).T


def _scores(width: int) -> Floats:
    """Return the centred numbers of a node's levels, or 1 for a continuous node."""
    return np.arange(width) - (width - 1) / 2 if width > 1 else np.ones(1)
