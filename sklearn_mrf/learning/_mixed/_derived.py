"""Totals among a mixed table's columns, such as a sum score beside its items.

The Gaussian family finds them, with the ordered columns taken as numbers. The other
columns get the fit that they would have alone. A total's distribution given its terms
is then joined to that: its logarithm is a square, and so is pairwise.
"""

from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..._utils.options import or_default
from ..._utils.types import TINY, Floats, Ints
from ...models import MixedModel, select_names, starts_of
from .._collinear import determined_sets
from .._gaussian import (
    Derived,
    GaussianData,
    as_linked,
    derived_among,
    links_among,
)
from .._learner import Fit
from .._settings import PathSettings
from ._copies import near_copies_of
from ._data import MixedData
from ._graph import adjacency
from ._one_kind import design_of

# A discrete total is allowed to miss in so many of the rows, even if it never did.
_UNSEEN_MISSES = 0.5

_Tables = dict[tuple[int, int], Floats]


class _Parts(NamedTuple):
    """A model of the other columns, in the places that they have in the whole table."""

    own: list[Floats]
    precisions: Floats
    tables: _Tables
    covariances: list[Floats]
    gains: dict[tuple[int, int], float]

    @classmethod
    def of(cls, rest: MixedModel, others: Ints, data: MixedData) -> "_Parts":
        own = [np.zeros(width) for width in data.widths]
        # A derived column's covariance cancels from its edges' sizes, so any will do.
        covariances = [np.eye(k) - 1 / k if k else np.eye(1) for k in data.n_levels]
        for k, node in enumerate(others):
            own[node] += rest.own[rest.own_starts[k] : rest.own_starts[k + 1]]
        # A model that only predicts has none.
        if rest._covariances is not None:
            blocks = np.split(rest._covariances, starts_of(rest.widths**2)[1:-1])
            for node, block in zip(others, blocks, strict=True):
                covariances[node] = block.reshape(covariances[node].shape)
        precisions = np.zeros(data.n_nodes)
        precisions[others] = rest.precisions
        edges = [(i, j) for i, j in others[rest.edges].tolist()]
        tables = {edge: rest._table(k) for k, edge in enumerate(edges)}
        gains = or_default(rest._gains, np.ones(len(edges)))
        by_edge = dict(zip(edges, gains.tolist(), strict=True))
        return cls(own, precisions, tables, covariances, by_edge)

    def edge_fields(self) -> tuple[Ints, Floats, Floats]:
        """Return the sorted edges, their flat tables, and their gains."""
        edges = sorted(self.tables)
        tables = np.concatenate([self.tables[edge] for edge in edges], axis=None)
        gains = np.array([self.gains.get(edge, 1.0) for edge in edges])
        return np.array(edges, dtype=np.int64), tables, gains


class Totals(NamedTuple):
    """A table's derived columns, as regressions among standardised amounts."""

    data: MixedData
    derived: Derived
    #: The standardised amount of each level, or one over a measurement's scale.
    scores: dict[int, Floats]

    def _on_levels(self) -> Derived:
        """Return the regressions with the variances that discrete totals need.

        On a grid of step h, a narrow normal of variance v misses its mean with a chance
        of ``2 exp(-h^2 / 2 v)``. That must be the share of the rows that miss.
        """
        regressions = []
        for one in self.derived.regressions:
            variance = one.variance
            if self.data.n_levels[one.column]:
                square = np.diff(np.unique(self.scores[one.column])).min() ** 2
                misses = max(variance / square, _UNSEEN_MISSES / self.data.total)
                variance = max(variance, square / (2 * np.log1p(2 / misses)))
            regressions.append(one._replace(variance=variance))
        return self.derived._replace(regressions=regressions)

    def _shrinkages(self, parts: _Parts, K: Floats) -> Floats:
        """Return the share of each node's residual variance that the totals leave."""
        variances = np.zeros(len(K))
        for node, scores in self.scores.items():
            variances[node] = scores @ parts.covariances[node] @ scores
        # A derived column has no precision but that of the regressions.
        has_own = np.isin(np.arange(len(K)), self.derived.others)
        return 1 / (has_own + variances * K.diagonal()).clip(TINY)

    def _table(self, K: Floats, i: int, j: int) -> Floats:
        return -K[i, j] * np.outer(self.scores[i], self.scores[j])

    def _density(self, rest: MixedModel) -> MixedModel:
        """Return the model of all the columns, from that of the others."""
        data = self.data
        parts = _Parts.of(rest, self.derived.others, data)
        K, linear = self._on_levels().canonical()
        linear += K @ (data.centres / data.scales)
        members = np.flatnonzero(K.diagonal()).tolist()
        for node in members:
            scores = self.scores[node]
            parts.own[node] += linear[node] * scores
            if data.n_levels[node]:
                parts.own[node] -= K[node, node] * scores**2 / 2
            else:
                parts.precisions[node] += K[node, node] * scores[0] ** 2
        for i, j in combinations(members, 2):
            if K[i, j]:
                parts.tables[i, j] = parts.tables.get((i, j), 0) + self._table(K, i, j)
                parts.gains.pop((i, j), None)
        edges, tables, gains = parts.edge_fields()
        shares = self._shrinkages(parts, K)
        covariances = list(map(np.multiply, parts.covariances, shares))
        return MixedModel(
            data.n_levels,
            np.concatenate(parts.own),
            edges,
            tables,
            precisions=parts.precisions,
            kinds=data.kinds,
            categories=data.categories,
            names=data.names,
            covariances=None if rest._covariances is None else covariances,
        )._replace(_gains=gains)

    def _network(self, rest: MixedModel, density: MixedModel) -> MixedModel:
        """Return the others' network, with each derived column linked to its terms."""
        parts = _Parts.of(rest, self.derived.others, self.data)
        K, _ = self.derived.canonical()
        roots = np.sqrt(self._shrinkages(parts, K))
        for one in self.derived.regressions:
            for term in one.terms.tolist():
                i, j = sorted((term, int(one.column)))
                parts.tables[i, j] = self._table(K, i, j) * roots[i] * roots[j]
        edges, tables, gains = parts.edge_fields()
        return density._replace(
            edges=edges,
            tables=tables,
            table_starts=starts_of(density.widths[edges].prod(axis=1))[:-1],
            _covariances=np.concatenate(parts.covariances, axis=None),
            _gains=gains,
        )

    def joined_to(self, rest: Fit[MixedModel]) -> Fit[MixedModel]:
        """Return the fit of all the columns, from that of the others."""
        model = self._density(rest.model)
        return replace(
            self.derived.renumbered(rest),
            model=model,
            predictor=rest.predictor and self._density(rest.predictor),
            network=self._network(or_default(rest.network, rest.model), model),
        )


