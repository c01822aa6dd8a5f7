"""Random Gaussian fields."""

import numpy as np
from scipy import sparse

from .._utils.options import check_number
from .._utils.types import Graph, Seed
from ..models import GaussianModel
from ._binary import make_binary_model

# At a strength of 0 the diagonal is infinite, and at 1 the matrix can be singular.
_MARGIN = 1e-6


def make_gaussian_model(
    graph: Graph, strength: float = 0.9, *, random_state: Seed = None
) -> GaussianModel:
    """Draw a zero-mean Gaussian field with a sparse precision on a graph.

    Parameters
    ----------
    graph : graph
        In any form that :func:`sklearn_mrf.graphs.as_graph` accepts.
    strength : float, default=0.9
        Below 1. Edges have random signs and sizes from 0.5 to 1, and a diagonal entry
        is its row's absolute sum over ``strength``, which keeps the matrix definite.
    random_state : int, RandomState or Generator, optional
        Seeds the parameters.

    Returns
    -------
    GaussianModel
    """
    check_number("strength", strength, _MARGIN, 1 - _MARGIN)
    # Uniform on [-0.5, 0.5], then moved 0.5 away from zero so that no edge is faint.
    weights = make_binary_model(graph, 0.5, random_state=random_state).weights.copy()
    weights.data += np.copysign(0.5, weights.data)
    totals = abs(weights).sum(axis=1)
    diagonal = np.where(totals > 0, totals / strength, 1.0)
    return GaussianModel(sparse.diags_array(diagonal) - weights)
