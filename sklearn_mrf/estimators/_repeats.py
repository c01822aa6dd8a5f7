"""Telling the copies of one case from separate cases that happen to be equal.

Class weights, oversampling and the bootstrap make copies, which would flatter a density
if they were on both sides of a fold. A table of counts has separate cases, and a fold
that took all of a common pattern would wrong the density as much.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.arrays import as_dense
from .._utils.types import Bools, Floats, Ints

# Rows are near if they differ in at most so many dummy variables: one level, two bits.
_NEAR = 2
# A row with fewer near ones than this is lone. Chance seldom draws such a row twice.
_COMPANY = 3
# A class holds copies if this share of its lone rows repeat, and this many of them.
_REPEATED_SHARE = 0.25
_LEAST_REPEATED = 3
# A lone row with more than this times their median count is a common pattern.
_MOST_UNEVEN = 6
# A class is heaped if such patterns hold this share of its cases.
_HEAPED_SHARE = 0.4
# The lone rows are sought among this many, which bounds the time.
_N_PROBES = 200
# It also holds copies if at most this share of its distinct rows are seen once,
_FEW_SINGLETONS = 0.1
# although it lacks the rows of this share of the other classes' cases.
_MISSED_SHARE = 0.1
# The count of one case is then read off at this quantile of its rows.
_RAREST_SHARE = 0.25
# A common factor of a class's counts is believed at these odds against chance.
_FACTOR_ODDS = 100
# With fewer distinct rows than this, a factor that all classes share is not.
_FEW_ROWS = 8
# A dummy has at most so many values, NaN included.
_DUMMY_VALUES = 3
# The dummies of one variable are recognised in so many rows.
_N_SAMPLED = 512
# A dummy is matched with so many of the latest variables, which bounds the time.
_MOST_OPEN = 128


def column_ranks(X: Any) -> Iterator[Ints]:
    """Yield each column as the ranks of its distinct values, with NaN last."""
    X = X.tocsc() if sparse.issparse(X) else X
    for j in range(X.shape[1]):
        yield np.unique(as_dense(X[:, [j]]).ravel(), return_inverse=True)[1]


def _joined(numbers: Ints, ranks: Ints) -> Ints:
    """Number the distinct pairs of a number and a rank, in sorted order."""
    return np.unique(numbers * (ranks.max() + 1) + ranks, return_inverse=True)[1]


def number_rows(X: Any, strata: Ints) -> Ints:
    """Number the distinct rows in the order of their stratum, then of each column."""
    numbers = strata
    for ranks in column_ranks(X):
        numbers = _joined(numbers, ranks)
        if numbers.max() + 1 == len(numbers):
            break
    return numbers


def count_cases(distinct: Any, classes: Ints, counts: Floats) -> Floats:
    """Return the separate cases behind each count of a class's distinct row."""
    cases = counts.copy()
    suspects = []
    for number in np.unique(classes[counts > 1]):
        own = classes == number
        cases[own] /= _common_factor(own, counts.astype(np.int64))
        # Lone rows repeat no more often than the rest, so most tables need no search.
        if _often_repeat(cases[own]):
            suspects.append((own, cases[own][_lone_rows(distinct[own], cases[own])]))
    # A bootstrap copies rows of every class, so a small one borrows evidence.
    n_repeated = sum(np.sum(lone > 1) for _, lone in suspects if _often_repeat(lone))
    for own, lone in suspects:
        if _often_repeat(lone) and n_repeated >= min(_LEAST_REPEATED, own.sum()):
            single = lone[lone <= _MOST_UNEVEN * np.median(lone)]
            are_common = cases[own] > single.max()
            cases[own] = np.where(are_common, cases[own] / single.mean(), 1)
        elif _lacks_singletons(distinct, own, np.where(own, cases, counts)):
            unit = np.quantile(cases[own], _RAREST_SHARE)
            cases[own] = np.maximum(cases[own] // unit, 1)
    return cases


def _often_repeat(counts: Floats) -> bool:
    return len(counts) > 0 and bool(np.mean(counts > 1) >= _REPEATED_SHARE)


def cases_to_deal(distinct: Any, cases: Floats) -> Floats:
    """Return those of `count_cases` that chance could have made equal, or else one.

    Closely related columns give common patterns however many they are. Such a pattern
    has others near it, or is far commoner than a copied row would be.
    """
    if _repeat_by_chance(distinct):
        return cases
    dealt = np.ones(len(cases))
    probes = np.argsort(-cases, kind="stable")[: min(np.sum(cases > 1), _N_PROBES)]
    if len(probes):
        common = probes[_are_heaps(cases)[probes] | ~_are_lone(distinct, probes)]
        dealt[common] = cases[common]
    return dealt


def _repeat_by_chance(distinct: Any) -> bool:
    """Return whether so many rows of independent variables should hold equal ones."""
    n_rows = distinct.shape[0]
    expected = n_rows * (n_rows - 1) / 2
    for _, agreement in _column_variables(distinct):
        expected *= agreement
        if expected < 1:
            return False
    return True


def _column_variables(distinct: Any) -> Iterator[tuple[int, float]]:
    """Yield the first column of each column's variable, and a chance of agreeing.

    It is that two rows agree in the column, if they do in its variable's earlier ones.
    A variable may be coded by several dummies, in any order. Each is known by splitting
    at most one of the levels that the others have made.
    """
    n_rows = distinct.shape[0]
    sample = np.linspace(0, n_rows - 1, min(n_rows, _N_SAMPLED)).astype(int)
    # For each variable of dummies, its level in each sampled row, numbered from 0.
    variables = np.empty((0, len(sample)), dtype=int)
    firsts: list[int] = []
    for j, ranks in enumerate(column_ranks(distinct)):
        column = np.unique(ranks[sample], return_inverse=True)[1]
        if not 0 < ranks.max() < _DUMMY_VALUES:
            yield j, _agreement(ranks)
        elif (own := _variable_of(column, variables)) is None:
            yield j, _agreement(ranks)
            variables = np.vstack([variables, column])[-_MOST_OPEN:]
            firsts = [*firsts, j][-_MOST_OPEN:]
        else:
            finer = _joined(variables[own], column)
            yield firsts[own], _agreement(finer) / _agreement(variables[own])
            variables[own] = finer


def _variable_levels(distinct: Any) -> Iterator[Ints]:
    """Yield each variable's levels, numbered from 0, whatever columns code it."""
    X = distinct.tocsc() if sparse.issparse(distinct) else distinct
    firsts = np.array([first for first, _ in _column_variables(X)])
    for first in np.unique(firsts):
        own = X[:, np.flatnonzero(firsts == first)]
        yield number_rows(own, np.zeros(X.shape[0], dtype=int))


def _variable_of(column: Ints, variables: Ints) -> int | None:
    """Return the variable to which a column adds the fewest levels, if at most one."""
    pairs = np.sort(variables * len(column) + column)
    n_levels = 1 + np.count_nonzero(np.diff(pairs), axis=1)
    n_added = n_levels - (1 + variables.max(axis=1))
    # Levels of one row each cannot be split, so they would take in any column.
    fitting = np.flatnonzero((n_added <= 1) & (2 * n_levels <= len(column)))
    return int(fitting[n_added[fitting].argmin()]) if len(fitting) else None


def _agreement(levels: Ints) -> float:
    """Return the chance that two rows have one level: the sum of the squared shares."""
    return float(((np.bincount(levels) / len(levels)) ** 2).sum())


def _common_factor(own: Bools, counts: Ints) -> int:
    """Return the factor of all of a class's counts, or 1 if chance could explain it."""
    factor = int(np.gcd.reduce(counts[own]))
    if own.sum() < _FEW_ROWS:
        # A short table may be typed in round numbers, but then in every class.
        factor //= int(np.gcd.reduce(counts))
    # The first count has some factor for sure. Each other shares it once in so many.
    return factor if (own.sum() - 1) * np.log(factor) > np.log(_FACTOR_ODDS) else 1


def _lacks_singletons(distinct: Any, own: Bools, counts: Floats) -> bool:
    """Return whether a class has hardly a row seen once, yet has missed many rows.

    A true sample runs out of the first only as it runs out of the second. The other
    classes show which rows, made of this one's values, there are to miss.
    """
    if np.mean(counts[own] == 1) > _FEW_SINGLETONS:
        return False
    could_occur = ~own
    for ranks in column_ranks(distinct):
        could_occur &= np.isin(ranks, ranks[own])
    patterns = number_rows(distinct, np.zeros(len(own), dtype=int))
    occurs = np.isin(patterns[could_occur], patterns[own])
    others = counts[could_occur]
    # Classes that share no row may be defined by their rows, as by a cut-off score.
    return bool(occurs.any() and others[~occurs].sum() > _MISSED_SHARE * others.sum())


def _lone_rows(distinct: Any, cases: Floats) -> Ints:
    """Return the positions of some rows that have hardly any other near them."""
    n_rows = distinct.shape[0]
    probes = np.linspace(0, n_rows - 1, min(n_rows, _N_PROBES)).astype(int)
    # Heaps show that few patterns are likely at all, so even one near row is company.
    is_heaped = cases[_are_heaps(cases)].sum() > _HEAPED_SHARE * cases.sum()
    return probes[_are_lone(distinct, probes, 1 if is_heaped else _COMPANY)]


def _are_heaps(cases: Floats) -> Bools:
    return cases > _MOST_UNEVEN * np.median(cases)


def _are_lone(distinct: Any, probes: Ints, company: int = _COMPANY) -> Bools:
    n_rows = distinct.shape[0]
    distances = np.zeros((len(probes), n_rows), dtype=np.uint8)
    widest = 0
    for levels in _variable_levels(distinct):
        # Two rows differ in at most two of a variable's dummies, or in its one bit.
        step = np.uint8(min(levels.max(), 2))
        widest += int(step)
        distances += step * (levels[probes, None] != levels)
        np.minimum(distances, _NEAR + 1, out=distances)
    if n_rows > 1 and widest <= 2 * _NEAR:
        # So few varying variables leave no room to be far from the other rows.
        return np.zeros(len(probes), dtype=bool)
    n_near = (distances <= _NEAR).sum(axis=1) - 1
    return n_near < company
