"""Tables that break a model's assumptions, each standing for a kind of input."""

import numpy as np
import pandas as pd
from scipy import signal

from ..helpers import with_gaps


def gaussian_chain(n, p, rho=0.5, seed=0):
    X = np.random.RandomState(seed).standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return X


def chain(p):
    return np.eye(p, k=1, dtype=bool) | np.eye(p, k=-1, dtype=bool)


def likert(X):
    return np.clip(np.round(3 + X), 1, 5)


def likert_with_99(n=500, p=12, code=99, share=0.01, seed=206):
    """Answers from 1 to 5, with a code in place of some."""
    X = likert(gaussian_chain(n, p, seed=seed))
    X[np.random.RandomState(seed + 1000).random_sample(X.shape) < share] = code
    return X


def one_glitch_row(n=500, p=12, size=30, seed=208):
    """A chain whose row 7 is far out in every column."""
    X = gaussian_chain(n, p, seed=seed)
    X[7] = size * np.random.RandomState(seed + 1000).choice([-1, 1], p)
    return X


def repeated_region(n=500, p=12, seed=216):
    """A chain, and a copy of its first column."""
    X = gaussian_chain(n, p, seed=seed)
    return np.column_stack([X, X[:, 0]])


def band_passed_noise(n=400, p=20, seed=1):
    """Independent noise series, filtered as resting fMRI is."""
    sos = signal.butter(5, [0.01, 0.1], "band", fs=1 / 0.72, output="sos")
    noise = np.random.RandomState(seed).standard_normal((n + 400, p))
    return signal.sosfiltfilt(sos, noise, axis=0)[200:-200]


def diagnosed_cases_only(n=2000, p=9, min_sum=5, seed=226):
    """Independent symptoms, kept if enough of them are on."""
    X = (np.random.RandomState(seed).random_sample((10 * n, p)) < 0.4).astype(float)
    return X[X.sum(axis=1) >= min_sum][:n]


def pairwise_correlations(n=100, p=15, seed=212):
    """Pairwise-complete correlations of a chain with 35% of its cells missing."""
    X = gaussian_chain(n, p, 0.8, seed)
    X[np.random.RandomState(seed + 1000).random_sample(X.shape) < 0.35] = np.nan
    return pd.DataFrame(X).corr().to_numpy()


def correlation_frame_as_rows(p=20, seed=214):
    """A labelled correlation matrix."""
    return pd.DataFrame(gaussian_chain(500, p, 0.8, seed)).add_prefix("item_").corr()


def diagnoses_as_gaussian(n=1000, p=10, seed=228):
    """A binary chain."""
    stay = np.r_[0.5, [0.8] * (p - 1)]
    flips = np.random.RandomState(seed).random_sample((n, p)) > stay
    return np.cumsum(flips, axis=1) % 2.0


def with_mean_score(n, p, terms, missing, seed=0):
    """Answers from 1 to 5, then the mean of some of them to two decimals."""
    X = likert(gaussian_chain(n, p, seed=seed))
    score = X[:, terms].mean(axis=1).round(2)
    return with_gaps(np.column_stack([X, score]), missing, seed)
