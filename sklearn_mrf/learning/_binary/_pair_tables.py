"""Each pair's 2 x 2 table, weighted to adjust for all other columns.

Given a row's other cells, the pilot model gives a pair's four cells the chances pi. A
row in cell ab gets the weight ``h / pi_ab``, with ``1 / h = sum 1 / pi``. If the pilot
is right, each cell of the weighted 2 x 2 table expects the same total. So the table's
log odds ratio is the pilot's error, and Woolf's formula gives its variance. These are
the weights of the efficient score. Half a case in each cell (Haldane 1956) keeps both
finite under separation, and gives the textbook answer for two columns alone.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..._utils.progress import progress
from ..._utils.types import MISSING, TINY, Bools, Floats, Ints
from ..._utils.wide import at_pairs
from ...models import BinaryModel
from .._pairs import (
    pair_products,
)
from .._settings import PathSettings
from ._data import BinaryData
from ._missing import completions

#: The values of a pair's two columns in each of its cells,
_CELLS = tuple(product((0, 1), repeat=2))
#: and each cell's sign in the log odds ratio.
SIGNS = np.array([1, -1, -1, 1])
# Haldane's addition to each cell.
_HALF = 0.5
# An empty cell counts as this many cases, for an interval of about +-4 at 95%.
_LEAST_CASES = 0.25
# Pairs are taken in blocks of this many cells, which stay in the cache.
_BLOCK_CELLS = 2**14
# Rows are taken in slabs of this many cells, which bounds the memory.
_SLAB_CELLS = 2**20
_LEAST_SLAB_ROWS = 128
# The odds of two fields this large still have a finite product.
_MOST_FIELD = 100.0
# Every pair has this many sums over the rows, and a linked one has two more for gaps.
_N_SUMS = 4
_N_LINKED_SUMS = _N_SUMS + 2


class _Tables(NamedTuple):
    """The weighted 2 x 2 tables, by cell and pair."""

    totals: Floats
    #: The mean weight of a case in the cell, as the pilot expects it.
    units: Floats
    #: The total that the cell would expect, were the pair not linked.
    unlinked: Floats
    #: The mean square of a case's weight over its squared mean: 1 if all weigh alike.
    unevenness: Floats
    #: The share of the cell's information that does not come from completing gaps.
    seen_shares: Floats | float = 1.0

    @property
    def _padding(self) -> Floats:
        """Half a case, or as much as the cell would expect if that is less.

        More would make two rare columns that never meet look positively linked.
        """
        return np.minimum(self.unlinked / self.units.clip(TINY), _HALF)

    @property
    def padded(self) -> Floats:
        """The totals with their padding."""
        return (self.totals + self.units * self._padding).clip(TINY)

    @property
    def cases(self) -> Floats:
        """The counts for Woolf's sum of 1 / cases.

        The logarithm of a count that is expected far below 1 has a long lower tail. So
        such a count loses what its padding falls short of a half, twice.
        """
        cases = self.totals / self.units.clip(TINY) + 2 * self._padding - _HALF
        return cases.clip(_LEAST_CASES)

    @property
    def echo_inflation(self) -> Floats:
        """The factor on Woolf's sum for the cases that only echo the pilot.

        One row in a rare cell makes the pilot complete others into that cell too.
        """
        counts = self.totals / self.units.clip(TINY)
        seen = (1 / (counts * self.seen_shares + _HALF)).sum(axis=0)
        return seen / (1 / (counts + _HALF)).sum(axis=0)


def _blank_tables(n_pairs: int, n_sums: int = _N_SUMS) -> Floats:
    return np.zeros((n_sums, len(_CELLS), n_pairs))


def _tables_of(sums: Floats, couplings: Floats) -> _Tables:
    totals, squares, expected, cubes = sums
    # In a cell much rarer than the others, the weight scales the chance alone.
    ratios = np.exp(-SIGNS[:, None] * couplings)
    units = squares / expected.clip(TINY)
    unevenness = cubes / (squares * units).clip(TINY)
    return _Tables(totals, units, expected * ratios, unevenness)


class _Weighed(NamedTuple):
    """What each completed row gives to the tables of some pairs."""

    #: ``h / pi``, by cell, pair and row.
    weights: Floats
    #: h by pair and row, or 0 where the row does not count.
    information: Floats
    #: Whether the row counts and is in the cell, by cell, pair and row.
    is_in: Bools


@dataclass(frozen=True, eq=False)
class PilotRows:
    """The completed rows, by column, with what the pilot predicts for each cell."""

    model: BinaryModel
    on: Bools
    seen: Bools
    weights: Floats
    #: How many ones each row could lose, and still have been selected.
    spare: Ints
    #: The observed row behind each. A row's completions lie together.
    origins: Ints
    #: Averages over each observed row's completions.
    averages: sparse.csr_array

    @classmethod
    def of(cls, model: BinaryModel, data: BinaryData, settings: PathSettings) -> Self:
        filled, origins, chances = completions(model, data, settings)
        return cls(
            model,
            filled.T.astype(bool, order="C"),
            (data.rows != MISSING)[origins].T.copy(),
            chances * data.frequencies[origins],
            (data.rows == 1).sum(axis=1)[origins] - (settings.min_sum or 0),
            origins,
            sparse.csr_array((chances, (origins, np.arange(len(origins))))),
        )

    @cached_property
    def fields(self) -> Floats:
        """Each cell's log-odds. Floats are large, so ask `slabs` where that will do."""
        fields = self.model.weights @ self.on.astype(np.float64)
        fields += self.model.biases[:, None]
        return fields.clip(-_MOST_FIELD, _MOST_FIELD, out=fields)

    @cached_property
    def _odds(self) -> Floats:
        return np.exp(self.fields)

    @cached_property
    def information(self) -> Floats:
        """Each column's sum over the rows of its variance, given the other columns."""
        sums = np.zeros(len(self.on))
        for slab in self.slabs():
            chances = expit(slab.fields)
            sums += (chances * (1 - chances)) @ slab.weights
        return sums

    @property
    def _slab_height(self) -> int:
        return max(_SLAB_CELLS // len(self.on), _LEAST_SLAB_ROWS)

    def slabs(self) -> Iterator[Self]:
        """Yield the rows a few at a time, for sums over them."""
        step = self._slab_height
        for start in range(0, len(self.weights), step):
            part = slice(start, start + step)
            yield replace(
                self,
                on=self.on[:, part],
                seen=self.seen[:, part],
                weights=self.weights[part],
                spare=self.spare[part],
                origins=self.origins[part],
            )

    def _weigh(self, pairs: Ints, couplings: Floats) -> _Weighed:
        i, j = pairs.T
        first = self.on[i]
        second = self.on[j]
        ratio = np.exp(couplings)[:, None]
        # Each column's odds, were the other one off.
        first_odds = self._odds[i] / np.where(second, ratio, 1)
        second_odds = self._odds[j] / np.where(first, ratio, 1)
        both_odds = first_odds * second_odds * ratio
        odds = np.stack([np.ones(first.shape), second_odds, first_odds, both_odds])
        weights = 1 / odds
        inverse_sum = weights.sum(axis=0)
        weights /= inverse_sum
        # A row tells of an odds ratio only if it could have been in any of the cells.
        counts = self.seen[i] & self.seen[j] & (self.spare - first - second >= 0)
        information = counts / (odds.sum(axis=0) * inverse_sum)
        is_in = np.stack([counts & (first == a) & (second == b) for a, b in _CELLS])
        return _Weighed(weights, information, is_in)

    def _sums_of(self, weighed: _Weighed) -> Floats:
        """Return the rows' sums of the weights w, of ``h w``, of h and of ``h w^2``."""
        sums = _blank_tables(len(weighed.information))
        sums[0] = (weighed.weights * weighed.is_in) @ self.weights
        terms = weighed.weights * weighed.information
        sums[1] = terms @ self.weights
        sums[2] = weighed.information @ self.weights
        terms *= weighed.weights
        sums[3] = terms @ self.weights
        return sums

    @cached_property
    def _starts(self) -> Ints:
        """The place of each observed row's first completion."""
        return np.flatnonzero(np.diff(self.origins, prepend=-1))

    def _squares_of(self, weighed: _Weighed) -> Floats:
        """Return the sums of w^2 over the observed rows, and over the completed ones.

        An observed row has its completions' mean w. What they vary by is information
        that the rows lack (Louis 1982).
        """
        own = np.einsum("cpr,cpr->pr", weighed.weights, weighed.is_in)
        terms = own * self.weights
        totals, squares, weights = (
            np.add.reduceat(one, self._starts, axis=-1)
            for one in (terms, terms * own, self.weights)
        )
        both = np.stack([totals**2 / weights.clip(TINY), squares])
        return np.einsum("spr,cpr->scp", both, weighed.is_in[..., self._starts])

    def _linked_sums(self, pairs: Ints, couplings: Floats, has_gaps: bool) -> Floats:
        """Return those sums for any pairs, and with gaps the squares too."""
        sums = _blank_tables(len(pairs), _N_LINKED_SUMS)
        step = max(_BLOCK_CELLS // len(self.weights), 1)
        for start in progress(range(0, len(pairs), step), "Blocks of pairs"):
            block = slice(start, start + step)
            weighed = self._weigh(pairs[block], couplings[block])
            sums[:_N_SUMS, :, block] = self._sums_of(weighed)
            if has_gaps:
                sums[_N_SUMS:, :, block] = self._squares_of(weighed)
        return sums

    def _add_unlinked_sums(self, sums: Floats, pairs: Ints) -> None:
        """Add them for pairs that the pilot holds independent.

        Their weights are products of two absolute residuals, and h is the product of
        two variances, so each cell takes a matrix product for all pairs at once.
        """
        # The size of a residual, were the cell off and were it on.
        misses = [expit(sign * self.fields.T) for sign in (1, -1)]
        hits = [misses[on] * (self.seen & (on == self.on)).T for on in (0, 1)]
        variances = misses[0] * misses[1] * self.seen.T
        information = pair_products(variances, variances, self.weights, pairs)
        for cell, (a, b) in enumerate(_CELLS):
            counted = self.weights * (self.spare >= a + b)
            totals = pair_products(hits[a], hits[b], counted, pairs)
            first = variances * misses[a]
            second = variances * misses[b]
            squares = pair_products(first, second, self.weights, pairs)
            first *= misses[a]
            second *= misses[b]
            cubes = pair_products(first, second, self.weights, pairs)
            for kind, terms in enumerate([totals, squares, information, cubes]):
                sums[kind, cell] += terms

    def tables(self, pairs: Ints, linked: Bools) -> _Tables:
        """Return the tables of the pairs, of which some are the pilot's edges."""
        couplings = self.model._weights_on(pairs)
        sums = _blank_tables(len(pairs))
        of_linked = _blank_tables(int(linked.sum()), _N_LINKED_SUMS)
        has_gaps = not self.seen.all()
        slabs: Iterable[PilotRows] = self.slabs()
        if len(self.weights) > self._slab_height:
            n_slabs = math.ceil(len(self.weights) / self._slab_height)
            slabs = progress(slabs, "Slabs of rows", n_slabs)
        for slab in slabs:
            of_linked += slab._linked_sums(pairs[linked], couplings[linked], has_gaps)
            if not linked.all():
                # Taking all pairs is faster than picking some out.
                slab._add_unlinked_sums(sums, pairs)
        sums[..., linked] = of_linked[:_N_SUMS]
        tables = _tables_of(sums, couplings)
        if not has_gaps:
            return tables
        observed, completed = of_linked[_N_SUMS:]
        shares = np.ones_like(tables.totals)
        shares[:, linked] = observed / completed.clip(TINY)
        return tables._replace(seen_shares=shares)

    def scores(self, pairs: Ints) -> Floats:
        """Return each observed row's influence on the tables' log odds ratios."""
        couplings = at_pairs(self.model.weights, pairs)
        weighed = self._weigh(pairs, couplings)
        slopes = SIGNS[:, None] / _tables_of(self._sums_of(weighed), couplings).padded
        scores = np.einsum("cp,cpr->pr", slopes, weighed.weights * weighed.is_in)
        return (self.averages @ scores.T).T
