"""The points at which a study measures, and the checks that they must pass."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from .._utils.options import check_number
from ..models import Model, check_model
from ._entrants import Entrants

# The varied property gets a column beside these, so it cannot share a name with one.
_RESULT_COLUMNS = {
    "estimator",
    "dataset",
    "reason",
    "parameter",
    "estimate",
    "source",
    "target",
    "source_level",
    "target_level",
    "truth",
    "mean",
    "bias",
    "variance",
    "mse",
    "p_value",
    "normal",
    "cramer_rao",
    "precision",
    "recall",
    "fit_time",
}


class Point(NamedTuple):
    """A value of the varied property, and the truth and sample size that it gives."""

    value: Any
    truth: Model
    n_samples: Any


@dataclass(frozen=True)
class Design:
    """What a study measures: every entrant, at every point."""

    varied: str
    points: list[Point]
    entrants: Entrants
    title: str | None = None

    def __post_init__(self) -> None:
        self._check_varied()
        need = (
            "The true model must be a BinaryModel, BipartiteModel, GaussianModel or"
            " MixedModel"
        )
        for point in self.points:
            check_number("n_samples", point.n_samples, 1, integer=True)
            check_model(point.truth, need)

    def _check_varied(self) -> None:
        """Refuse a property that could not be a key column of the result's tables."""
        varied = self.varied
        values = [point.value for point in self.points]
        if not values or len(set(values)) < len(values):
            raise ValueError(f"{varied} needs at least one value, and no value twice.")
        all_text = all(isinstance(value, str) for value in values)
        all_numbers = pd.Series(values).dtype.kind in "if"
        if not (all_text or all_numbers):
            raise ValueError(
                f"The values of {varied} must be all numbers or all text, got {values}."
            )
        if varied in _RESULT_COLUMNS:
            raise ValueError(
                f"{varied!r} names a column of the results; rename that parameter."
            )
