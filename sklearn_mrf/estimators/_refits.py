"""Fitting one table again and again under other weights, for its network alone."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from sklearn.base import clone

from .._utils.types import Table
from ..models import Network
from ._edges import weighted_graph
from ._weights import Design


class Refitted(NamedTuple):
    """What resampling needs of a fit."""

    network: Network
    had_constant: bool


#: From the rows' weights and groups, and a seed. Threads may share it.
RefitTable = Callable[[Design, int], Refitted]


def table_refitter(estimator: Any, X: Table) -> RefitTable:
    """Return a function that gives the network of ``fit`` under any design.

    An estimator's ``_refitter`` reads the table once, and skips all that ``fit`` only
    keeps or reports. A subclass with a ``fit`` of its own gets that called instead.
    """
    owner = next(base for base in type(estimator).__mro__ if "fit" in vars(base))
    if "_refitter" in vars(owner):
        return clone(estimator)._refitter(X)
    return partial(_fit_in_full, estimator, X)


def _fit_in_full(estimator: Any, X: Table, design: Design, seed: int) -> Refitted:
    fitted = clone(estimator).set_params(random_state=seed)
    fitted.fit(X, sample_weight=design)
    return Refitted(weighted_graph(fitted), len(fitted.constant_columns_) > 0)
