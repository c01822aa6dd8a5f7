"""Gaussian networks of tables with gaps."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.covariance import GraphicalLassoCV
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

import sklearn_mrf as mrf

from . import data, released
from .ordinary import Array, autoregressive, factors, with_gaps
from .peers import timed
from .report import Row

#: A log-likelihood this much lower, a row, is within EM's tolerance.
SLACK = 1e-3


def against_first_default(name: str, X: Array) -> Iterator[Row]:
    """Time the search and EBIC beside version 0.1.0's default, which was EBIC."""
    peer, theirs = None, -np.inf
    if released.PYTHON.exists():
        peer, theirs = released.timed_in_release(
            lambda: mrf.GaussianMRF().fit(X).score(X)
        )
    for label, options, target in [("default", {}, 10), ("EBIC", {"alpha": "ebic"}, 6)]:
        field = mrf.GaussianMRF(**options)
        seconds, ours = timed(lambda field=field: field.fit(X).score(X))
        workload = f"{name}, 10% gaps, {label}"
        yield Row(workload, seconds, released.NAME, peer, target, ours > theirs - SLACK)


def cross_validated(X: Array) -> Row:
    """Time EM with cross-validation, beside imputing first."""
    field = mrf.GaussianMRF(alpha="cv", random_state=0)
    seconds, _ = timed(lambda: field.fit(X))
    peer, lasso = timed(
        lambda: GraphicalLassoCV().fit(IterativeImputer().fit_transform(X))
    )
    likelihoods = []
    for row in X - lasso.location_:
        seen = ~np.isnan(row)
        C = lasso.covariance_[np.ix_(seen, seen)]
        distance = row[seen] @ np.linalg.solve(C, row[seen])
        likelihoods.append(-(np.linalg.slogdet(2 * np.pi * C)[1] + distance) / 2)
    agrees = field.score(X) > np.mean(likelihoods) - SLACK
    return Row("bfi, 20% gaps, CV", seconds, "impute, then lasso", peer, 1, agrees)


def rows() -> Iterator[Row]:
    tables = {
        "Factors, 1250 x 150": factors(1250, 150),
        "Chain, 1250 x 150": autoregressive(1250, 150, 0.6),
    }
    with warnings.catch_warnings(action="ignore"):
        for name, X in tables.items():
            yield from against_first_default(name, with_gaps(X, 0.1))
        if (bfi := data.read("continuous/bfi")) is not None:
            yield cross_validated(with_gaps(bfi.to_numpy(float), 0.2))
