"""Finding the columns that others determine: copies, totals and the like."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._utils.parallel import short_slices
from .._utils.types import MISSING, TINY, Bools, Codes, Floats, Ints
from ._totals import COARSE, LEAST_T, MOST_INFLATION, NOISY, RIDGE, find_totals

# A search looks at so many rows, to be quick. What it finds is then tried on them all.
_SEARCHED_ROWS = 2000
# So many rows rule out nearly every pair of discrete columns as a copy.
_SIFTED_ROWS = 200
#: A relation must hold in so many more rows than it has terms, or it may be chance.
SPARE_ROWS = 10
# A column is determined if others leave this share of its variance: more than rounding
# leaves of a mean score, and less than a radius and an area leave of a perimeter.
_UNEXPLAINED = 1e-4
# With fewer spare rows a rounded total must leave less, or columns fit by chance.
_AMPLE_ROWS = 150
# Rounding errors have a variance of h^2 / 12, or h^2 / 8 among halves, and reach h / 2.
# These limits leave room for the error of the fitted slopes.
_ROUNDING_VARIANCE = 1 / 6
_ROUNDING_REACH = 0.75
# Values closer than this, in standard deviations, differ by floating point alone.
_SAME_VALUE = 1e-6
# The columns of one relation have partial correlations near 1 in size, or 1 / k among k
# copies. With any other column they have nearly 0, or an accident of rounding.
_LEAST_PARTIAL = 0.01
#: Slips of the pen are sought in a column that others explain by half, or more.
SLIP_INFLATION = 2
# A slip's residual is so many times the root mean square of them all,
_SLIP_SIZE = 3.5
# and the slips make up this share of the sum of squares.
_SLIP_SHARE = 0.4
# Large slips hide small ones, so they are sought so many times.
_SLIP_ROUNDS = 3
# A relation may be broken in so many rows, and in this share of the rows besides.
_FEW_SLIPS = 2
_SLIPS_A_ROW = 0.01
# In a wide table, slips are sought in the residuals from so many terms,
_FEW_TERMS = 6
# and from all the terms of so many of the best regressions.
_N_SLIPPED = 3
# Without its largest few values, a total is still left with under this share.
_BULK_LEFT = 0.1
# The rows that show a noisy total with its terms must have this share of each variance.
_LEAST_SEEN = 0.1
# Ratings with so few levels seldom differ at all, if they correlate so well.
_RATING_LEVELS = 7
_CLOSE_RATINGS = 0.85
#: Past so many columns, inverting their whole correlation matrix takes too long.
MAX_INVERTED = 500
# The search for a total: its most terms, the columns that it follows up, its rounds.
_MAX_TERMS = 30
_N_SUSPECTS = 30
_N_ROUNDS = 4
# So many columns also start from their regression on all others, under this ridge.
_N_INFLATED = 10
_STEADYING = 0.05


def determined_sets(X: Floats) -> list[Ints]:
    """Return the sets of columns that obey a linear equation wherever all are seen.

    It may hold only up to the step to which one of them is rounded, or, for a total, up
    to a little noise. A few rows may break it, as typing errors do.
    """
    found: list[Ints] = []
    for suspects in _suspects(X):
        members = set(suspects)
        is_new = not any(members >= set(one) or members <= set(one) for one in found)
        if is_new:
            found += [suspects[part] for part in _confirmed(X[:, suspects])]
    return [columns for columns in found if _is_seen_widely(X[:, columns])]


def _is_seen_widely(X: Floats) -> bool:
    """Return whether a relation is exact, or is seen over enough of each range.

    A close fit among the smallest cases says nothing of the others.
    """
    rows = _Rows.of(_complete(X))
    is_wide = rows.cells.var(axis=0) > _LEAST_SEEN * np.nanvar(X, axis=0)
    return bool(is_wide.all() or rows.precision.diagonal().max() > 1 / _UNEXPLAINED)


def dependent_columns(correlation: Floats, n_rows: float) -> list[Ints]:
    """Return the same of a correlation matrix, from its variance inflation factors."""
    ridged = correlation + RIDGE * np.eye(len(correlation))
    precision = np.linalg.inv(ridged)
    sets = _exact_sets(precision, n_rows)
    return sets + _noisy_totals(sets, correlation, precision, n_rows)


def _noisy_totals(
    sets: list[Ints], correlation: Floats, precision: Floats, n_rows: float
) -> list[Ints]:
    """Return each total that is in none of some sets, with its terms."""
    if not sets and precision.diagonal().max(initial=0) < 1 / NOISY:
        return []
    return [
        np.union1d(terms, column)
        for column, terms, _ in find_totals(correlation, n_rows)
        if not any(column in known for known in sets)
    ]


def _inflation(precision: Floats, n_rows: float) -> Floats:
    """Return each column's 1 / (1 - R^2), adjusted for the degrees of freedom."""
    diagonal = np.abs(precision.diagonal(axis1=-2, axis2=-1))
    return diagonal * (n_rows - diagonal.shape[-1]) / (n_rows - 1)


