"""Glasso against glassoFast, eLasso against glmnet, the search against qgraph."""

import warnings
from collections.abc import Iterator

import numpy as np

import sklearn_mrf as mrf
from sklearn_mrf import GaussianMRF, IsingStructure, inference, learning

from . import data, ordinary, peers, workloads
from .peers import timed
from .released import against_release
from .report import Row

KKT = 1e-4
#: Two greedy searches end in different local optima, which share this many edges.
SHARED_EDGES = 0.85


def glasso(name, X, alphas, threshold, target):
    """``threshold`` is glassoFast's loosest that reaches the same KKT residual."""
    S, alphas = X.T @ X / len(X), np.atleast_1d(alphas)
    if len(alphas) == 1:
        seconds, fits = timed(lambda: [learning.graphical_lasso(S, alphas[0], tol=KKT)])
    else:
        seconds, fits = timed(lambda: learning.graphical_lasso_path(S, alphas, tol=KKT))
    ours, peer = [fit.precision for fit in fits], None
    agrees = all(
        workloads.kkt_violation(S, K, a) <= KKT
        for K, a in zip(ours, alphas, strict=True)
    )
    if peers.has_r_package("glassoFast"):
        peer, theirs = peers.glassofast(S, alphas, threshold)
        for alpha, *pair in zip(alphas, ours, theirs, strict=True):
            objectives = [workloads.glasso_objective(S, K, alpha) for K in pair]
            agrees &= np.isclose(*objectives, rtol=1e-5)
    return Row(f"Graphical lasso, {name}", seconds, "glassoFast", peer, target, agrees)


def strong_chain():
    """Edges of no size come and go with a solver's tolerance, so they do not count."""
    X = ordinary.autoregressive(500, 200, 0.99)

    def partial_correlations():
        # EBIC chooses the end of its path here, and says so.
        with warnings.catch_warnings(action="ignore"):
            return mrf.GaussianMRF(alpha="ebic").fit(X).partial_correlation_

    def same_graph(ours, theirs):
        disputed = (ours != 0) != (theirs != 0)
        gap = np.abs(ours - theirs).max()
        return disputed.sum() <= 0.005 * np.count_nonzero(theirs) and gap < 1e-3

    return against_release(
        "EBIC, chain with correlation 0.99",
        partial_correlations,
        3,
        same_graph,
    )


def elasso(p):
    X, truth = workloads.elasso_data(p)
    learner = IsingStructure(alpha="ebic", calibrate=False)
    seconds, _ = timed(lambda: learner.fit(X))
    ours, peer = learner.adjacency_, None
    agrees = ours[truth.nonzero()].all()
    if peers.has_r_package("glmnet"):
        peer, slopes = peers.glmnet_elasso(X, tuned=True)
        theirs = (slopes != 0) & (slopes.T != 0)
        agrees &= (ours != theirs).sum() <= 0.01 * theirs.sum()
    yield Row(f"eLasso, {p} nodes", seconds, "glmnet, tuned", peer, 4, agrees)
    seconds, fit = timed(lambda: IsingStructure(alpha="ebic", random_state=0).fit(X))
    means = inference.marginals(fit.model_, random_state=0).nodes
    agrees &= np.abs(means - X.mean(axis=0)).max() < 0.02
    yield Row(
        f"eLasso, {p} nodes, calibrated", seconds, "glmnet, tuned", peer, None, agrees
    )


def graph_search():
    """Both search for an unshrunken fit, so they should find nearly the same edges."""
    if (bfi := data.read("continuous/bfi")) is None:
        return
    X = bfi.dropna()
    seconds, fit = timed(lambda: GaussianMRF().fit(X))
    peer = None
    agrees = True
    if peers.has_r_package("qgraph"):
        peer, theirs = peers.ggm_mod_select(X.corr().to_numpy(), len(X))
        shared = fit.adjacency_ & (theirs != 0)
        agrees = shared.sum() >= SHARED_EDGES * np.count_nonzero(theirs)
    yield Row("Graph search, bfi", seconds, "ggmModSelect", peer, 100, agrees)


def rows() -> Iterator[Row]:
    yield glasso("chain", *workloads.gaussian_data("chain"), 2e-3, 4)
    yield glasso("random", *workloads.gaussian_data("random"), 5e-4, 4)
    yield glasso("factor", *workloads.gaussian_data("factor"), 5e-6, 6)
    yield glasso("path of 20", *workloads.gaussian_path_data(), 5e-4, 4)
    yield strong_chain()
    yield from graph_search()
    yield from elasso(100)
    yield from elasso(400)
