"""Immutable model parameters."""

# Names outside __all__ are for the higher layers, and are not public.
from ._base import Model as Model
from ._base import Network as Network
from ._base import check_model as check_model
from ._base import nominal_among as nominal_among
from ._binary import BinaryModel
from ._bipartite import BipartiteModel
from ._bipartite import read_connectivity as read_connectivity
from ._bipartite import read_normal_start as read_normal_start
from ._bipartite import read_start as read_start
from ._bipartite import with_hidden_names as with_hidden_names
from ._gaussian import GaussianModel
from ._mixed import MixedModel
from ._mixed_isolated import isolated_pairs as isolated_pairs
from ._mixed_layout import by_shape as by_shape
from ._mixed_layout import runs as runs
from ._mixed_layout import stacked as stacked
from ._mixed_layout import starts_of as starts_of
from ._mixed_levels import KINDS as KINDS
from ._mixed_partials import canonical_cells as canonical_cells
from ._mixed_sizes import contrasts as contrasts
from ._mixed_sizes import edge_gains as edge_gains
from ._mixed_sizes import forbidding as forbidding
from ._mixed_sizes import mean_covariances as mean_covariances
from ._mixed_sizes import strengths as strengths
from ._patterns import pattern_distances as pattern_distances
from ._variables import select_names as select_names

__all__ = ["BinaryModel", "BipartiteModel", "GaussianModel", "MixedModel"]

#: The classes that a model file can hold, by the name that it stores.
MODEL_TYPES: dict[str, type[Model]] = {
    "BinaryModel": BinaryModel,
    "BipartiteModel": BipartiteModel,
    "GaussianModel": GaussianModel,
    "MixedModel": MixedModel,
}
