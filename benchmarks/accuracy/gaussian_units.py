"""Held-out likelihoods of restricted Boltzmann machines with Gaussian visible units."""

import time

import numpy as np
from scipy import stats
from scipy.special import logsumexp
from sklearn import datasets
from sklearn.decomposition import FactorAnalysis
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from sklearn_mrf import RestrictedBoltzmannMachine

TABLES = ("iris", "wine", "breast_cancer", "digits")
#: The clusters, the columns, the spread of the centres, and the rows.
MIXTURES = [
    (2, 6, 1.5, 100),
    (2, 6, 30, 1000),
    (3, 2, 5, 600),
    (4, 6, 5, 1000),
    (6, 4, 5, 1000),
    (8, 20, 3, 2000),
    (12, 30, 2, 2000),
]
SEEDS = range(3)
N_TEST = 4000
#: The rows and columns of the tables with long tails.
SHAPES = [(30, 3), (100, 8)]
#: The variance that the peers add to each standardised column, as some are constant.
PEERS_FLOOR = 0.01


def _machine(X):
    began = time.process_time()
    rbm = RestrictedBoltzmannMachine(visible="gaussian", random_state=0).fit(X)
    return rbm, time.process_time() - began


def _peers(train, test):
    """Return the scores of independent normals, a mixture and a factor analysis."""
    mixtures = [
        GaussianMixture(k, covariance_type=kind, reg_covar=PEERS_FLOOR, random_state=0)
        for kind in ("diag", "full")
        for k in (1, 2, 3, 5)
    ]
    for mixture in mixtures:
        mixture.fit(train)
    mixture = min(mixtures, key=lambda one: one.bic(train))
    noise = np.random.default_rng(0).normal(0, np.sqrt(PEERS_FLOOR), train.shape)
    factors = FactorAnalysis(train.shape[1] // 2, max_iter=100).fit(train + noise)
    return [model.score(test) for model in (mixtures[0], mixture, factors)]


def gaussian_units():
    """Score four folds of scikit-learn's tables, standardised, beside other models."""
    print("table          normals  mixture  factors      RBM  seconds")
    for name in TABLES:
        X = StandardScaler().fit_transform(getattr(datasets, f"load_{name}")().data)
        results = []
        for train, test in KFold(4, shuffle=True, random_state=0).split(X):
            rbm, seconds = _machine(X[train])
            results.append([*_peers(X[train], X[test]), rbm.score(X[test]), seconds])
        print(f"{name:13}", *(f"{value:8.1f}" for value in np.mean(results, axis=0)))


def gaussian_clusters():
    """Compare with true mixtures, in columns whose units differ by up to 1e12."""
    print("clusters columns rows  shortfall: mean worst  worst share error  seconds")
    for n_clusters, n_columns, spread, n_rows in MIXTURES:
        results = []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            centres = rng.normal(0, spread, (n_clusters, n_columns))
            shares = rng.dirichlet(np.full(n_clusters, 4))
            units = 10 ** rng.uniform(-6, 6, n_columns)
            labels = rng.choice(n_clusters, n_rows + N_TEST, p=shares)
            X = rng.normal(centres[labels])
            train, test = np.split(X, [n_rows])
            rbm, seconds = _machine(train * units)

            def parts(rows, centres=centres, shares=shares):
                of_rows = stats.norm.logpdf(rows[:, None], centres).sum(axis=2)
                return of_rows + np.log(shares)

            def sizes(rows, size=n_clusters):
                return np.bincount(parts(rows).argmax(axis=1), None, size) / len(rows)

            truth = logsumexp(parts(test), axis=1).mean() - np.log(units).sum()
            error = np.abs(sizes(rbm.sample(N_TEST) / units) - sizes(train)).max()
            results.append([truth - rbm.score(test * units), error, seconds])
        shortfalls, errors, seconds = np.transpose(results)
        print(
            f"{n_clusters:8} {n_columns:7} {n_rows:4} {shortfalls.mean():16.2f}"
            f" {shortfalls.max():5.2f} {errors.max():18.3f} {seconds.mean():8.1f}"
        )


def _long_tailed(rng, shape):
    """Return a table of each family, from normals that correlate by 0.6."""
    normal = rng.normal(0, np.sqrt(0.6), (shape[0], 1))
    normal = normal + rng.normal(0, np.sqrt(0.4), shape)
    counts = rng.poisson(3 * np.exp(0.7 * normal))
    return {
        "lognormal": np.exp(normal),
        "t, 3 degrees": normal / np.sqrt(rng.chisquare(3, (shape[0], 1)) / 3),
        "Pareto": stats.norm.sf(normal) ** -0.3,
        "inflated counts": counts * (rng.random(shape) < 0.5),
        "censored": np.expm1(normal.clip(0)),
        "3% outliers": normal * np.where(rng.random(shape) < 0.03, 8, 1),
    }


def gaussian_tails():
    """Score new rows of skewed and heavy-tailed tables, over independent normals."""
    print("family           rows columns  gain: mean  worst")
    for n_rows, n_columns in SHAPES:
        gains = {}
        for seed in range(4):
            rng = np.random.default_rng([seed, n_rows, n_columns])
            for name, X in _long_tailed(rng, (n_rows + N_TEST, n_columns)).items():
                train, test = np.split(X, [n_rows])
                normals = stats.norm(train.mean(axis=0), train.std(axis=0))
                baseline = normals.logpdf(test).sum(axis=1).mean()
                gain = _machine(train)[0].score(test) - baseline
                gains.setdefault(name, []).append(gain)
        for name, found in gains.items():
            print(
                f"{name:16} {n_rows:4} {n_columns:7} {np.mean(found):11.2f}"
                f" {min(found):6.2f}"
            )
