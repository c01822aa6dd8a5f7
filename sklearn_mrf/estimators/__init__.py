"""The scikit-learn classes: each validates, calls one learner and stores the model."""

# Names outside __all__ are for the higher layers, and are not public.
from ._base import column_names as column_names
from ._boltzmann import BoltzmannMachine
from ._edges import weighted_graph as weighted_graph
from ._gaussian_mrf import GaussianMRF
from ._harmonic_classifier import HarmonicClassifier
from ._ising import IsingStructure
from ._mrf_classifier import MRFClassifier
from ._rbm import RestrictedBoltzmannMachine
from ._table import read_weights as read_weights

__all__ = [
    "BoltzmannMachine",
    "GaussianMRF",
    "HarmonicClassifier",
    "IsingStructure",
    "MRFClassifier",
    "RestrictedBoltzmannMachine",
]
