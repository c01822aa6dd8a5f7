"""Finding the columns that others determine: copies, totals and the like."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._utils.parallel import short_slices
from .._utils.types import MISSING, TINY, Bools, Codes, Floats, Ints

# A search looks at so many rows, to be quick. What it finds is then tried on them all.
_SEARCHED_ROWS = 2000
# A relation must hold in so many more rows than it has terms, or it may be chance.
_SPARE_ROWS = 10
# A column is determined if others leave this share of its variance: more than rounding
# leaves of a mean score, and less than a radius and an area leave of a perimeter.
_UNEXPLAINED = 1e-4
# Keeps a singular correlation matrix invertible.
_RIDGE = 1e-10
# The columns of one relation have partial correlations near 1 in size, or 1 / k among k
# copies. With any other column they have nearly 0, or an accident of rounding.
_LEAST_PARTIAL = 0.01
# Past so many columns, inverting their whole correlation matrix takes too long.
_MAX_INVERTED = 500
# The search for a total: its most terms, the columns that it follows up, its rounds.
_MAX_TERMS = 30
_N_SUSPECTS = 20
_N_ROUNDS = 4
# Columns that are unrelated may seem to imply a given one in this share of tables.
_CHANCE_IMPLICATION = 1e-2
# The shares of two opposite columns sum to 1, but for the luck of their gaps.
_NEARLY_ALL = 0.8


def determined_sets(X: Floats) -> list[Ints]:
    """Return the sets of columns that obey a linear equation wherever all are seen."""
    found: list[Ints] = []
    for suspects in _suspects(X):
        is_new = not any(np.isin(known, suspects).all() for known in found)
        if is_new:
            found += [suspects[part] for part in _confirmed(X[:, suspects])]
    return found


def dependent_columns(correlation: Floats, n_rows: float) -> list[Ints]:
    """Return the same of a correlation matrix, from its variance inflation factors."""
    p = len(correlation)
    precision = np.linalg.inv(correlation + _RIDGE * np.eye(p))
    root = np.sqrt(np.abs(precision.diagonal()))
    # 1 / (1 - R^2), with R^2 adjusted for the degrees of freedom.
    inflation = root**2 * (n_rows - p) / (n_rows - 1)
    if inflation.max(initial=0) < 1 / _UNEXPLAINED:
        return []
    # A small term of a rounded total is less inflated than the total itself.
    is_term = inflation >= min(np.sqrt(inflation.max()), 1 / _UNEXPLAINED)
    links = np.abs(precision) > _LEAST_PARTIAL * np.outer(root, root)
    _, labels = connected_components(links & np.outer(is_term, is_term))
    determined = np.unique(labels[inflation >= 1 / _UNEXPLAINED])
    sets = [np.flatnonzero(labels == label) for label in determined]
    return [columns for columns in sets if len(columns) > 1]


def _evenly(rows: np.ndarray) -> np.ndarray:
    """Return at most `_SEARCHED_ROWS` rows, from all parts of a table."""
    return rows[:: len(rows) // _SEARCHED_ROWS + 1]


def _complete(X: Floats) -> Floats:
    return X[~np.isnan(X).any(axis=1)]


def _without_repeats(X: Floats) -> Floats:
    """Drop repeated rows, which would make a table seem long enough for its columns."""
    keys = np.nan_to_num(X) @ np.random.default_rng(0).random(X.shape[1])
    return X[np.unique(keys, return_index=True)[1]]


def _correlation(X: Floats) -> Floats:
    """Return the correlations with each gap at its mean. A constant has none."""
    gaps = np.isnan(X)
    # Shifted so that a constant is exactly zero.
    Z = np.where(gaps, 0, X - np.fmax.reduce(X))
    Z -= Z.sum(axis=0) / (~gaps).sum(axis=0).clip(1)
    Z[gaps] = 0
    Z /= np.linalg.norm(Z, axis=0).clip(TINY)
    correlation = Z.T @ Z
    np.fill_diagonal(correlation, 1)
    return correlation


def _confirmed(X: Floats) -> list[Ints]:
    """Return the relations among a few columns, in all the rows that show them."""
    rows = _complete(X)
    if len(rows) < X.shape[1] + _SPARE_ROWS:
        return []
    sets = dependent_columns(_correlation(rows), len(rows))
    # Columns that are nearly constant often agree by chance.
    n_unusual = (rows != np.median(rows, axis=0)).sum(axis=0)
    return [part for part in sets if (n_unusual[part] >= _SPARE_ROWS).sum() > 1]


def _suspects(X: Floats) -> Iterator[Ints]:
    """Yield sets of columns that may hold a relation."""
    p = X.shape[1]
    rows = _without_repeats(_evenly(_complete(X)))
    if p <= _MAX_INVERTED and len(rows) >= p + _SPARE_ROWS:
        yield from dependent_columns(_correlation(rows), len(rows))
        return
    # Wide or patchy tables have too few complete rows to regress on every column.
    rows = _without_repeats(_evenly(X))
    n_terms = min(max(len(rows) // 3, 1), p - 1, _MAX_TERMS)
    for columns in _best_regressions(_correlation(rows), n_terms):
        # Keep as many of the largest terms as leave enough rows that show them all.
        n_rows = np.logical_and.accumulate(~np.isnan(X[:, columns]), axis=1).sum(axis=0)
        columns = columns[n_rows > np.arange(len(columns)) + _SPARE_ROWS]
        if len(columns) > 1:
            shown = _evenly(_complete(X[:, columns]))
            for part in dependent_columns(_correlation(shown), len(shown)):
                yield np.sort(columns[part])


def _best_regressions(correlation: Floats, n_terms: int) -> Ints:
    """Return a row for each well explained column: itself, then its terms by size.

    This is subspace pursuit. Each round keeps the larger half of a regression's terms,
    and adds the columns that correlate most with its residual.
    """
    p = len(correlation)
    parts = [np.arange(p)[part] for part in short_slices(p, 100 * p)]
    starts = [_extended(part[:, None], correlation[part], n_terms) for part in parts]
    columns, slopes, unexplained = _regress(correlation, np.vstack(starts))
    best = np.argsort(unexplained)[:_N_SUSPECTS]
    columns = columns[best]
    slopes = slopes[best]
    n_new = n_terms // 2
    if n_new == 0 or n_terms == p - 1:
        return columns
    for _ in range(_N_ROUNDS):
        fitted = np.einsum("st,stp->sp", slopes, correlation[columns[:, 1:]])
        pull = correlation[columns[:, 0]] - fitted
        columns = _extended(columns[:, :-n_new], pull, n_new)
        columns, slopes, _ = _regress(correlation, columns)
    return columns


def _extended(columns: Ints, pull: Floats, n_new: int) -> Ints:
    """Add to each row of columns those others whose pull is largest in size."""
    ranking = -np.abs(pull)
    np.put_along_axis(ranking, columns, np.inf, axis=1)
    return np.hstack([columns, np.argpartition(ranking, n_new, axis=1)[:, :n_new]])


def _regress(correlation: Floats, columns: Ints) -> tuple[Ints, Floats, Floats]:
    """Regress each row's first column on the rest.

    Return the rows with their terms by size, the terms' slopes, and 1 - R^2.
    """
    blocks = correlation[columns[:, :, None], columns[:, None, :]]
    among_terms = blocks[:, 1:, 1:] + _RIDGE * np.eye(columns.shape[1] - 1)
    slopes = np.linalg.solve(among_terms, blocks[:, 1:, :1])[:, :, 0]
    unexplained = 1 - (slopes * blocks[:, 0, 1:]).sum(axis=1)
    order = np.argsort(-np.abs(slopes), axis=1)
    terms = np.take_along_axis(columns[:, 1:], order, axis=1)
    slopes = np.take_along_axis(slopes, order, axis=1)
    return np.hstack([columns[:, :1], terms]), slopes, unexplained


def logical_totals(rows: Codes) -> list[Ints]:
    """Return the sets of binary columns in which one follows from the others.

    It copies another, or is its opposite, or says that any or all of them are on.
    """
    searched = _evenly(rows)
    on = (searched == 1).astype(np.float32)
    off = (searched == 0).astype(np.float32)
    n_both = on.T @ on
    has_gaps = (searched == MISSING).any()
    n_only_first = on.T @ off if has_gaps else on.sum(axis=0)[:, None] - n_both
    n_seen = (on + off).sum(axis=0)

    found = set()
    for state, n_against in (1, n_only_first), (0, n_only_first.T):
        # Whenever column i is in this state, so is column j.
        implies = n_against == 0
        implies &= _beyond_chance((searched == state).sum(axis=0), n_seen, len(on))
        np.fill_diagonal(implies, False)
        for total in np.flatnonzero(implies.any(axis=0)):
            copies = implies[:, total] & implies[total]
            terms = np.flatnonzero(copies if copies.any() else implies[:, total])
            if _is_any_of(rows[:, total], state, rows[:, terms], state):
                found.add(tuple(sorted([total, *terms])))

    shares = on.sum(axis=0) / n_seen.clip(1)
    may_be_opposite = (n_both == 0) & (np.add.outer(shares, shares) > _NEARLY_ALL)
    for first, second in np.argwhere(np.triu(may_be_opposite)):
        if _is_any_of(rows[:, first], 1, rows[:, [second]], 0):
            found.add((first, second))
    return [np.array(columns) for columns in sorted(found)]


def _beyond_chance(n_in_state: Floats, n_seen: Floats, n_rows: int) -> Bools:
    """Return whether column i is in a state too often for j to always agree by chance.

    If j is in that state in a share s of the rows, k agreements have the chance s^k.
    """
    log_shares = np.log((n_in_state / n_seen.clip(1)).clip(1 / n_rows))
    log_chances = np.outer(n_in_state, log_shares * n_seen / n_rows)
    return log_chances < np.log(_CHANCE_IMPLICATION / len(n_seen))


def _is_any_of(total: Codes, state: int, terms: Codes, term_state: int) -> bool:
    """Return whether a column is in a state just when any term is in its own."""
    shown = (total != MISSING) & (terms != MISSING).all(axis=1)
    any_term = (terms[shown] == term_state).any(axis=1)
    shows_both = _SPARE_ROWS <= any_term.sum() <= len(any_term) - _SPARE_ROWS
    return bool(shows_both and (any_term == (total[shown] == state)).all())
