"""The models from which training starts."""

import numpy as np
from scipy.special import logit
from sklearn.utils.extmath import randomized_svd

from ..._utils.types import Bools, Floats
from ...models import BipartiteModel
from .._settings import TrainingSettings
from ._data import VisibleRows
from ._plan import is_guided

# Of the first weights. Sampling noise carries even these off the saddle point at zero.
_SAMPLED_SPREAD = 0.01
# L-BFGS has no noise, and needs larger ones, though less so as the layers grow.
_BATCH_SPREAD = 0.3
_SMALL_LAYER = 10
# The length of a guided unit's first weights, too short to change the likelihood.
_GUIDED_LENGTH = 0.25
# Units that are on half of the time add only pairwise terms until their weights are
# large. Rarer ones add higher terms, which take more rows to learn. So guided units
# start on with a chance of sqrt(columns / rows) within these bounds, or more if too few
# would then be on in a row.
_HIDDEN_CHANCES = 0.1, 0.2
_UNITS_ON = 4
# With fewer cells observed than this, the weights start on the principal components.
_WELL_OBSERVED = 0.7
_MOST_COMPONENTS = 16
_COMPONENT_ROWS = 4000
# Standardising must not blow up the weights of a rare column.
_LEAST_DEVIATION = 0.2


def _generator(settings: TrainingSettings) -> np.random.Generator:
    return np.random.default_rng([settings.seed, 1])


def _with_means(
    weights: Floats,
    hidden_chance: float,
    data: VisibleRows,
    mask: Bools,
    positive: bool,
) -> BipartiteModel:
    """Return a model whose biases give each unit its mean, to first order."""
    weights = weights * mask
    if positive:
        weights = np.abs(weights)
    visible = logit(data.means) - weights.sum(axis=0) * hidden_chance
    hidden = logit(hidden_chance) - weights @ data.means
    return BipartiteModel(weights, visible, hidden, connectivity=mask)


def _true_excess(eigenvalues: Floats, ratio: float) -> Floats:
    """Return the variance, less 1, that new rows have along a sample's components.

    With g columns a row, a true excess e shows as an eigenvalue ``(1 + e)(1 + g / e)``,
    at a squared cosine of ``(1 - g / e^2) / (1 + g / e)`` to the true direction. So a
    component that has only just passed the edge of chance gets next to nothing.
    """
    half = (eigenvalues - 1 - ratio) / 2
    excess = half + np.sqrt((half**2 - ratio).clip(0))
    return (excess**2 - ratio).clip(0) / (excess + ratio)


def _loadings(data: VisibleRows, n_most: int, rng: np.random.Generator) -> Floats:
    """Return rows L such that the couplings L'L give the principal components.

    On standardised columns, a coupling J along a direction gives it a variance of
    ``1 / (1 - J)``.
    """
    n_rows = min(data.n_cases, _COMPONENT_ROWS)
    sample = data.dense(data.draw(data.frequencies, n_rows, rng))
    deviations = np.sqrt(data.means * (1 - data.means)).clip(_LEAST_DEVIATION)
    scales = deviations * np.sqrt(n_rows * data.observed_shares)
    standard = np.nan_to_num((sample - data.means) / scales)
    _, roots, directions = randomized_svd(standard, n_most, random_state=0)
    # Independent columns reach the edge of the Marchenko-Pastur law by chance.
    ratio = data.n_nodes / n_rows
    real = roots > 1 + np.sqrt(ratio)
    # Zeros in the gaps dilute each correlation by the share of cells observed.
    variances = 1 + _true_excess(roots[real] ** 2, ratio) / data.observed_shares.mean()
    return np.sqrt(1 - 1 / variances)[:, None] * directions[real] / deviations


def _guided_start(
    data: VisibleRows, mask: Bools, settings: TrainingSettings
) -> BipartiteModel:
    rng = _generator(settings)
    n_hidden, n_visible = mask.shape
    chance = np.clip(np.sqrt(n_visible / data.n_cases), *_HIDDEN_CHANCES)
    chance = np.clip(_UNITS_ON / n_hidden, chance, 0.5)
    weights = rng.normal(0, _GUIDED_LENGTH / np.sqrt(n_visible), mask.shape)
    # To second order, a weight also acts on its own column, as a bias would.
    own = chance * (1 - chance) * (weights**2 * mask).sum(axis=0) * (0.5 - data.means)
    if data.observed_shares.mean() < _WELL_OBSERVED and not settings.positive:
        # Near zero weights the gaps fill with noise, which drowns the observed pairs.
        loadings = _loadings(data, min(n_hidden, _MOST_COMPONENTS), rng)
        rotation, _ = np.linalg.qr(rng.normal(size=(n_hidden, len(loadings))))
        # Summing out the hidden units leaves couplings of about W' var(h) W.
        weights += rotation @ loadings / np.sqrt(chance * (1 - chance))
    start = _with_means(weights, chance, data, mask, settings.positive)
    biases = start.visible_biases - own
    return BipartiteModel(start.weights, biases, start.hidden_biases, connectivity=mask)


def sampled_start(
    data: VisibleRows, mask: Bools, settings: TrainingSettings
) -> BipartiteModel:
    """Return the start of plain minibatch training."""
    weights = _generator(settings).normal(0, _SAMPLED_SPREAD, mask.shape)
    return _with_means(weights, 0.5, data, mask, settings.positive)


def persistent_start(
    data: VisibleRows, mask: Bools, settings: TrainingSettings
) -> BipartiteModel:
    """Return the start of persistent training on a whole table."""
    start = _guided_start if is_guided(data, settings) else sampled_start
    return start(data, mask, settings)


def batch_start(
    data: VisibleRows, mask: Bools, settings: TrainingSettings
) -> BipartiteModel:
    """Return the start of L-BFGS."""
    spread = _BATCH_SPREAD / np.sqrt(max(mask.shape) / _SMALL_LAYER + 1)
    weights = _generator(settings).normal(0, spread, mask.shape)
    return _with_means(weights, 0.5, data, mask, settings.positive)
