"""How far a search's edges overstate their weights, by having been selected.

Where most real edges are too weak to be found, those that are found were lucky, and
their unshrunken weights predict new rows worse than no edges would. Let z be the root
of a pair's worth, mu its mean, and t the root of the price. Stein's lemma gives

    E sum z mu = E [sum z^2 - k - t rho]

over the k selected pairs, where rho is the number of pairs for a unit of z at t. The
weights predict best when multiplied by ``sum z mu / sum z^2``.
"""

import numpy as np
from scipy import stats

from ._search import GraphSearch, Regressions, Selected

# Weights that are to be multiplied by more than this lose little by staying whole.
_MATERIAL = 2 / 3
# The estimate is noisy for few edges, and this scale costs a false edge little.
_LEAST_SCALE = 1 / 4
# The width, in z, over which the pairs near the price are counted. In a falling tail
# it overstates rho, which errs on the cheaper side.
_BANDWIDTH = 0.4


def predictive_scale(
    search: GraphSearch, regressions: Regressions, selected: Selected
) -> float:
    """Return the factor for the selected weights, or 1 if it hardly matters."""
    n_edges = int(selected.chosen.sum())
    if n_edges == 0:
        return 1.0
    price = search.price(regressions, n_edges)
    # Even in pure noise rho is about k t, so edges far above their price need no pass.
    mean_worth = price - selected.steps[-1, 0] / n_edges
    if 1 - (1 + price) / mean_worth >= _MATERIAL:
        return 1.0
    worths = search.worths(regressions, selected.chosen).clip(0)
    threshold = np.sqrt(price)
    near_price = stats.norm.pdf(np.sqrt(worths), threshold, _BANDWIDTH).sum()
    scale = 1 - (n_edges + threshold * near_price) / worths[selected.chosen].sum()
    return 1.0 if scale >= _MATERIAL else max(float(scale), _LEAST_SCALE)