def _rounding_limit(n_rows: int, n_columns: int) -> float:
    """Return the share of its variance that a rounded total may be left with."""
    return COARSE * min((n_rows - n_columns) / _AMPLE_ROWS, 1)


def _exact_sets(precision: Floats, n_rows: float) -> list[Ints]:
    """Return the sets in which a column is left with next to none of its variance."""
    root = np.sqrt(np.abs(precision.diagonal()))
    inflation = _inflation(precision, n_rows)
    if inflation.max(initial=0) < 1 / _UNEXPLAINED:
        return []
    # A small term of a rounded total is less inflated than the total itself.
    is_term = inflation >= min(np.sqrt(inflation.max()), 1 / _UNEXPLAINED)
    links = np.abs(precision) > _LEAST_PARTIAL * np.outer(root, root)
    _, labels = connected_components(links & np.outer(is_term, is_term))
    determined = np.unique(labels[inflation >= 1 / _UNEXPLAINED])
    sets = [np.flatnonzero(labels == label) for label in determined]
    return [columns for columns in sets if len(columns) > 1]


class _Rows(NamedTuple):
    """Complete rows, with their correlations and the inverse of those."""

    cells: Floats
    correlation: Floats
    precision: Floats

    @classmethod
    def of(cls, cells: Floats) -> "_Rows":
        correlation = _correlation(cells)
        ridged = correlation + RIDGE * np.eye(len(correlation))
        return cls(cells, correlation, np.linalg.inv(ridged))


def _scores(rows: Floats) -> Floats:
    return (rows - rows.mean(axis=0)) / rows.std(axis=0).clip(TINY)


def _most_slips(n_rows: int) -> float:
    return _FEW_SLIPS + _SLIPS_A_ROW * n_rows


def outlying(residuals: Floats) -> Bools:
    """Return the residuals that stand out, in columns where those outweigh the rest."""
    squares = residuals**2
    sums = squares.sum(axis=0)
    n = len(squares)
    is_large = squares > sums * max(_SLIP_SIZE**2 / n, _SLIP_SHARE / _most_slips(n))
    return is_large & (np.einsum("np,np->p", squares, is_large) > _SLIP_SHARE * sums)


def _without_slips(rows: _Rows) -> tuple[_Rows, Ints]:
    """Drop the rows that may be all that keeps others from determining a column.

    Also return the numbers of the rows that are left.
    """
    kept = np.arange(len(rows.cells))
    for _ in range(_SLIP_ROUNDS):
        n, p = rows.cells.shape
        inflation = _inflation(rows.precision, n)
        is_close = (inflation > SLIP_INFLATION) & (inflation < 1 / _UNEXPLAINED)
        if not is_close.any():
            break
        residuals = _scores(rows.cells) @ rows.precision[:, is_close]
        is_kept = ~outlying(residuals).any(axis=1)
        if is_kept.all() or is_kept.sum() < p + SPARE_ROWS:
            break
        kept = kept[is_kept]
        rows = _Rows.of(rows.cells[is_kept])
    return rows, kept


