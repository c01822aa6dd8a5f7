"""Node centrality."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from .._utils.edges import COMPONENT_SIZE
from .._utils.types import Bools, Floats, Ints
from ._diagram import read_nodes
from ._intervals import draw_intervals
from ._rows import FULL_TYPE, inches_of, label_rows, one_line, room_for, type_size
from ._style import (
    GREY,
    LITERAL,
    add_legend,
    axes,
    heading,
    series_style,
    tidy,
)

_PARTS = ("value", "low", "high")
# In inches: a panel's width, a node's row, what each further group adds, and all rows.
_PANEL = 1.7
_ROW = 0.2
_ROW_A_GROUP = 0.08
_MAX_HEIGHT = 12
# The groups' marks spread over this share of a row.
_SPREAD = 0.72
# A spread below this share of a measure's size is rounding.
_ROUNDING = 1e-12
_OUTLINE = "#333333"


class CentralityDisplay:
    """One panel a measure of centrality, and one row a node.

    A value that is NaN, as closeness is outside the largest component, is written as
    undefined. Closeness over different components has no common scale, so if the
    groups' differ, each group's is divided by its own mean, and the axis says so.

    Parameters
    ----------
    centrality : DataFrame or dict of DataFrame
        One row a node and one column a measure, as from
        :func:`sklearn_mrf.network.centrality`. Or, to draw intervals, the columns
        ``node``, ``measure``, ``value``, ``low`` and ``high`` of a bootstrap's
        ``centrality``. A dict of either, by the name of the group, draws the groups
        side by side in each row.

    Attributes
    ----------
    order_ : list
        The nodes, from the top.
    figure_, ax_
        The figure, and its axes: one a measure.
    """

    def __init__(self, centrality: pd.DataFrame | Mapping[Any, pd.DataFrame]) -> None:
        self.centrality = centrality

    def plot(
        self,
        ax: Any = None,
        *,
        standardize: bool = False,
        measures: Sequence[str] | None = None,
        communities: Any = None,
        sort: bool = True,
    ) -> Self:
        """Draw the measures.

        Parameters
        ----------
        ax : matplotlib axes, optional
            One a measure. By default, a new figure's.
        standardize : bool, default=False
            Show z-scores. They hide how small the differences may be. One mean and one
            standard deviation a measure, those of all the values drawn, rescale the
            intervals and every group alike, so what overlapped still does.
        measures : sequence of str, optional
            The measures to draw, in order. By default, all.
        communities : dict, Series or sequence, optional
            Each node's community. Its nodes stand together under its name. Unless
            colours tell groups apart, they are coloured as in :class:`NetworkDisplay`.
        sort : bool, default=True
            Sort the nodes by the first measure, averaged over groups. Otherwise they
            keep the table's order.

        Returns
        -------
        self
        """
        tables = self._long_tables()
        nodes = list(dict.fromkeys(n for t in tables.values() for n in t["node"]))
        measures = _chosen_measures(tables, measures)
        # By measure, part (value, low, high), group and node.
        data = np.stack([_cube(t, measures, nodes) for t in tables.values()], axis=2)
        relative = [
            measure == "closeness" and self._components_differ(parts[0])
            for measure, parts in zip(measures, data, strict=True)
        ]
        for k in np.flatnonzero(relative).tolist():
            data[k] /= pd.DataFrame(data[k, 0].T).mean().to_numpy()[:, None]
        if standardize:
            data = np.stack([_z_scores(measure) for measure in data])
        (look,) = read_nodes(
            nodes, communities, False, [None], [None], _PANEL, "communities"
        )
        order = _order(data[0, 0] if sort else np.zeros((1, len(nodes))), look.groups)
        self.order_ = [nodes[k] for k in order]
        titles = one_line(look.titles)

        grouped = isinstance(self.centrality, Mapping)
        size = self._make_axes(ax, len(measures), len(tables), titles)
        fills = look.fills()[order] if titles and not grouped else None
        styles = _styles(len(tables), fills, size)
        panels = np.ravel(self.ax_)
        for k, (panel, values) in enumerate(zip(panels, data, strict=True)):
            _draw_measure(panel, values[..., order], styles, size)
            _name_measure(panel, measures[k], relative[k], standardize, values[0], size)
            label_rows(panel.yaxis, one_line(self.order_), size)
            panel.tick_params(labelleft=panel is panels[0])
        if not size:
            panels[0].set_ylabel(f"{len(nodes)} nodes, too many to name")
        if titles:
            _mark_communities(panels, look.groups[order], titles)
        if grouped:
            _name_groups(self.figure_ if ax is None else panels[0], list(tables))
        return self

    def _long_tables(self) -> dict[Any, pd.DataFrame]:
        """Return each group's table, with one row for each node and measure."""
        given = self.centrality
        groups = given if isinstance(given, Mapping) else {None: given}
        if not groups:
            raise ValueError("centrality has no group to draw.")
        return {name: _long(table) for name, table in groups.items()}

    def _components_differ(self, closeness: Floats) -> bool:
        """Return whether the groups, a row each, have closeness over other nodes."""
        if not isinstance(self.centrality, Mapping):
            return False
        defined = np.isfinite(closeness)
        drawn = np.flatnonzero(defined.any(axis=1))
        # Components that tie leave no NaN by which to tell their size.
        sizes = [table.attrs.get(COMPONENT_SIZE) for table in self.centrality.values()]
        known = {sizes[k] for k in drawn} - {None}
        return len(known) > 1 or len(np.unique(defined[drawn], axis=0)) > 1

    def _make_axes(
        self, ax: Any, n_measures: int, n_groups: int, titles: list[str]
    ) -> float:
        """Set the figure and its axes, and return the type for the nodes' names."""
        n_nodes = len(self.order_)
        rows = min((_ROW + _ROW_A_GROUP * (n_groups - 1)) * n_nodes, _MAX_HEIGHT)
        size = type_size(rows, n_nodes)
        names = room_for(one_line(self.order_), size)
        names += room_for(titles, FULL_TYPE)
        inches = (0.6 + names + _PANEL * n_measures, 1.2 + (rows if size else 6))
        self.figure_, self.ax_ = axes(ax, inches, (1, n_measures), sharey=True)
        if ax is None:
            return size
        return type_size(inches_of(np.ravel(ax)[0])[1], n_nodes)


