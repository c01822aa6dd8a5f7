"""Independent samples, and the paths of Markov chains."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from .._utils.options import call_with, check_choice, check_number
from .._utils.types import Evidence, Seed
from ..models import BinaryModel, BipartiteModel, GaussianModel
from ._binary._cftp import cftp_sample, coalesces
from ._binary._gibbs import GibbsChains
from ._binary._junction_tree import MAX_MEMORY, exact_sample
from ._binary._layers import layer_sample
from ._binary._query import Query
from ._binary._wolff import WolffChains
from ._chains import Chains, chain_sample, chain_trace
from ._checks import AnyModel, check_call
from ._gaussian._conditional import Conditional

_METHODS: dict[str, Callable[..., np.ndarray]] = {
    "exact": exact_sample,
    "cftp": cftp_sample,
    "gibbs": partial(chain_sample, GibbsChains),
    "wolff": partial(chain_sample, WolffChains),
}
_CHAINS: dict[str, Chains] = {"gibbs": GibbsChains, "wolff": WolffChains}
_TRIAL_SWEEPS = 256


def sample(
    model: AnyModel,
    n_samples: int,
    evidence: Evidence = None,
    *,
    method: str = "auto",
    dtype: DTypeLike = float,
    max_memory: float = MAX_MEMORY,
    n_sweeps: int | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Draw independent rows from a model, given the evidence.

    Parameters
    ----------
    model : BinaryModel, BipartiteModel or GaussianModel
        The model. A Gaussian one is always sampled exactly.
    n_samples : int
        The number of rows.
    evidence : array of shape (n_nodes,) or dict, optional
        A vector with NaN for unobserved nodes, or ``{node: value}``.
    method : str, default="auto"
        ``"exact"`` (junction tree) and ``"cftp"`` (coupling from the past) give
        perfect samples. ``"gibbs"`` and ``"wolff"`` run one chain a row. ``"auto"``
        is exact within ``max_memory``, else ``"cftp"`` if a trial coalesces
        quickly, else ``"gibbs"``.
    dtype : dtype, default=float
        The result's type. ``X.T @ X`` overflows silently on small integers.
    max_memory : float, default=2**30
        The bytes that the junction tree may use.
    n_sweeps : int, optional
        ``"gibbs"`` and ``"wolff"``: the length of each chain, 1000 by default.
        ``"cftp"``: how far back it may go before it raises, 16384 by default.
    random_state : int, RandomState or Generator, optional
        Seeds the draws.
    n_jobs : int, optional
        Threads. They do not change the result.

    Returns
    -------
    ndarray of shape (n_samples, n_nodes)

    Warns
    -----
    ConvergenceWarning
        If chains still resemble their own states of halfway.

    Examples
    --------
    >>> from sklearn_mrf import datasets, inference
    >>> model = datasets.make_grid_model(3, 4, random_state=0)
    >>> inference.sample(model, 500, random_state=0).shape
    (500, 12)
    """
    options = {
        "max_memory": max_memory,
        "n_sweeps": n_sweeps,
        "random_state": random_state,
        "n_jobs": n_jobs,
    }
    check_call(model, method, _METHODS, options)
    check_number("n_samples", n_samples, 0, integer=True)
    if isinstance(model, GaussianModel):
        if np.dtype(dtype).kind != "f":
            raise ValueError(f"Gaussian samples need a float dtype, got {dtype!r}.")
        rows = Conditional(model, evidence, method).sample(n_samples, random_state)
        return rows.astype(dtype, copy=False)
    query = Query(model, evidence, max_memory)
    if (layers := query.enumerable(method)) is not None:
        rows = layer_sample(layers, n_samples, random_state)
    else:
        method = query.resolve(method, "auto")
        if method == "auto" and coalesces(query.rest, _TRIAL_SWEEPS, n_jobs):
            method, options["n_sweeps"] = "cftp", None
        function = _METHODS["gibbs" if method == "auto" else method]
        rows = call_with(function, query.rest, n_samples, **options)
    return query.fill(rows).astype(dtype, copy=False)


def trace(
    model: BinaryModel | BipartiteModel,
    n_sweeps: int,
    evidence: Evidence = None,
    *,
    method: str = "gibbs",
    n_chains: int = 1,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Return the state of Markov chains after each sweep, to study their mixing.

    Parameters
    ----------
    model : BinaryModel or BipartiteModel
        The model.
    n_sweeps : int
        The length of each chain, from a random state. None of it is discarded.
    evidence : array of shape (n_nodes,) or dict, optional
        A vector with NaN for unobserved nodes, or ``{node: value}``.
    method : {"gibbs", "wolff"}, default="gibbs"
        The sampler. A Wolff sweep is a fixed number of clusters, which together
        flip about one spin a node.
    n_chains : int, default=1
        The number of chains. Gibbs runs 16 in the time of one.
    random_state : int, RandomState or Generator, optional
        Seeds the chains.
    n_jobs : int, optional
        Threads. They do not change the result.

    Returns
    -------
    ndarray of uint8, shape (n_chains, n_sweeps, n_nodes)
    """
    check_choice("method", method, _CHAINS)
    check_call(model, method, _CHAINS, {"n_chains": n_chains, "n_sweeps": n_sweeps})
    if isinstance(model, GaussianModel):
        raise TypeError("A GaussianModel needs no chain: use inference.sample.")
    query = Query(model, evidence, MAX_MEMORY)
    if not query.free.any():
        return query.fill(np.empty((n_chains, n_sweeps, 0), dtype=np.uint8))
    kind = _CHAINS[method]
    return query.fill(
        chain_trace(kind, query.rest, n_sweeps, n_chains, random_state, n_jobs)
    )
