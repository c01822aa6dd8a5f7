"""How each node looks: its group's colour, its size and its ring."""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._utils.labels import as_index
from ..._utils.options import check_number
from ..._utils.types import Floats, Ints
from .._style import COLOURS
from ._legend import Entry
from ._names import Names, as_text, name_nodes
from ._values import by_node, numbers_by_node

OUTLINE = "#333333"
RING = "#3D3D3D"
RING_TRACK = "#DDDDDD"
_FILL = (0.95, 0.95, 0.95)
# The palette's first two colours mean an edge's sign, so groups take them last.
_GROUP_COLOURS = (*COLOURS[2:7], "#7B52AB", *COLOURS[:2], COLOURS[7])
# The areas of the nodes with the least and the greatest value, against 1 without.
_LEAST_AREA = 0.35
_MOST_AREA = 1.5
# The columns of a table of predictability that are shares of what can be explained.
_RING_COLUMNS = {
    "r2": "R\N{SUPERSCRIPT TWO}",
    "normalized_accuracy": "normalized accuracy",
}


class Nodes(NamedTuple):
    """The nodes of one network."""

    names: Names
    #: Positions in ``titles``, or -1 for a node in no group.
    groups: Ints
    titles: list[str]
    #: Diameters, as multiples of the usual one.
    sizes: Floats
    #: The share of each ring that is filled, or NaN for no ring.
    rings: Floats
    #: The legend's entries for the sizes and the rings.
    notes: list[Entry]

    def fills(self) -> Floats:
        """Return each node's colour."""
        return np.array([*_group_fills(len(self.titles)), _FILL])[self.groups]


def read_nodes(
    labels: Sequence[Hashable],
    groups: Any,
    key: Any,
    node_sizes: Sequence[Any],
    rings: Sequence[Any],
    side: float,
    groups_option: str = "groups",
) -> list[Nodes]:
    """Return the nodes of several networks, from a size and a ring option for each.

    ``groups_option`` is the name under which the user gave the groups.
    """
    if len(labels) == 0:
        raise ValueError("A network needs at least one node.")
    if (index := as_index(labels)).has_duplicates:
        repeated = index[index.duplicated()][0]
        raise ValueError(f"Two nodes are labelled {repeated!r}; labels must differ.")
    codes, titles = _read_groups(groups, labels, groups_option)
    names = name_nodes(labels, key, side)
    sizes, size_notes = _read_sizes(node_sizes, labels)
    networks = []
    for size, option in zip(sizes, rings, strict=True):
        shares, ring_notes = _read_rings(option, labels)
        networks.append(
            Nodes(names, codes, titles, size, shares, ring_notes + size_notes)
        )
    return networks


def node_entries(networks: Sequence[Nodes]) -> list[list[Entry]]:
    """Return the legend's blocks: the notes, and the groups with the key if any."""
    notes = {note.text: note for nodes in networks for note in nodes.notes}
    names, groups, titles = networks[0][:3]
    dots = [
        Entry(title, dot={"mfc": fill, "mec": OUTLINE}, bold=names.key is not None)
        for title, fill in zip(titles, _group_fills(len(titles)), strict=True)
    ]
    if names.key is None:
        return [list(notes.values()), dots]
    blocks: list[list[Entry]] = [[], *([dot] for dot in dots)]
    for code, text, group in zip(names.texts, names.key, groups, strict=True):
        blocks[group + 1].append(Entry(text, code=code))
    return [list(notes.values()), *blocks]


def _read_groups(
    groups: Any, labels: Sequence[Hashable], option: str
) -> tuple[Ints, list[str]]:
    if groups is None:
        return np.full(len(labels), -1), []
    entries = by_node(groups, labels, option)
    for label, entry in zip(labels, entries, strict=True):
        if not isinstance(entry, Hashable):
            raise ValueError(
                f"{option} needs one name a node; {label!r} has {entry!r}."
            )
    codes, found = as_index(entries).factorize()
    if all(isinstance(g, Real) and not isinstance(g, bool) for g in found):
        # Numbered groups, such as communities, are listed in their own order.
        codes, found = as_index(entries).factorize(sort=True)
        noun = (_name_of(groups) or "group").capitalize()
        return codes, [f"{noun} {group:g}" for group in found]
    return codes, [as_text(group) for group in found]


def _group_fills(n_groups: int) -> list[tuple[float, ...]]:
    """Return a colour for each group, with white mixed in so that text shows on it."""
    from matplotlib import colormaps
    from matplotlib.colors import to_rgba_array

    colours = to_rgba_array(list(_GROUP_COLOURS))[:n_groups]
    if n_groups > len(_GROUP_COLOURS):
        colours = colormaps["turbo"](np.linspace(0.05, 0.95, n_groups))
    return [tuple(0.45 + 0.55 * colour[:3]) for colour in colours]


def _read_sizes(
    options: Sequence[Any], labels: Sequence[Hashable]
) -> tuple[Floats, list[Entry]]:
    """Return a row of diameters for each network, with all values on one scale."""
    sizes = np.ones((len(options), len(labels)))
    valued = {}
    for k, option in enumerate(options):
        if isinstance(option, Real):
            check_number("node_size, as a multiple of the usual size,", option, 0.1, 3)
            sizes[k] = option
        elif option is not None:
            valued[k] = numbers_by_node(option, labels, "node_size")
    if not valued:
        return sizes, []
    values = np.array(list(valued.values()))
    # An area starts from zero, unless some values are negative.
    values = np.nan_to_num(values - np.nanmin(values, initial=0))
    shares = values / (values.max() or 1)
    sizes[list(valued)] = np.sqrt(_LEAST_AREA + (_MOST_AREA - _LEAST_AREA) * shares)
    name = _name_of(options[min(valued)])
    if name is None:
        return sizes, []
    return sizes, [Entry(f"Size: {name}", dot={"mfc": _FILL, "mec": OUTLINE})]


def _read_rings(rings: Any, labels: Sequence[Hashable]) -> tuple[Floats, list[Entry]]:
    if rings is None:
        return np.full(len(labels), np.nan), []
    name = _name_of(rings) or "predictability"
    if isinstance(rings, pd.DataFrame):
        columns = [c for c in _RING_COLUMNS if c in rings and rings[c].notna().any()]
        if columns:
            name = " or ".join(_RING_COLUMNS[column] for column in columns)
            rings = rings[columns[0]].fillna(rings[columns[-1]])
    shares = numbers_by_node(rings, labels, "rings")
    if (shares > 1).any():
        worst = int(np.nanargmax(shares))
        raise ValueError(
            f"rings are shares of at most 1, but {labels[worst]!r} has"
            f" {shares[worst]:g}."
        )
    # On new rows, a prediction can be worse than none.
    return shares.clip(0), [Entry(f"Ring: {name}", ring=(RING_TRACK, RING))]


def _name_of(values: Any) -> str | None:
    """Return what a Series, or a table's only column, says that it holds."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    name = getattr(values, "name", None)
    if not isinstance(name, str):
        return None
    return _RING_COLUMNS.get(name, name.replace("_", " "))
