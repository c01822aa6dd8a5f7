"""The study counts a learner's ConvergenceWarnings, and passes on the rest."""

import time
import warnings
from contextlib import ExitStack
from warnings import warn

import joblib
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from sklearn_mrf import GaussianMRF, bias_variance_study

from ..helpers import reference_model

N_DATASETS = 12


class Learner:
    """Calls ``act`` on the data, between pauses in which other threads run."""

    def __init__(self, act):
        self.act = act

    def fit(self, X):
        time.sleep(0.002)
        self.act(X)
        time.sleep(0.002)
        self.model_ = reference_model()


def always(X):
    warnings.warn("not there yet", ConvergenceWarning, stacklevel=1)


def sometimes(X):
    if X[0, 0]:
        warnings.warn(ConvergenceWarning("not there yet"), stacklevel=1)


def fails_sometimes(X):
    if X[0, 0]:
        raise RuntimeError("the first cell is on")


def inside(X):
    LogisticRegression(max_iter=1).fit(X[:, 1:], X[:, 0])


def other(X):
    warnings.warn("mind the gap", FutureWarning, stacklevel=1)


def run(*acts):
    entrants = {act.__name__: Learner(act) for act in acts}
    return bias_variance_study(
        reference_model(), entrants, 200, n_datasets=N_DATASETS, random_state=0
    ).summary


@pytest.fixture(scope="module", params=["sequential", "loky", "threading", "dask"])
def backend(request):
    with ExitStack() as stack:
        if request.param == "dask":
            distributed = pytest.importorskip("distributed", reason="needs the extra")
            cluster = distributed.LocalCluster(
                n_workers=1,
                threads_per_worker=3,
                host="127.0.0.1",
                dashboard_address=None,
            )
            stack.enter_context(cluster)
            stack.enter_context(distributed.Client(cluster))
        yield request.param


@pytest.mark.parametrize("action", ["ignore", "default", "once", "error"])
def test_every_convergence_warning_is_counted(backend, action):
    with pytest.warns(UserWarning, match="fits failed"):
        n_on = run(fails_sometimes)["n_failed"][0]
    assert 0 < n_on < N_DATASETS
    with joblib.parallel_config(backend, n_jobs=2), warnings.catch_warnings():
        warnings.simplefilter(action, ConvergenceWarning)
        summary = run(always, len, sometimes, inside)
    assert summary["n_unconverged"].tolist() == [N_DATASETS, 0, n_on, N_DATASETS]
    assert not summary["n_failed"].any()


def test_other_warnings_reach_the_caller(backend):
    with (
        joblib.parallel_config(backend, n_jobs=2),
        pytest.warns(FutureWarning, match="mind the gap") as shown,
    ):
        summary = run(other)
    assert summary["n_unconverged"][0] == 0
    assert shown.pop(FutureWarning).filename == __file__


def test_a_warning_from_code_that_workers_cannot_import_names_its_line(backend):
    def local(X):
        warnings.warn("mind the step", FutureWarning, stacklevel=1)

    with (
        joblib.parallel_config(backend, n_jobs=2),
        pytest.warns(FutureWarning, match="mind the step") as shown,
    ):
        run(local)
    warning = shown.pop(FutureWarning)
    assert warning.filename == __file__
    assert warning.lineno == local.__code__.co_firstlineno + 1


def test_a_warn_imported_by_name_is_counted_and_nothing_is_left_changed():
    def by_name(X):
        warn("not there yet", ConvergenceWarning, stacklevel=1)

    run(len)  # The first study imports statsmodels, which adds filters.
    before = (warnings.warn, warnings.showwarning, list(warnings.filters))
    assert run(by_name)["n_unconverged"][0] == N_DATASETS
    assert (warnings.warn, warnings.showwarning, warnings.filters) == before


def test_a_learners_own_filter_still_acts():
    def strict(X):
        with warnings.catch_warnings(action="error"):
            always(X)

    with pytest.warns(UserWarning, match="ConvergenceWarning: not there yet"):
        assert run(strict)["n_failed"][0] == N_DATASETS


def test_the_librarys_own_warnings_are_summed_up():
    def has_a_constant_column(X):
        GaussianMRF("exact").fit([[0, *row] for row in X.astype(float)])

    with pytest.warns(UserWarning, match=f"{N_DATASETS} fits gave a warning"):
        run(has_a_constant_column)
