"""What rows tell about a binary model's parameters: its weights, then its biases."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import linalg

from ..._kernels import counts
from ..._utils.edges import with_loops
from ..._utils.parallel import short_slices
from ..._utils.progress import progress
from ..._utils.random import draw_seed, epoch_order
from ..._utils.types import MISSING, TINY, Codes, Floats, Ints
from ...inference._binary import fisher_information
from ...models import BinaryModel
from .._design import sandwich_variances
from .._settings import Settings
from .._uncertainty import Information, Sandwiches
from ._crowding import variance_inflation
from ._data import BinaryData
from ._drawn_gradient import drawn_gradients
from ._likelihood import expected_statistics, learning_tree
from ._missing import draw_completions
from ._persistent import Chains, Completions, Network
from ._prior import diluted

# Of a central difference, whose truncation and rounding errors both stay near 1e-9.
_STEP = 1e-4
# A covariance of k statistics from m draws is off by about 2 sqrt(k / m) in its extreme
# directions. The draws are limited by their cost, of k^2 multiply-adds each.
_DRAWS_A_PARAMETER = 400
_LEAST_DRAWS = 50_000
_MOST_DRAWS = 2_000_000
_MAX_WORK = 5e11
_N_CHAINS = 2048
_BURN_IN = 50
_THINNING = 3
# The chains' states of this many rounds are counted together.
_COUNTED_ROUNDS = 32
# After this many sweeps, the completion of a row's gaps is as good as a fresh one.
_FORGETTING = 20
# A mean of this many completions adds only 1 / 64 of the gaps' variance to a score's.
_N_FILLS = 64


def likelihood_information(
    model: BinaryModel, data: BinaryData, settings: Settings
) -> Information:
    """Return the Fisher information, less what the gaps hide (Louis 1982)."""
    tree = learning_tree(model.edges, model.n_nodes, settings.max_memory)
    information = fisher_information(tree, model, settings.n_jobs)
    if not data.complete:
        cases = data.without_design().collapsed()
        information -= _missing_information(model, cases, settings.n_jobs)
    return _with_design(information, model, data, settings)


def _with_design(
    curvature: Floats, model: BinaryModel, data: BinaryData, settings: Settings
) -> Information:
    """Return a likelihood's information, with a sandwich for weights or groups."""
    inflation = variance_inflation(model, data, settings)
    if data.independent:
        return Information(curvature, inflation=inflation)
    data = data.collapsed().by_group()

    def sandwiches(inverse: Floats) -> Sandwiches:
        # A row's score is its statistics less a constant, which centring removes.
        between_units, between_rows = (
            sandwich_variances(_row_statistics(model, data, settings), inverse, rows)
            for rows in (data, data.without_design())
        )
        return Sandwiches(between_units, between_rows)

    return Information(curvature, sandwiches, inflation)


def _row_statistics(
    model: BinaryModel, data: BinaryData, settings: Settings
) -> Iterator[Floats]:
    """Yield the statistics' means given the seen cells, for a few rows at a time."""
    pairs = with_loops(model.edges, model.n_nodes)
    work = len(pairs) * (20 + len(pairs) / 50)
    for part in short_slices(len(data.rows), work, label="Rows"):
        rows = data.rows[part]
        statistics = (rows[:, pairs[:, 0]] & rows[:, pairs[:, 1]]).astype(np.float64)
        has_gaps = (rows == MISSING).any(axis=1)
        if has_gaps.any():
            filled = draw_completions(model, rows[has_gaps], _N_FILLS, settings)
            draws = filled.transpose(1, 0, 2)
            products = (one[:, pairs[:, 0]] & one[:, pairs[:, 1]] for one in draws)
            statistics[has_gaps] = sum(products) / _N_FILLS
        yield statistics


def _missing_information(
    model: BinaryModel, data: BinaryData, n_jobs: int | None
) -> Floats:
    """Return the statistics' mean covariance given the seen cells.

    It is the derivative of their conditional mean in the parameters.
    """
    theta = np.concatenate([model.edge_weights, model.biases])
    n_edges = len(model.edges)

    def means(parameter: int, change: float) -> Floats:
        moved = theta.copy()
        moved[parameter] += change
        trial = model._with(moved[:n_edges], moved[n_edges:])
        return np.concatenate(expected_statistics(trial, data, n_jobs)[1:])

    parameters = progress(range(len(theta)), "Parameters")
    rises = np.array([means(a, _STEP) - means(a, -_STEP) for a in parameters])
    return (rises + rises.T) / (4 * _STEP)