def _long(table: pd.DataFrame) -> pd.DataFrame:
    """Return a wide or a long table as a long one."""
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            "centrality must be a DataFrame, such as a bootstrap's .centrality, or a"
            f" dict of them; got {type(table).__name__}."
        )
    if {"node", "measure", "value"} <= set(table.columns):
        return table.reindex(columns=["node", "measure", *_PARTS])
    rows = [
        (node, measure, value, np.nan, np.nan)
        for measure, column in table.items()
        for node, value in column.items()
    ]
    return pd.DataFrame(rows, columns=["node", "measure", *_PARTS], dtype=object)


def _chosen_measures(
    tables: dict[Any, pd.DataFrame], measures: Sequence[str] | None
) -> list[str]:
    """Return the measures to draw."""
    known = list(dict.fromkeys(m for t in tables.values() for m in t["measure"]))
    if isinstance(measures, str):
        measures = [measures]
    chosen = known if measures is None else list(measures)
    if not chosen:
        raise ValueError("There is no measure to draw.")
    for measure in chosen:
        if measure not in known:
            raise ValueError(f"The table has no measure {measure!r}; it has {known}.")
    return list(dict.fromkeys(chosen))


def _cube(table: pd.DataFrame, measures: list[str], nodes: list[Hashable]) -> Floats:
    """Return a table by measure, part and node, with NaN for what it lacks."""
    place = {node: k for k, node in enumerate(nodes)}
    cube = np.full((len(measures), len(_PARTS), len(nodes)), np.nan)
    for k, measure in enumerate(measures):
        rows = table[[one == measure for one in table["measure"]]]
        places = [place[node] for node in rows["node"]]
        cube[k][:, places] = rows[list(_PARTS)].to_numpy(float, na_value=np.nan).T
    return cube


def _z_scores(parts: Floats) -> Floats:
    """Rescale a measure's values and intervals by the values' mean and spread."""
    values = parts[0][np.isfinite(parts[0])]
    if not len(values):
        return parts
    if np.ptp(values) > _ROUNDING * np.abs(values).max():
        return (parts - values.mean()) / values.std(ddof=1)
    # Nodes that all agree are at the mean, and there is no unit for an interval.
    scores = np.full_like(parts, np.nan)
    scores[0] = 0 * parts[0]
    return scores


def _order(values: Floats, homes: Ints) -> Ints:
    """Return the nodes by community, and then from the greatest mean value down."""
    means = pd.DataFrame(values).mean().to_numpy()
    return np.lexsort((-means, homes, homes < 0))


