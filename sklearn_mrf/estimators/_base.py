"""What every estimator shares: its columns' names, and a fit that is all or nothing."""

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from sklearn.base import BaseEstimator

from .._utils.labels import are_positions, as_index
from .._utils.types import Names
from ._words import Levels

P = ParamSpec("P")
E = TypeVar("E", bound="Estimator")


class Estimator(BaseEstimator):
    """Base of the estimators. The table reader sets these attributes at ``fit``."""

    n_features_in_: int
    #: A frame's labels unless all are text, which is all that scikit-learn keeps.
    _other_labels: Names
    #: The levels of each column of words that is read as a measurement, by position.
    _levels: dict[int, Levels]

    @property
    def _names(self) -> Names:
        """The names seen at fit, or None for a table without any."""
        return column_names(self)


def column_names(estimator: BaseEstimator) -> Names:
    """Return the names that any estimator saw at fit, or None if there were none."""
    if hasattr(estimator, "feature_names_in_"):
        return tuple(estimator.feature_names_in_)
    labels = getattr(estimator, "_other_labels", None)
    if labels is None or are_positions(labels):
        return None
    index = as_index(labels)
    return labels if index.is_unique and not index.hasnans else None


def atomic(fit: Callable[Concatenate[E, P], E]) -> Callable[Concatenate[E, P], E]:
    """Make a fitting method leave its estimator as it was if it fails.

    The method must rebind attributes, never change their values in place.
    """

    @functools.wraps(fit)
    def guarded(self: E, /, *arguments: P.args, **keywords: P.kwargs) -> E:
        before = dict(vars(self))
        try:
            return fit(self, *arguments, **keywords)
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    return guarded