def slips(X: Floats) -> Ints:
    """Return the numbers of the rows that break a relation among a few columns."""
    whole = np.flatnonzero(~np.isnan(X).any(axis=1))
    return np.delete(whole, _without_slips(_Rows.of(X[whole]))[1])


def _candidates(cells: Floats) -> list[Ints]:
    """Return the relations among complete rows, and then those without any slips."""
    rows = _Rows.of(cells)
    rest, _ = _without_slips(rows)
    more = [] if rest is rows else _relations(rest)
    return _relations(rows) + [one for one in more if not _are_close_ratings(rest, one)]


def _relations(table: _Rows, least_noisy: int = 0) -> list[Ints]:
    """Return the relations among some rows: exact, rounded, then noisy ones.

    A noisy one counts only if it has ``least_noisy`` columns.
    """
    rows, correlation, precision = table
    n, p = rows.shape
    sets = _exact_sets(precision, n)
    unexplained = 1 / _inflation(precision, n)
    suspects = np.flatnonzero(unexplained < _rounding_limit(n, p))
    if not (len(suspects) or precision.diagonal().max(initial=0) > 1 / NOISY):
        return sets
    scores = _scores(rows)
    for j in suspects[np.argsort(unexplained[suspects])]:
        is_new = not any(j in known for known in sets)
        if is_new and _is_rounded_total(scores, j, precision[j], unexplained[j]):
            squared_partials = precision[j] ** 2 / (
                precision[j, j] * precision.diagonal()
            )
            # t^2 = (n - p) r^2 / (1 - r^2), solved for the partial correlation r.
            least = LEAST_T**2 / (LEAST_T**2 + n - p)
            sets.append(np.flatnonzero(squared_partials > least))
    sets = [columns for columns in sets if len(columns) > 1]
    noisy = _noisy_totals(sets, correlation, precision, n)
    return sets + [columns for columns in noisy if len(columns) >= least_noisy]


def _is_rounded_total(scores: Floats, j: int, row: Floats, unexplained: float) -> bool:
    """Return whether the other columns give column j to within its rounding step.

    The columns are standardised, and ``row`` is row j of their precision.
    """
    gaps = np.diff(np.sort(scores[:, j]))
    steps = gaps[gaps > _SAME_VALUE]
    # A binary column between two near copies is within half its step of their mean.
    if len(steps) < 2:
        return False
    step = steps.min()
    if unexplained > _ROUNDING_VARIANCE * step**2:
        return False
    residuals = scores @ row / row[j]
    return bool(np.abs(residuals).max() < _ROUNDING_REACH * step)


