"""Looking through scikit-learn's pipelines and searches, to the estimator at the end.

Both are known by their attributes, so those of other libraries work too.
"""

import re
from collections.abc import Hashable
from itertools import pairwise
from typing import Any, NamedTuple

from sklearn.utils.validation import check_is_fitted

from .._utils.types import Table
from ._base import column_names

# What scikit-learn calls the columns of a table that has no names.
_MADE_UP_NAME = re.compile(r"x(\d+)")


def is_pipeline(estimator: Any) -> bool:
    """Return whether an estimator is a chain of steps."""
    return hasattr(estimator, "steps")


def is_search(estimator: Any) -> bool:
    """Return whether an estimator selects another's options by cross-validation."""
    return all(hasattr(estimator, name) for name in ("estimator", "cv", "refit"))


def is_skipped(step: Any) -> bool:
    """Return whether a pipeline's step is switched off."""
    return step is None or step == "passthrough"


def check_refits(search: Any) -> None:
    """Refuse a search that keeps no fitted estimator."""
    if not search.refit:
        raise ValueError(
            "A search with refit=False fits no final network. Set refit=True or, with "
            "several scores, name the one that selects."
        )


class Nodes(NamedTuple):
    """What the columns that reach a final estimator stand for."""

    #: One label a column, or None if the final estimator's own labels hold.
    labels: tuple[Hashable, ...] | None
    #: For each step that does not name its output, the names that it took and the
    #: number of columns that it gave. Two fits' labels compare only if these agree.
    untraced: list[tuple[Any, Any]]


class Unwrapped(NamedTuple):
    """A fitted estimator, and the fitted steps through which its table came."""

    transformers: list[Any]
    final: Any

    def transform(self, X: Table) -> Table:
        """Return the table as the final estimator sees it."""
        for step in self.transformers:
            X = step.transform(X)
        return X

    def nodes(self) -> Nodes:
        """Follow the columns' names through the steps, which may output bare arrays."""
        names = None
        made_up = False
        untraced = []
        steps = [step for step in self.transformers if not _is_identity(step)]
        for step, following in pairwise([*steps, self.final]):
            if hasattr(step, "feature_names_in_"):
                names = list(step.feature_names_in_)
                made_up = False
            elif names is None:
                made_up = True
            names_out = _names_out(step, names)
            if names_out is None and not hasattr(following, "feature_names_in_"):
                untraced.append((names, getattr(following, "n_features_in_", None)))
            names = names_out
        if names is None or column_names(self.final) is not None:
            return Nodes(None, untraced)
        labels = map(_as_position, names) if made_up else names
        return Nodes(tuple(labels), untraced)


def unwrap(fitted: Any) -> Unwrapped:
    """Open fitted pipelines and searches, however nested. Anything else is final."""
    if is_search(fitted):
        check_refits(fitted)
        check_is_fitted(fitted, "best_estimator_")
        return unwrap(fitted.best_estimator_)
    if not is_pipeline(fitted):
        return Unwrapped([], fitted)
    *leading, last = (unwrap(step) for _, step in fitted.steps)
    steps = [step for part in leading for step in (*part.transformers, part.final)]
    active = [step for step in steps if not is_skipped(step)]
    return Unwrapped(active + last.transformers, last.final)


def _is_identity(step: Any) -> bool:
    """Return whether a step is a ``FunctionTransformer`` that changes nothing."""
    renames = hasattr(step, "get_feature_names_out")
    return hasattr(step, "func") and step.func is None and not renames


def _names_out(step: Any, names: list[str] | None) -> list[str] | None:
    """Return the names of a step's output, or None if it cannot tell."""
    try:
        return list(step.get_feature_names_out(names))
    except AttributeError:
        # A ColumnTransformer has the method even when one of its parts does not.
        return None


def _as_position(name: str) -> Hashable:
    """Return the position behind a made-up name, as a bare estimator labels a node."""
    match = _MADE_UP_NAME.fullmatch(name)
    return int(match[1]) if match else name
