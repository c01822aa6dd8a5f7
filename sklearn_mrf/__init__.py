"""Markov random fields as scikit-learn estimators."""

from . import _kernels, datasets, graphs, inference, learning
from .estimators import (
    BoltzmannMachine,
    GaussianMRF,
    HarmonicClassifier,
    IsingStructure,
    MRFClassifier,
    RestrictedBoltzmannMachine,
)
from .models import BinaryModel, BipartiteModel, GaussianModel
