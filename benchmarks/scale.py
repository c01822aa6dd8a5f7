"""Time and peak memory as problems grow: ``python -m benchmarks.scale [word ...]``.

Each case runs in a fresh process, with default settings. Words select cases by name.
"""

import multiprocessing
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
from scipy import sparse

import sklearn_mrf as mrf
from sklearn_mrf import datasets, graphs, inference


def binary_rows(n, p):
    graph = graphs.grid(
        max(p // 100, 10) if p > 1000 else 10, 100 if p > 1000 else p // 10
    )
    model = datasets.make_binary_model(graph, random_state=0)
    return (
        inference.sample(model, n, method="gibbs", n_sweeps=50, random_state=0),
        graph,
    )


def gaussian_rows(n, p):
    model = datasets.make_gaussian_model(
        nx.gnm_random_graph(p, 2 * p, 0), random_state=0
    )
    return inference.sample(model, n, random_state=0)


def boltzmann(n, p):
    X, graph = binary_rows(n, p)
    return lambda: mrf.BoltzmannMachine(graph=graph).fit(X)


def on_a_chain(kind, n, p):
    graph = graphs.grid(1, p)
    model = datasets.make_binary_model(graph, random_state=0)
    X = sparse.csr_array(inference.sample(model, n, dtype=np.uint8, random_state=0))
    return lambda: kind(graph=graph).fit(X).score(X)


def on_binary_rows(estimator, n, p):
    X, _ = binary_rows(n, p)
    return lambda: estimator.fit(X, np.arange(n) % 2)


def gaussian(n, p):
    X = gaussian_rows(n, p)
    return lambda: mrf.GaussianMRF().fit(X)


def harmonic(n, p):
    X = gaussian_rows(n, p)
    y = np.where(np.arange(n) % 20, -1, X[:, 0] > 0)
    return lambda: mrf.HarmonicClassifier().fit(X, y)


def lattice_evidence():
    rng = np.random.default_rng(0)
    return np.where(rng.random(10**6) < 0.001, rng.integers(2, size=10**6), np.nan)


def image(call, method):
    row, column = np.indices((1000, 1000))
    noise = np.random.default_rng(0).normal(size=row.shape)
    model = datasets.segmentation_model(
        np.sin(row / 40) * np.sin(column / 60) + noise, 0.5
    )
    evidence = lattice_evidence() if method == "harmonic" else None
    return lambda: call(model, evidence, method=method)


def gaussian_lattice():
    model = mrf.GaussianModel(sparse.csgraph.laplacian(1.0 * graphs.grid(1000, 1000)))
    evidence = lattice_evidence()
    return lambda: inference.marginals(model, evidence)


ESTIMATORS = {
    "BoltzmannMachine, grid": (boltzmann, 10_000, 100),
    "IsingStructure": (partial(on_binary_rows, mrf.IsingStructure()), 10_000, 100),
    "GaussianMRF": (gaussian, 1000, 500),
    "RestrictedBoltzmannMachine": (
        partial(on_binary_rows, mrf.RestrictedBoltzmannMachine()),
        10_000,
        100,
    ),
    "MRFClassifier, complete graph": (
        partial(on_binary_rows, mrf.MRFClassifier(mrf.BoltzmannMachine())),
        10_000,
        50,
    ),
    "HarmonicClassifier": (harmonic, 10_000, 20),
}
CASES = {
    f"{name}, {n * a} x {p * b}": partial(prepare, n * a, p * b)
    for name, (prepare, n, p) in ESTIMATORS.items()
    for a, b in ((1, 1), (10, 1), (1, 10))
} | {
    "BoltzmannMachine, 100x100 grid, 10000 x 10000": partial(boltzmann, 10_000, 10_000),
    **{
        f"{kind.__name__}, chain, 1000 x 20000": partial(on_a_chain, kind, 1000, 20_000)
        for kind in (mrf.BoltzmannMachine, mrf.IsingStructure)
    },
    "GaussianMRF, 5000 x 1000": partial(gaussian, 5000, 1000),
    "1000x1000 grid, gibbs": partial(image, inference.marginals, "gibbs"),
    "1000x1000 grid, bp": partial(image, inference.marginals, "bp"),
    "1000x1000 grid, harmonic": partial(image, inference.marginals, "harmonic"),
    "1000x1000 grid, graph-cut": partial(image, inference.map_state, "graph-cut"),
    "1000x1000 grid, Gaussian mean": gaussian_lattice,
}


def mebibytes(field):
    return (
        int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])
        / 1024
    )


def measure(name):
    """Return the seconds, and the memory before and at the peak (Linux only)."""
    job = CASES[name]()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = mebibytes("VmRSS"), time.perf_counter()
    job()
    return time.perf_counter() - start, before, mebibytes("VmHWM")


def main(words):
    print(
        f"{'case, rows x columns':<52}{'seconds':>9}{'added MiB':>11}{'peak MiB':>10}"
    )
    for name in CASES:
        if not words or any(word in name for word in words):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, before, peak = pool.submit(measure, name).result()
            print(
                f"{name:<52}{seconds:>9.3g}{peak - before:>11.0f}{peak:>10.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
