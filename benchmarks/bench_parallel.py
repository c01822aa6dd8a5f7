"""Two threads or workers against one, in wall-clock time."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

from sklearn_mrf import (
    BoltzmannMachine,
    GaussianMRF,
    IsingStructure,
    datasets,
    inference,
    network,
    study,
)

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


def node_means(model, n_jobs, **options):
    return inference.marginals(model, n_jobs=n_jobs, **options).nodes


def log_z(model, n_jobs, **options):
    return inference.log_partition(model, n_jobs=n_jobs, **options).value


def samples(model, n_samples, n_jobs, **options):
    return inference.sample(model, n_samples, n_jobs=n_jobs, random_state=0, **options)


def contrastive_fit(X, n_jobs):
    machine = BoltzmannMachine("cd", k=5, max_iter=2000, n_jobs=n_jobs, random_state=0)
    return machine.fit(X).model_.edge_weights


def kernel_jobs():
    """Return a job for each kernel that shares its loops among threads."""
    small = datasets.make_grid_model(10, 10, random_state=0)
    wide = datasets.make_grid_model(19, 19, random_state=0)
    large = datasets.make_grid_model(100, 100, random_state=0)
    chains = {"n_chains": 64, "random_state": 0}
    X = inference.sample(small, 2000, random_state=0)
    return {
        "Gibbs, 100 x 100": partial(
            node_means, large, method="gibbs", n_sweeps=1000, **chains
        ),
        "AIS, 19 x 19": partial(log_z, wide, method="ais", n_sweeps=20_000, **chains),
        "CFTP, 19 x 19": partial(samples, wide, 20_000, method="cftp"),
        "Wolff, 19 x 19": partial(
            node_means, wide, method="wolff", n_sweeps=500, **chains
        ),
        "Junction tree, 19 x 19": partial(node_means, wide, method="exact"),
        "Exact samples, 10 x 10": partial(samples, small, 10**6, method="exact"),
        "TRW, 100 x 100": partial(
            node_means, large, method="trw", max_iter=2000, tol=0
        ),
        "BP, 100 x 100": partial(node_means, large, method="bp", max_iter=5000, tol=0),
        "CD-5, 100 nodes": partial(contrastive_fit, X),
    }


def rows() -> Iterator[Row]:
    for name, job in kernel_jobs().items():
        job(1)  # A model keeps its arcs and its junction tree from the first call.
        yield compare(name, job, None)
    X, _ = workloads.elasso_data(400)
    yield compare(
        "eLasso, 400 nodes",
        lambda n: (
            IsingStructure("l1-logistic", calibrate=False, n_jobs=n).fit(X).weights_
        ),
        1.7,
    )
    yield compare(
        "FO-grid-N",
        lambda n: study.run_experiment(
            "FO-grid-N",
            estimators=["exact", "pl", "cd", "pmm"],
            n_datasets=25,
            n_jobs=n,
            random_state=0,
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
