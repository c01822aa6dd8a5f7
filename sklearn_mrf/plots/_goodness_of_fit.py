"""A model's means, correlations and row sums, against those of the data."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.arrays import as_floats
from .._utils.labels import aligned, names_of
from .._utils.options import or_default
from .._utils.random import epoch_order
from .._utils.types import TINY, Floats, Seed, Table
from ..estimators import read_design, read_weights, replicate, unwrap
from ..learning import kish_scaled
from ._style import COLOURS, GREY, add_legend, axes, shortened, tidy

_DATA = COLOURS[5]
_MODEL = COLOURS[1]
_POINTS = COLOURS[0]
_RING = {"marker": "o", "markersize": 9, "mfc": "none", "color": _MODEL, "ls": ""}
_LEGEND = {"loc": "lower left", "bbox_to_anchor": (0, 1), "fontsize": 9}
_NOISE = {"color": GREY, "alpha": 0.18}
# The share of the points' range that is left free at each end of an axis.
_MARGIN = 0.08
# With more ticks, labels of three decimals run into each other.
_N_TICKS = 5
# More points than this are drawn smaller and fainter, and as pixels in a vector file.
_MAX_SOLID_POINTS = 200
# Fewer bins would show no shape, and more would hold too few rows for a steady one.
_MIN_BINS = 5
_MAX_BINS = 40
# A variance below this share of the mean square is the rounding error of a constant.
_ROUNDING = 1e-10


class GoodnessOfFitDisplay:
    """A model's means, correlations and row sums, against those of the data.

    A good fit has its means and correlations within the grey of sampling noise. Unless
    the table is binary, means are compared in each column's standard deviations.

    No model is fitted to the distribution of row sums, so that is the sternest test.
    It also shows a false mode, such as "nearly all on".

    Parameters
    ----------
    data : array of shape (n_rows, n_features)
        With NaN for unobserved cells. Means and correlations are of the observed
        cells. So are row sums, for which the samples get the same gaps.
    samples : array of shape (n_samples, n_features)
        Rows drawn from the model. If they and the data are 0/1, a row's sum counts the
        cells that are on. Otherwise it adds z-scores, on the data's scale.
    sample_weight : array of shape (n_rows,), optional
        The weights of the data's rows: counts if whole, and else sampling weights.
    labels : sequence, optional
        One label a column.

    Attributes
    ----------
    means_ : DataFrame
        Each column's mean in the ``data`` and the ``model``.
    correlations_ : DataFrame
        Each pair's correlation in the ``data`` and the ``model``. Pairs that do not
        vary in the data are left out. One that does not in the samples has 0.
    row_sums_ : DataFrame
        The share of rows in each bin, from ``low`` to ``high``, in the ``data`` and
        the ``model``.
    figure_, ax_
        The figure and its three axes.
    """

    def __init__(
        self,
        data: ArrayLike,
        samples: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        labels: Sequence[Hashable] | None = None,
    ) -> None:
        if labels is None:
            labels = names_of(data, samples)
        self.data = as_floats(aligned(data, labels, "data"), copy=False)
        self.samples = as_floats(aligned(samples, labels, "samples"), copy=False)
        self.sample_weight = sample_weight
        self.labels = labels
        if self.data.ndim != 2 or self.data.shape[1:] != self.samples.shape[1:]:
            raise ValueError(
                "data and samples must be tables with the same columns, got shapes"
                f" {self.data.shape} and {self.samples.shape}."
            )

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Table,
        *,
        sample_weight: ArrayLike | None = None,
        n_samples: int = 5000,
        random_state: Seed = None,
        **options: Any,
    ) -> Self:
        """Draw rows from a fitted density, and set them against a table.

        Parameters
        ----------
        estimator : fitted density, pipeline or search
            A pipeline is judged on the table that reaches its last step. Binary cells
            count as 0 and 1, whatever their coding. In a ``MixedMRF`` an ordinal cell
            is its level's number from 0, and each nominal level is a column of 0 and 1.
        X : table of shape (n_rows, n_features)
            Training or held-out rows, with NaN for unobserved cells.
        sample_weight : array of shape (n_rows,), optional
            The rows' weights, of the kind that the estimator's ``weight_kind`` says.
        n_samples : int, default=5000
            The rows to draw. More resolve weaker correlations and rarer sums.
        random_state : int, RandomState or Generator, optional
            Seeds the draws. By default, the estimator's ``random_state`` does.
        **options
            For :meth:`plot`.

        Returns
        -------
        GoodnessOfFitDisplay
        """
        data, samples, labels = replicate(estimator, X, n_samples, random_state)
        design = read_design(unwrap(estimator).final, data, sample_weight, None, X)
        display = cls(data, samples, sample_weight=design.weights, labels=labels)
        return display.plot(**options)

    def plot(self, ax: Any = None) -> Self:
        """Draw the three comparisons.

        Parameters
        ----------
        ax : three matplotlib axes, optional
            For the means, the correlations and the row sums. By default, a new
            figure's.

        Returns
        -------
        self
        """
        data, weights = self._informative_rows()
        means, spreads = _moments(data, weights)
        is_binary = _is_binary(data) and _is_binary(self.samples)
        names = or_default(self.labels, range(len(means)))
        labels = pd.Index(names, tupleize_cols=False)
        both = {"data": means, "model": self.samples.mean(axis=0)}
        self.means_ = pd.DataFrame(both, labels)
        self.correlations_ = _compare_correlations(data, weights, self.samples, labels)
        if is_binary:
            self.row_sums_ = _compare_sums(data, weights, self.samples, whole=True)
        else:
            # A constant column has no z-score, and adds nothing.
            scale = np.where(spreads > 0, spreads, np.inf)
            data_scores = (data - means) / scale
            model_scores = (self.samples - means) / scale
            self.row_sums_ = _compare_sums(data_scores, weights, model_scores)

        self.figure_, self.ax_ = axes(ax, (11, 3.9), (1, 3))
        left, middle, right = np.ravel(self.ax_)
        # Two standard errors of the gap between two means of z-scores, and so between
        # two weak correlations.
        are_counts = (weights % 1 == 0).all()
        n_rows = (weights if are_counts else kish_scaled(weights)).sum()
        noise = 2 * np.sqrt(1 / n_rows + 1 / len(self.samples))
        self._draw_means(left, spreads, noise, is_binary)
        self._draw_correlations(middle, noise)
        self._draw_sums(right, "Cells on in a row" if is_binary else "Sum of z-scores")
        return self

    def _informative_rows(self) -> tuple[Floats, Floats]:
        """Return the rows that have weight and show a cell, and their weights."""
        n_rows = len(self.data)
        weights = or_default(read_weights(self.sample_weight, n_rows), np.ones(n_rows))
        kept = (weights > 0) & ~np.isnan(self.data).all(axis=1)
        if not kept.any():
            raise ValueError("The data have no observed cell to compare with.")
        return self.data[kept], weights[kept]

    def _draw_means(
        self, ax: Any, spreads: Floats, noise: float, is_binary: bool
    ) -> None:
        """Draw the means, and name the column that is farthest off."""
        means = self.means_["data"]
        errors = self.means_["model"] - means
        if is_binary:
            x, y = self.means_.to_numpy().T
            _scatter(ax, self.means_, "Share on")
            reach = noise * spreads
            ax.vlines(x, x - reach, x + reach, linewidth=4, zorder=1, **_NOISE)
        else:
            # Columns in different units cannot share an axis of means.
            errors /= np.where(spreads > 0, spreads, np.inf)
            x, y = np.arange(1, len(means) + 1), errors.to_numpy()
            _draw_errors(ax, x, y, noise)
        worst = errors.abs().argmax()
        ring = ax.plot(x[worst], y[worst], **_RING)
        (name,) = shortened(means.index[[worst]])
        add_legend(ax, ring, [f"Farthest off: {name}"], **_LEGEND)
        # A long name may run on, rather than squeeze the panels.
        ax.get_legend().set_in_layout(False)

    def _draw_correlations(self, ax: Any, noise: float) -> None:
        """Draw the correlations, over the scatter that chance alone would give."""
        ends = _scatter(ax, self.correlations_, "Correlation")
        band = ax.fill_between(ends, ends - noise, ends + noise, linewidth=0, **_NOISE)
        add_legend(ax, [band], ["Sampling noise, roughly"], **_LEGEND)

    def _draw_sums(self, ax: Any, meaning: str) -> None:
        """Draw both distributions, on a log scale so that the tails show."""
        table = self.row_sums_
        edges = [*table["low"], table["high"].iloc[-1]]
        data = ax.stairs(table["data"], edges, color=_DATA, fill=True)
        model = ax.stairs(table["model"], edges, color=_MODEL, linewidth=1.8)
        ax.set(xlabel=meaning, ylabel="Share of rows", yscale="log")
        ax.xaxis.get_major_locator().set_params(integer=True)
        tidy(ax)
        add_legend(ax, [data, model], ["Data", "Model"], ncols=2, **_LEGEND)


def _draw_points(ax: Any, x: Floats, y: Floats) -> None:
    crowding = max(len(x) / _MAX_SOLID_POINTS, 1)
    ax.scatter(
        x,
        y,
        s=max(18 / np.sqrt(crowding), 3),
        alpha=max(0.8 / crowding**0.25, 0.25),
        color=_POINTS,
        linewidths=0,
        rasterized=crowding > 1,
        zorder=2,
    )


def _draw_errors(ax: Any, columns: Floats, errors: Floats, noise: float) -> None:
    """Draw each column's error in its mean, over the scatter of chance."""
    _draw_points(ax, columns, errors)
    ax.axhspan(-noise, noise, linewidth=0, **_NOISE)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    ax.set(xlabel="Column", ylabel="Model's mean less the data's, in SDs")
    ax.margins(_MARGIN)
    ax.xaxis.get_major_locator().set_params(integer=True)
    tidy(ax)


