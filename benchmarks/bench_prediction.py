"""Scores and imputations of binary rows with gaps, against version 0.1.0."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit, logsumexp

import sklearn_mrf as mrf

from .released import against_release
from .report import Row

N_ROWS = 50
# Rows with at most this many gaps are checked by brute force.
MOST_GAPS = 13
# So many rows are checked against chains of this many sweeps.
N_CHECKED = 20
LONG_RUN = 20_000


def with_gaps(X, share):
    return np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)


def no_worse(truth, part):
    """Return a check that our root mean squared error is no larger than theirs."""

    def as_good(ours, theirs):
        errors = [np.mean((found[part] - truth) ** 2) for found in (ours, theirs)]
        return errors[0] <= errors[1]

    return as_good


def brute_cavity(W, a, c, row):
    """Return each cell's chance given the others, by summing over a row's gaps."""
    gaps = np.flatnonzero(np.isnan(row))
    X = np.tile(row, (2 ** len(gaps), 1))
    X[:, gaps] = np.arange(len(X))[:, None] >> np.arange(len(gaps)) & 1
    fields = X @ W.T + c
    scores = X @ a + np.logaddexp(0, fields).sum(axis=1)
    mass = logsumexp(scores)
    chances = np.exp(scores - mass) @ X
    for i in np.flatnonzero(~np.isnan(row)):
        change = 1 - 2 * row[i]
        hidden = np.log1p(np.exp(fields + change * W[:, i])).sum(axis=1)
        flipped = logsumexp(X @ a + change * a[i] + hidden)
        chances[i] = expit(change * (flipped - mass))
    return chances


def rbm_rows(X) -> Iterator[Row]:
    model = mrf.RestrictedBoltzmannMachine(random_state=0).fit(X).model_
    W, a, c = model.weights, model.visible_biases, model.hidden_biases
    table = with_gaps(X[:N_ROWS], 0.2)

    def machine():
        start = mrf.BipartiteModel(W, a, c)
        kept = mrf.RestrictedBoltzmannMachine(init=start, n_iter=0, random_state=0)
        return kept.fit(X)

    checked = np.isnan(table).sum(axis=1) <= MOST_GAPS
    truth = [brute_cavity(W, a, c, row) for row in table[checked]]
    yield against_release(
        "RBM predict_proba, 50 digits, 20% gaps",
        lambda: machine().predict_proba(table),
        20,
        no_worse(truth, checked),
    )


def imputation_rows(X) -> Iterator[Row]:
    def machine():
        # With the method and the prior given, both versions fit the same model.
        return mrf.BoltzmannMachine("pl", l2=1, random_state=0).fit(X)

    model = machine().model_
    for share in (0.4, 0.5):
        table = with_gaps(X, share)
        truth = [
            mrf.inference.marginals(
                model, row, method="gibbs", n_sweeps=LONG_RUN, random_state=0
            ).nodes
            for row in table[:N_CHECKED]
        ]
        yield against_release(
            f"Imputing 1797 digits, {share:.0%} gaps",
            lambda table=table: machine().transform(table),
            2,
            no_worse(truth, slice(N_CHECKED)),
        )


def rows() -> Iterator[Row]:
    X = mrf.datasets.load_binary_digits()[0].astype(np.float64)
    yield from rbm_rows(X)
    yield from imputation_rows(X)