def _styles(n_groups: int, fills: Floats | None, size: float) -> list[dict[str, Any]]:
    """Return each group's dots. Its lines take the colour of their outline."""
    width = max(size, 3)
    if fills is not None:
        return [{"s": width**2 / 2, "fc": fills, "ec": _OUTLINE, "lw": width / 14}]
    area = width**2 / (3 if n_groups == 1 else 4)
    styles = []
    for style in map(series_style, range(n_groups)):
        ink = {"fc": style["color"], "ec": style["color"], "lw": 0}
        styles.append({"s": area, "marker": style["marker"], **ink})
    return styles


def _draw_measure(
    ax: Any, parts: Floats, styles: list[dict[str, Any]], size: float
) -> None:
    """Draw each value as a dot: on its interval or, if alone, on a stem from zero."""
    _, n_groups, n_nodes = parts.shape
    ax.axvline(0, color="black", linewidth=0.7)
    for k, style in enumerate(styles):
        value, low, high = parts[:, k]
        rows = np.arange(n_nodes) + _offset(k, n_groups)
        if not np.isnan(low).all():
            # An undefined value has no interval to be read with.
            low = np.where(np.isnan(value), np.nan, low)
            line: dict[str, Any] = {"lw": max(size, 3) / 4.5, "alpha": 0.55}
            # The other groups' values and ends count too, so all arrows end alike.
            draw_intervals(ax, rows, parts, (low, high), style["ec"], **line)
        elif n_groups == 1:
            ax.hlines(rows, 0, value, style["ec"], linewidth=0.7, alpha=0.35)
        ax.scatter(value, rows, **style, zorder=3)
    if size:
        _write_undefined(ax, np.isnan(parts[0]), size)
    if n_groups > 1 and size:
        for row in range(0, n_nodes, 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#F4F4F4", linewidth=0, zorder=0)
    ax.set_ylim(n_nodes - 0.4, -0.6)
    ax.locator_params("x", nbins=4, steps=[1, 2, 5, 10])
    ax.tick_params("x", labelsize=FULL_TYPE)
    tidy(ax, "x")
    ax.spines["left"].set_visible(False)


def _write_undefined(ax: Any, undefined: Bools, size: float) -> None:
    """Write a word in the rows that have no value, where a dot would read as one."""
    n_groups = len(undefined)
    style = {
        "ha": "center",
        "va": "center",
        "style": "italic",
        "size": 0.85 * size,
        "bbox": {"fc": "white", "ec": "none", "pad": 0, "alpha": 0.7},
        "transform": ax.get_yaxis_transform(),
    }
    in_all = undefined.all(axis=0)
    for row in np.flatnonzero(in_all):
        ax.text(0.5, row, "undefined", color=GREY, **style)
    for k, row in np.argwhere(undefined & ~in_all):
        ink = series_style(k)["color"]
        ax.text(0.5, row + _offset(k, n_groups), "undefined", color=ink, **style)


def _offset(k: int, n_groups: int) -> float:
    """Return how far from the middle of a row the k-th group is drawn."""
    return _SPREAD * ((k + 0.5) / n_groups - 0.5)


def _name_measure(
    ax: Any,
    measure: str,
    relative: bool,
    standardize: bool,
    values: Floats,
    size: float,
) -> None:
    """Label a panel, and count the undefined values that its rows cannot show."""
    lines = [heading(str(measure))]
    if relative:
        lines += ["over its group's mean,", "as components differ"]
    if standardize:
        lines.append("z-score")
    if not size and np.isnan(values).any():
        lines.append(f"{np.isnan(values).sum()} undefined")
    ax.set_xlabel("\n".join(lines), fontsize=9, **LITERAL)


def _mark_communities(panels: Any, homes: Ints, titles: list[str]) -> None:
    """Rule a line between the communities, and name each beside the last panel."""
    for last in np.flatnonzero(np.diff(homes)):
        for panel in panels:
            panel.axhline(last + 0.5, color="#BBBBBB", linewidth=0.6)
    for home, title in enumerate(titles):
        panels[-1].annotate(
            title,
            (1, np.flatnonzero(homes == home).mean()),
            xycoords=panels[-1].get_yaxis_transform(),
            xytext=(5, 0),
            textcoords="offset points",
            va="center",
            fontsize=FULL_TYPE,
            **LITERAL,
        )


def _name_groups(owner: Any, names: list[Any]) -> None:
    """Add a legend of the groups above a figure, or above a panel."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], ls="", **series_style(k)) for k in range(len(names))]
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 2}
    if isinstance(owner, Figure):
        place = {"loc": "outside upper center", "ncols": min(len(names), 4)}
    add_legend(owner, handles, one_line(names), fontsize=9, handletextpad=0, **place)
