"""Learners of restricted Boltzmann machines."""

from ._data import VisibleRows
from ._losses import marginal_pseudo_loss
from ._methods import RBM_LEARNERS, RBMLearner, first_model
from ._sampling import default_step
from ._trainer import Progress, RBMFit

__all__ = [
    "RBM_LEARNERS",
    "Progress",
    "RBMFit",
    "RBMLearner",
    "VisibleRows",
    "default_step",
    "first_model",
    "marginal_pseudo_loss",
]
