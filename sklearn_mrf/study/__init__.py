"""Measuring learners against the truth, on perfect samples (Parise & Welling 2005)."""

from ._experiments import EXPERIMENTS, Experiment, run_experiment
from ._result import StudyResult
from ._study import bias_variance_study
from ._surface import pseudo_likelihood_surface

__all__ = [
    "EXPERIMENTS",
    "Experiment",
    "StudyResult",
    "bias_variance_study",
    "pseudo_likelihood_surface",
    "run_experiment",
]
