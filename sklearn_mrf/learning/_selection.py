"""Choosing a penalty along a path, by EBIC or by cross-validation."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from .._utils.random import split_weights
from .._utils.types import Floats

T = TypeVar("T")

_CV_PATIENCE = 8


def penalty_grid(largest: float, n_alphas: int, min_ratio: float) -> Floats:
    """Return log-spaced penalties, down from the one that empties the graph."""
    return max(largest, 1e-12) * np.geomspace(1, min_ratio, n_alphas)


def edge_cost(n: float, p: int, gamma: float) -> float:
    """Return what EBIC charges a joint model for one edge."""
    return float(np.log(max(n, 1)) + 4 * gamma * np.log(max(p, 1)))


def path_table(
    alphas: Floats, scores: Sequence[float], n_edges: Sequence[float]
) -> pd.DataFrame:
    """Return the part of a path that was run. A lower score is better."""
    return pd.DataFrame(
        {"alpha": alphas[: len(scores)], "score": scores, "n_edges": n_edges}
    )


def fold_weights(
    weights: Floats, n_folds: int, seed: int, split: bool = True
) -> list[tuple[Floats, Floats]]:
    """Return each fold's training and test frequencies; ``split`` divides a row's."""
    rng = np.random.default_rng(seed)
    if split:
        folds = split_weights(weights, np.full(n_folds, 1 / n_folds), rng)
    else:
        folds = weights * (
            rng.permutation(len(weights)) % n_folds == np.arange(n_folds)[:, None]
        )
    pairs = [(np.maximum(weights - test, 0), test) for test in folds]
    pairs = [(train, test) for train, test in pairs if train.any() and test.any()]
    if len(pairs) < 2:
        raise ValueError(
            f"Cross-validation needs more than {weights.sum():g} sample(s); use"
            " alpha='ebic'."
        )
    return pairs


def cross_validate(
    alphas: Floats, folds: Iterable[Iterator[tuple[float, float]]], total: float
) -> pd.DataFrame:
    """Walk the folds' paths together until the held-out loss has long been rising.

    Each yields its held-out rows' total loss, and its number of edges.
    """
    scores: list[float] = []
    n_edges: list[float] = []
    for step in zip(*folds, strict=False):
        losses, sizes = zip(*step, strict=True)
        scores.append(sum(losses) / total)
        n_edges.append(float(np.mean(sizes)))
        recent = np.diff(scores[-_CV_PATIENCE - 1 :])
        if len(recent) == _CV_PATIENCE and (recent > 0).all():
            break
    return path_table(alphas, scores, n_edges)


def best_alpha(path: pd.DataFrame) -> float:
    """Return the penalty of the lowest score."""
    return float(path["alpha"][path["score"].idxmin()])
