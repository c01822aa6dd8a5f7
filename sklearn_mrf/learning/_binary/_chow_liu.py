"""The tree of highest likelihood (Chow & Liu 1968)."""

from scipy.special import entr

from ..._utils.edges import spanning_forest
from ..._utils.types import Ints
from ...inference._binary._propagation import binary_entropy
from ...models import BinaryModel
from .._fit import Fit
from ._data import BinaryData
from ._moment_matching import pseudo_moment_matching


def chow_liu(
    data: BinaryData, edges: Ints, *, pseudo_count: float = 1.0
) -> Fit[BinaryModel]:
    p, joint_entropy = data.n_nodes, entr(data.pair_tables(edges)).sum(axis=(0, 1))
    information = binary_entropy(data.means)[edges].sum(axis=1) - joint_entropy
    # The information is below 1, so costs are positive. Rounding settles ties.
    tree = spanning_forest(edges, 1 - information.round(12), p)
    return pseudo_moment_matching(data, edges[tree], l2=pseudo_count)
