import numpy as np
from numpy.typing import NDArray

from .._utils.types import Floats, Ints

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
