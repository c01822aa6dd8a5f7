"""The Ising model of a two-class image segmentation."""

import numpy as np
from numpy.typing import ArrayLike

from .. import graphs
from .._utils.arrays import finite_array
from .._utils.edges import node_sums
from .._utils.options import check_number
from ..models import BinaryModel


def segmentation_model(scores: ArrayLike, smoothness: float) -> BinaryModel:
    """Return the model of an image's labels, with one node a pixel, row by row.

    A labelling scores ``sum(scores * x)``, minus ``smoothness`` for each pair of
    adjacent pixels that differ.

    Parameters
    ----------
    scores : array of shape (rows, cols)
        Each pixel's log-odds of foreground, judged alone.
    smoothness : float
        The cost of a unit of boundary. It is not negative, so graph cut applies.

    Returns
    -------
    BinaryModel

    Examples
    --------
    >>> from sklearn_mrf import datasets, inference
    >>> model = datasets.segmentation_model([[2, -0.5, 2, -3]], smoothness=1)
    >>> inference.map_state(model)
    array([1., 1., 1., 0.])
    """
    check_number("smoothness", smoothness, 0)
    scores = finite_array(scores, "scores", 2)
    edges = graphs.edge_list(graphs.grid(*scores.shape))
    # A pair differs by x + y - 2xy, so its cost s is a weight of 2s and biases of -s.
    weights = np.full(len(edges), 2.0 * smoothness)
    biases = scores.ravel() - node_sums(edges, weights / 2, scores.size)
    return BinaryModel.from_edges(edges, weights, biases)
