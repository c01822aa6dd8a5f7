"""Mixed networks against the recorded times of R's mgm."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sklearn_mrf import MixedMRF

from . import data
from .peers import timed
from .report import Row

TARGET = 20
LEAST_F1 = 0.96
#: Where the truth is unknown, this share of mgm's strongest edges must be found.
N_STRONGEST = 30
LEAST_FOUND = 0.8


def fit(table, reference, method):
    """Time a fit that reads the columns as mgm did."""
    kinds = dict.fromkeys(table, "continuous")
    for name, levels in reference["categories"].items():
        kinds[name] = "binary" if len(levels) == 2 else "nominal"
    return timed(lambda: MixedMRF(method, kinds=kinds).fit(table))


def finds_the_truth(field, reference) -> bool:
    names = reference["variables"]
    found = pd.DataFrame(field.adjacency_, names, names)
    truth = reference["true_edges"]
    n_right = sum(found.loc[source, target] for source, target in truth)
    n_found = field.adjacency_.sum() / 2
    return 2 * n_right / (n_found + len(truth)) >= LEAST_F1


def finds_the_strongest(field, reference) -> bool:
    pairs = np.triu_indices(field.n_features_in_, 1)
    weights = np.array(reference["mgm"]["lw"]["weights"])[pairs]
    strongest = np.argsort(weights)[-N_STRONGEST:]
    return field.adjacency_[pairs][strongest].mean() >= LEAST_FOUND


def rows() -> Iterator[Row]:
    for title, method, name, check in (
        ("Mixed network", "stepwise", "synthetic", finds_the_truth),
        ("Mixed network", "stepwise", "autism", finds_the_strongest),
        ("Mixed group lasso", "group-lasso", "autism", finds_the_strongest),
    ):
        if (table := data.read(f"mixed/{name}")) is None:
            continue
        reference = data.answers(f"mixed/{name}")
        seconds, field = fit(table, reference, method)
        peer = "mgm, recorded", reference["mgm"]["cpu_seconds"]
        yield Row(f"{title}, {name}", seconds, *peer, TARGET, check(field, reference))
