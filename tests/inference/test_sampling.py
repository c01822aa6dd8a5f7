import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf import BinaryModel, datasets, graphs, inference

from .. import hard_cases
from ..helpers import (
    brute_force,
    brute_marginals,
    goodness_of_fit,
    random_evidence,
    random_model,
)

SAMPLERS = {"exact": None, "cftp": None, "gibbs": 60, "wolff": 30}


@pytest.mark.parametrize("method", SAMPLERS)
@pytest.mark.parametrize("attractive", [False, True])
@pytest.mark.parametrize("share", [0, 0.3])
def test_samples_fit_the_distribution(method, attractive, share):
    model, evidence = (
        random_model(4, scale=2, attractive=attractive),
        random_evidence(2, 7, share),
    )
    samples = inference.sample(
        model,
        20_000,
        evidence,
        method=method,
        n_sweeps=SAMPLERS[method],
        random_state=0,
    )
    assert samples.dtype == np.float64
    assert goodness_of_fit(samples, model, evidence) > 1e-3


def test_the_fit_test_can_fail():
    model = random_model(4, scale=2)
    wrong = BinaryModel(0.9 * model.weights, model.biases)
    assert (
        goodness_of_fit(inference.sample(wrong, 20_000, random_state=0), model) < 1e-6
    )


def test_wolff_is_not_periodic_on_free_spins():
    model = BinaryModel(np.zeros((3, 3)), np.zeros(3))
    states = inference.trace(model, 4000, method="wolff", random_state=0)[0, ::10]
    assert goodness_of_fit(states, model) > 1e-3


def test_two_layer_samples_fit():
    for shape in ((2, 5), (5, 2)):
        model = datasets.make_bipartite_model(
            *shape, 2, attractive=False, random_state=0
        )
        assert (
            goodness_of_fit(
                inference.sample(model, 20_000, random_state=0), model.to_binary()
            )
            > 1e-3
        )


def test_cftp_is_unbiased_where_chains_meet_slowly():
    model = BinaryModel.from_spins(0.55 * graphs.complete(4), [0.1, 0, 0, -0.3])
    assert (
        goodness_of_fit(
            inference.sample(model, 50_000, method="cftp", random_state=0), model
        )
        > 1e-3
    )


@pytest.mark.parametrize("method", SAMPLERS)
def test_threads_do_not_change_samples(method):
    model = datasets.make_grid_model(5, 5, random_state=0)
    one, two, other = (
        inference.sample(
            model,
            301,
            method=method,
            n_sweeps=SAMPLERS[method],
            random_state=seed,
            n_jobs=n,
            dtype=np.uint8,
        )
        for seed, n in ((0, 1), (0, 2), (1, 1))
    )
    assert (one == two).all()
    assert (one != other).any()
    assert inference.sample(model, 0, method=method).shape == (0, 25)


@pytest.mark.parametrize("method", ["gibbs", "wolff"])
def test_marginals_lie_within_their_standard_errors(method):
    model, evidence = random_model(0, p=12, scale=1.5), random_evidence(0, 12)
    result = inference.marginals(model, evidence, method=method, random_state=0)
    nodes, edges = brute_marginals(model, evidence)
    free = np.isnan(evidence)
    scores = (result.nodes - nodes)[free] / result.stderr[free]
    assert (result.kind, result.converged) == ("estimate", True)
    assert np.abs(scores).max() < 4
    assert scores.std() > 0.3
    assert_allclose(result.edges, edges, atol=0.02)
    assert_allclose(result.r_hat, 1, atol=0.02)


def test_chains_that_cannot_mix_say_so():
    model = BinaryModel(*hard_cases.strong_couplings()[:2])
    with pytest.warns(ConvergenceWarning, match="R-hat"):
        assert not inference.marginals(model, method="gibbs", random_state=0).converged
    for n_samples in (1, 500):
        with pytest.warns(ConvergenceWarning, match="not mixed"):
            inference.sample(model, n_samples, method="gibbs", random_state=0)
    with pytest.raises(RuntimeError, match="did not coalesce"):
        inference.sample(model, 10, method="cftp", random_state=0)


def test_wolff_crosses_between_modes():
    W, _, _, means = hard_cases.strong_couplings()
    model = BinaryModel.from_spins(W / 4, np.r_[np.log(0.7 / 0.3) / 2, np.zeros(11)])
    assert_allclose(
        inference.marginals(model, method="wolff", random_state=0).nodes,
        means,
        atol=0.02,
    )


def test_auto_samples_a_wide_model_perfectly():
    model = datasets.make_random_edges_model(7, 7, 1, random_state=0)
    auto, cftp = (
        inference.sample(model, 50, method=m, random_state=0) for m in ("auto", "cftp")
    )
    assert (auto == cftp).all()


def test_ais_standard_errors_are_calibrated():
    scores = []
    for seed in range(40):
        model, evidence = (
            random_model(seed, 12, scale=2),
            random_evidence(seed, 12, 0.2),
        )
        result = inference.log_partition(
            model, evidence, method="ais", random_state=seed
        )
        scores.append((result.value - brute_force(model, evidence)[2]) / result.stderr)
    assert result.kind == "estimate"
    assert abs(np.mean(scores)) < 0.5
    assert 0.7 < np.std(scores) < 1.4


@pytest.mark.parametrize("seed", range(8))
def test_ais_finds_both_of_two_far_modes(seed):
    W, b, log_z, _ = hard_cases.strong_couplings()
    result = inference.log_partition(BinaryModel(W, b), method="ais", random_state=seed)
    assert abs(result.value - log_z) < 4 * result.stderr


def test_poor_ais_warns():
    model = datasets.make_grid_model(30, 30, 4, random_state=0)
    with pytest.warns(ConvergenceWarning, match="effective runs"):
        assert not inference.log_partition(model, n_sweeps=3, random_state=0).converged
