"""Stopping a search that would score polychoric fits by a likelihood they lack."""

from collections.abc import Callable
from types import MethodType
from typing import Any

from sklearn.exceptions import NotFittedError

from ._ordinal_margins import refuse_likelihood


class HiddenFromSearches:
    """A ``score`` method that an unfitted polychoric estimator does not have.

    A search turns any error of ``score`` into NaN, and keeps its first candidate. But
    before it fits, it asks for ``scoring`` if its estimator has no such attribute.
    ``available_if`` would do the same, with an error that is no ``ValueError`` and
    names no remedy.
    """

    def __init__(self, score: Callable[..., float]) -> None:
        self._score = score

    def __get__(self, estimator: Any, owner: type) -> Callable[..., float]:
        if estimator is None:
            return self._score
        if estimator.correlation == "polychoric" and not hasattr(estimator, "model_"):
            # This is an AttributeError too.
            refuse_likelihood("score", NotFittedError)
        return MethodType(self._score, estimator)
