"""What every estimator shares: its columns' names, and a fit that is all or nothing."""

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from sklearn.base import BaseEstimator

from .._utils.types import Names

P = ParamSpec("P")
E = TypeVar("E", bound="Estimator")


class Estimator(BaseEstimator):
    """Base of the estimators. The table reader sets these attributes at ``fit``."""

    n_features_in_: int
    #: Labels that are numbers other than the positions; scikit-learn keeps only text.
    _numbered_names: Names

    @property
    def _names(self) -> Names:
        """The names seen at fit, or None for a table without any."""
        return column_names(self)


def column_names(estimator: BaseEstimator) -> Names:
    """Return the names that any estimator saw at fit, or None if there were none."""
    if hasattr(estimator, "feature_names_in_"):
        return tuple(estimator.feature_names_in_)
    return getattr(estimator, "_numbered_names", None)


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
