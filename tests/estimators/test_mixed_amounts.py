"""Draws and means of counts, amounts and proportions in a MixedMRF."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import ks_2samp

from sklearn_mrf import GaussianMRF, MixedMRF, inference

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

N = 2000
NORMAL = ["risk", "by_site"]
OTHERS = ["visits", "drinks", "cost", "excess", "share", "age"]


def patients(n=N, seed=3):
    rng = np.random.default_rng(seed)
    risk, *noise = rng.normal(size=(6, n))
    site = rng.integers(3, size=n)
    return pd.DataFrame(
        {
            "site": np.array(list("abc"))[site],
            "risk": risk,
            "by_site": 6 * site + noise[0],
            "visits": rng.poisson(np.exp(0.5 + 0.6 * risk)),
            "drinks": 1.0 * rng.poisson(4 + 3 * site) * (risk + noise[1] > 0.5),
            "cost": np.exp(0.6 * risk + 0.5 * noise[2]),
            "excess": np.maximum(risk + 0.4 * noise[3] - 1, 0),
            "share": expit(2 * risk + noise[4]),
            "age": rng.integers(18, 81, n),
        }
    )


X = patients()


@pytest.fixture(scope="module")
def field():
    return MixedMRF(random_state=0).fit(X)


def test_draws_have_each_columns_own_distribution(field):
    drawn = field.sample(20_000)
    assert drawn.dtypes.equals(X.dtypes)
    assert (drawn["drinks"] % 1 == 0).all()
    for name in OTHERS:
        assert drawn[name].between(X[name].min(), X[name].max()).all()
        assert ks_2samp(drawn[name], X[name]).statistic < 0.02
        assert abs(drawn[name].mean() - X[name].mean()) < 0.04 * X[name].std()


def test_draws_keep_the_models_correlations_and_its_normal_columns(field):
    drawn = field.sample(20_000, 1)[NORMAL + OTHERS]
    plain = inference.sample(field.model_, 20_000, dtype=float, random_state=1)[:, 1:]
    assert_array_equal(drawn[NORMAL], plain[:, :2])
    # Matching the margins alone would take 0.2 off the correlation of risk and excess.
    assert_allclose(drawn.corr(), np.corrcoef(plain.T), atol=0.04)


def test_draws_follow_the_weights_and_allow_for_gaps_that_depend_on_other_cells():
    table = X[["risk", "share"]]
    weights = 1 + 4 * (X["risk"] > 0)
    drawn = MixedMRF().fit(table, sample_weight=weights).sample(10_000, 0)
    assert drawn["share"].mean() == pytest.approx(
        np.average(X["share"], weights=weights), abs=0.015
    )
    hidden = np.random.default_rng(0).random(N) < expit(X["risk"] - 1)
    gapped = table.assign(share=X["share"].mask(hidden))
    assert X["share"].mean() - gapped["share"].mean() > 0.05
    drawn = MixedMRF(random_state=0).fit(gapped).sample(10_000)
    assert drawn["share"].mean() == pytest.approx(X["share"].mean(), abs=0.02)
    assert drawn["share"].between(0, 1).all()


def test_means_keep_to_the_bounds_and_the_average(field):
    new = patients(seed=4)
    linear = GaussianMRF().fit(X[NORMAL + OTHERS].to_numpy())
    blank = new.assign(excess=np.nan)
    clipped = linear.transform(blank[NORMAL + OTHERS].to_numpy())[:, 5].clip(0)
    filled = field.transform(blank)["excess"]
    assert filled.min() == 0
    assert clipped.mean() > 1.2 * new["excess"].mean()
    assert filled.mean() == pytest.approx(new["excess"].mean(), rel=0.1)
    assert np.mean((filled - new.excess) ** 2) < np.mean((clipped - new.excess) ** 2)
    assert field.predict(new)["share"].between(0, 1).all()
    # A row that tells nothing gets the column's mean.
    nothing = field.predict(X[:1].mask(np.ones((1, X.shape[1]), bool)))
    assert_allclose(nothing[OTHERS].iloc[0], X[OTHERS].mean(), rtol=0.03)
