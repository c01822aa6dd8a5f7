"""A paragraph for the methods section of a paper."""

import re
from typing import Any

import numpy as np
from sklearn import config_context

from ..estimators import (
    account_of,
    counted,
    is_pipeline,
    is_search,
    joined,
    library_version,
    unwrap,
    weighted_graph,
)
from ..models import Network
from ._bootstrap import BootstrapResult
from ._compare import ComparisonResult
from ._stability import StabilityResult

# How Python writes a function or a plain object, of which only the name says anything.
_BY_ADDRESS = re.compile(r"<(?:function )?(?:\S*\.)?([^\s.]+)(?: object)? at 0x\w+>")


def _searches(fitted: Any) -> list[Any]:
    """Return the searches on the way to a final estimator, the outermost first."""
    if is_search(fitted):
        return [fitted, *_searches(fitted.best_estimator_)]
    if is_pipeline(fitted):
        return [search for _, step in fitted.steps for search in _searches(step)]
    return []


def _shown(value: Any) -> str:
    """Return an option's value if it is short, and else what it is."""
    if isinstance(value, float | np.floating):
        return f"{value:g}"
    if value is None or np.isscalar(value):
        return str(value)
    if hasattr(value, "get_params"):
        return type(value).__name__
    return f"one {type(value).__name__} of several"


def _step_account(step: Any) -> str:
    """Return a step's name, with those of its options that are not the defaults."""
    if not hasattr(step, "get_params"):
        return type(step).__name__
    with config_context(print_changed_only=True):
        text = " ".join(repr(step).split())
    return _BY_ADDRESS.sub(r"\1", text).removesuffix("()")


def _search_account(search: Any) -> str:
    chosen = [
        f"{name.rpartition('__')[2]} = {_shown(value)}"
        for name, value in search.best_params_.items()
    ]
    return (
        f"A cross-validated search ({type(search).__name__}, with"
        f" {counted(search.n_splits_, 'split')}) chose"
        f" {joined(chosen or ['the settings'])}."
    )


def _edges_account(network: Network, has_hidden: bool) -> str:
    n_nodes = len(network.labels) - len(network.derived)
    subject = "The network"
    if network.derived:
        subject = "Without what was set aside, the network"
    n_edges = len(network.weights)
    if n_edges == 0:
        return f"{subject} has {counted(n_nodes, 'node')} and no edges."
    pairs = counted(n_nodes * (n_nodes - 1) // 2, "pair")
    # Units within a layer are never linked, so their pairs would mislead.
    among = "" if has_hidden else f" among its {pairs}"
    n_negative = np.count_nonzero(network.weights < 0)
    negative = f", {n_negative} of them negative" if n_negative else ""
    n_unsigned = int(np.sum(~network.has_sign(network.edges)))
    unsigned = (
        f" An edge to a nominal variable has a size and no sign, which applies to"
        f" {counted(n_unsigned, 'edge')}."
    )
    meaning = network.meaning.lower()
    weights = "" if meaning == "weight" else f" Each edge's weight is a {meaning}."
    return (
        f"{subject} has {counted(n_nodes, 'node')}, and {counted(n_edges, 'edge')}"
        f"{among}{negative}.{weights}{unsigned if n_unsigned else ''}"
    )


def _network_account(network: Network, has_hidden: bool) -> list[str]:
    """Count the edges that were found apart from those that are arithmetic."""
    found = network.without_arithmetic()
    sentences = [_edges_account(found, has_hidden)]
    if network.derived:
        edges = counted(len(network.edges) - len(found.edges), "further edge")
        sentences.append(
            f"The arithmetic of what was set aside accounts for {edges}, which"
            " the measures of centrality leave out."
        )
    return sentences


def describe(estimator: Any) -> str:
    """Return a paragraph for a paper's methods section, on how a network was fitted.

    It gives the sample, the treatment of gaps and weights, the method and its settings,
    the number of edges and the version of this library. It describes the fit as it was
    made, whatever options were set since.

    Parameters
    ----------
    estimator : fitted estimator, pipeline or search, model, or result
        A model has no record of its origin, so only its network is described. The
        earlier steps of a pipeline are named with the options that they have now,
        where those are not the defaults. For the result of :func:`bootstrap`,
        :func:`stability` or :func:`compare`, the paragraph is on the resampling and
        the tests, and can follow that of the fit.

    Returns
    -------
    str

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_mrf import GaussianMRF, network
    >>> network.describe(GaussianMRF().fit(load_wine().data)).split(". ")[0]
    'A Gaussian graphical model of 13 variables was estimated from 178 cases'
    """
    if isinstance(estimator, BootstrapResult | StabilityResult | ComparisonResult):
        return " ".join(estimator._account())
    network = weighted_graph(estimator)
    steps, final = unwrap(estimator)
    sentences = []
    if steps:
        names = ", then ".join(map(_step_account, steps))
        sentences.append(f"The data were first transformed by {names}.")
    version = library_version()
    if hasattr(final, "_account"):
        method, version = account_of(final)
        sentences += method
    sentences += map(_search_account, _searches(estimator))
    model = getattr(final, "model_", final)
    sentences += _network_account(network, model._n_visible < model.n_nodes)
    sentences.append(f"The analysis used sklearn-mrf {version}.")
    return " ".join(sentences)
