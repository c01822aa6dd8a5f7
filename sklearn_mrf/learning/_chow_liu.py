"""The tree of highest likelihood (Chow & Liu 1968)."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.special import entr

from .._utils.edges import edge_keys
from .._utils.types import Ints
from ..inference._bp import binary_entropy
from ..models import BinaryModel
from ._data import BinaryData
from ._fit import Fit
from ._moment_matching import pseudo_moment_matching


def chow_liu(
    data: BinaryData, edges: Ints, *, pseudo_count: float = 1.0
) -> Fit[BinaryModel]:
    p, joint_entropy = data.n_nodes, entr(data.pair_tables(edges)).sum(axis=(0, 1))
    information = binary_entropy(data.means)[edges].sum(axis=1) - joint_entropy
    # Costs stay above zero, which SciPy would read as no edge. Rounding settles ties.
    costs = 1 - information.round(12)
    graph = sparse.csr_array((costs, tuple(edges.T.astype(np.int32))), shape=(p, p))
    tree = np.sort(np.column_stack(csgraph.minimum_spanning_tree(graph).nonzero()))
    tree = tree.astype(np.int64)
    return pseudo_moment_matching(
        data, tree[np.argsort(edge_keys(tree, p))], l2=pseudo_count
    )
