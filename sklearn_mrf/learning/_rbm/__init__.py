"""Learners of restricted Boltzmann machines."""

from ._data import VisibleRows
from ._losses import marginal_pseudo_loss
from ._methods import RBM_LEARNERS, RBMLearner, Start
from ._start import sampled_start
from ._trainer import Progress, RBMFit

__all__ = [
    "RBM_LEARNERS",
    "Progress",
    "RBMFit",
    "RBMLearner",
    "Start",
    "VisibleRows",
    "marginal_pseudo_loss",
    "sampled_start",
]
