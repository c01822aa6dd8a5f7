import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_mrf import (
    BoltzmannMachine,
    GaussianMRF,
    RestrictedBoltzmannMachine,
    inference,
)
from sklearn_mrf.plots import GoodnessOfFitDisplay

from ..helpers import reference_model, with_gaps

pytestmark = pytest.mark.filterwarnings("error")
BITS = inference.sample(reference_model(), 3000, random_state=0)
REALS = np.random.default_rng(0).normal(size=(2000, 4)).cumsum(axis=1) * [1, 1, 9, 99]


def show(estimator, X, **options):
    return GoodnessOfFitDisplay.from_estimator(
        estimator, X, n_samples=20_000, random_state=0, **options
    )


def gap(table):
    return (table["data"] - table["model"]).abs().max()


def test_the_data_side_is_that_of_pandas_on_repeated_rows():
    X = with_gaps(REALS[:200], 0.2)
    X[:, 1] = 0.1
    counts = np.arange(200) % 3
    display = GoodnessOfFitDisplay(X, REALS, sample_weight=counts).plot()
    repeated = pd.DataFrame(X.repeat(counts, axis=0))
    assert_allclose(display.means_["data"], repeated.mean())
    pairs = [(0, 2), (0, 3), (2, 3)]
    assert list(display.correlations_.index) == pairs
    expected = [repeated[i].corr(repeated[j]) for i, j in pairs]
    assert_allclose(display.correlations_["data"], expected)
    assert_allclose(display.ax_[1].collections[0].get_offsets(), display.correlations_)
    assert_allclose(display.row_sums_[["data", "model"]].sum(), 1)


@pytest.mark.parametrize(
    ("estimator", "X"),
    [
        (BoltzmannMachine("exact"), with_gaps(2 - BITS, 0.3)),
        (BoltzmannMachine("exact", coding=(7, 3)), 7 - 4 * BITS),
        (BoltzmannMachine("exact", binarize=5), sparse.csr_array(9 * BITS)),
        (RestrictedBoltzmannMachine(4, method="exact", random_state=0), BITS > 0),
        (make_pipeline(StandardScaler(), GaussianMRF("exact")), with_gaps(REALS, 0.2)),
    ],
)
def test_a_right_model_agrees_in_any_coding_and_with_gaps(estimator, X):
    display = show(estimator.fit(X), X)
    assert gap(display.means_) < 0.04
    assert gap(display.correlations_) < 0.06
    assert gap(display.row_sums_) < 0.03


def test_a_model_without_edges_has_only_the_means_right():
    X = BITS[:, [0, 0, 0, 0]]
    display = show(BoltzmannMachine("exact", graph=[]).fit(X), X)
    assert gap(display.means_) < 0.02
    assert_allclose(display.correlations_, [[1, 0]] * 6, atol=0.03)
    on = X.mean()
    assert_allclose(display.row_sums_["data"], [1 - on, 0, 0, 0, on])
    assert display.row_sums_["model"].iloc[-1] == pytest.approx(on**4, abs=0.01)


def test_collapsed_samples_of_many_columns_still_draw():
    X = np.random.default_rng(0).random((100, 300)) < 0.2
    display = GoodnessOfFitDisplay(X, np.ones((50, 300))).plot()
    assert len(display.correlations_) == 300 * 299 // 2
    assert (display.correlations_["model"] == 0).all()
    assert display.row_sums_["model"].iloc[-1] == 1


def test_the_farthest_column_is_named_as_text_on_given_axes():
    names = ["a", r"_$\bad{$", "c", "d"]
    X = pd.DataFrame(REALS, columns=names)
    fit = make_pipeline(StandardScaler(), GaussianMRF("exact")).fit(X)
    figure, axes = plt.subplots(1, 3)
    display = show(fit, X + np.array([0, 2, 0, 20]), ax=axes)
    assert display.figure_ is figure
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer := io.StringIO(), format="svg")
    assert f"Farthest off: {names[1]}" in buffer.getvalue()


def test_one_constant_column_draws():
    display = GoodnessOfFitDisplay(np.ones((5, 1)), np.ones((9, 1))).plot()
    assert display.correlations_.empty


def test_what_cannot_be_compared_is_refused():
    with pytest.raises(NotFittedError):
        show(GaussianMRF(), REALS)
    with pytest.raises(TypeError, match="got StandardScaler"):
        show(StandardScaler().fit(REALS), REALS)
    with pytest.raises(ValueError, match="same columns"):
        GoodnessOfFitDisplay(REALS, REALS[:, :2])
    with pytest.raises(ValueError, match="no observed cell"):
        GoodnessOfFitDisplay(REALS * np.nan, REALS).plot()
