"""The options of the study functions."""

from functools import partial

import numpy as np
import pytest

from sklearn_mrf import BoltzmannMachine, datasets, study

TRUTH = datasets.make_grid_model(1, 3, random_state=0)
EXPERIMENT = study.Experiment(lambda random_state: TRUTH, "n_samples", [300], ["pmm"])

both_runners = pytest.mark.parametrize(
    "run",
    [
        partial(study.bias_variance_study, TRUTH, ["pmm"], 300),
        partial(study.run_experiment, EXPERIMENT),
    ],
    ids=["bias_variance_study", "run_experiment"],
)


def test_the_variance_falls_with_n_samples():
    result = study.bias_variance_study(
        TRUTH, ["pmm"], [200, 3200], n_datasets=30, random_state=0
    )
    small, large = result.summary["variance"]
    assert small / large == pytest.approx(16, rel=0.4)


@both_runners
def test_n_datasets_and_random_state_decide_the_data(run):
    def estimates(n_datasets, seed):
        result = run(n_datasets=n_datasets, random_state=seed)
        return result.estimates["pmm", 300].to_numpy()

    assert len(estimates(5, 1)) == 5
    assert np.array_equal(estimates(3, 1), estimates(5, 1)[:3])
    assert (estimates(3, 1) != estimates(3, 2)).any()


@both_runners
@pytest.mark.parametrize("verbose", [0, 1])
def test_verbose_shows_a_progress_bar(run, verbose, capsys):
    run(n_datasets=3, random_state=0, verbose=verbose)
    assert ("100%" in capsys.readouterr().err) == bool(verbose)


@both_runners
def test_memory_returns_the_first_runs_fits(run, tmp_path):
    """Only a stored fit can repeat its running time to the last digit."""
    first, second = (
        run(n_datasets=3, random_state=0, memory=tmp_path).summary["fit_time"][0]
        for _ in range(2)
    )
    assert any(tmp_path.iterdir())
    assert first == second


def test_values_and_estimators_replace_the_experiments_own():
    model = partial(datasets.make_grid_model, 1, 3)
    experiment = study.Experiment(model, "d", [1], ["pmm"], n_samples=500)
    result = study.run_experiment(
        experiment,
        estimators={"flat": BoltzmannMachine(method="pmm", l2=1e9)},
        values=[0.01, 2],
        n_datasets=3,
        random_state=0,
    )
    assert set(result.estimates) == {("flat", 0.01), ("flat", 2)}
    largest = result.parameters["truth"].abs().groupby(result.parameters["d"]).max()
    assert largest[0.01] <= 0.01 < largest[2] <= 2
    assert result.parameters["mean"].abs().max() < 1e-3


@pytest.mark.parametrize("n_samples", [3200, lambda truth: 800 * (truth.n_nodes + 1)])
def test_an_experiments_n_samples_sets_the_yardstick(n_samples):
    def yardstick(size):
        experiment = study.Experiment(
            lambda d, random_state: TRUTH, "d", [1], ["pmm"], size
        )
        result = study.run_experiment(experiment, n_datasets=3, random_state=0)
        return result.summary["cramer_rao"][0]

    assert yardstick(200) == pytest.approx(16 * yardstick(n_samples))


def test_the_surface_covers_its_biases_and_averages_n_samples_rows():
    def surface(n_samples, seed=0):
        return study.pseudo_likelihood_surface(
            [-1, 0, 2], n_samples=n_samples, random_state=seed
        )

    assert list(surface(10).index) == list(surface(10).columns) == [-1, 0, 2]
    assert surface(10).equals(surface(10))
    assert not surface(10).equals(surface(10, seed=1))
    limit = surface(100_000).to_numpy()
    few, many = (np.abs(surface(n).to_numpy() - limit).max() for n in (3, 10_000))
    assert few > 3 * many
