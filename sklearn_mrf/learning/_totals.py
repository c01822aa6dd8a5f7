"""Totals among the columns, to within a little noise, from their correlations alone.

Subscales and a grand total obey several relations at once, and any mixture of those is
a relation too. So the totals are all taken out first, as the columns that the others
explain best. Each is then regressed on what is left, or on the smaller totals.
"""

from typing import NamedTuple

import numpy as np

from .._utils.types import Floats, Ints

#: A total is left with at most this share of its variance.
NOISY = 0.014
#: Beside one, or if its rounding accounts for it, a total may be left with this share.
COARSE = 0.05
#: A term's slope is so many standard errors from zero.
LEAST_T = 4.5
#: With a standardised slope this large, a term could as well be the total.
LARGE_SLOPE = 0.9
#: Terms that the other items explain better than this are repeats of one measurement.
MOST_INFLATION = 8
#: Keeps a singular correlation matrix invertible.
RIDGE = 1e-10
# Relations have eigenvalues that the next is so many times, unlike smooth curves.
_LEAST_RATIO = 5
# Below this, eigenvalues and variances differ by floating point alone.
_FLOOR = 1e-9
# A total's squared partial correlations with its terms are each near 1. Those of a hub
# with its leaves, or of a link in a chain, add up to 1 at most.
_LEAST_PARTIALS = 1.7
# A total is left with under this share of what its terms would leave of their hub.
_SHARE_OF_HUB = 0.2
# Beside a large slope the limit is lower, or neighbouring points of a curve would pass.
_MOST_INFLATION_IF_LARGE = 3
# Among the points of a curve, under this share of the relations pass for totals.
_LEAST_TOTALS = 1 / 5


class Total(NamedTuple):
    """A column, its terms, and the share of its variance that those leave."""

    column: int
    terms: Ints
    left: float


def without(matrix: Floats, place: int) -> Floats:
    """Return the Schur complement of one diagonal entry, with zeros in its lines."""
    return matrix - np.outer(matrix[place], matrix[place] / matrix[place, place])


def block_inverse(R: Floats, columns: Ints) -> Floats:
    """Return that of the correlations among some columns."""
    return np.linalg.inv(R[np.ix_(columns, columns)] + RIDGE * np.eye(len(columns)))


def clear_terms(
    R: Floats, n: float, column: int, terms: Ints, inverse: Floats
) -> Total:
    """Drop the weakest term until all clearly count, given their block's inverse."""
    slopes = inverse @ R[terms, column]
    left = 1 - slopes @ R[terms, column]
    kept = np.arange(len(terms))
    while len(kept) > 1:
        noise = max(left, _FLOOR) / max(n - len(kept), 1)
        gains = slopes[kept] ** 2 / inverse.diagonal()[kept]
        if gains.min() > LEAST_T**2 * noise:
            break
        place = kept[gains.argmin()]
        left += gains.min()
        slopes -= slopes[place] * inverse[place] / inverse[place, place]
        inverse = without(inverse, place)
        kept = kept[kept != place]
    return Total(column, terms[kept], max(float(left), _FLOOR))


def _best_explained(R: Floats) -> Ints:
    """Return a column for each relation: the one that has the largest part in it."""
    values = np.linalg.eigvalsh(R).clip(_FLOOR)
    is_last = (values[:-1] < COARSE) & (values[1:] > _LEAST_RATIO * values[:-1])
    kept = np.arange(len(R))
    # Updating the inverse would lose the noisy relations beside the exact ones.
    for _ in range(np.flatnonzero(is_last).max(initial=-1) + 1):
        kept = np.delete(kept, block_inverse(R, kept).diagonal().argmax())
    return np.setdiff1d(np.arange(len(R)), kept)


def is_total(R: Floats, total: Total) -> bool:
    """Return whether a column adds up its terms, and is not merely close to them."""
    inverse = block_inverse(R, total.terms)
    slopes = inverse @ R[total.terms, total.column]
    gains = slopes**2 / inverse.diagonal()
    partials = gains / (gains + total.left)
    is_large = np.abs(slopes).max() >= LARGE_SLOPE
    if is_large and inverse.diagonal().max() > _MOST_INFLATION_IF_LARGE:
        return False
    is_sum = partials.sum() > _LEAST_PARTIALS
    squares = R[total.terms, total.column] ** 2
    as_hub = 1 / (1 + (squares / (1 - squares).clip(_FLOOR)).sum())
    return bool(is_sum and total.left < min(COARSE, _SHARE_OF_HUB * as_hub))


def slopes_of(R: Floats, total: Total) -> Floats:
    """Return the standardised slopes of a total on its terms."""
    return block_inverse(R, total.terms) @ R[total.terms, total.column]


def _has_suppressor(R: Floats, total: Total) -> bool:
    """Return whether a term's slope and its correlation differ in sign."""
    return bool((slopes_of(R, total) * R[total.terms, total.column] < 0).any())


def _are_interpolations(R: Floats, totals: list[Total], n_relations: int) -> bool:
    """Return whether some totals are rather points of a smooth curve.

    A curve's interpolations alternate in sign, and it mostly has other relations too.
    """
    alternate = [_has_suppressor(R, one) for one in totals]
    if len(totals) == n_relations:
        return len(totals) > 1 and all(alternate)
    return any(alternate) or len(totals) < _LEAST_TOTALS * n_relations


def _bic(total: Total, n: float) -> float:
    return float(n * np.log(total.left) + np.log(n) * len(total.terms))


def find_totals(R: Floats, n: float, most: float = NOISY) -> list[Total]:
    """Return the totals, each after any others that are among its terms.

    There are none unless one is left with under ``most`` of its variance.
    """
    suspects = _best_explained(R)
    items = np.setdiff1d(np.arange(len(R)), suspects)
    inverse = block_inverse(R, items)
    # The more terms a total has, the smaller are their slopes.
    largest = np.abs(R[np.ix_(suspects, items)] @ inverse).max(axis=1, initial=0)
    totals: list[Total] = []
    for column in suspects[np.argsort(-largest)].tolist():
        options = [clear_terms(R, n, column, items, inverse)]
        if totals:
            # The totals so far, in place of their own terms.
            covered = np.concatenate([one.terms for one in totals])
            parts = np.setdiff1d([*items, *(one.column for one in totals)], covered)
            options.append(clear_terms(R, n, column, parts, block_inverse(R, parts)))
        best = min(options, key=lambda one: _bic(one, n))
        inflation = np.median(inverse.diagonal()[np.isin(items, options[0].terms)])
        if inflation < MOST_INFLATION and is_total(R, best):
            totals.append(best)
    if _are_interpolations(R, totals, len(suspects)):
        return []
    n_added = sum(any(item in one.terms for one in totals) for item in items)
    # More totals than items are the columns of a table of low rank.
    are_few = len(totals) < n_added
    return totals if are_few and any(one.left < most for one in totals) else []
