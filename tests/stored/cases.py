"""Seeded calls of every estimator and method, whose answers are stored in fits.npz.

They show that a change left results alone; other tests show that the results are right.
After a change that is meant to move some, store those again by name:
``python -m tests.stored.cases 'BoltzmannMachine-cd*'``.
"""

import sys
import warnings
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import clone

from sklearn_mrf import (
    BinaryModel,
    BoltzmannMachine,
    GaussianMRF,
    HarmonicClassifier,
    IsingStructure,
    MixedMRF,
    MRFClassifier,
    RestrictedBoltzmannMachine,
    bias_variance_study,
    datasets,
    graphs,
    inference,
    learning,
    network,
)

from ..helpers import with_gaps
from ..inference.mixed_oracle import random_model as random_mixed_model

FILE = Path(__file__).with_name("fits.npz")
ATTRIBUTES = [
    "weights_",
    "biases_",
    "intercepts_",
    "alpha_",
    "path_",
    "precision_",
    "covariance_",
    "location_",
    "deviance_",
    "degrees_of_freedom_",
    "components_",
    "intercept_visible_",
    "intercept_hidden_",
    "learning_rate_",
    "constant_columns_",
]
N_ROWS = 400
N_PREDICTED = 12

GRID = datasets.make_grid_model(2, 4, d=2, random_state=0)
ATTRACTIVE = BinaryModel.from_spins(0.3 * graphs.grid(2, 4), np.linspace(-0.3, 0.3, 8))
LAYERS = datasets.make_bipartite_model(5, 3, d=1, random_state=0)
NORMAL = datasets.make_gaussian_model(graphs.grid(2, 4), random_state=0)
BITS = inference.sample(GRID, N_ROWS, random_state=0)
REALS = inference.sample(NORMAL, N_ROWS, random_state=0) * np.arange(1, 9) + 3
COUNTS = np.random.default_rng(0).integers(4, size=N_ROWS)


def forms(X):
    """Return the table as it is, with gaps, with weights and with a constant column."""
    constant = X.copy()
    constant[:, 2] = 1
    return {
        "plain": (X, None),
        "gaps": (with_gaps(X, 0.1), None),
        "weights": (X, COUNTS),
        "constant": (constant, None),
    }


def describe(fitted, X):
    answers = {name: getattr(fitted, name, None) for name in ATTRIBUTES}
    rows = with_gaps(X[:N_PREDICTED], 0.2, seed=1)
    answers["score_samples"] = fitted.score_samples(rows)
    answers["pseudo_log_likelihood"] = fitted.pseudo_log_likelihood(rows)
    answers["transform"] = fitted.transform(rows)
    return answers


def density(estimator, X, weights=None):
    fitted = clone(estimator).set_params(random_state=0)
    return describe(fitted.fit(X, sample_weight=weights), X)


def summary(estimator, X):
    return {"table": clone(estimator).fit(X).summary(X)}


def warm_start(method):
    machine = BoltzmannMachine(method, warm_start=True, max_iter=8, random_state=0)
    return describe(machine.fit(BITS[:200]).fit(BITS), BITS)


def published(estimator):
    covariance = np.cov(REALS.T)
    return describe(clone(estimator).fit_covariance(covariance, N_ROWS), REALS)


def stream(method):
    rbm = RestrictedBoltzmannMachine(3, method=method, random_state=0)
    for chunk in np.split(with_gaps(BITS, 0.05), 4):
        rbm.partial_fit(chunk)
    return describe(rbm, BITS) | {"gibbs": rbm.gibbs(BITS[:N_PREDICTED])}


def polychoric():
    """Return a fit of items with a gate and its follow-up, beside a measurement."""
    X = np.digitize(REALS, [3, 5, 8]).astype(float)
    X[:, 7] = REALS[:, 7]
    X[X[:, 4] == 0, 5] = np.nan
    fitted = GaussianMRF(correlation="polychoric").fit(X)
    return {
        "correlation_": fitted.correlation_,
        "precision_": fitted.precision_,
        "transform": fitted.transform(X[:N_PREDICTED]),
    }


def classifier(estimator, X):
    X = with_gaps(X, 0.05)
    fitted = MRFClassifier(estimator, calibrate=False, random_state=0)
    fitted.fit(X, COUNTS % 2, COUNTS + 1)
    return {"log_proba": fitted.predict_joint_log_proba(X[:N_PREDICTED])}