def _level_amounts(data: MixedData, node: int) -> Floats:
    """Return the numbers that the user wrote for some levels, or else their places."""
    places = np.arange(data.n_levels[node])
    try:
        labels: list[Any] = [data.level_label(node, k) for k in places.tolist()]
        amounts = np.array([float(label) for label in labels])
    except (TypeError, ValueError):
        return places.astype(np.float64)
    are_apart = np.isfinite(amounts).all() and len(set(amounts)) == len(amounts)
    return amounts if are_apart else places.astype(np.float64)


def _scores(data: MixedData, node: int) -> Floats:
    """Return a column's `Totals.scores`. It must vary."""
    if data.n_levels[node] == 0:
        return 1 / data.scales[[node]]
    amounts = _level_amounts(data, node)
    counts = data.level_counts[data.starts[node] : data.starts[node + 1]]
    centred = amounts - np.average(amounts, weights=counts)
    return centred / np.sqrt(np.average(centred**2, weights=counts))


def _as_numbers(data: MixedData, scores: dict[int, Floats]) -> GaussianData:
    """Return the standardised amounts of the columns that have scores."""
    numbers = np.empty((len(data.rows), len(scores)))
    for k, (node, own) in enumerate(scores.items()):
        place = data.places[node]
        if data.n_levels[node]:
            # The last place takes the gaps.
            numbers[:, k] = np.append(own, np.nan)[data.codes[place]]
        else:
            numbers[:, k] = data.values[place]
    design = design_of(data)
    design["names"] = select_names(data.names, list(scores))
    return GaussianData(numbers, **design)


def _by_chance(data: MixedData, derived: Derived) -> Ints:
    """Return the derived columns that differ from some other in only a few rows.

    Among near copies, a short table has many equations that a longer one would break.
    """
    columns = np.intersect1d([one.column for one in derived.regressions], data.discrete)
    return columns[near_copies_of(data, columns).barely_differs[columns]]


def _totals_among(
    data: MixedData, columns: Ints, pairs: Ints, settings: PathSettings
) -> Totals | None:
    p = data.n_nodes
    if len(columns) < 2:
        return None
    scores = {node: _scores(data, node) for node in columns.tolist()}
    table = _as_numbers(data, scores)
    derived = as_linked(table, links_among(settings.links, columns))
    if derived is None and determined_sets(table.rows):
        allowed = None
        if len(pairs) < p * (p - 1) // 2:
            allowed = adjacency(pairs, p)[np.ix_(columns, columns)]
        derived = derived_among(table, allowed, settings)
    if derived is None:
        return None
    derived = derived.at(columns, p)
    if len(lucky := _by_chance(data, derived)):
        return _totals_among(data, np.setdiff1d(columns, lucky), pairs, settings)
    return Totals(data, derived, scores)


def find_totals(data: MixedData, pairs: Ints, settings: PathSettings) -> Totals | None:
    """Return the columns that follow from others by a linear equation, if any."""
    if settings.links is not None and not settings.links:
        return None
    columns = np.flatnonzero((data.n_features == 1) & ~data.constant)
    return _totals_among(data, columns, pairs, settings)