def evenly(rows: np.ndarray) -> np.ndarray:
    """Return at most `_SEARCHED_ROWS` rows, from all parts of a table."""
    return rows[:: len(rows) // _SEARCHED_ROWS + 1]


def _as_floats(rows: Codes) -> Floats:
    return np.where(rows == MISSING, np.nan, rows)


def _complete(X: Floats) -> Floats:
    return X[~np.isnan(X).any(axis=1)]


def _without_repeats(X: Floats) -> Floats:
    """Drop repeated rows, which would make a table seem long enough for its columns."""
    keys = np.nan_to_num(X) @ np.random.default_rng(0).random(X.shape[1])
    return X[np.unique(keys, return_index=True)[1]]


def _unit_columns(X: Floats) -> Floats:
    """Return centred columns of length 1, with each gap at its mean."""
    gaps = np.isnan(X)
    # Shifted so that a constant is exactly zero.
    Z = np.where(gaps, 0, X - np.fmax.reduce(X))
    Z -= Z.sum(axis=0) / (~gaps).sum(axis=0).clip(1)
    Z[gaps] = 0
    Z /= np.linalg.norm(Z, axis=0).clip(TINY)
    return Z


def _correlation(X: Floats) -> Floats:
    """Return the correlations with each gap at its mean. A constant has none."""
    Z = _unit_columns(X)
    correlation = Z.T @ Z
    np.fill_diagonal(correlation, 1)
    return correlation


def _confirmed(X: Floats) -> list[Ints]:
    """Return the relations among a few columns, in all the rows that show them."""
    cells = _complete(X)
    if len(cells) < X.shape[1] + SPARE_ROWS:
        return []
    rows = _Rows.of(cells)
    if sets := _beyond_chance(rows):
        return sets
    rest, kept = _without_slips(rows)
    are_few = 0 < len(cells) - len(kept) <= _most_slips(len(cells))
    # A choice of rows is one more way to fit by chance, so it takes more spare ones.
    if not are_few or len(kept) < X.shape[1] + 2 * SPARE_ROWS:
        return []
    return [part for part in _beyond_chance(rest) if not _are_close_ratings(rest, part)]


def _are_close_ratings(rows: _Rows, part: Ints) -> bool:
    """Return whether some columns may well agree in nearly all rows by chance."""
    closest = np.abs(np.triu(rows.correlation[np.ix_(part, part)], 1)).max()
    n_values = max(len(np.unique(rows.cells[:, column])) for column in part)
    return bool(closest > _CLOSE_RATINGS and n_values <= _RATING_LEVELS)


def _beyond_chance(rows: _Rows) -> list[Ints]:
    """Return the relations among a few columns that vary enough to show them."""
    # A noisy total stands out only in a whole table, so no new one is taken here.
    sets = _relations(rows, len(rows.correlation))
    # Columns that are nearly constant often agree by chance.
    n_unusual = (rows.cells != np.median(rows.cells, axis=0)).sum(axis=0)
    return [
        part
        for part in sets
        if (n_unusual[part] >= SPARE_ROWS).sum() > 1 and _holds_in_bulk(rows, part)
    ]


def _holds_in_bulk(rows: _Rows, part: Ints) -> bool:
    """Return whether a relation is more than a few rows that are large in each term."""
    column = part[rows.precision.diagonal()[part].argmax()]
    scores = _scores(rows.cells)
    residuals = scores @ rows.precision[column] / rows.precision[column, column]
    bulk = np.abs(scores[:, column]).argsort()[:-_FEW_SLIPS]
    return bool(residuals[bulk].var() < _BULK_LEFT * scores[bulk, column].var())


def _suspects(X: Floats) -> Iterator[Ints]:
    """Yield sets of columns that may hold a relation."""
    p = X.shape[1]
    rows = _without_repeats(evenly(_complete(X)))
    # A few discrete columns have few distinct rows, however long their table is.
    n_spare = SPARE_ROWS if np.isnan(X).any() else min(p, SPARE_ROWS)
    if p <= MAX_INVERTED and len(rows) >= p + n_spare:
        yield from _candidates(rows)
        return
    # Wide or patchy tables have too few complete rows to regress on every column.
    rows = _without_repeats(evenly(X))
    n_terms = min(max(len(rows) // 3, 1), p - 1, _MAX_TERMS)
    correlation = _correlation(rows)
    regressions = _best_regressions(correlation, n_terms)
    slipped = _with_slips(rows, correlation, regressions)
    if len(rows) == len(X) >= n_terms + 1 + SPARE_ROWS and not np.isnan(X).any():
        inflations = _inflations_within(correlation, regressions, len(X))
        regressions = regressions[inflations * _rounding_limit(len(X), n_terms + 1) > 1]
    for place, columns in enumerate((*slipped, *regressions)):
        # Keep as many of the largest terms as leave enough rows that show them all.
        n_rows = np.logical_and.accumulate(~np.isnan(X[:, columns]), axis=1).sum(axis=0)
        columns = columns[n_rows > np.arange(len(columns)) + SPARE_ROWS]
        if len(columns) > 1:
            shown = evenly(_complete(X[:, columns]))
            may_slip = place < len(slipped) + _N_SLIPPED
            for part in _candidates(shown) if may_slip else _relations(_Rows.of(shown)):
                is_exact = np.linalg.eigvalsh(_correlation(shown[:, part]))[0] < RIDGE
                if is_exact or not _is_one_of_many(rows, columns[part]):
                    yield np.sort(columns[part])


def _is_one_of_many(rows: Floats, columns: Ints) -> bool:
    """Return whether a short table's other columns show that a sum is no total.

    In a table of a few factors, any few columns nearly give another. Longer tables show
    that to `find_totals`. Here the leading components of the other columns must do.
    """
    if len(columns) == 2 or len(rows) >= rows.shape[1] + SPARE_ROWS:
        return False
    Z = _unit_columns(rows[:: len(rows) // _SIFTED_ROWS + 1])
    n = len(Z)
    components = np.linalg.svd(np.delete(Z, columns, axis=1), full_matrices=False)[0]
    leading = components[:, : min(max(len(columns) - 1, _FEW_TERMS), n // 3)]
    left = 1 - ((leading.T @ Z[:, columns]) ** 2).sum(axis=0)
    return bool(np.median(left) * n * MOST_INFLATION < n - leading.shape[1])


def _inflations_within(correlation: Floats, sets: Ints, n_rows: int) -> Floats:
    """Return the largest inflation in each of some sets of columns."""
    blocks = correlation[sets[:, :, None], sets[:, None, :]]
    precisions = np.linalg.inv(blocks + RIDGE * np.eye(sets.shape[1]))
    return _inflation(precisions, n_rows).max(axis=1)


def _with_slips(rows: Floats, correlation: Floats, regressions: Ints) -> Ints:
    """Return the first few terms of the regressions whose residuals then show slips.

    A long regression on few rows bends to fit a slip, and so hides it.
    """
    short, slopes, unexplained = _regress(correlation, regressions[:, : _FEW_TERMS + 1])
    is_close = unexplained < 1 / SLIP_INFLATION
    if not is_close.any():
        return short[:0]
    short = short[is_close]
    cells = rows[:, short]
    cells -= np.nanmean(cells, axis=0)
    cells /= np.sqrt(np.nansum(cells**2, axis=0)).clip(TINY)
    fitted = np.einsum("nst,st->ns", cells[:, :, 1:], slopes[is_close])
    return short[outlying(np.nan_to_num(cells[:, :, 0] - fitted)).any(axis=0)]


def _best_regressions(correlation: Floats, n_terms: int) -> Ints:
    """Return a row for each well explained column: itself, then its terms by size.

    This is subspace pursuit. Each round keeps the larger half of a regression's terms,
    and adds the columns that correlate most with its residual.
    """
    p = len(correlation)
    parts = [np.arange(p)[part] for part in short_slices(p, 100 * p)]
    starts = [_extended(part[:, None], correlation[part], n_terms) for part in parts]
    if p <= MAX_INVERTED:
        # The terms of a long total show better given all other columns than alone.
        precision = np.linalg.inv(correlation + _STEADYING * np.eye(p))
        inflated = np.argsort(-precision.diagonal())[:_N_INFLATED]
        starts.append(_extended(inflated[:, None], precision[inflated], n_terms))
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
    among_terms = blocks[:, 1:, 1:] + RIDGE * np.eye(columns.shape[1] - 1)
    slopes = np.linalg.solve(among_terms, blocks[:, 1:, :1])[:, :, 0]
    unexplained = 1 - (slopes * blocks[:, 0, 1:]).sum(axis=1)
    order = np.argsort(-np.abs(slopes), axis=1)
    terms = np.take_along_axis(columns[:, 1:], order, axis=1)
    slopes = np.take_along_axis(slopes, order, axis=1)
    return np.hstack([columns[:, :1], terms]), slopes, unexplained


def binary_totals(rows: Codes) -> list[Ints]:
    """Return the sets of binary columns in which one follows from the others.

    It copies another, or is its opposite, or says that at least k of them are on.
    """
    searched = _as_floats(evenly(rows))
    n_terms = min(len(searched) // 3, rows.shape[1] - 1, _MAX_TERMS)
    if n_terms == 0:
        return []
    correlation = _correlation(searched)
    found = set()
    for columns in _best_regressions(correlation, n_terms):
        is_opposite = correlation[columns[0], columns[1]] < 0
        # More terms than one, if opposite, would be the levels of a one-hot variable.
        columns = columns[:2] if is_opposite else columns
        size = _n_deciding_terms(searched[:, columns], is_opposite)
        columns = columns[: size + 1]
        if size and _n_deciding_terms(_as_floats(rows[:, columns]), is_opposite):
            found.add(tuple(sorted(columns)))
    return [np.array(columns) for columns in sorted(found)]


def _n_deciding_terms(X: Floats, is_opposite: bool) -> int:
    """Return how many of the later columns have a sum that decides the first, or 0."""
    total = 1 - X[:, 0] if is_opposite else X[:, 0]
    # A sum is NaN from a row's first gap on.
    sums_on = X[total == 1, 1:].cumsum(axis=1)
    sums_off = X[total == 0, 1:].cumsum(axis=1)
    threshold = np.fmin.reduce(sums_on, initial=np.inf)
    parts_them = ~(sums_off >= threshold).any(axis=0)
    # Only the rows just at and just below the threshold could easily have crossed it.
    n_at = (sums_on == threshold).sum(axis=0)
    n_below = (sums_off == threshold - 1).sum(axis=0)
    n_terms = np.arange(1, X.shape[1])
    is_sure = np.minimum(n_at, n_below) >= SPARE_ROWS + n_terms
    return int(min(n_terms[parts_them & is_sure], default=0))


def nested_sets(codes: np.ndarray) -> list[Ints]:
    """Return the pairs of discrete columns in which one's level gives the other's.

    So it is with a copy under other labels, and with a town and its region.
    """
    pairs = set()
    sifted = codes[:: len(codes) // _SIFTED_ROWS + 1]
    for j in range(codes.shape[1]):
        # Sorted by column j, neighbouring rows of one level must agree in the other.
        rows = sifted[np.argsort(sifted[:, j], kind="stable")]
        above = rows[:-1]
        below = rows[1:]
        is_tie = (above[:, j] == below[:, j]) & (above[:, j] != MISSING)
        differ = (above != below) & (np.minimum(above, below) != MISSING)
        for k in np.flatnonzero(~differ[is_tie].any(axis=0)):
            if k != j and _gives(codes[:, j], codes[:, k]):
                pairs.add((min(j, k), max(j, k)))
    return [np.array(pair) for pair in sorted(pairs)]


def _gives(fine: np.ndarray, coarse: np.ndarray) -> bool:
    """Return whether each level of one column goes with a single level of another."""
    seen = np.minimum(fine, coarse) != MISSING
    width = int(coarse.max()) + 1
    if not seen.any():
        return False
    cells = fine[seen].astype(np.int64) * width + coarse[seen]
    counts = np.bincount(cells, minlength=(int(fine.max()) + 1) * width)
    counts = counts.reshape(-1, width)
    if np.count_nonzero(counts, axis=1).max() > 1:
        return False
    # A level's first row proves nothing, and nearly constant columns agree by chance.
    repeats = (counts - 1).clip(0).sum(axis=0)
    return bool(repeats.sum() - repeats.max() >= SPARE_ROWS)
