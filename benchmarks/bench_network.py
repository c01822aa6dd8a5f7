"""Resampling bfi's network, against NetworkComparisonTest's recorded time."""

from collections.abc import Iterator

import numpy as np

from sklearn_mrf import GaussianMRF, network

from . import data
from .peers import timed
from .report import Row

OPTIONS = {"random_state": 0, "verbose": 0}
#: How closely the statistics of the same estimator should agree.
SAME_STATISTIC = 0.01
#: Two p-values may differ by so many standard errors of their permutations.
SAME_P_VALUE = 3
#: For 1000 resamples with gaps, which no peer's bootstrap fits by EM.
MOST_SECONDS = 10
#: The resamples of an edge this strong should centre on it, to within the tolerance.
STRONG = 0.2
CENTRED = 0.02


def comparisons(bfi, groups, reference) -> Iterator[Row]:
    """The peer selects by EBIC, so the default is checked against plain fits."""
    X = bfi.dropna()
    is_man = groups["gender"][X.index] == 1
    n = reference["n_permutations"]

    def compare(estimator):
        return timed(
            lambda: network.compare(estimator, X[is_man], X[~is_man], n, **OPTIONS)
        )

    peer = "NCT, recorded", reference["cpu_seconds"]
    seconds, result = compare(GaussianMRF())
    first, second = (
        GaussianMRF().fit(X[side]).partial_correlation_ for side in (is_man, ~is_man)
    )
    expected = (
        abs(np.abs(first).sum() - np.abs(second).sum()) / 2,
        abs(first - second).max(),
    )
    found = result.strength.statistic, result.structure.statistic
    agrees = not result.n_failed and np.allclose(found, expected, atol=SAME_STATISTIC)
    yield Row(f"{n} permutations, bfi", seconds, *peer, 10, agrees)

    seconds, result = compare(GaussianMRF(alpha="ebic"))
    agrees = not result.n_failed
    for name in "strength", "structure":
        ours = getattr(result, name)
        p = reference[name]["p_value"]
        agrees &= abs(ours.statistic - reference[name]["statistic"]) <= SAME_STATISTIC
        agrees &= abs(ours.p_value - p) <= SAME_P_VALUE * np.sqrt(2 * p * (1 - p) / n)
    yield Row(f"{n} permutations, bfi, EBIC", seconds, *peer, 4, agrees)


def with_gaps(bfi) -> Row:
    seconds, result = timed(lambda: network.bootstrap(GaussianMRF(), bfi, **OPTIONS))
    weights = result.edges["weight"].to_numpy()
    drift = np.abs(result.samples.mean(axis=0) - weights)[np.abs(weights) > STRONG]
    agrees = not result.n_failed and drift.max() <= CENTRED
    return Row(
        "1000 resamples, bfi with gaps", seconds, "a limit", MOST_SECONDS, 1, agrees
    )


def rows() -> Iterator[Row]:
    if (bfi := data.read("continuous/bfi")) is None:
        return
    if (groups := data.read("groups/bfi_groups")) is not None:
        yield from comparisons(bfi, groups, data.answers("groups/bfi_groups")["nct"])
    yield with_gaps(bfi)