def harmonic():
    labels = np.where(np.arange(N_ROWS) < 20, COUNTS, -1)
    fitted = HarmonicClassifier().fit(REALS, labels)
    return {
        "proba": fitted.predict_proba(REALS[:N_PREDICTED] + 0.1),
        "query": fitted.next_query(),
    }


def resamples(estimator, X):
    options = {"random_state": 0, "verbose": 0}
    return {
        "edges": network.bootstrap(estimator, X, 5, **options).edges,
        "correlations": network.stability(estimator, X, 5, **options).correlations,
    }


def study(truth, methods):
    result = bias_variance_study(truth, methods, 500, n_datasets=3, random_state=0)
    return {"summary": result.summary[["bias", "variance", "cramer_rao", "recall"]]}


def question(function, model, *arguments, **options):
    answer = function(model, *arguments, random_state=0, **options)
    if isinstance(answer, np.ndarray | int):
        return {"answer": answer}
    names = ["value", "stderr", "nodes", "edges", "std", "r_hat", "converged"]
    return {name: getattr(answer, name, None) for name in names}


def functions():
    covariance = np.corrcoef(REALS.T)
    path = learning.graphical_lasso_path(covariance, [0.2, 0.05])
    return {
        "lasso": learning.graphical_lasso(covariance, 0.1).precision,
        "path": path[-1].precision,
    }


def binary_estimators():
    for method in ["exact", "pl", "cd", "bp", "pmm"]:
        max_iter = 200 if method == "cd" else None
        yield method, BoltzmannMachine(method, max_iter=max_iter)
    yield "auto", BoltzmannMachine()
    yield "mcmc", BoltzmannMachine("mcmc", max_iter=40)
    yield "pl-positive", BoltzmannMachine("pl", positive=True, l2=3)
    yield "exact-grid", BoltzmannMachine("exact", graph=graphs.grid(2, 4))
    for method in ["l1-logistic", "pl", "exact", "glasso"]:
        for alpha in ["ebic", "cv", 0.02]:
            yield f"{method}-{alpha}", IsingStructure(method, alpha=alpha, n_alphas=15)
    yield "l1-logistic-or", IsingStructure("l1-logistic", rule="or", calibrate=False)
    yield "chow-liu", IsingStructure("chow-liu")
    for method in ["pcd", "cd"]:
        yield method, RestrictedBoltzmannMachine(3, method=method, n_iter=6)
    for method in ["exact", "bp", "pl"]:
        # With a weak prior the loss is so flat that rounding picks the optimum.
        yield method, RestrictedBoltzmannMachine(2, method=method, n_iter=15, l2=2)
    # Without a step it trains in single precision, whose rounding varies with the BLAS.
    early = {"n_iter": 20, "early_stopping": True, "learning_rate": 0.1}
    yield "early", RestrictedBoltzmannMachine(3, **early)


def gaussian_estimators():
    for alpha in ["ebic", "cv", 0.05]:
        yield f"glasso-{alpha}", GaussianMRF("glasso", alpha=alpha, n_alphas=20)
    yield "glasso-units", GaussianMRF("glasso", alpha=0.5, standardize=False)
    yield "exact", GaussianMRF("exact")
    yield "exact-grid", GaussianMRF("exact", graph=graphs.grid(2, 4))


def estimator_cases():
    families = [(binary_estimators(), BITS), (gaussian_estimators(), REALS)]
    for estimators, X in families:
        for name, estimator in estimators:
            for form, table in forms(X).items():
                key = f"{type(estimator).__name__}-{name}-{form}"
                yield key, partial(density, estimator, *table)
    for method in ["exact", "pl"]:
        yield f"summary-{method}", partial(summary, BoltzmannMachine(method), BITS)
        yield f"warm-start-{method}", partial(warm_start, method)
    gaps = with_gaps(BITS[:, :4], 0.1)
    yield "summary-gaps", partial(summary, BoltzmannMachine("exact"), gaps)
    yield "published-glasso", partial(published, GaussianMRF("glasso"))
    yield "published-exact", partial(published, GaussianMRF("exact", graph=[(0, 1)]))
    for method in ["pcd", "cd"]:
        yield f"partial-fit-{method}", partial(stream, method)
    yield "polychoric", polychoric
    yield "harmonic", harmonic
    yield "functions", functions


