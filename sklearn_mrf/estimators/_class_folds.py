"""Dealing each class's cases into folds, without a seed.

A fold should differ from the rest as new rows will differ from the table. So it holds
whole groups if the rows have any, and a stretch of each class if they come in runs.
Otherwise rows are sorted by their contents and dealt in turn, and their order plays no
part. The folds never depend on the columns' units, and cannot tell a weight from a row
that is repeated in place.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from .._utils.types import TINY, Bools, Floats, Ints
from ._classes import ClassTable, Copies, count_shown
from ._repeats import cases_to_deal, count_cases, number_rows
from ._runs import come_in_runs

N_FOLDS = 3
# Once every class has had so many cases held out, another fold is not worth its time.
_ENOUGH_CASES = 500


class Folds(NamedTuple):
    """The parts of a table to hold out, one at a time."""

    #: For each fold, how much of each row's frequency it holds.
    held: Floats
    #: The same for the rest, on which the fold's densities are fitted.
    rest: Floats
    #: Numbers the distinct rows, with their classes, in sorted order.
    identity: Ints
    #: For each row, the independent cases that a unit of frequency is worth.
    worth: Floats
    #: The classes that have a case in every fold.
    classes: Ints
    #: Which rows are copies, if some class is full of them.
    copies: Copies | None = None


class _Cases(NamedTuple):
    """The rows that teach something, in the table's order."""

    rows: Ints
    classes: Ints
    identity: Ints
    frequencies: Floats
    #: The times that each row counts: its frequency, if all are whole, or else once.
    counts: Floats
    #: The separate cases in each row. Copies of one case share it.
    sizes: Floats
    #: The row that each is a copy of, or else itself. Copies stay in one fold.
    originals: Ints
    #: Whether a row and its equals are all one case.
    is_single: Bools
    #: As ``sizes``, but taking for copies only what a class's counts show to be so.
    evident_sizes: Floats

    @classmethod
    def of(cls, table: ClassTable, identity: Ints, frequencies: Floats) -> Self:
        """Return the rows of positive frequency, with their copies told apart."""
        rows = np.flatnonzero(frequencies)
        frequencies = frequencies[rows]
        classes = table.classes[rows]
        counts = frequencies if (frequencies % 1 == 0).all() else np.ones(len(rows))
        _, first, equal = np.unique(
            identity[rows], return_index=True, return_inverse=True
        )
        totals = np.bincount(equal, counts)
        distinct = table.X[rows[first]]
        evident = count_cases(distinct, classes[first], totals)
        n_cases = cases_to_deal(distinct, evident)
        is_single = n_cases[equal] == 1
        return cls(
            rows=rows,
            classes=classes,
            identity=identity[rows],
            frequencies=frequencies,
            counts=counts,
            sizes=counts * (n_cases / totals)[equal],
            originals=np.where(is_single, first[equal], np.arange(len(rows))),
            is_single=is_single,
            evident_sizes=counts * (evident / totals)[equal],
        )

    def copies(self, identity: Ints) -> Copies | None:
        """Return what the densities need to know of copies, if there are any."""
        are_copies = ~np.isclose(self.evident_sizes, self.counts)
        if not are_copies.any():
            return None
        worths = np.zeros(len(identity))
        worths[self.rows] = self.evident_sizes / self.frequencies
        return Copies(np.unique(self.classes[are_copies]), identity, worths)

    def spans(self, keys: Ints) -> tuple[Floats, Floats]:
        """Number what is dealt by rising key; return where each row starts and ends.

        Only equal rows may share a key, and copies must.
        """
        lengths = np.where(self.is_single, 1.0, self.counts)
        is_original = self.originals == np.arange(len(keys))
        order = np.argsort(keys, kind="stable")
        ends = np.empty(len(keys))
        ends[order] = np.cumsum((lengths * is_original)[order])
        ends = ends[self.originals]
        return ends - lengths, ends

    def arrivals(self) -> Ints:
        """Number the rows by class, then down the table. A repeat shares its number."""
        # Among separate cases, only a repeat in place can stand for a weight.
        order = np.argsort(self.classes, kind="stable")
        is_new = np.diff(self.identity[order], prepend=-1) != 0
        return np.cumsum(is_new)[np.argsort(order)][self.originals]


def deal(table: ClassTable, splits: Bools | None = None) -> Folds:
    """Return the user's splits, or as many of three stratified folds as are needed."""
    identity = number_rows(table.X, table.classes)
    # A row of NaN teaches nothing, and tests nothing.
    frequencies = table.frequencies * (count_shown(table.X) > 0)
    if not frequencies.any():
        nothing = np.zeros((1, len(identity)))
        return Folds(nothing, nothing, identity, nothing[0], np.empty(0, dtype=int))
    cases = _Cases.of(table, identity, frequencies)
    copies = cases.copies(identity)
    # Copies of a small class must not pass for more cases than it has.
    pools = table.classes * (copies is not None)
    n_cases = np.bincount(pools[cases.rows], cases.sizes, pools.max() + 1)
    worth = (n_cases / np.bincount(pools, frequencies).clip(TINY))[pools]
    if table.design.sampling:
        # Their sum is already the effective size.
        worth = worth.clip(max=1)
    if splits is not None:
        rest, held = frequencies * splits.transpose(2, 1, 0)
        counts = [np.bincount(table.classes, side) for side in (*rest, *held)]
        classes = np.flatnonzero(np.min(counts, axis=0))
        return Folds(held, rest, identity, worth, classes, copies)
    groups = table.design.groups
    if groups is None:
        shares = _without_groups(table, cases, worth)
    else:
        shares = _with_groups(cases, groups[cases.rows])

    held = np.zeros((len(shares), len(identity)))
    held[:, cases.rows] = shares * cases.frequencies
    classes = np.flatnonzero(_in_every_fold(cases, shares))
    return Folds(held, frequencies - held, identity, worth, classes, copies)


