"""Calls that take the rows of a fit again refuse any other table."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_mrf import BoltzmannMachine, GaussianMRF, IsingStructure, network

from ..helpers import with_gaps
from .broken_tables import gaussian_chain, likert

ROWS = gaussian_chain(300, 3)
OTHER = gaussian_chain(300, 3, seed=1)
REFUSAL = "not the rows of the fit: column 0 had a mean"
bootstrap = partial(network.bootstrap, n_resamples=2, verbose=0)
stability = partial(network.stability, n_resamples=2, verbose=0)


@pytest.mark.parametrize(
    ("estimator", "X", "other"),
    [
        (GaussianMRF(), ROWS, OTHER),
        (GaussianMRF(), ROWS - ROWS.mean(axis=0), 100 * (ROWS - ROWS.mean(axis=0))),
        (GaussianMRF(correlation="rank"), with_gaps(ROWS, 0.1), np.exp(ROWS)),
        (IsingStructure(), ROWS > 0, ROWS > 0.5),
        (BoltzmannMachine("pl"), ROWS > 0, ROWS > 0.5),
    ],
)
def test_another_table_is_refused(estimator, X, other):
    if X.dtype.kind == "f":
        other = np.where(np.isnan(X), np.nan, other)
    fit = estimator.fit(X)
    for call in fit.summary, partial(bootstrap, fit), partial(stability, fit):
        with pytest.raises(ValueError, match=REFUSAL):
            call(other)


@pytest.mark.parametrize(
    ("estimator", "X"),
    [(GaussianMRF(), likert(ROWS) / 3), (IsingStructure(), 1.0 * (ROWS > 0))],
)
def test_the_same_rows_pass_in_any_form(estimator, X):
    fit = estimator.fit(X)
    expected = fit.summary(X)["estimate"]
    patterns, counts = np.unique(X, axis=0, return_counts=True)
    for rows, weights in (X[::-1], None), (X.round(4), None), (patterns, counts):
        assert_allclose(fit.summary(rows, weights)["estimate"], expected, atol=1e-3)
        assert bootstrap(fit, rows, sample_weight=weights).n_failed == 0


def test_a_pipeline_takes_raw_rows_and_its_last_step_does_not():
    raw = np.exp(ROWS)
    pipeline = make_pipeline(FunctionTransformer(np.log), GaussianMRF()).fit(raw)
    assert bootstrap(pipeline, raw).n_failed == 0
    assert len(pipeline[-1].summary(pipeline[:-1].transform(raw))) == 3
    with pytest.raises(ValueError, match=REFUSAL):
        pipeline[-1].summary(raw)
    with pytest.raises(ValueError, match=REFUSAL):
        bootstrap(pipeline, 100 * raw)
