"""A column that is seen only where a screening score is high."""

import warnings

import numpy as np
from scipy.special import expit

from sklearn_mrf import GaussianMRF, MixedMRF

#: The rows whose fit gives the true weight, to about 0.002.
POPULATION = 400_000
N_TABLES = 200


def chain(n, is_binary, rng):
    """Return a score, a follow-up that depends on it, and an outcome of that."""
    score = rng.normal(size=n)
    if is_binary:
        answer = rng.random(n) < expit(0.8 * score)
    else:
        answer = 0.4 * score + rng.normal(size=n)
    return np.column_stack([score, answer, answer + rng.normal(size=n)])


def follow_ups():
    """The first pair's true weight, mean estimate and coverage, and the false edges."""
    for estimator in GaussianMRF(), MixedMRF():
        is_binary = isinstance(estimator, MixedMRF)
        whole = chain(POPULATION, is_binary, np.random.default_rng(0))
        true = estimator.fit(whole).summary(whole)["estimate"][0]
        for n, share_asked in (800, 0.5), (2000, 0.2):
            figures = []
            for seed in range(N_TABLES):
                X = chain(n, is_binary, np.random.default_rng([n, seed]))
                X[X[:, 0] < np.quantile(X[:, 0], 1 - share_asked), 1] = np.nan
                with warnings.catch_warnings(action="ignore"):
                    pair = estimator.fit(X).summary(X).iloc[0]
                graph = estimator.adjacency_
                false = 2 * graph[0, 2] / max(graph.sum(), 1)
                figures.append([pair.estimate, pair.low < true < pair.high, false])
            estimate, covered, false = np.mean(figures, axis=0)
            print(
                f"{estimator}, {n} rows, {share_asked:.0%} asked:",
                f"{true:.2f} {estimate:.2f} {covered:.1%} {false:.1%}",
            )
