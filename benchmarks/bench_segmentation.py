"""Segmentation against PyMaxflow, from an image's scores to its labels."""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from sklearn_mrf import datasets, inference

from . import ordinary
from .peers import timed
from .report import Row


def pymaxflow(scores, smoothness):
    import maxflow

    graph = maxflow.Graph[float](scores.size, 2 * scores.size)
    nodes = graph.add_grid_nodes(scores.shape)
    right_and_down = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]])
    graph.add_grid_edges(nodes, smoothness, right_and_down, symmetric=True)
    graph.add_grid_tedges(nodes, np.maximum(scores, 0), np.maximum(-scores, 0))
    graph.maxflow()
    return ~graph.get_grid_segments(nodes)


def energy(scores, smoothness, labels):
    labels = labels.reshape(scores.shape).astype(bool)
    boundary = np.diff(labels, axis=0).sum() + np.diff(labels, axis=1).sum()
    return smoothness * boundary - scores[labels].sum()


def segmentation(scores, smoothness):
    seconds, ours = timed(
        lambda: inference.map_state(datasets.segmentation_model(scores, smoothness))
    )
    peer = None
    agrees = True
    if find_spec("maxflow"):
        peer, theirs = timed(lambda: pymaxflow(scores, smoothness))
        energies = [energy(scores, smoothness, labels) for labels in (ours, theirs)]
        agrees = np.isclose(*energies, rtol=1e-12)
    name = f"Segmentation, smoothness {smoothness:g}"
    return Row(name, seconds, "PyMaxflow", peer, 1, agrees)


def rows() -> Iterator[Row]:
    scores = ordinary.noisy_image(1000)
    for smoothness in (0.5, 1, 2):
        yield segmentation(scores, smoothness)
