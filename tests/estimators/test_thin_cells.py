"""The summaries of pairs whose tables have a cell with few cases, or none."""

import numpy as np
import pytest
from scipy import stats

from sklearn_mrf import BoltzmannMachine, MixedMRF

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def of_cells(counts):
    levels = np.indices(np.shape(counts)).reshape(2, -1).T
    return levels.repeat(np.ravel(counts), axis=0)


def machine_ends(X, **options):
    table = BoltzmannMachine(**options).fit(X).summary(X)
    return table[["low", "high"]].to_numpy()


# The biases are log(n10 / n00) and log(n01 / n00), after the weight.
@pytest.mark.parametrize(
    ("empty", "directions"),
    [
        ((1, 1), [-1, 0, 0]),
        ((1, 0), [1, -1, 0]),
        ((0, 1), [1, 0, -1]),
        ((0, 0), [-1, 1, 1]),
    ],
)
@pytest.mark.parametrize("method", ["auto", "exact", "pl"])
def test_an_empty_cell_opens_the_ends_of_its_logarithms(empty, directions, method):
    counts = np.full((2, 2), 100)
    counts[empty] = 0
    ends = machine_ends(of_cells(counts), method=method)
    assert (np.isinf(ends) @ [-1, 1]).tolist() == directions
    assert np.isfinite(ends).any(axis=1).all()


@pytest.mark.parametrize("n_cases", [1, 2])
def test_a_machine_reaches_the_exact_limit_of_a_thin_cell(n_cases):
    counts = [[220, 80], [100, n_cases]]
    exact = stats.contingency.odds_ratio(counts).confidence_interval
    low = np.exp(machine_ends(of_cells(counts))[0, 0])
    assert exact(0.98).low < low < exact(0.92).low


def test_a_stronger_prior_bounds_the_weight_of_an_empty_cell():
    assert np.isfinite(machine_ends(of_cells([[200, 100], [100, 0]]), l2=1)).all()


def test_a_machine_covers_the_links_of_near_copies():
    flipped = 0.02
    flips = np.random.default_rng(0).random((20, 300, 4)) < [0.5, *[flipped] * 3]
    tables = np.logical_xor.accumulate(flips, axis=2)
    low, high = np.transpose([machine_ends(X)[:6] for X in tables])
    truth = 2 * np.log(1 / flipped - 1) * np.array([[1, 0, 0, 1, 0, 1]]).T
    assert ((low <= truth) & (truth <= high)).mean() > 0.92


@pytest.mark.parametrize(("n_levels", "n_rows"), [(2, 300), (3, 150), (3, 350)])
def test_the_size_of_exclusive_rare_levels_is_covered(n_levels, n_rows):
    cells = np.zeros((n_levels, n_levels))
    cells[0] = cells[:, 0] = 0.06
    cells[0, 0] += 1 - cells.sum()
    expected = np.outer(cells.sum(axis=1), cells.sum(axis=0))
    phi = np.sqrt(np.sum((cells - expected) ** 2 / expected))
    kinds = dict.fromkeys([0, 1], "nominal") if n_levels > 2 else None
    truth = phi if kinds else -phi
    covered = []
    for counts in np.random.default_rng(0).multinomial(n_rows, cells.ravel(), 40):
        X = of_cells(counts.reshape(cells.shape))
        [pair] = MixedMRF(kinds=kinds).fit(X).summary(X).itertuples()
        covered.append(pair.low <= truth <= pair.high)
    assert np.mean(covered) > 0.85
