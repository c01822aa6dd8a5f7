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


def survey(n, rng, gate="normal", n_levels=2, n_answers=1, effect=1):
    """Return a gate, a correlate, an outcome, and answers that depend on the gate."""
    score = rng.normal(size=n)
    if gate == "skewed":
        score = rng.exponential(size=n) - 1
    elif gate == "ordinal":
        score = (rng.integers(5, size=n) - 2) / np.sqrt(2)
    states = np.indices([n_levels] * n_answers).reshape(n_answers, -1).T
    odds = np.outer(score, np.array([0, 0.9, 0.4])[states].sum(axis=1) / n_answers)
    odds += 0.6 * (states[:, 1:] == states[:, :-1]).sum(axis=1)
    answers = states[(odds + rng.gumbel(size=odds.shape)).argmax(axis=1)]
    outcome = effect * (answers[:, 0] == 1) + rng.normal(size=n)
    return np.column_stack([score, score + rng.normal(size=n), outcome, answers])


#: The rows, the share asked (with any that tie), and the options of `survey`.
SURVEYS = {
    "yes or no": (2000, 0.2, {}),
    "without effect": (3000, 0.2, {"effect": 0}),
    "three choices": (2000, 0.3, {"n_levels": 3}),
    "skewed gate": (2000, 0.3, {"gate": "skewed"}),
    "ordinal gate": (2000, 0.3, {"gate": "ordinal"}),
    "two questions": (1000, 0.3, {"gate": "ordinal", "n_answers": 2}),
}


def follow_up_pairs(n_tables=300):
    """The coverage of the gate's pair, and the least, mean and most of all pairs."""
    for name, (n, share_asked, options) in SURVEYS.items():
        kinds = {3: "nominal" if "n_levels" in options else "binary"}
        if options.get("gate") == "ordinal":
            kinds[0] = "ordinal"
        estimator = MixedMRF(kinds=kinds)
        covered = []
        with warnings.catch_warnings(action="ignore"):
            whole = survey(POPULATION, np.random.default_rng(0), **options)
            weights = estimator.fit(whole).weights_
            true = weights[np.triu_indices(len(weights), 1)]
            for seed in range(n_tables):
                X = survey(n, np.random.default_rng([n, seed]), **options)
                X[X[:, 0] < np.quantile(X[:, 0], 1 - share_asked), 3:] = np.nan
                table = estimator.fit(X).summary(X)
                covered.append((table["low"] <= true) & (true <= table["high"]))
        shares = 100 * np.mean(covered, axis=0)
        figures = shares[2], shares.min(), shares.mean(), shares.max()
        print(f"{name}, {n} rows:", *(f"{share:.1f}" for share in figures), flush=True)
