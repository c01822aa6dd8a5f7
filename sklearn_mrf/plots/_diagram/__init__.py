"""The parts of a network diagram.

``Nodes`` and ``Edges`` say what is shown. A ``Scene`` shares out its axes between a
legend and one ``Panel`` for each network, anew whenever their size changes.
"""

from ._edges import Edges, edge_entries, full_scale, sample
from ._figure import draw, natural_side
from ._layout import by_label, place_nodes
from ._legend import Entry
from ._nodes import Nodes, node_entries, read_nodes

__all__ = [
    "Edges",
    "Entry",
    "Nodes",
    "by_label",
    "draw",
    "edge_entries",
    "full_scale",
    "natural_side",
    "node_entries",
    "place_nodes",
    "read_nodes",
    "sample",
]
