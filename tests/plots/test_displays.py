import io
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

from sklearn_mrf import (
    BinaryModel,
    BoltzmannMachine,
    GaussianMRF,
    IsingStructure,
    bias_variance_study,
    inference,
    network,
    plots,
    study,
)

from ..helpers import random_model, reference_model

NAMES = [r"$\bad{$", "a$1 to $2", "_private", "<b>&"]


@pytest.fixture(scope="module")
def X():
    return pd.DataFrame(
        inference.sample(reference_model(), 3000, random_state=0), columns=NAMES
    )


def svg(display):
    with plt.rc_context({"svg.fonttype": "none"}):
        display.figure_.savefig(buffer := io.StringIO(), format="svg")
    return buffer.getvalue()


def test_users_text_stays_text(X):
    fit = IsingStructure().fit(X)
    entrants = dict.fromkeys(NAMES, BoltzmannMachine())
    displays = [
        plots.NetworkDisplay.from_estimator(fit, groups=NAMES),
        plots.WeightMatrixDisplay.from_estimator(fit),
        plots.CentralityDisplay(network.centrality(fit)).plot(standardize=True),
        network.bootstrap(fit, X, 5, verbose=0).plot(),
        bias_variance_study(reference_model(), entrants, 200, n_datasets=3).plot(),
        bias_variance_study(
            reference_model(), entrants, [200, 300], n_datasets=3
        ).plot(),
    ]
    for text in map(svg, displays):
        assert all(name in text for name in [*NAMES[:3], "&lt;b&gt;&amp;"])


def test_edges_show_sign_and_size():
    lines = plots.NetworkDisplay.from_estimator(reference_model()).ax_.collections[0]
    assert (np.diff(lines.get_linewidths()) > 0).all()
    assert [dashes is not None for _, dashes in lines.get_linestyles()] == [
        False,
        True,
        False,
        False,
    ]


def test_a_layout_is_spread_out_and_reusable():
    first = plots.NetworkDisplay.from_estimator(random_model(0, 30, 0.08))
    assert pdist(list(first.layout_.values())).min() > 0.2
    assert (
        plots.NetworkDisplay.from_estimator(
            random_model(1, 30), layout=first.layout_
        ).layout_
        == first.layout_
    )
    with pytest.raises(ValueError, match="nothing for the node 30"):
        plots.NetworkDisplay.from_estimator(random_model(1, 31), layout=first.layout_)


@pytest.mark.parametrize("p", [1, 2, 5])
def test_an_empty_network_draws(p):
    model = BinaryModel(np.zeros((p, p)), np.zeros(p))
    assert len(plots.NetworkDisplay.from_estimator(model).ax_.texts) == p
    assert "<svg" in svg(plots.WeightMatrixDisplay.from_estimator(model))
    assert "<svg" in svg(
        plots.CentralityDisplay(network.centrality(model)).plot(standardize=True)
    )


@pytest.mark.parametrize(
    "estimator",
    [
        IsingStructure(alpha="ebic"),
        IsingStructure("pl"),
        GaussianMRF(alpha="ebic"),
        GaussianMRF(alpha="cv"),
    ],
)
def test_the_path_marks_the_selected_penalty(estimator, X):
    display = plots.PenaltyPathDisplay.from_estimator(estimator.fit(X))
    marks = [
        line.get_xdata()[0] for line in display.ax_[0].lines if line.get_marker() == "o"
    ]
    assert_allclose(marks, np.atleast_1d(estimator.alpha_))
    with pytest.raises(ValueError, match="no path"):
        plots.PenaltyPathDisplay.from_estimator(GaussianMRF(alpha=0.1).fit(X))


@pytest.mark.parametrize("estimator", [IsingStructure(), GaussianMRF()])
def test_the_path_of_a_search_ends_at_its_graph(estimator, X):
    display = plots.PenaltyPathDisplay.from_estimator(estimator.fit(X))
    steps, mark = display.ax_[1].lines
    assert steps.get_xydata()[0].tolist() == [0, 0]
    last = [len(estimator.path_) - 1, estimator.adjacency_.sum() / 2]
    assert mark.get_xydata().tolist() == [last]
    assert display.ax_[1].get_xscale() == "linear"
    assert "<svg" in svg(display)


def test_given_axes_are_used(X):
    figure, axes = plt.subplots(1, 2)
    stability = network.stability(IsingStructure(), X, 10, verbose=0).plot(ax=axes[0])
    surface = plots.SurfaceDisplay(study.pseudo_likelihood_surface([-1, 0, 1])).plot(
        axes[1]
    )
    assert stability.figure_ is surface.figure_ is figure
    assert len(axes[0].collections) == stability.correlations.shape[1] - 1
    assert plt.get_fignums() == [figure.number]


def test_importing_does_not_load_matplotlib():
    code = "import sys, sklearn_mrf; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.filterwarnings("error")
def test_whole_questions_as_names_leave_room_for_the_data(X):
    X = X.set_axis(
        [
            f"How often in the last two weeks have you been bothered by problem {k}"
            for k in range(4)
        ],
        axis=1,
    )
    fit = IsingStructure().fit(X)
    for display in (
        plots.WeightMatrixDisplay.from_estimator(fit),
        plots.CentralityDisplay(network.centrality(fit)).plot(),
        network.bootstrap(fit, X, 5, verbose=0).plot(),
    ):
        display.figure_.canvas.draw()
        assert np.ravel(display.ax_)[0].bbox.width / display.figure_.dpi > 1.5
