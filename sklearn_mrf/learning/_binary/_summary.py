"""The table of a fitted binary model's parameters and their standard errors."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..._utils.edges import with_loops
from ..._utils.parallel import interruptible
from ...models import BinaryModel
from .._settings import Settings
from .._uncertainty import Information, check_size, standard_errors, wald_table
from ._crowding import deflated
from ._data import BinaryData


def check_summary(model: BinaryModel, data: BinaryData) -> None:
    """Refuse a table that cannot be made, before any work is spent on it."""
    check_size(len(model.edges) + model.n_nodes)
    if len(data.rows) == 0:
        raise ValueError("No row is complete, so these are not the rows of the fit.")


def parameter_summary(
    model: BinaryModel,
    data: BinaryData,
    measure: Callable[[BinaryModel, BinaryData, Settings], Information],
    settings: Settings,
    level: float,
    *,
    deflate: bool,
) -> pd.DataFrame:
    """Return Wald tests and intervals, from the information that a learner declares.

    To ``deflate`` is to remove the bias of many neighbours a row. A weight's error is
    scaled with it, so its p-value stays.
    """
    pairs = with_loops(model.edges, model.n_nodes)
    information = measure(model, data, settings)
    estimates = np.concatenate([model.edge_weights, model.biases])
    is_weight = np.arange(len(pairs)) < len(model.edges)
    held_at_zero = settings.positive & is_weight & (estimates == 0)
    free = ~data.constant[pairs].any(axis=1) & ~held_at_zero
    prior = settings.l2 * is_weight
    errors = interruptible(
        lambda: standard_errors(information, data.total, prior, free)
    )
    if deflate:
        estimates, errors = deflated(model, errors, data, settings)
    return wald_table(model._labels, pairs, estimates, errors, level)
