"""A discrete model's tables, laid out for the Gibbs kernel."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from ..._kernels import level_gibbs
from ..._utils.edges import node_sums
from ..._utils.types import Floats, Ints
from ...models import MixedModel, starts_of
from ._groups import edge_values, flattened, groups_of, least_allowed

# Adding one strip of a row in every lane costs about as much as this many entries.
_ENTRIES_A_STRIP = 10
# In multiply-adds: drawing costs this much a level, and an entry this much.
_LEVEL_COST = 25
_ENTRY_COST = 3
# Single precision holds a table of up to this range well, whichever cell is its zero.
_MODERATE_RANGE = 100


def _finite(tables: Floats) -> Floats:
    return np.where(np.isfinite(tables), tables, 0)


def _zero_of(tables: Floats) -> Floats:
    """Return the value to take from each table: its least, so Potts tables are sparse.

    Where some cells are hugely negative, it is the largest, so the others stay precise.
    """
    most = tables.max(axis=(1, 2))
    least = least_allowed(tables)
    return np.where(most - least < _MODERATE_RANGE, least, most)


def _centred(tables: Floats) -> Floats:
    values = _finite(tables)
    values -= values.mean(axis=1, keepdims=True)
    return values - values.mean(axis=2, keepdims=True)


class Links:
    """The kernel's view of a model, and the sizes of its couplings."""

    def __init__(self, model: MixedModel) -> None:
        #: What the kernel's totals lack of the log potential.
        self.offset = model.offset
        self._groups = []
        for group in groups_of(model):
            zeros = _zero_of(group.tables)
            self.offset += float(zeros[group.which].sum())
            shifted = group.tables - zeros[:, None, None]
            self._groups.append(group._replace(tables=shifted))
        # The model keeps its links, so they keep a bare copy and make no cycle.
        self._model = model._replace()
        #: Whether each edge forbids some pair of levels, and whether any does.
        self.forbids = np.isinf(edge_values(self._groups, lambda t: t.min(axis=(1, 2))))
        self.constrained = bool(self.forbids.any())
        soft, soft_cost = self._lay_out(model, _finite)
        hard, hard_cost = self._lay_out(model, np.isinf)
        #: Roughly the multiply-adds in one sweep of one block.
        self.cost = _LEVEL_COST * len(model.own) + soft_cost + hard_cost
        tables, starts = flattened(self._groups, lambda tables: tables)
        self.sweeper = level_gibbs.Sweeper(
            model.own_starts, model.own, model.edges, tables, starts, soft, hard
        )

    @classmethod
    def of(cls, model: MixedModel) -> Self:
        """Return the links of a model, which are laid out once."""
        if "links" not in model._memo:
            model._memo["links"] = cls(model)
        return model._memo["links"]

    @cached_property
    def ranges(self) -> Floats:
        """The range of each edge's table, without its row and column effects."""
        return edge_values(self._groups, lambda t: np.ptp(_centred(t), axis=(1, 2)))

    @cached_property
    def coupling_spreads(self) -> Floats:
        """Roughly how far random neighbours set each node's levels apart."""
        model = self._model
        return np.sqrt(node_sums(model.edges, self.ranges**2, model.n_nodes))

    @cached_property
    def spreads(self) -> Floats:
        """The same, with each node's own terms."""
        model = self._model
        firsts = model.own_starts[:-1]
        allowed = np.where(np.isfinite(model.own), model.own, np.inf)
        own = np.maximum.reduceat(model.own, firsts)
        own -= np.minimum.reduceat(allowed, firsts)
        return np.hypot(own, self.coupling_spreads)

    @cached_property
    def couplings_alone(self) -> MixedModel:
        """The model without any pull on single nodes. It forbids the same states."""
        tables, starts = flattened(
            self._groups, lambda t: np.where(np.isinf(t), t, _centred(t))
        )
        own = np.where(np.isinf(self._model.own), -np.inf, 0)
        return self._model._replace(own=own, tables=tables, table_starts=starts)

    def _lay_out(
        self, model: MixedModel, part_of: Callable[[Floats], np.ndarray]
    ) -> tuple[tuple[np.ndarray, ...], float]:
        """Return the kernel's arrays for one part of the tables, and their cost."""
        # Row 0 has the arcs that the edges' first nodes read, and row 1 the others.
        arcs = np.zeros((2, len(model.edges)), level_gibbs.ARC)
        arcs["neighbour"] = model.edges.T[::-1]
        dense = np.zeros(arcs.shape, bool)
        store = _Store()
        cost = 0.0
        for edges, which, tables in self._groups:
            values = part_of(tables)
            for end, seen in enumerate([values.transpose(0, 2, 1), values]):
                firsts, sizes, is_dense, costs = store.add(seen)
                arcs["first"][end, edges] = firsts[which]
                arcs["size"][end, edges] = sizes[which]
                dense[end, edges] = is_dense[which]
                cost += costs[which].sum()
        kept = dense | (arcs["size"] > 0)
        lists = (2 * model.edges.T + dense)[kept]
        starts = starts_of(np.bincount(lists, minlength=2 * model.n_nodes))
        ordered = arcs[kept][np.argsort(lists, kind="stable")]
        arrays = np.concatenate(store.entries), np.concatenate(store.rows)
        return (starts, ordered, *arrays), cost


class _Store:
    """Tables as lists of entries or as padded rows, whichever is quicker to add."""

    def __init__(self) -> None:
        self.entries = [np.zeros(0, level_gibbs.ENTRY)]
        self.rows = [np.zeros(0, np.float32)]

    def add(self, tables: np.ndarray) -> tuple[Ints, Ints, np.ndarray, Floats]:
        """Store tables with a row for each of the neighbour's levels.

        Return where each begins, its number of entries, whether it is stored as rows
        instead, and its cost.
        """
        _, n_others, n_own = tables.shape
        n_strips = -(-n_own // level_gibbs.ROW_STRIP)
        counts = np.count_nonzero(tables, axis=(1, 2))
        dense = counts > _ENTRIES_A_STRIP * n_strips
        sizes = np.where(dense, 0, counts)
        firsts = sum(map(len, self.entries)) + starts_of(sizes)[:-1]
        listed = tables[~dense]
        cells = np.nonzero(listed)
        entries = np.empty(len(cells[0]), level_gibbs.ENTRY)
        entries["other"] = cells[1]
        entries["own"] = cells[2]
        entries["value"] = listed[cells]
        self.entries.append(entries)

        width = n_strips * level_gibbs.ROW_STRIP
        rows = np.zeros((dense.sum(), 1 + n_others, width), np.float32)
        rows[:, 1:, :n_own] = tables[dense]
        first_rows = np.arange(len(rows)) * (1 + n_others) + 1
        firsts[dense] = sum(map(len, self.rows)) + first_rows * width
        self.rows.append(rows.ravel())
        costs = _ENTRY_COST * np.minimum(counts, _ENTRIES_A_STRIP * n_strips)
        return firsts, sizes, dense, costs
