"""The most probable state."""

from collections.abc import Callable

import numpy as np

from .._utils.messages import warn
from .._utils.options import call_with
from .._utils.types import Evidence, Floats, Seed
from ..models import GaussianModel
from ._binary._anneal import anneal_map_state
from ._binary._graph_cut import graph_cut_map_state
from ._binary._junction_tree import MAX_MEMORY, exact_map_state
from ._binary._query import Query
from ._checks import AnyModel, check_call, is_attractive
from ._gaussian._conditional import Conditional

_METHODS: dict[str, Callable[..., np.ndarray]] = {
    "exact": exact_map_state,
    "graph-cut": graph_cut_map_state,
    "anneal": anneal_map_state,
}


def map_state(
    model: AnyModel,
    evidence: Evidence = None,
    *,
    method: str = "auto",
    max_memory: float = MAX_MEMORY,
    n_chains: int | None = None,
    n_sweeps: int | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> Floats:
    """Return the most probable joint state, given the evidence.

    Parameters
    ----------
    model : BinaryModel, BipartiteModel or GaussianModel
        The model. The mode of a Gaussian one is its conditional mean.
    evidence : array of shape (n_nodes,) or dict, optional
        A vector with NaN for unobserved nodes, or ``{node: value}``.
    method : str, default="auto"
        ``"exact"`` (junction tree); ``"graph-cut"``, exact for attractive models of
        any width; or ``"anneal"``, which may miss the optimum. ``"auto"`` is exact
        where it can be, and otherwise anneals and warns.
    max_memory : float, default=2**30
        The bytes that the junction tree may use.
    n_chains : int, default=32
        ``"anneal"``: independent runs, of which the best is kept.
    n_sweeps : int, default=1000
        ``"anneal"``: temperatures in each run.
    random_state : int, RandomState or Generator, optional
        Seeds ``"anneal"``.
    n_jobs : int, optional
        Threads. They do not change the result.

    Returns
    -------
    ndarray of shape (n_nodes,)
        0 or 1 for each node of a binary model.

    Examples
    --------
    >>> from sklearn_mrf import BinaryModel, inference
    >>> inference.map_state(BinaryModel([[0, 3], [3, 0]], [-1, -1]))
    array([1., 1.])
    """
    options = {
        "max_memory": max_memory,
        "n_chains": n_chains,
        "n_sweeps": n_sweeps,
        "random_state": random_state,
        "n_jobs": n_jobs,
    }
    check_call(model, method, _METHODS, options)
    if isinstance(model, GaussianModel):
        return Conditional(model, evidence, method).mean
    query = Query(model, evidence, max_memory)
    if method == "auto" and is_attractive(query.rest):
        method = "graph-cut"
    chosen = query.resolve(method, "anneal")
    if chosen == "anneal" and method == "auto":
        warn(
            "No exact method applies to this model, so the state comes from annealing "
            "and may not be the mode. Pass method='anneal' to accept that."
        )
    return query.fill(call_with(_METHODS[chosen], query.rest, **options).astype(float))
