"""Keeping the means and draws of continuous columns to what each can hold."""

from functools import partial

import numpy as np
from scipy.optimize import brentq

from .. import inference
from .._utils.messages import collect_warnings
from .._utils.types import TINY, Floats
from ..inference._mixed import measured_means
from ..learning._mixed import MixedData
from ..models import MixedModel
from ._mixed_reshaping import Reshaping
from ._mixed_shapes import Shape

# The model's margins and correlations are known from draws of about so many cells.
_CELLS = 500_000
_LEAST_DRAWS = 10_000
_MOST_DRAWS = 40_000


class Amounts:
    """The shapes of a fit's continuous columns, beside its two models."""

    def __init__(
        self, data: MixedData, model: MixedModel, predictor: MixedModel, seed: int
    ) -> None:
        self._model = model
        self._seed = seed
        self._shapes: dict[int, Shape] = {}
        #: The columns that are not normal. The model may yet explain that.
        self._doubtful: list[int] = []
        for node in data.continuous.tolist():
            shape = Shape.of(data, node)
            moments = data.centres[node], data.scales[node]
            if not (data.constant[node] or shape.looks_normal(*moments)):
                shape = shape.as_percentages()
                self._doubtful.append(node)
            self._shapes[node] = shape
        self._has_gaps = np.isnan(data.rows).any(axis=0)
        self._variances = data.scales**2
        self._least_variances = 1 / predictor.precisions.clip(TINY)
        self._shifts = self._find_shifts(data, predictor)
        #: Found at the first draw, since most fits make none.
        self._reshapings: list[Reshaping] | None = None

    def _find_shifts(self, data: MixedData, predictor: MixedModel) -> dict[int, float]:
        """Return what each column's means must lose, to keep their mean in bounds."""
        if not self._doubtful:
            return {}
        rows = data.rows
        if not data.complete:
            by_node = np.split(data.level_counts, data.starts[1:-1])
            usual = data.centres + [counts.argmax() for counts in by_node]
            rows = np.where(np.isnan(rows), usual, rows)
        means = measured_means(predictor, rows, np.array(self._doubtful))
        return {
            node: _shift(column, data.frequencies, self._shapes[node])
            for node, column in zip(self._doubtful, means.T, strict=True)
        }

    def bound_means(self, means: Floats, variances: Floats) -> None:
        """Bring cells' conditional means within their columns' bounds, in place."""
        for node, shift in self._shifts.items():
            # The less a row tells of a cell, the nearer its mean is to the column's.
            told = self._variances[node] - variances[:, node]
            most = max(self._variances[node] - self._least_variances[node], TINY)
            means[:, node] -= shift * (told.clip(0, most) / most)
        for node, shape in self._shapes.items():
            means[:, node] = means[:, node].clip(shape.floor, shape.ceiling)

    def _find_reshapings(self, n_jobs: int | None) -> list[Reshaping]:
        """Return the map for the columns whose margins the model misses, if any."""
        if not self._doubtful:
            return []
        n_draws = min(max(_CELLS // self._model.n_nodes, _LEAST_DRAWS), _MOST_DRAWS)
        # The caller's own draws have given any warning.
        with collect_warnings():
            draws = inference.sample(
                self._model,
                n_draws,
                dtype=np.float64,
                random_state=self._seed,
                n_jobs=n_jobs,
            )
        missed = {}
        for node in self._doubtful:
            shape = self._shapes[node]
            if shape.is_missed_by(partial(_share_below, draws[:, node]), n_draws):
                missed[node] = shape
        # Gaps that depend on other cells bias the observed ones, but not the model.
        gapped = np.array([node for node in missed if self._has_gaps[node]], dtype=int)
        means = measured_means(self._model, draws, gapped).mean(axis=0)
        for node, mean in zip(gapped.tolist(), means, strict=True):
            missed[node] = missed[node].with_mean(mean)
        return [Reshaping.of(self._model, missed, draws)] if missed else []

    def reshape_draws(self, states: Floats, n_jobs: int | None) -> None:
        """Turn draws of the model into values that the columns can hold, in place."""
        if self._reshapings is None:
            self._reshapings = self._find_reshapings(n_jobs)
        for reshaping in self._reshapings:
            reshaping.apply(states)
        for node, shape in self._shapes.items():
            states[:, node] = shape.possible(states[:, node])


def _share_below(draws: Floats, values: Floats) -> Floats:
    return np.searchsorted(np.sort(draws), values) / len(draws)


def _shift(means: Floats, weights: Floats, shape: Shape) -> float:
    """Return what to take off linear means, so that clipping keeps their average.

    That gives the nearest means that are in bounds and average as the cells do. The
    cells are such numbers too, so the squared error can only fall.
    """
    inside = means.clip(shape.floor, shape.ceiling)
    average = np.average(means, weights=weights)
    if (inside == means).all() or not shape.floor < average < shape.ceiling:
        return 0.0
    span = 2 * np.ptp(means)

    def excess(share: float) -> float:
        clipped = (means - share * span).clip(shape.floor, shape.ceiling)
        return float(np.average(clipped, weights=weights) - average)

    return span * brentq(excess, -1, 1)
