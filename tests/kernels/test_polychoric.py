"""The kernels of latent correlations, against quadrature and plain linear algebra."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.special import log_ndtr, ndtr

from sklearn_mrf._kernels.noisy import NoisyDeviances
from sklearn_mrf._kernels.partial import PartialDeviances
from sklearn_mrf.inference._gaussian import (
    draw_within_intervals,
    leave_one_out_of_intervals,
)
from sklearn_mrf.learning._gaussian import GaussianData, LatentCorrelations

from ..helpers import with_gaps

R = 0.6 ** np.abs(np.subtract.outer(np.arange(5), np.arange(5)))


def cuts_of(masses):
    return stats.norm.ppf(np.r_[0, np.cumsum(masses)[:-1] / np.sum(masses), 1])


def log_chance(low, high):
    low, high = np.where(low + high > 0, [-high, -low], [low, high])
    return log_ndtr(high) + np.log1p(-np.exp(log_ndtr(low) - log_ndtr(high)))


def best(log_likelihood):
    found = optimize.minimize_scalar(
        lambda rho: -log_likelihood(rho), bounds=(-0.999, 0.999)
    )
    return found.x


def naive_polychoric(table):
    """Integrate each cell's conditional chance, which stays precise in a far corner."""
    rows, columns = cuts_of(table.sum(axis=1)).clip(-9, 9), cuts_of(table.sum(axis=0))

    def log_likelihood(rho):
        total = 0
        for a, b in np.argwhere(table):
            x = np.linspace(rows[a], rows[a + 1], 2001)
            ends = (columns[[b, b + 1], None] - rho * x) / np.sqrt(1 - rho**2)
            logs = log_chance(*ends) - x**2 / 2
            chance = integrate.simpson(np.exp(logs - logs.max()), x=x)
            total += table[a, b] * (np.log(chance) + logs.max())
        return total

    return best(log_likelihood)


def of_table(table):
    cells = np.argwhere(table)
    data = GaussianData(cells.astype(float), table[tuple(cells.T)].astype(float))
    return LatentCorrelations(data, np.ones(2, dtype=bool))


@pytest.mark.parametrize(
    "table",
    [
        [[30, 12, 0], [9, 40, 3]],
        [[2, 20, 300], [15, 30, 9], [80, 4, 1]],
        # One careless answer, in a cell whose chance is below 1e-30.
        [[5000, 300, 1], [300, 9000, 200], [0, 200, 4000]],
        [[0, 200, 4000], [300, 9000, 200], [5000, 300, 1]],
    ],
)
def test_polychoric_twin(table):
    table = np.array(table)
    found = of_table(table).estimates[0, 1]
    assert found == pytest.approx(naive_polychoric(table), abs=2e-5)


def test_tables_with_an_empty_corner():
    moved = naive_polychoric(np.array([[19.5, 0.5], [10.5, 29.5]]))
    latent = of_table(np.array([[20, 0], [10, 30]]))
    assert latent.estimates[0, 1] == pytest.approx(moved, abs=2e-5)
    assert of_table(np.array([[0, 7], [9, 0]])).estimates[0, 1] == -1
    # Two rare answers that never meet are hardly evidence of anything.
    rare = of_table(np.array([[190, 3, 2], [5, 0, 0]]))
    assert rare.estimates[0, 1] == pytest.approx(-0.999)
    assert -0.3 < rare.steadied[0, 1] < 0


def test_polyserial_twin_with_a_wild_row():
    rng = np.random.default_rng(0)
    z = rng.normal(size=3000)
    levels = np.digitize(z + 0.1 * rng.normal(size=3000), [0, 1])
    z[levels.argmax()] = -9
    cuts = cuts_of(np.bincount(levels))
    ends = cuts[[levels, levels + 1]]

    def log_likelihood(rho):
        return log_chance(*(ends - rho * stats.zscore(z)) / np.sqrt(1 - rho**2)).sum()

    latent = LatentCorrelations(GaussianData(np.c_[z, levels]), np.array([False, True]))
    assert latent.estimates[0, 1] == pytest.approx(best(log_likelihood), abs=2e-5)


def test_influences_are_the_slopes_in_a_rows_weight():
    n = 40_000
    X = np.random.default_rng(0).multivariate_normal(np.zeros(5), R, n)
    for j, cuts in {0: [0.6], 2: [-1.2, -0.5, 0], 3: [0.3, 1]}.items():
        X[:, j] = np.digitize(X[:, j], cuts)
    X = with_gaps(X, 0.2)
    is_ordinal = np.array([True, False, True, True, False])
    latent = LatentCorrelations(GaussianData(X), is_ordinal)
    block = next(latent.influences()) * np.sqrt(n)
    for row in range(6):
        weights = np.ones(n)
        weights[row] += 4
        moved = LatentCorrelations(GaussianData(X, weights), is_ordinal).estimates
        slopes = (moved - latent.estimates) * n / 4
        np.testing.assert_allclose(block[:, :, row], slopes, rtol=0.04, atol=0.03)


def test_noisy_deviances_twin():
    rng = np.random.default_rng(0)
    S = np.corrcoef(rng.normal(size=(6, 9)))
    noise = rng.random(6)
    shares = rng.uniform(0.5, 1, (6, 6))
    candidates = np.arange(1, 6, dtype=np.int32)
    linked = np.array([True, False, True, True, False])

    def residual(j, given):
        terms = np.eye(6)[j]
        terms[given] = -np.linalg.solve(S[np.ix_(given, given)], S[given, j])
        return terms

    expected = []
    for j in candidates:
        given = [k for k in candidates[linked] if k != j]
        a, b = residual(0, given), residual(j, given)
        noisy = S + np.diag(noise)
        explained = (a @ S @ b) ** 2 / (a @ noisy @ a * (b @ noisy @ b))
        expected.append(-(100 * shares[0, j] - len(given) - 2) * np.log1p(-explained))
    found = NoisyDeviances(S, noise, 100, shares)(0, candidates, linked)
    np.testing.assert_allclose(found, expected)
    np.testing.assert_allclose(
        NoisyDeviances(S, np.zeros(6), 100, shares)(0, candidates, linked),
        PartialDeviances(S, 100, shares)(0, candidates, linked),
    )


def test_intervals_against_rejection_sampling():
    rng = np.random.default_rng(0)
    low = np.array([0.5, -np.inf, -np.inf, 0, -0.5])
    high = np.array([np.inf, np.inf, 0.3, 1, np.inf])
    Z = rng.multivariate_normal(np.zeros(5), R, 200_000)
    inside = (low < Z) & (high > Z)
    means, variances = leave_one_out_of_intervals(low[None], high[None], R)
    for j in range(5):
        kept = Z[np.delete(inside, j, axis=1).all(axis=1), j]
        assert means[0, j] == pytest.approx(kept.mean(), abs=0.025)
        assert variances[0, j] == pytest.approx(kept.var(), abs=0.025)
    bounds = np.tile(low, (1500, 1)), np.tile(high, (1500, 1))
    drawn = draw_within_intervals(*bounds, np.linalg.inv(R), rng)
    kept = Z[inside.all(axis=1)]
    np.testing.assert_allclose(ndtr(drawn).mean(0), ndtr(kept).mean(0), atol=0.02)
