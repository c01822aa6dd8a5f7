"""The junction tree for any numbers of levels."""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from sklearn_mrf import MixedModel, graphs, inference, io

from .data import FOLDER
from .peers import timed
from .report import Row

N_LEVELS = 5
PUBLISHED_TOLERANCE = 1e-6


def pyagrum_marginals(model):
    """Return the time of Shafer-Shenoy inference, and the nodes' marginals."""
    import pyagrum as gum

    field = gum.MarkovRandomField()
    for node, own in enumerate(np.split(model.own, model.own_starts[1:-1])):
        field.add(f"x{node}", len(own))
        field.addFactor([f"x{node}"]).fillWith(np.exp(own).tolist())
    for edge, (i, j) in enumerate(model.edges):
        factor = field.addFactor([f"x{i}", f"x{j}"])
        # In a factor of pyAgrum, the first variable runs fastest.
        order = "F" if factor.names[0] == f"x{i}" else "C"
        factor.fillWith(np.exp(model._table(edge)).ravel(order).tolist())

    def job():
        engine = gum.ShaferShenoyMRFInference(field)
        engine.setNumberOfThreads(1)
        engine.makeInference()
        return [engine.posterior(node).toarray() for node in range(model.n_nodes)]

    return timed(job)


def grid(side):
    rng = np.random.default_rng(0)
    edges = np.column_stack(np.triu(graphs.grid(side, side).toarray()).nonzero())
    own = rng.normal(size=side**2 * N_LEVELS)
    tables = rng.normal(size=len(edges) * N_LEVELS**2)
    arrays = [N_LEVELS] * side**2, own, edges, tables
    # A fresh model each time, so that building the tree is timed too.
    seconds, ours = timed(
        lambda: inference.marginals(MixedModel(*arrays), method="exact")
    )
    peer, theirs = None, ours.nodes
    if find_spec("pyagrum"):
        peer, theirs = pyagrum_marginals(MixedModel(*arrays))
    name = f"{N_LEVELS}-level marginals, {side}x{side}"
    return Row(name, seconds, "pyAgrum", peer, 5, np.allclose(ours.nodes, theirs))


def competition(name):
    """Time a model of the UAI competition, and check its published answers."""
    path = FOLDER / "uai" / f"{name}.uai"
    model = io.read_uai(path)
    seconds, ours = timed(lambda: inference.marginals(model))
    # Each node's chances follow its number of levels.
    numbers = np.array(path.with_suffix(".uai.MAR").read_text().split()[2:], float)
    published = np.delete(numbers, model.own_starts[:-1] + np.arange(model.n_nodes))
    log10_z = float(path.with_suffix(".uai.PR").read_text().split()[-1])
    agrees = (
        ours.kind == "exact"
        and abs(np.concatenate(ours.nodes) - published).max() < PUBLISHED_TOLERANCE
        and np.isclose(inference.log_partition(model).value / np.log(10), log10_z, 1e-6)
    )
    peer = pyagrum_marginals(model)[0] if find_spec("pyagrum") else None
    return Row(f"Marginals, {name}", seconds, "pyAgrum", peer, None, agrees)


def rows() -> Iterator[Row]:
    yield grid(6)
    yield grid(8)
    if (FOLDER / "uai").is_dir():
        yield competition("ObjectDetection_11")
        yield competition("CSP_11")
