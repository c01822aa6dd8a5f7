"""The log of the normalising constant."""

from collections.abc import Callable
from functools import partial

from .._utils.options import call_with
from .._utils.types import Evidence, Seed
from ..models import GaussianModel
from ._binary._ais import ais_log_partition
from ._binary._cardinality import cardinality_log_partition
from ._binary._junction_tree import MAX_MEMORY, exact_log_partition
from ._binary._layers import layer_log_partition
from ._binary._logdet import logdet_log_partition
from ._binary._mean_field import mean_field_log_partition
from ._binary._propagation import bp_log_partition
from ._binary._query import Query
from ._checks import AnyModel, check_call
from ._gaussian._conditional import Conditional
from ._results import LogPartition

_METHODS: dict[str, Callable[..., LogPartition]] = {
    "exact": exact_log_partition,
    "ais": ais_log_partition,
    "bp": partial(bp_log_partition, reweighted=False),
    "trw": partial(bp_log_partition, reweighted=True),
    "mean-field": mean_field_log_partition,
    "logdet": logdet_log_partition,
    "cardinality": cardinality_log_partition,
}


def log_partition(
    model: AnyModel,
    evidence: Evidence = None,
    *,
    method: str = "auto",
    max_memory: float = MAX_MEMORY,
    n_chains: int | None = None,
    n_sweeps: int | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    damping: float | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> LogPartition:
    """Return log Z, or an estimate, approximation or bound of it.

    Parameters
    ----------
    model : BinaryModel, BipartiteModel or GaussianModel
        The model.
    evidence : array of shape (n_nodes,) or dict, optional
        A vector with NaN for unobserved nodes, or ``{node: value}``. The result
        with evidence minus that without is the evidence's log-probability.
    method : str, default="auto"
        ``"exact"``; ``"ais"``, a Monte Carlo estimate; ``"bp"``, the Bethe
        approximation; ``"mean-field"``, a lower bound; or the upper bounds
        ``"trw"``, ``"logdet"`` and ``"cardinality"``. ``"auto"`` is exact within
        ``max_memory``, and otherwise ``"ais"``.
    max_memory : float, default=2**30
        The bytes that the junction tree may use.
    n_chains : int, default=128
        ``"ais"``: independent runs, rounded up to a multiple of 16.
    n_sweeps : int, optional
        ``"ais"``: temperatures in each run. By default a short trial chooses.
    max_iter : int, optional
        Iterative methods: the most iterations.
    tol : float, optional
        Iterative methods: the change at which to stop. 0 runs every iteration.
    damping : float, default=0.5
        ``"bp"`` and ``"trw"``: the share of each old message that is kept.
    random_state : int, RandomState or Generator, optional
        Seeds ``"ais"``.
    n_jobs : int, optional
        Threads. They do not change the result.

    Returns
    -------
    LogPartition
        With ``value``, ``kind`` and ``stderr``.

    Examples
    --------
    >>> from sklearn_mrf import BinaryModel, inference
    >>> model = BinaryModel([[0, 1], [1, 0]], [0, 0])
    >>> result = inference.log_partition(model)
    >>> round(result.value, 4), result.kind
    (1.7437, 'exact')
    """
    options = {
        "max_memory": max_memory,
        "n_chains": n_chains,
        "n_sweeps": n_sweeps,
        "max_iter": max_iter,
        "tol": tol,
        "damping": damping,
        "random_state": random_state,
        "n_jobs": n_jobs,
    }
    check_call(model, method, _METHODS, options)
    if isinstance(model, GaussianModel):
        return Conditional(model, evidence, method).log_partition()
    query = Query(model, evidence, max_memory)
    if (layers := query.enumerable(method)) is not None:
        return layer_log_partition(layers)
    return call_with(_METHODS[query.resolve(method, "ais")], query.rest, **options)
