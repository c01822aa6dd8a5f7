"""Kinds of binary table on which a density can go wrong."""

import numpy as np
from scipy import stats


def sparse(n, p, rng, loading=0.3, rate=0.04):
    """Return rare events with a common input."""
    own = np.sqrt(1 - loading**2) * rng.normal(size=(n, p))
    drive = loading * rng.normal(size=(n, 1)) + own
    return drive > stats.norm.isf(rate * np.exp(rng.normal(0, 0.5, p)).clip(0, 5))


def clustered(n, p, rng, n_clusters=4, noise=0.05):
    """Return noisy copies of a few patterns, in unequal shares."""
    patterns = rng.random((n_clusters, p)) < 0.5
    shares = 0.5 ** np.arange(n_clusters)
    cluster = rng.choice(n_clusters, n, p=shares / shares.sum())
    return patterns[cluster] ^ (rng.random((n, p)) < noise)


def one_hot(n, p, rng, n_levels=5, n_classes=3):
    """Return the indicators of nominal columns, which depend on a hidden class."""
    chances = rng.dirichlet(np.full(n_levels, 0.7), (n_classes, p // n_levels))
    bounds = chances.cumsum(axis=2)[rng.integers(n_classes, size=n)]
    levels = (rng.random((n, p // n_levels, 1)) > bounds).sum(axis=2)
    return (levels[:, :, None] == np.arange(n_levels)).reshape(n, -1)


def unrelated(n, p, rng):
    """Return independent columns, from very rare to very common."""
    return rng.random((n, p)) < rng.beta(0.5, 0.5, p)


def repeated(n, p, rng):
    """Return columns that each appear twice, and one that is constant."""
    half = sparse(n, p // 2, rng, loading=0.5, rate=0.15)
    return np.column_stack([half, half, np.zeros(n)])


def with_gaps(X, share, rng):
    return np.where(rng.random(X.shape) < share, np.nan, X)