def _scatter(ax: Any, table: pd.DataFrame, meaning: str) -> Floats:
    """Draw the model's values against the data's, and return the axes' shared ends."""
    values = table.to_numpy()
    _draw_points(ax, *values.T)
    values = values[np.isfinite(values)] if len(table) else np.array([-1, 1])
    margin = _MARGIN * (np.ptp(values) or 1)
    ends = np.array([values.min() - margin, values.max() + margin])
    ax.plot(ends, ends, color=GREY, linewidth=0.8, zorder=1)
    ax.set(xlim=ends, xlabel=f"{meaning} in the data")
    ax.set(ylim=ends, ylabel=f"{meaning} in the model")
    ax.locator_params(nbins=_N_TICKS)
    tidy(ax, "both")
    return ends


def _is_binary(rows: Floats) -> bool:
    return bool(((rows == 0) | (rows == 1) | np.isnan(rows)).all())


def _moments(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the observed cells' means and standard deviations."""
    counts = weights @ ~np.isnan(rows)
    counts[counts == 0] = np.nan
    # Measured from one of its own values, a constant column is exactly zero.
    lowest = np.fmin.reduce(rows)
    means = lowest + weights @ np.nan_to_num(rows - lowest) / counts
    variances = weights @ np.nan_to_num(rows - means) ** 2 / counts
    return means, np.sqrt(variances)


def _correlations(rows: Floats, weights: Floats) -> Floats:
    """Return each pair's correlation in the rows that show both; NaN if undefined."""
    seen = (~np.isnan(rows)).astype(np.float64)
    centred = np.nan_to_num(rows - _moments(rows, weights)[0])
    weighted = centred.T * weights
    # Entry (i, j) of each is a moment of column i, over the rows that also show j.
    counts = ((seen.T * weights) @ seen).clip(TINY)
    means = weighted @ seen / counts
    squares = (weighted * centred.T) @ seen / counts
    variances = squares - means**2
    spreads = np.sqrt(np.where(variances > _ROUNDING * squares, variances, np.nan))
    covariances = weighted @ centred / counts - means * means.T
    return covariances / (spreads * spreads.T)


def _compare_correlations(
    data: Floats, weights: Floats, samples: Floats, labels: pd.Index
) -> pd.DataFrame:
    """Return a row for each pair that has a correlation in the data."""
    observed = _correlations(data, weights)
    drawn = np.nan_to_num(_correlations(samples, np.ones(len(samples))))
    first, second = np.triu(~np.isnan(observed), 1).nonzero()
    pairs = pd.MultiIndex.from_arrays([labels[first], labels[second]])
    both = {"data": observed[first, second], "model": drawn[first, second]}
    return pd.DataFrame(both, pairs)


def _compare_sums(
    data: Floats, weights: Floats, samples: Floats, whole: bool = False
) -> pd.DataFrame:
    """Return the histograms of the sums of observed cells, which may be ``whole``."""
    # Each sample takes the gaps of a real row, or its sum would have more terms.
    donors = epoch_order(weights, len(samples), np.random.default_rng(0))
    observed = np.nansum(data, axis=1)
    drawn = samples.sum(axis=1, where=~np.isnan(data[donors]))
    sums = np.concatenate([observed, drawn])
    if whole:
        # Every bin must hold equally many whole numbers.
        width = np.ceil((np.ptp(sums) + 1) / _MAX_BINS)
        edges = np.arange(sums.min(), sums.max() + width + 1, width) - 0.5
    else:
        n_distinct = len(np.unique(observed))
        n_bins = min(round(np.sqrt(n_distinct)) + _MIN_BINS, _MAX_BINS)
        edges = np.histogram_bin_edges(sums, n_bins)
    return pd.DataFrame(
        {
            "low": edges[:-1],
            "high": edges[1:],
            "data": np.histogram(observed, edges, weights=weights / weights.sum())[0],
            "model": np.histogram(drawn, edges)[0] / len(drawn),
        }
    )
