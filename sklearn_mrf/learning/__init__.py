"""From data to a model: shared machinery, and a folder of learners for each family."""

# Names outside __all__ are for the higher layers, and are not public.
from ._binary import cardinality_pseudo_ml
from ._calibration import Calibration as Calibration
from ._calibration import HeldOut as HeldOut
from ._calibration import fit_calibration as fit_calibration
from ._calibration import usual_calibration as usual_calibration
from ._collinear import binary_totals as binary_totals
from ._collinear import dependent_columns as dependent_columns
from ._collinear import determined_sets as determined_sets
from ._collinear import nested_sets as nested_sets
from ._curves import many_valued as many_valued
from ._gaussian import GraphicalLassoResult, graphical_lasso, graphical_lasso_path
from ._landmarks import landmarks as landmarks
from ._learner import Fit as Fit
from ._learner import Learner as Learner
from ._learner import Links as Links
from ._learner import derived_in as derived_in
from ._pairs import PairEstimates as PairEstimates
from ._pairs import on_varying_columns as on_varying_columns
from ._pairs import pair_summary as pair_summary
from ._pairs import thin_pairs as thin_pairs
from ._prior import PSEUDO_USES as PSEUDO_USES
from ._prior import WEAK_PRIOR as WEAK_PRIOR
from ._rows import WeightedRows as WeightedRows
from ._rows import kish_scaled as kish_scaled
from ._settings import PathSettings as PathSettings
from ._settings import Settings as Settings
from ._settings import TrainingSettings as TrainingSettings

__all__ = [
    "GraphicalLassoResult",
    "cardinality_pseudo_ml",
    "graphical_lasso",
    "graphical_lasso_path",
]
