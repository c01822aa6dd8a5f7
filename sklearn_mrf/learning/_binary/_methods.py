"""The learners of binary models, by the names that ``method=`` takes."""

from functools import partial

from .._prior import PSEUDO_USES
from ._bethe import bethe_likelihood
from ._chow_liu import chow_liu
from ._contrastive_divergence import contrastive_divergence
from ._information import (
    likelihood_information,
    sampled_information,
)
from ._joint_l1 import LikelihoodPath, PseudoLikelihoodPath
from ._known_graph import GraphLearner
from ._likelihood import likelihood_loss, maximum_likelihood
from ._logdet_relaxation import LogdetPath
from ._moment_matching import pseudo_moment_matching
from ._monte_carlo import monte_carlo_likelihood
from ._nodewise import NodewisePath
from ._penalised import fit_penalised
from ._pseudo_likelihood import maximum_pseudo_likelihood, pseudo_likelihood_loss
from ._sandwich import pseudo_likelihood_information
from ._stepwise import stepwise
from ._structure import StructureLearner

GRAPH_LEARNERS = {
    "exact": GraphLearner(
        maximum_likelihood,
        handles_missing=True,
        objective=maximum_likelihood,
        loss=likelihood_loss,
        information=likelihood_information,
    ),
    "mcmc": GraphLearner(
        monte_carlo_likelihood,
        handles_missing=True,
        objective=maximum_pseudo_likelihood,
        information=sampled_information,
    ),
    "pl": GraphLearner(
        maximum_pseudo_likelihood,
        objective=maximum_pseudo_likelihood,
        uses=PSEUDO_USES,
        loss=lambda data, edges, settings: pseudo_likelihood_loss(
            data, edges, settings.n_jobs
        ),
        information=pseudo_likelihood_information,
    ),
    # Contrastive divergence has no objective; it runs off with the pseudo-likelihood.
    "cd": GraphLearner(contrastive_divergence, objective=maximum_pseudo_likelihood),
    "bp": GraphLearner(bethe_likelihood, consistent=False),
    "pmm": GraphLearner(
        pseudo_moment_matching, honours_positive=False, consistent=False
    ),
}

STRUCTURE_LEARNERS = {
    "stepwise": StructureLearner(
        stepwise, handles_missing=True, honours_min_sum=True, links_missed_pairs=True
    ),
    "l1-logistic": StructureLearner(
        partial(fit_penalised, NodewisePath), ebic_standardises=True
    ),
    "pl": StructureLearner(partial(fit_penalised, PseudoLikelihoodPath)),
    "exact": StructureLearner(partial(fit_penalised, LikelihoodPath)),
    "glasso": StructureLearner(partial(fit_penalised, LogdetPath)),
    "chow-liu": StructureLearner(chow_liu),
}
