"""Columns that are derived from others: copies in any units, totals and differences.

A column with its copy among its neighbours has nothing left to explain, so a search
would miss its other edges. Derived columns are therefore set aside. The others get the
graph that they would have alone, and each derived one is its regression on its terms.
"""

from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..._utils.linear import variance_inflations
from ..._utils.types import Bools, Floats, Ints
from .._collinear import (
    MAX_INVERTED,
    SLIP_INFLATION,
    SPARE_ROWS,
    dependent_columns,
    determined_sets,
    evenly,
    outlying,
    slips,
)
from .._learner import Fit, Links
from .._search import content_order
from .._totals import (
    COARSE,
    LARGE_SLOPE,
    block_inverse,
    clear_terms,
    find_totals,
    is_total,
    slopes_of,
    without,
)
from ._data import (
    NOISE_SHARE,
    Data,
    GaussianData,
    ItemRows,
    Moments,
    Normal,
    PublishedCovariance,
)
from ._solver import correlation, inverse

F = TypeVar("F", bound=Fit[Any])

# A table is searched only if a fit leaves a column under this share of its variance.
_SUSPECT = 0.07
# The ends of an edge may be copies from this correlation.
_CLOSE = 0.995
# A set's relations are its least eigenvalues, up to the first that the next is so many
# times. Below the floor they differ by floating point alone.
_LEAST_RATIO = 10
_FLOOR = 1e-5
# A total of unrelated terms makes up half of its relation, and of related ones more.
_TOTAL_PART = 0.5
# By chance it may fall short of that by so many standard errors. Past the limit, the
# relation is more likely a difference, such as a change between two measurements.
_CHANCE = 2.5
_MOST_SHORTFALL = 0.02
# Parts within this factor of the largest are equal, and below the least they are none.
_EQUAL_PARTS = 0.95
_LEAST_PART = 0.05
# Of equal columns, one that is seen under this share as often as another is derived.
_SELDOM = 2 / 3
# With fewer complete rows a column, totals are sought in the rows that a fit completes.
_ROWS_A_COLUMN = 2


class _Regression(NamedTuple):
    """One derived column, as ``intercept + slopes @ x[terms]`` and a little noise."""

    column: int
    terms: Ints
    slopes: Floats
    intercept: float
    variance: float

    def at(self, columns: Ints) -> "_Regression":
        """Return it in a whole table, of which it was fitted on these columns."""
        return self._replace(column=columns[self.column], terms=columns[self.terms])


class Derived(NamedTuple):
    """The derived columns' regressions, and the other columns."""

    regressions: list[_Regression]
    others: Ints

    @classmethod
    def of(cls, regressions: list[_Regression], n_nodes: int) -> "Derived":
        """Return some regressions, with the columns of a table that they leave."""
        columns = [one.column for one in regressions]
        return cls(regressions, np.setdiff1d(range(n_nodes), columns))

    @property
    def n_nodes(self) -> int:
        """The number of all the columns."""
        return len(self.others) + len(self.regressions)

    def at(self, columns: Ints, n_nodes: int) -> "Derived":
        """Return them in a whole table, of which these columns were searched."""
        return self.of([one.at(columns) for one in self.regressions], n_nodes)

    def canonical(self) -> tuple[Floats, Floats]:
        """Return K and h, where the regressions add ``h'x - x'Kx / 2`` to log p(x)."""
        K = np.zeros((self.n_nodes, self.n_nodes))
        h = np.zeros(self.n_nodes)
        for column, terms, slopes, intercept, variance in self.regressions:
            members = np.append(terms, column)
            residual = np.append(-slopes, 1)
            K[np.ix_(members, members)] += np.outer(residual, residual) / variance
            h[members] += residual * intercept / variance
        return K, h

    def renumbered(self, rest: F) -> F:
        """Return a fit of the others, with its pairs and columns in the whole table."""
        own = [(term, one.column) for one in self.regressions for term in one.terms]
        return replace(
            rest,
            undecided=self.others[rest.undecided],
            unexplained=self.others[rest.unexplained],
            links=(np.array(own), *(self.others[pairs] for pairs in rest.links)),
        )

    def joined_to(self, rest: Normal) -> Normal:
        """Return the model of all the columns, from that of the others.

        Its network keeps the others' partial correlations. Given a copy, they are lost.
        """
        p = self.n_nodes
        cells = np.ix_(self.others, self.others)
        mean = np.zeros(p)
        K, W, network = np.zeros((p, p)), np.zeros((p, p)), np.eye(p)
        mean[self.others] = rest.mean
        K[cells], W[cells], log_det, *_ = rest.solution
        network[cells] = rest.sparse_precision
        for column, terms, slopes, intercept, variance in self.regressions:
            mean[column] = intercept + slopes @ mean[terms]
            W[column] = W[:, column] = slopes @ W[terms]
            W[column, column] = slopes @ W[terms, column] + variance
            log_det -= np.log(variance)
        K += self.canonical()[0]
        scales = np.sqrt(network.diagonal() / K.diagonal())
        for column, terms, *_ in self.regressions:
            links = K[column, terms] * scales[terms] * scales[column]
            network[column, terms] = network[terms, column] = links
        solution = rest.solution._replace(precision=K, covariance=W, log_det=log_det)
        return Normal(mean, solution, network, rest.n_factors)


