import numpy as np
from numpy.typing import NDArray

from .._utils.types import Bools, Floats, Ints

def softmax_loss(odds: Floats, seen: NDArray[np.int32], weights: Floats) -> float: ...
def cumulants(
    values: Floats, chances: Floats, weights: Floats
) -> tuple[float, float]: ...
def level_sums(places: NDArray[np.int32], terms: Floats, n_places: int) -> Floats: ...
def whiten(covariance: Floats, least: float) -> Floats: ...
def block_squares(
    scores: Floats,
    covariance: Floats,
    explained: Floats,
    firsts: Ints,
    widths: Ints,
    least: float,
) -> tuple[Floats, Ints]: ...
def draw_sums(
    scores: Floats, weights: Floats, n_draws: Ints
) -> tuple[float, float, float]: ...
def bartlett(
    deviances: Floats,
    ranks: Ints,
    node: int,
    candidates: NDArray[np.int32],
    linked: Bools,
    widths: Ints,
    counts: Floats,
    effects: Floats,
) -> Floats: ...
def mixtures(shares: Floats, lines: Floats, start: Floats | None = ...) -> Floats: ...
def line_products(left: Floats, right: Floats, weights: Floats) -> Floats: ...
def row_variances(features: Floats, chances: Floats, weights: Floats) -> Floats: ...
