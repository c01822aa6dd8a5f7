"""IsingStructure on hubs that their leaves all but determine."""

import warnings

import numpy as np
from scipy.special import logit

from sklearn_mrf import BinaryModel, IsingStructure, inference

from .ising_graphs import false_and_found

SIZES = 100, 200, 400, 1000
N_TABLES = 40


def balanced(upper):
    """Return the model of these weights in which every item is on half the time."""
    weights = upper + upper.T
    return BinaryModel(weights, -weights.sum(axis=1) / 2)


def stars(n_hubs, n_leaves, flipped, share_on=0.5):
    """Return hubs whose leaves are their copies, with a share of the cells flipped."""
    p = n_hubs * (1 + n_leaves)
    upper = np.zeros((p, p))
    upper[np.arange(n_hubs).repeat(n_leaves), np.arange(n_hubs, p)] = -2 * logit(
        flipped
    )
    model = balanced(upper)
    tilts = logit(share_on) * (np.arange(p) < n_hubs)
    return BinaryModel(model.weights, model.biases + tilts)


def shared(n_hubs, n_leaves, size):
    """Return hubs that all drive the same leaves, with random signs."""
    upper = np.zeros((n_hubs + n_leaves,) * 2)
    signs = np.random.default_rng(0).choice([-1, 1], (n_hubs, n_leaves))
    upper[:n_hubs, n_hubs:] = size * signs
    return balanced(upper)


def wheel(n_leaves, spoke, rim):
    """Return a hub whose leaves also form a chain."""
    upper = np.diag([0.0] + [rim] * (n_leaves - 1), 1)
    upper[0, 1:] = spoke
    return balanced(upper)


def hub_edges():
    """Percent of the edges that are false / of the true ones that are found."""
    designs = {
        "1 hub of 25, 15% flipped": (stars(1, 25, 0.15), 0),
        "The same, 10% missing": (stars(1, 25, 0.15), 0.1),
        "1 rare hub of 25, 5% flipped": (stars(1, 25, 0.05, 0.15), 0),
        "3 hubs of 12, 15% flipped": (stars(3, 12, 0.15), 0),
        "1 hub of 25 in a chain": (wheel(25, 2, 1), 0),
        "2 hubs that share 20": (shared(2, 20, 2), 0),
        "3 hubs that share 24": (shared(3, 24, 1.6), 0),
    }
    for name, (truth, missing) in designs.items():
        shares = (false_and_found(truth, n, missing, {}, N_TABLES) for n in SIZES)
        print(name, *(f"{100 * a:.1f} / {100 * b:.0f}" for a, b in shares), sep=" | ")


def hub_pairs():
    """The spokes' true weight, mean estimate and coverage; that of the other pairs."""
    designs = (5, 0.05, 1000), (10, 0.05, 400), (15, 0.1, 1000), (15, 0.2, 200)
    for n_leaves, flipped, n in designs:
        truth = stars(1, n_leaves, flipped)
        true = truth.weights.toarray()[np.triu_indices(1 + n_leaves, 1)]
        tables = []
        for seed in range(5 * N_TABLES):
            X = inference.sample(truth, n, random_state=seed)
            with warnings.catch_warnings(action="ignore"):
                table = IsingStructure(calibrate=False).fit(X).summary(X)
            tables.append(table[["estimate", "low", "high"]])
        estimates, low, high = np.transpose(tables, (2, 0, 1))
        covered = (low < true) & (true < high)
        is_spoke = true != 0
        print(
            f"{n} rows, {n_leaves} leaves, {flipped:.0%} flipped: {true.max():.1f}",
            f"{estimates[:, is_spoke].mean():.1f} {covered[:, is_spoke].mean():.1%}",
            f"{covered[:, ~is_spoke].mean():.1%}",
        )