def _in_every_fold(cases: _Cases, shares: Floats) -> Bools:
    """Return which classes are on both sides of each fold.

    Here and below, ``shares`` has the part of each row that each fold holds.
    """
    held = np.array([np.bincount(cases.classes, part) for part in shares])
    rest = np.array([np.bincount(cases.classes, 1 - part) for part in shares])
    return np.minimum(held, rest).min(axis=0) > 0


def _without_groups(table: ClassTable, cases: _Cases, worth: Floats) -> Floats:
    """Return stretches of rows that come in runs, or else enough folds of a deal."""
    arrivals = cases.arrivals()
    in_order = np.unique(arrivals, return_index=True)[1]
    class_starts = np.flatnonzero(np.diff(cases.classes[in_order])) + 1
    if come_in_runs(table.X, np.split(cases.rows[in_order], class_starts)):
        # However many the rows, the runs may be few, so no fold is skipped.
        return _in_stretches(cases, arrivals)
    shares = _in_turn(cases)
    held = worth[cases.rows] * shares * cases.frequencies
    counts = np.array([np.bincount(cases.classes, part) for part in held])
    is_dealt = _in_every_fold(cases, shares)
    too_few = (counts[:, is_dealt].cumsum(axis=0) < _ENOUGH_CASES).any(axis=1)
    return shares[: 1 + too_few.sum()]


def _in_turn(cases: _Cases) -> Floats:
    """Deal the cases, sorted by their contents, to one fold after another."""
    starts, ends = cases.spans(cases.identity)
    folds = np.arange(N_FOLDS)[:, None]
    # Case number c goes to fold c mod 3, and a row spans the cases [start, end).
    n_held = np.ceil((ends - folds) / N_FOLDS) - np.ceil((starts - folds) / N_FOLDS)
    return n_held / (ends - starts)


def _in_stretches(cases: _Cases, arrivals: Ints) -> Floats:
    """Give the folds the first, the middle and the last third of each class."""
    starts, ends = cases.spans(arrivals)
    shares = np.zeros((N_FOLDS, len(starts)))
    for number in np.unique(cases.classes):
        own = cases.classes == number
        cuts = np.linspace(starts[own].min(), ends[own].max(), N_FOLDS + 1).round()
        n_held = np.diff(cuts[:, None].clip(starts[own], ends[own]), axis=0)
        shares[:, own] = n_held / (ends[own] - starts[own])
    return shares


def _with_groups(cases: _Cases, groups: Ints) -> Floats:
    """Return folds of whole groups, as long as two classes can be compared on them."""
    three = _by_group(cases, groups, N_FOLDS)
    has_groups = _in_every_fold(cases, three)
    if has_groups.sum() >= 2:
        return three
    two = _by_group(cases, groups, 2)
    if _in_every_fold(cases, two).sum() >= 2:
        return two
    # Splitting the groups of such classes teaches more than holding nothing out.
    return np.where(has_groups[cases.classes], three, _in_turn(cases))


def _by_group(cases: _Cases, groups: Ints, n_folds: int) -> Floats:
    """Put each group, largest first, in the fold that has least of its classes."""
    # Groups are numbered by their contents, so ties do not turn on labels or order.
    by_contents = np.argsort(cases.identity, kind="stable")
    _, first, numbers = np.unique(
        groups[by_contents], return_index=True, return_inverse=True
    )
    numbers = numbers[np.argsort(by_contents)]
    totals = sparse.coo_array((cases.frequencies, (numbers, cases.classes))).toarray()
    # The share of each class that each group holds.
    parts = totals / totals.sum(axis=0).clip(TINY)

    loads = np.zeros((n_folds, parts.shape[1]))
    fold_of = np.empty(len(parts), dtype=int)
    for group in np.lexsort((first, -parts.max(axis=1))):
        # This choice adds least to the sum of the squared loads.
        fold_of[group] = (loads @ parts[group]).argmin()
        loads[fold_of[group]] += parts[group]
    return np.eye(n_folds)[:, fold_of[numbers]]


class Picked(NamedTuple):
    """Distinct rows, and the frequency that each stands for."""

    rows: Ints
    weights: Floats


def spread(folds: Folds, frequencies: Floats, size: int) -> Picked:
    """Pick ``size`` cases, evenly along the sorted rows."""
    first = np.unique(folds.identity, return_index=True)[1]
    ends = np.cumsum(np.bincount(folds.identity, frequencies))
    spacing = ends[-1] / size
    picks = np.diff(np.round(ends / spacing), prepend=0)
    return Picked(first[picks > 0], picks[picks > 0] * spacing)
