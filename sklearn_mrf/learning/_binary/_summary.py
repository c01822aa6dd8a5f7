"""The table of a fitted binary model's parameters and their standard errors."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ..._utils.edges import with_loops
from ..._utils.parallel import interruptible
from ...models import BinaryModel
from ._data import BinaryData
from ._information import (
    MAX_PARAMETERS,
    fisher_information,
    missing_information,
    sandwich_parts,
    standard_errors,
)
from ._likelihood import learning_tree


def parameter_summary(
    model: BinaryModel,
    data: BinaryData,
    *,
    exact: bool,
    l2: float,
    positive: bool,
    level: float,
    max_memory: float,
    n_jobs: int | None,
) -> pd.DataFrame:
    """Return Wald tests and intervals, from the Fisher information or the sandwich."""
    pairs, n_edges = with_loops(model.edges, model.n_nodes), len(model.edges)
    if len(pairs) > MAX_PARAMETERS:
        raise ValueError(
            "Standard errors need a dense matrix of all parameters, and are limited to"
            f" {MAX_PARAMETERS}; this model has {len(pairs)}. Use network.bootstrap."
        )
    if len(data.rows) == 0:
        raise ValueError("No row is complete, so these are not the rows of the fit.")
    if exact:
        tree = learning_tree(model.edges, model.n_nodes, max_memory)
        bread, meat = fisher_information(tree, model, n_jobs), None
        if not data.complete:
            bread -= missing_information(model, data, n_jobs)
    elif data.complete:
        bread, meat = sandwich_parts(model, data)
    else:
        raise ValueError(
            "The sandwich formula does not hold with missing values. Use"
            " method='exact', missing='drop' or network.bootstrap."
        )
    estimates = np.concatenate([model.edge_weights, model.biases])
    is_weight = np.arange(len(pairs)) < n_edges
    free = ~data.constant[pairs].any(axis=1) & ~(
        positive & is_weight & (estimates == 0)
    )
    errors = interruptible(
        lambda: standard_errors(bread, meat, data.total, l2 * is_weight, free)
    )
    reach = ndtri(0.5 + level / 2) * errors
    labels = pd.Index(model.names or range(model.n_nodes))
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = 2 * ndtr(-np.abs(estimates) / errors)
    return pd.DataFrame(
        {
            "source": labels[pairs[:, 0]],
            "target": labels[pairs[:, 1]],
            "estimate": estimates,
            "std_error": errors,
            "p_value": p_values,
            "low": estimates - reach,
            "high": estimates + reach,
        }
    )
