"""Small seeded tables, drawn without the library."""

import itertools

import numpy as np


def all_states(n_columns):
    """Return every binary row."""
    return np.array(list(itertools.product([0.0, 1.0], repeat=n_columns)))


def gaussian_chain(n_rows=200, links=(0.9, -0.6, 0.35, 0.2)):
    """Return rows in which each column is noise plus a multiple of the one before."""
    X = np.random.default_rng(0).normal(size=(n_rows, len(links) + 1))
    for column, link in enumerate(links):
        X[:, column + 1] += link * X[:, column]
    return X


def binary_chain(n_rows=300):
    """Return five columns whose links fade along a chain; (1, 2) is negative."""
    return (gaussian_chain(n_rows) > 0.2).astype(float)


def two_clusters(n_rows=200):
    """Return six columns that each copy one hidden coin, wrongly 15% of the time."""
    rng = np.random.default_rng(0)
    coin = rng.random((n_rows, 1)) < 0.5
    mistakes = rng.random((n_rows, 6)) < 0.15
    return (coin ^ mistakes).astype(float)


def distance(first, second):
    """Return the largest difference between two arrays."""
    return np.abs(first - second).max()