def _sets_among(data: Data, columns: Ints) -> list[Ints]:
    """Return the sets of these columns that obey a linear equation."""
    own = data.select(columns)
    sets = []
    if isinstance(own, GaussianData):
        sets = determined_sets(own.rows[own.frequencies > 0])
    elif own.total > own.n_nodes:
        sets = dependent_columns(correlation(own.first_moments.covariance), own.total)
    return [columns[part] for part in sets]


def _copies(data: Data, fit: Normal) -> list[Ints]:
    """Return the sets of copies that a fit points to."""
    graph = fit.sparse_precision != 0
    is_close = graph & (np.abs(correlation(fit.solution.covariance)) > _CLOSE)
    _, labels = connected_components(is_close)
    return [
        columns
        for label in np.flatnonzero(np.bincount(labels) > 1)
        for columns in _sets_among(data, np.flatnonzero(labels == label))
    ]


def _sets(data: Data, fit: Normal, suspects: Bools) -> list[Ints]:
    """Return the sets of columns in any relation."""
    if isinstance(data, GaussianData) or data.total > data.n_nodes:
        return _sets_among(data, np.arange(data.n_nodes))
    # The whole matrix of so few cases is singular anyway.
    return _sets_among(data, np.flatnonzero(fit.sparse_precision[suspects].any(axis=0)))


def complete_moments(data: Data) -> tuple[Moments, float]:
    """Return the moments of the rows that show every column, and their weight."""
    if isinstance(data, GaussianData) and not data.complete:
        data = GaussianData(*data.whole)
    return data.first_moments, data.total


def _n_relations(R: Floats) -> int:
    """Return 0 if no eigenvalue stands apart, as among the points of smooth curves."""
    values = np.linalg.eigvalsh(R).clip(_FLOOR)
    is_last = (values[:-1] < _SUSPECT) & (values[1:] > _LEAST_RATIO * values[:-1])
    return int(is_last.argmax()) + 1 if is_last.any() else 0


def _could_be_totals(projection: Floats, n: float) -> Bools:
    """Return the columns whose terms are not clearly opposed to each other.

    The matrix projects on the relations.
    """
    parts = projection.diagonal()
    terms = projection**2 / parts.clip(_FLOOR)[:, None]
    np.fill_diagonal(terms, 0)
    # That of a part, which the chance correlations of unrelated terms move.
    variances = (terms.sum(axis=1) ** 2 - (terms**2).sum(axis=1)).clip(0) / (2 * n)
    shortfalls = np.clip(_CHANCE * np.sqrt(variances), _FLOOR, _MOST_SHORTFALL)
    return parts > _TOTAL_PART - shortfalls


def _underived(R: Floats, n: float, ranks: Floats) -> Ints:
    """Return the columns left when each relation has lost one.

    That is a total, or failing that the related column of the highest rank.
    """
    relations = np.linalg.eigh(R)[1][:, : _n_relations(R)]
    projection = relations @ relations.T
    is_kept = np.ones(len(R), dtype=bool)
    for _ in range(relations.shape[1]):
        parts = projection.diagonal()
        is_large = parts >= _EQUAL_PARTS * parts.max()
        is_eligible = is_large & _could_be_totals(projection, n)
        if not is_eligible.any():
            is_eligible = parts >= _LEAST_PART * parts.max()
        place = int(np.where(is_eligible, ranks, -1).argmax())
        is_kept[place] = False
        # The relations that remain are those in which this column has no part.
        projection = without(projection, place)
    return np.flatnonzero(is_kept)


def regress(moments: Moments, column: int, terms: Ints) -> _Regression:
    """Regress a column on some terms that obey no relation."""
    S = moments.covariance
    slopes = np.linalg.solve(S[np.ix_(terms, terms)], S[terms, column])
    left = S[column, column] - slopes @ S[terms, column]
    intercept = moments.mean[column] - slopes @ moments.mean[terms]
    variance = max(left, NOISE_SHARE * S[column, column])
    return _Regression(column, terms, slopes, intercept, variance)


