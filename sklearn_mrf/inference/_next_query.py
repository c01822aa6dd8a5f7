"""Active sampling: the node whose value would prevent the most errors."""

import numpy as np

from .._utils.options import check_number
from .._utils.parallel import short_slices
from .._utils.types import Evidence, Floats, Seed
from ..models import BinaryModel, BipartiteModel, GaussianModel
from ._binary._harmonic import binary_field
from ._binary._junction_tree import MAX_MEMORY
from ._binary._query import Query, as_binary
from ._checks import check_call, is_attractive
from ._sample import sample

_MAX_CANDIDATES = 2000


def next_query(
    model: BinaryModel | BipartiteModel,
    evidence: Evidence,
    *,
    method: str = "auto",
    n_samples: int = 2000,
    random_state: Seed = None,
    n_jobs: int | None = None,
) -> int:
    """Return the unobserved node that is most worth observing.

    The risk is the expected number of wrongly guessed nodes,
    ``sum_i min(f_i, 1 - f_i)``. The query has the least risk expected after its
    answer. On large graphs, only the least certain nodes are candidates.

    Parameters
    ----------
    model : BinaryModel or BipartiteModel
        The model.
    evidence : array of shape (n_nodes,), dict or None
        A vector with NaN for unobserved nodes, or ``{node: value}``.
    method : {"auto", "harmonic", "samples"}, default="auto"
        Where ``f`` comes from. ``"harmonic"`` needs attractive weights and ignores
        the biases, so ``"auto"`` takes it only for an attractive model without
        fields that is too wide for exact samples.
    n_samples : int, default=2000
        ``"samples"``: the number of rows drawn.
    random_state : int, RandomState or Generator, optional
        Seeds ``"samples"``.
    n_jobs : int, optional
        Threads. They do not change the result.

    Returns
    -------
    int
        The node's position.

    Examples
    --------
    >>> from sklearn_mrf import BinaryModel, graphs, inference
    >>> path = BinaryModel.from_spins(graphs.grid(1, 7) * 1.0, [0] * 7)
    >>> inference.next_query(path, {0: 0, 6: 1}, method="harmonic")
    3
    """
    check_call(model, method, ["harmonic", "samples"], {})
    check_number("n_samples", n_samples, 2, integer=True)
    if isinstance(model, GaussianModel):
        raise TypeError("next_query counts wrong labels, so it needs a binary model.")
    query, binary = Query(model, evidence, MAX_MEMORY), as_binary(model)
    if not query.free.any():
        raise ValueError("Every node is observed, so none is left to query.")
    if (
        method == "auto"
        and is_attractive(binary)
        and np.allclose(binary.to_spins()[1], 0)
    ):
        method = query.resolve(method, "harmonic")
    if method == "harmonic":
        return binary_field(binary, query.values).next_query()
    rows = sample(
        query.rest,
        n_samples,
        dtype=np.float32,
        random_state=random_state,
        n_jobs=n_jobs,
    )
    return int(np.flatnonzero(query.free)[expected_risks(rows).argmin()])


def expected_risks(rows: np.ndarray) -> Floats:
    """Return the risk expected after observing each candidate column, else inf."""
    n, p = rows.shape
    on = rows.sum(axis=0)
    candidates = np.argsort(np.abs(on - n / 2), kind="stable")[:_MAX_CANDIDATES]
    risks = np.full(p, np.inf)
    for part in short_slices(len(candidates), n * p / 10):
        k = candidates[part]
        both, asked = rows[:, k].T @ rows, on[k, None]
        errors = np.minimum(both, asked - both)
        errors += np.minimum(on - both, n - asked - (on - both))
        risks[k] = errors.sum(axis=1, dtype=np.float64) / n
    return risks
