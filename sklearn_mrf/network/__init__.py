"""Network analysis of fitted fields: edges, centrality and stability."""

from ._bootstrap import BootstrapResult, bootstrap
from ._centrality import centrality
from ._communities import communities
from ._compare import ComparisonResult, compare
from ._describe import describe
from ._predictability import predictability
from ._stability import StabilityResult, stability
from ._tables import edge_table, to_networkx

__all__ = [
    "BootstrapResult",
    "ComparisonResult",
    "StabilityResult",
    "bootstrap",
    "centrality",
    "communities",
    "compare",
    "describe",
    "edge_table",
    "predictability",
    "stability",
    "to_networkx",
]
