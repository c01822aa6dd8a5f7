"""Figures, in the style of scikit-learn's Display classes.

Each is built from arrays or tables. Its ``plot`` draws it, and keeps the figure in
``figure_`` and the axes in ``ax_``.
"""

from ._bootstrap import BootstrapDisplay
from ._centrality import CentralityDisplay
from ._comparison import ComparisonDisplay
from ._differences import DifferenceDisplay
from ._goodness_of_fit import GoodnessOfFitDisplay
from ._matrix import WeightMatrixDisplay
from ._network import NetworkDisplay
from ._path import PenaltyPathDisplay
from ._several import shared_layout
from ._stability import StabilityDisplay
from ._study import StudyDisplay
from ._surface import SurfaceDisplay

__all__ = [
    "BootstrapDisplay",
    "CentralityDisplay",
    "ComparisonDisplay",
    "DifferenceDisplay",
    "GoodnessOfFitDisplay",
    "NetworkDisplay",
    "PenaltyPathDisplay",
    "StabilityDisplay",
    "StudyDisplay",
    "SurfaceDisplay",
    "WeightMatrixDisplay",
    "shared_layout",
]