def sampled_information(
    model: BinaryModel, data: BinaryData, settings: Settings
) -> Information:
    """Return `likelihood_information`, with draws in place of the junction tree."""
    if len(model.edges) == 0:
        return likelihood_information(model, data, settings)
    cases = data.without_design()
    curvature = _drawn_information(model, cases, settings)
    information = _with_design(curvature, model, data, settings)
    return information._replace(gradients=drawn_gradients(model, cases, settings))


def _drawn_information(
    model: BinaryModel, data: BinaryData, settings: Settings
) -> Floats:
    """Return the statistics' covariance, less their covariance given the seen cells."""
    rng = np.random.default_rng(settings.seed)
    network = Network(model.edges, model.n_nodes, settings.n_jobs)
    network.set(model.edge_weights, model.biases)
    size = len(network.pairs)
    # With gaps the answer is a difference, which is the smaller the more they hide.
    wanted = (
        max(_DRAWS_A_PARAMETER * size, _LEAST_DRAWS) / diluted(data, model.edges) ** 2
    )
    n_draws = np.clip(min(wanted, _MAX_WORK / size**2), _LEAST_DRAWS, _MOST_DRAWS)
    if data.complete:
        return _drawn_covariance(network, data.collapsed(), n_draws, rng)
    gaps = Completions(data, _N_CHAINS, rng)
    gaps.sweep_all(network, _BURN_IN)
    whole = _drawn_covariance(network, gaps.data, n_draws, rng)
    hidden = _conditional_covariance(network, gaps, n_draws)
    return _positive_part(whole - hidden, whole)


def _statistics(rows: Codes, pairs: Ints) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the products of the pairs, one column a row, for a few rows at a time."""
    for part in short_slices(len(rows), 20 * len(pairs)):
        columns = np.ascontiguousarray(rows[part].T)
        yield part, (columns[pairs[:, 0]] & columns[pairs[:, 1]]).astype(np.float32)


def _drawn_covariance(
    network: Network, data: BinaryData, n_draws: float, rng: np.random.Generator
) -> Floats:
    """Return the statistics' covariance, in chains that start at the complete rows."""
    starts = data.rows[epoch_order(data.frequencies, _N_CHAINS, rng)]
    chains = Chains(starts, draw_seed(rng))
    chains.run(network, _BURN_IN)
    pairs = network.pairs
    products = np.zeros((len(pairs), len(pairs)))
    n_rounds = math.ceil(n_draws / _N_CHAINS)

    def draws() -> np.ndarray:
        chains.run(network, _THINNING)
        return counts.pack_columns(chains.rows)

    for first in progress(range(0, n_rounds, _COUNTED_ROUNDS), "Blocks of draws"):
        n_counted = min(_COUNTED_ROUNDS, n_rounds - first)
        bits = np.hstack([draws() for _ in range(n_counted)])
        counts.add_pair_products(bits, pairs, products)
    products /= n_rounds * _N_CHAINS
    # A statistic is its own square.
    means = products.diagonal().copy()
    products -= np.outer(means, means)
    return products


def _conditional_covariance(
    network: Network, gaps: Completions, n_draws: float
) -> Floats:
    """Return the statistics' mean covariance given the seen cells.

    It is half the mean square of the difference between two completions of a row, here
    those of one chain many sweeps apart.
    """
    size = len(network.pairs)
    products = np.zeros((size, size))
    shares = gaps.data.frequencies / gaps.data.total
    n_rounds = math.ceil(n_draws / len(shares))
    for _ in progress(range(n_rounds), "Completions"):
        first = _statistics(gaps.data.rows, network.pairs)
        gaps.sweep_all(network, _FORGETTING)
        second = _statistics(gaps.data.rows, network.pairs)
        for (part, T), (_, other) in zip(first, second, strict=True):
            T -= other
            T *= np.sqrt(shares[part])
            products += T @ T.T
    return products / (2 * n_rounds)


def _positive_part(matrix: Floats, reference: Floats) -> Floats:
    """Return a noisy information matrix with its negative eigenvalues raised to zero.

    It is first scaled by the diagonal of ``reference``, so that its noise is even.
    """
    scale = np.sqrt(reference.diagonal().clip(TINY))
    values, vectors = linalg.eigh(matrix / np.outer(scale, scale))
    vectors *= scale[:, None]
    return (vectors * values.clip(0)) @ vectors.T
