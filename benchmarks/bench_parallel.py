"""Two threads or workers against one, in wall-clock time."""

import time
from collections.abc import Iterator

import numpy as np

from sklearn_mrf import GaussianMRF, IsingStructure, network, study

from . import data, workloads
from .report import Row


def compare(name, job, target):
    """``job(n_jobs)`` returns an array, which must not depend on ``n_jobs``."""
    seconds, answers = [], []
    for n_jobs in (2, 1):
        start = time.perf_counter()
        answers.append(job(n_jobs))
        seconds.append(time.perf_counter() - start)
    agrees = np.array_equal(*answers)
    return Row(f"{name}, 2 jobs", seconds[0], "ours, 1 job", seconds[1], target, agrees)


def resampling(estimator, X):
    options = {"random_state": 0, "verbose": 0}
    return lambda n_jobs: network.bootstrap(
        estimator, X, n_jobs=n_jobs, **options
    ).samples.toarray()


def rows() -> Iterator[Row]:
    X, _ = workloads.elasso_data(400)
    yield compare(
        "eLasso, 400 nodes",
        lambda n: IsingStructure(calibrate=False, n_jobs=n).fit(X).weights_,
        1.7,
    )
    yield compare(
        "FO-grid-N",
        lambda n: study.run_experiment(
            "FO-grid-N", n_datasets=25, n_jobs=n, random_state=0
        ).summary["mse"],
        1.7,
    )
    for stem, estimator in (
        ("binary/ability", IsingStructure()),
        ("continuous/bfi", GaussianMRF()),
    ):
        if (table := data.read(stem)) is not None:
            name = stem.partition("/")[2]
            yield compare(
                f"1000 resamples, {name}", resampling(estimator, table.dropna()), 1.7
            )