def _fitted(data: Data, column: int, terms: Ints) -> _Regression:
    """Regress a column on its terms, in all the rows that show them."""
    columns = np.append(column, terms)
    moments, _ = complete_moments(data.select(columns))
    return regress(moments, 0, np.arange(1, len(columns))).at(columns)


def _regressions(data: Data, columns: Ints) -> list[_Regression]:
    """Return those of one set's derived columns."""
    own = data.select(columns)
    moments, n = complete_moments(own)
    R = correlation(moments.covariance)
    ranks = content_order(np.zeros(len(R)), own.names).argsort().astype(float)
    if isinstance(own, GaussianData):
        ranks += len(R) * (own.counts < _SELDOM * own.counts.max())
    kept = _underived(R, n, ranks)
    inverted = np.linalg.pinv(R[np.ix_(kept, kept)], hermitian=True)
    found = (
        regress(moments, j, clear_terms(R, n, j, kept, inverted).terms)
        for j in np.setdiff1d(range(len(R)), kept)
    )
    return [one.at(columns) for one in found]


def _is_barred(columns: Ints, allowed: Bools | None) -> bool:
    """Return whether a given graph forbids a pair that a regression would link."""
    return allowed is not None and bool(
        np.triu(~allowed[np.ix_(columns, columns)], 1).any()
    )


def _of_sets(data: Data, sets: list[Ints], allowed: Bools | None) -> list[_Regression]:
    """Return the regressions of some sets' derived columns."""
    sets = [columns for columns in sets if not _is_barred(columns, allowed)]
    found = [_regressions(data, columns) for columns in sets]
    derived = [one.column for own in found for one in own]
    # A grand total goes last, or it would put off all the subscales that it adds up.
    n_nested = [sum(np.isin(one.terms, derived).sum() for one in own) for own in found]
    regressions: list[_Regression] = []
    is_used = np.zeros(data.n_nodes, dtype=bool)
    for place in np.argsort(n_nested, kind="stable").tolist():
        # A set that overlaps an earlier one is found again among the other columns.
        if not is_used[sets[place]].any():
            regressions += found[place]
            is_used[sets[place]] = True
    return regressions


def _whole_rows(data: Data) -> float:
    """Return the weight of the rows that show every column."""
    return data.whole.weights.sum() if isinstance(data, GaussianData) else data.total


def _of_totals(data: Data, fit: Normal, allowed: Bools | None) -> list[_Regression]:
    """Return those of a table's totals, which may be nested."""
    p = data.n_nodes
    if p > MAX_INVERTED or data.total < p + SPARE_ROWS:
        return []
    if _whole_rows(data) >= _ROWS_A_COLUMN * p:
        moments, n = complete_moments(data)
    else:
        moments, n = data.expect(fit), data.total * np.mean(data.coverage)
    regressions = []
    R = correlation(moments.covariance)
    for total in find_totals(R, n, COARSE):
        # Which column of such a relation is derived is left to `_underived`.
        if np.abs(slopes_of(R, total)).max() >= LARGE_SLOPE:
            continue
        column, terms, _ = total
        columns = np.append(column, terms)
        own = data.select(columns)
        if _is_barred(columns, allowed) or _whole_rows(own) < len(terms) + SPARE_ROWS:
            return []
        regressions.append(_fitted(data, column, terms))
    return regressions


def _grand_totals(
    data: Data, regressions: list[_Regression], allowed: Bools | None
) -> list[_Regression]:
    """Return those of the columns that add up some derived ones.

    Too few rows may be left to show that they add up all the terms of those.
    """
    totals = np.array([one.column for one in regressions if len(one.terms) > 1])
    if len(totals) < 2:
        return []
    used = np.concatenate([[one.column, *one.terms] for one in regressions])
    places = np.arange(1, len(totals) + 1)
    found = []
    for column in np.setdiff1d(range(data.n_nodes), used):
        columns = np.append(column, totals)
        own = data.select(columns)
        if _whole_rows(own) < len(totals) + SPARE_ROWS:
            continue
        moments, n = complete_moments(own)
        R = correlation(moments.covariance)
        total = clear_terms(R, n, 0, places, block_inverse(R, places))
        members = columns[np.append(0, total.terms)]
        if is_total(R, total) and not _is_barred(members, allowed):
            found.append(regress(moments, 0, total.terms).at(columns))
    return found


