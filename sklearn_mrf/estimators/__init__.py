"""The scikit-learn classes: each validates, calls one learner and stores the model."""

# Names outside __all__ are for the higher layers, and are not public.
from ._account import account_of as account_of
from ._account import counted as counted
from ._account import joined as joined
from ._account import library_version as library_version
from ._base import column_names as column_names
from ._boltzmann import BoltzmannMachine
from ._density import MarginKind as MarginKind
from ._density import Predictions as Predictions
from ._density import Purpose as Purpose
from ._edges import weighted_graph as weighted_graph
from ._gaussian_mrf import GaussianMRF
from ._harmonic_classifier import HarmonicClassifier
from ._ising import IsingStructure
from ._kinds import MOST_ORDINAL as MOST_ORDINAL
from ._mixed_mrf import MixedMRF
from ._mrf_classifier import MRFClassifier
from ._published import check_behind_matrix as check_behind_matrix
from ._published import published_matrix as published_matrix
from ._rbm import RestrictedBoltzmannMachine
from ._refits import RefitTable as RefitTable
from ._refits import table_refitter as table_refitter
from ._replicates import replicate as replicate
from ._splits import is_fixed as is_fixed
from ._variables import Variables as Variables
from ._weights import Design as Design
from ._weights import check_same_fit as check_same_fit
from ._weights import read_design as read_design
from ._weights import read_weights as read_weights
from ._wrappers import Unwrapped as Unwrapped
from ._wrappers import check_refits as check_refits
from ._wrappers import is_pipeline as is_pipeline
from ._wrappers import is_search as is_search
from ._wrappers import is_skipped as is_skipped
from ._wrappers import unwrap as unwrap

__all__ = [
    "BoltzmannMachine",
    "GaussianMRF",
    "HarmonicClassifier",
    "IsingStructure",
    "MRFClassifier",
    "MixedMRF",
    "RestrictedBoltzmannMachine",
]
