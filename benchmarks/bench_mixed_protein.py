"""A protein's contacts, from a Potts model, against the recorded time of plmc."""

import tracemalloc
from collections.abc import Iterator

import numpy as np
import pandas as pd

from sklearn_mrf import MixedMRF

from . import data
from .peers import timed
from .report import Row

FAMILY = "protein/1dtxA"
TARGET = 8
LEAST_PRECISION = 0.56
#: Residues nearer than this along the chain touch anyway, and are not counted.
LEAST_SEPARATION = 6


def fit(alignment, reference) -> MixedMRF:
    """Fit with plmc's weights and its penalty, which lacks our factor of a half."""
    field = MixedMRF("pl", l2=2 * reference["lambda_j"], weight_kind="frequency")
    return field.fit(alignment, sample_weight=1 / np.array(reference["n_neighbors"]))


def contact_scores(model) -> np.ndarray:
    """Return the couplings' norms, less the average product correction."""
    norms = np.zeros((model.n_nodes, model.n_nodes))
    for i, j in model.edges:
        norms[i, j] = np.linalg.norm(model.couplings(model.names[i], model.names[j]))
    norms += norms.T
    means = norms.sum(axis=1) / (model.n_nodes - 1)
    return norms - np.outer(means, means) / means.mean()


def precision(scores, reference) -> float:
    """Return the share of contacts among as many best pairs as there are columns."""
    pairs = np.column_stack(np.triu_indices(len(scores), LEAST_SEPARATION))
    pairs = pairs[~np.isin(pairs, reference["no_coordinates"]).any(axis=1)]
    best = pairs[np.argsort(-scores[tuple(pairs.T)])[: len(scores)]]
    return float(np.mean([pair in reference["contacts"] for pair in best.tolist()]))


def rows() -> Iterator[Row]:
    if (table := data.read(FAMILY)) is None:
        return
    reference = data.answers(FAMILY)
    alignment = table.astype(pd.CategoricalDtype(list(reference["alphabet"])))
    seconds, field = timed(lambda: fit(alignment, reference))
    found = precision(contact_scores(field.model_), reference)
    # Tracing slows a fit, so its memory is measured in a second one.
    tracemalloc.start()
    fit(alignment, reference)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"1dtxA: top-L precision {found:.3f}, peak memory {peak / 2**20:.0f} MiB")
    peer = "plmc, recorded", reference["plmc_100"]["cpu_seconds"]
    yield Row(
        "Protein contacts, 1dtxA", seconds, *peer, TARGET, found >= LEAST_PRECISION
    )