def _have_slips(data: Data, fit: Normal) -> Bools:
    """Return the well explained columns whose residuals lie mostly in a few rows."""
    found = fit.solution.inflations > SLIP_INFLATION
    if isinstance(data, ItemRows | PublishedCovariance) or not found.any():
        return np.zeros_like(found)
    slopes = fit.solution.precision[:, found]
    rows = evenly(data.rows)
    gaps = None if data.complete else np.isnan(rows)
    filled = rows if gaps is None else np.where(gaps, fit.mean, rows)
    # Each column's residuals lie together, which makes their sums far quicker.
    residuals = (slopes.T @ filled.T).T - fit.mean @ slopes
    if gaps is not None:
        residuals[gaps @ np.abs(slopes) > 0] = 0
    found[found] = outlying(residuals).any(axis=0)
    return found


def _without_slips(data: Data, sets: list[Ints]) -> Data:
    """Return the rows that break none of some relations."""
    if not isinstance(data, GaussianData):
        return data
    is_kept = data.frequencies > 0
    counted = np.flatnonzero(is_kept)
    for columns in sets:
        is_kept[counted[slips(data.rows[np.ix_(counted, columns)])]] = False
    return data if is_kept[counted].all() else data.take(is_kept)


def _inflated(data: Data) -> Bools:
    """Return the columns that the others all but determine in the complete rows."""
    n, p = _whole_rows(data), data.n_nodes
    if p > MAX_INVERTED or n <= p:
        return np.zeros(p, dtype=bool)
    S = data.first_moments.covariance
    if isinstance(data, GaussianData) and not data.complete:
        S = data.whole_covariance
    inverted = inverse(S)
    if inverted is None:
        return np.ones(p, dtype=bool)
    return variance_inflations(inverted[0], S) * (1 - p / n) > 1 / _SUSPECT


def _suspects(data: Data, fit: Normal) -> Bools:
    """Return the columns that the others all but determine, in nearly all rows."""
    inflations = fit.solution.inflations
    suspects = (inflations > 1 / _SUSPECT) | _have_slips(data, fit)
    if suspects.any() or isinstance(data, ItemRows):
        return suspects
    # A search can take a total of many terms for their hub, so the table is asked too.
    if data.complete or _whole_rows(data) >= data.n_nodes + SPARE_ROWS:
        return _inflated(data)
    if inflations.max(initial=0) > SLIP_INFLATION:
        # More rows show the likeliest hub with its neighbours than show all columns.
        family = np.flatnonzero(fit.sparse_precision[inflations.argmax()])
        suspects[family] = _inflated(data.select(family))
    return suspects


def links_among(links: Links | None, columns: Ints) -> Links | None:
    """Return, by places among some rising columns, the relations that lie in those."""
    if links is None:
        return None
    inside = []
    for pairs in links:
        broken = pairs[~np.isin(pairs, columns).all(axis=1), 1]
        inside.append(np.searchsorted(columns, pairs[~np.isin(pairs[:, 1], broken)]))
    return tuple(pairs for pairs in inside if len(pairs))


def as_linked(data: Data, links: Links | None) -> Derived | None:
    """Return the columns that a whole table's fit set aside first, in a resample.

    A relation near a limit of the checks would be found in only some resamples.
    """
    if not links:
        return None
    pairs = links[0]
    regressions = []
    for column in dict.fromkeys(pairs[:, 1].tolist()):
        terms = pairs[pairs[:, 1] == column, 0]
        if _whole_rows(data.select(np.append(column, terms))) < len(terms) + SPARE_ROWS:
            return None
        try:
            regressions.append(_fitted(data, column, terms))
        except np.linalg.LinAlgError:
            return None
    return Derived.of(regressions, data.n_nodes)


def derived_columns(data: Data, fit: Normal, allowed: Bools | None) -> Derived | None:
    """Return those of a table, if a fit to all its columns suggests any."""
    suspects = _suspects(data, fit)
    if not suspects.any():
        return None
    copies = _copies(data, fit)
    sets = copies or _sets(data, fit, suspects)
    if not sets:
        return None
    rest = _without_slips(data, sets)
    if copies:
        regressions = _of_sets(rest, copies, allowed)
    else:
        regressions = _of_totals(rest, fit, allowed) or _of_sets(rest, sets, allowed)
        regressions += _grand_totals(rest, regressions, allowed)
    if rest is not data:
        # The density must allow for slips, or it would make such rows impossible.
        regressions = [_fitted(data, one.column, one.terms) for one in regressions]
    return Derived.of(regressions, data.n_nodes) if regressions else None
