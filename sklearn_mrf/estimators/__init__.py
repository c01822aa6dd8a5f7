"""The scikit-learn classes: each validates, calls one learner and stores the model."""

from ._boltzmann import BoltzmannMachine
from ._gaussian_mrf import GaussianMRF
from ._harmonic_classifier import HarmonicClassifier
from ._ising import IsingStructure
from ._mrf_classifier import MRFClassifier
from ._rbm import RestrictedBoltzmannMachine

__all__ = [
    "BoltzmannMachine",
    "GaussianMRF",
    "HarmonicClassifier",
    "IsingStructure",
    "MRFClassifier",
    "RestrictedBoltzmannMachine",
]