def meta_cases():
    inner = {
        "boltzmann": (BoltzmannMachine("pl"), BITS + 1),
        "ising": (IsingStructure("l1-logistic", alpha="cv", n_alphas=8), BITS),
        "gaussian": (GaussianMRF("glasso", n_alphas=20), REALS),
    }
    for name, (estimator, X) in inner.items():
        yield f"classifier-{name}", partial(classifier, estimator, X)
        yield f"resamples-{name}", partial(resamples, estimator, X)
    rbm = RestrictedBoltzmannMachine(3, n_iter=3)
    yield "classifier-rbm", partial(classifier, rbm, BITS)
    yield "study-binary", partial(study, GRID, ["exact", "pl", "pmm"])
    yield "study-layers", partial(study, LAYERS, ["cd"])
    yield "study-gaussian", partial(study, NORMAL, ["exact", "glasso"])


def mixed_exact():
    model = random_mixed_model(np.random.default_rng(0), [3, 0, 2, 4, 0])
    return {
        "nodes": np.hstack(inference.marginals(model, {0: 1}).nodes),
        "samples": inference.sample(model, 5, {0: 1}, random_state=0),
    }


def mixed_fit(method, share):
    model = random_mixed_model(np.random.default_rng(0), [3, 0, 2, 4, 0])
    X = with_gaps(inference.sample(model, N_ROWS, random_state=0), share)
    kinds = {0: "nominal", 3: "ordinal"}
    return density(MixedMRF(method, kinds=kinds), X)


def mixed_cases():
    yield "MixedMRF-stepwise-gaps", partial(mixed_fit, "stepwise", 0.1)
    yield "MixedMRF-group-lasso-plain", partial(mixed_fit, "group-lasso", 0)


def inference_cases():
    yield "mixed-exact", mixed_exact
    bounds = ["bp", "trw", "mean-field"]
    calls = [
        (inference.log_partition, (), ["ais", *bounds, "logdet", "cardinality"]),
        (inference.marginals, (), ["gibbs", "wolff", *bounds, "harmonic"]),
        (inference.sample, (20,), ["cftp", "gibbs", "wolff"]),
        (inference.map_state, (), ["graph-cut", "anneal"]),
    ]
    evidence = {0: 1, 5: 0}
    for function, sizes, methods in calls:
        ask = partial(question, function)
        for method in ["exact", *methods]:
            call = partial(ask, ATTRACTIVE, *sizes, evidence, method=method)
            yield f"{function.__name__}-{method}", call
        yield f"{function.__name__}-layers", partial(ask, LAYERS, *sizes, evidence)
        yield f"{function.__name__}-gaussian", partial(ask, NORMAL, *sizes, evidence)
    for method in ["gibbs", "wolff"]:
        call = partial(question, inference.trace, GRID, 5, evidence, method=method)
        yield f"trace-{method}", call
    potts = datasets.segmentation_model(REALS[:3, :6].reshape(2, 3, 3) / 8, 0.7)
    ask = partial(question, inference.log_partition, potts)
    for method in ["ais", "bp"]:
        yield f"log_partition-levels-{method}", partial(ask, method=method)
    for method in ["harmonic", "samples"]:
        ask = partial(question, inference.next_query)
        yield f"next_query-{method}", partial(ask, ATTRACTIVE, evidence, method=method)


CASES = dict([*estimator_cases(), *meta_cases(), *mixed_cases(), *inference_cases()])


def answers_of(name):
    """Return a case's numbers as ``{"case/answer": array}``."""
    # Some runs are cut short to be quick, and would say so.
    with warnings.catch_warnings(action="ignore"):
        answers = CASES[name]()
    return {
        f"{name}/{key}": np.asarray(value, dtype=np.float64)
        for key, value in answers.items()
        if value is not None
    }


def store(patterns):
    """Store the cases whose names match a pattern, and keep the others as they are."""
    chosen = [name for name in CASES if any(fnmatch(name, p) for p in patterns)]
    kept = set(CASES) - set(chosen)
    old = dict(np.load(FILE)) if FILE.exists() else {}
    stored = {key: value for key, value in old.items() if key.split("/")[0] in kept}
    for name in chosen:
        stored |= answers_of(name)
    np.savez_compressed(FILE, **stored)


if __name__ == "__main__":
    store(sys.argv[1:])
