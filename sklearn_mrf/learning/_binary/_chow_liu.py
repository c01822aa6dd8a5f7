"""The tree of highest likelihood (Chow & Liu 1968)."""

from scipy.special import entr

from ..._utils.edges import spanning_forest
from ..._utils.types import Ints
from ...inference._binary import binary_entropy
from ...models import BinaryModel
from .._learner import Fit
from .._settings import Settings
from ._impute import Imputed
from ._moment_matching import pseudo_moment_matching

# One uniform pseudo-row keeps the weight of a table with an empty cell finite.
_SMOOTHED = Settings(l2=1.0)


def chow_liu(table: Imputed, edges: Ints, settings: Settings) -> Fit[BinaryModel]:
    """Fit the spanning forest of greatest mutual information."""
    data = table.completed
    joint_entropy = entr(data.pair_tables(edges)).sum(axis=(0, 1))
    information = binary_entropy(data.means)[edges].sum(axis=1) - joint_entropy
    # The information is below 1, so costs are positive. Rounding settles ties.
    tree = spanning_forest(edges, 1 - information.round(12), data.n_nodes)
    return pseudo_moment_matching(data, edges[tree], _SMOOTHED)
