"""Which edges a diagram shows, and how each looks."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._utils.options import check_number
from ..._utils.types import Bools, Floats, Ints
from .._style import NEGATIVE, POSITIVE, UNSIGNED
from ._legend import Entry

_MUTED = "#B4B4B4"
_DASHED = (0, (3, 1.2))
# Beyond this, the weights hide the network.
_MAX_LABELLED_EDGES = 25
# The thinnest line and the thinnest stressed one, as shares of the widest.
_THINNEST = 0.07
_THINNEST_STRESSED = 0.3


class Edges(NamedTuple):
    """A network's edges, and the scale on which they are drawn."""

    pairs: Ints
    weights: Floats
    signed: Bools
    #: The size that is drawn at full width.
    top: float
    #: After a test, the edges to stress. The others fade.
    significant: Bools | None = None

    def shown(self, min_weight: float) -> "Edges":
        """Return the edges to draw, in the order of drawing: the weakest first."""
        sizes = np.abs(self.weights)
        stressed = self.stressed()
        order = np.lexsort([sizes, stressed])
        order = order[((sizes > 0) & ((sizes >= min_weight) | stressed))[order]]
        return Edges(
            self.pairs[order],
            self.weights[order],
            self.signed[order],
            self.top,
            None if self.significant is None else stressed[order],
        )

    def stressed(self) -> Bools:
        """Return which edges passed a test."""
        if self.significant is None:
            return np.zeros(len(self.pairs), dtype=bool)
        return self.significant

    def strengths(self) -> Floats:
        """Return how much each edge matters to the picture, from 0 to 1."""
        sizes = np.abs(self.weights)
        if self.significant is None:
            return sizes / sizes.max(initial=0)
        return np.where(self.significant, 1.0, 0.0)

    def widths(self) -> Floats:
        """Return the lines' widths, as shares of the widest."""
        widths = _THINNEST + (1 - _THINNEST) * self._sizes()
        return np.maximum(widths, _THINNEST_STRESSED * self.stressed())

    def colours(self) -> Floats:
        """Return the lines' colours, as rows of red, green, blue and opacity."""
        from matplotlib.colors import to_rgba_array

        palette = to_rgba_array([POSITIVE, NEGATIVE, UNSIGNED, _MUTED])
        colours = palette[np.where(self.signed, self.weights < 0, 2)]
        colours[:, 3] = 0.25 + 0.7 * self._sizes()
        if self.significant is not None:
            colours[~self.significant] = palette[3]
            colours[:, 3] = np.where(self.significant, 1, 0.5)
        return colours

    def dashes(self) -> list[Any]:
        """Return the lines' styles, so that the sign shows without colour."""
        negative = self.signed & (self.weights < 0)
        return [_DASHED if dashed else "solid" for dashed in negative]

    def texts(self, wanted: bool | None) -> dict[int, str]:
        """Return the weights to write, by edge, the most important first."""
        chosen = np.arange(len(self.pairs))
        if self.significant is not None and not wanted:
            chosen = chosen[self.significant]
        if not (len(chosen) <= _MAX_LABELLED_EDGES if wanted is None else wanted):
            return {}
        decimals = max(2, 1 - int(np.floor(np.log10(self.top))))
        sizes = np.where(self.signed, self.weights, np.abs(self.weights))
        return {k: _with_minus_sign(f"{sizes[k]:.{decimals}f}") for k in chosen[::-1]}

    def _sizes(self) -> Floats:
        return np.minimum(np.abs(self.weights) / self.top, 1)


def full_scale(weights: Floats, min_weight: float, max_weight: float | None) -> float:
    """Check the weights and their limits, and return the size to draw at full width."""
    check_number("min_weight", min_weight, 0)
    check_number("max_weight", max_weight, 0, optional=True)
    if not np.isfinite(weights).all():
        raise ValueError("The edges' weights must be finite.")
    return float(max_weight or np.abs(weights).max(initial=0) or 1)


def edge_entries(networks: Sequence[Edges], min_weight: float) -> list[Entry]:
    """Return the legend's sample edges, for networks that are drawn on one scale."""
    top = networks[0].top
    weights = np.concatenate([edges.weights for edges in networks])
    signed = np.concatenate([edges.signed for edges in networks])
    full = float(f"{top:.2g}")
    half = float(f"{top / 2:.2g}")
    entries = []
    if signed.any():
        samples = [full, half, -half] if (weights[signed] < 0).any() else [full, half]
        entries += [sample(_with_minus_sign(f"{w:+g}"), w, top) for w in samples]
    if not signed.all():
        samples = [half] if signed.any() else [full, half]
        entries += [sample(f"{w:g}, no sign", w, top, signed=False) for w in samples]
    if min_weight > 0:
        entries.append(Entry(f"Under {min_weight:g} not drawn"))
    return entries


def sample(
    text: str,
    weight: float,
    top: float,
    *,
    signed: bool = True,
    significant: bool | None = None,
) -> Entry:
    """Return a legend's entry with the line of one edge."""
    tested = None if significant is None else np.array([significant])
    edge = Edges(
        np.array([[0, 1]]), np.array([weight]), np.array([signed]), top, tested
    )
    line = {"color": tuple(edge.colours()[0]), "linestyle": edge.dashes()[0]}
    return Entry(text, line=line, width=edge.widths()[0])


def _with_minus_sign(number: str) -> str:
    return number.replace("-", "\N{MINUS SIGN}")
