"""What to hold fixed for a pair of twins, which are two closely correlated columns.

A column's twin all but determines it, and so hides its other neighbours from a search.
Their partial correlation then keeps what those would explain of both, and is too high.
So each twin is regressed again without the other, and the pair is given whatever either
regression selects.

References
----------
Belloni, Chernozhukov & Hansen (2014), Inference on treatment effects after selection
among high-dimensional controls.
"""

from typing import TypeAlias

import numpy as np
from scipy.special import ndtri

from .._utils.edges import edge_keys, symmetric_matrix
from .._utils.progress import progress
from .._utils.types import TINY, Bools, Floats, Ints
from ._pairs import DETERMINED, LIBERAL_FDR, MOST_GIVEN, RIDGE

# A column's twins correlate with it by more than this. Only so many count, the closest.
_LEAST_CORRELATION = 0.8
_MOST_TWINS = 3
# A pair takes controls up to the first share of its rows. Past the second, the pilot's
# neighbours alone would leave it too few.
_SHARES = 0.5, 0.75
# Fisher's z has no variance without this many rows beyond the controls.
_KEPT_ROWS = 4
# The mean and the pair itself cost a test this many rows, after Bartlett's correction.
_SPENT_ROWS = 2.5
# The factor on a variance for this selection's own errors, set by simulation.
_INFLATION = 1.1

#: For some sorted pairs of nodes, which other nodes to hold fixed.
Controls: TypeAlias = dict[tuple[int, ...], Bools]


def _twins(R: Floats, allowed: Bools) -> Bools:
    """Return which features are among each other's closest."""
    is_twin = allowed & (np.abs(R) > _LEAST_CORRELATION)
    for feature in np.flatnonzero(is_twin.sum(axis=1) > _MOST_TWINS):
        closeness = np.abs(R[feature]) * is_twin[feature]
        is_twin[feature] &= closeness >= np.sort(closeness)[-_MOST_TWINS]
    return is_twin | is_twin.T


def _next_control(
    R: Floats, ends: Ints, given: Bools, candidates: Bools, n_rows: float
) -> int | None:
    """Return the feature that best predicts either end, if chance hardly would."""
    lines = R[given]
    slopes = np.linalg.solve(lines[:, given] + RIDGE * np.eye(len(lines)), lines)
    variances = 1 - np.einsum("gf,gf->f", lines, slopes)
    covariances = R[ends] - lines[:, ends].T @ slopes
    is_left = variances > DETERMINED
    candidates = candidates & is_left
    if not (candidates.any() and is_left[ends].all()):
        return None
    squares = covariances**2 / np.outer(variances[ends], variances).clip(TINY)
    explained = squares.max(axis=0) * candidates
    price = ndtri(LIBERAL_FDR / candidates.sum() / 2) ** 2
    least = -np.expm1(-price / max(n_rows - len(lines) - _SPENT_ROWS, TINY))
    return int(explained.argmax()) if explained.max() > least else None


def twin_controls(
    covariance: Floats, widths: Ints, graph: Bools, pairs: Ints, counts: Floats
) -> Controls:
    """Return the nodes to hold fixed, for each pair of twins whose pilot lacks some.

    ``widths`` counts each node's features in the covariance, ``graph`` is the
    pilot's, ``pairs`` are the allowed ones, and ``counts`` the rows that show each.
    """
    if graph[tuple(pairs.T)].all():
        return {}
    root = np.sqrt(covariance.diagonal().clip(TINY))
    R = covariance / root / root[:, None]
    allowed = symmetric_matrix(pairs, np.ones(len(pairs), dtype=bool), len(graph))
    owners = np.arange(len(graph)).repeat(widths)
    is_twin = _twins(R, allowed[owners][:, owners])
    controls: Controls = {}
    for ends in progress(np.argwhere(np.triu(is_twin)), "Pairs"):
        nodes = owners[ends]
        first, second = nodes.tolist()
        wanted, given = allowed[first] | allowed[second], graph[first] | graph[second]
        wanted[nodes] = given[nodes] = False
        n_rows = counts[first, second]
        limit = min(n_rows - _KEPT_ROWS, MOST_GIVEN)
        ample, most = np.minimum(n_rows * np.array(_SHARES), limit)
        if widths[nodes].max() > 1 or widths @ given > most or given[wanted].all():
            continue
        # No search can tell which of several twins is the neighbour.
        closeness = np.abs(R[ends]).max(axis=0) * wanted[owners]
        closest = np.argsort(-closeness)[:_MOST_TWINS]
        others = iter(closest[closeness[closest] > _LEAST_CORRELATION].tolist())
        while widths @ given < ample:
            feature = next(others, None)
            if feature is None:
                candidates = (wanted & ~given)[owners]
                feature = _next_control(R, ends, given[owners], candidates, n_rows)
            if feature is None:
                break
            given[owners[feature]] = True
        controls[first, second] = given
    return controls


def twin_inflation(controls: Controls, pairs: Ints, n_nodes: int) -> Floats:
    """Return the factor on each pair's variance, which is 1 unless it has controls."""
    twins = np.array([*controls], dtype=np.int64).reshape(-1, 2)
    is_twin = np.isin(edge_keys(pairs, n_nodes), edge_keys(twins, n_nodes))
    return np.where(is_twin, _INFLATION, 1.0)
