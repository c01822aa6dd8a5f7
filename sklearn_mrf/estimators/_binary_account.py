"""What a methods section says of a binary fit."""

from typing import Any

import numpy as np

from .._utils.messages import list_nodes
from ._account import (
    columns_account,
    counted,
    left_out_account,
    number,
    penalty_account,
    rows_account,
    sample,
    search_account,
)

_LASSOS = {
    "l1-logistic": "l1-penalised logistic regressions of each variable on the others",
    "pl": "the l1-penalised joint pseudo-likelihood",
    "exact": "the l1-penalised likelihood",
    "glasso": "the l1-penalised log-determinant relaxation of the likelihood",
}
_RULES = {
    "and": "An edge was kept if both of its regressions selected it (the AND rule).",
    "or": "An edge was kept if either of its regressions selected it (the OR rule).",
}
_LEARNERS = {
    "exact": "maximum likelihood",
    "mcmc": "Monte Carlo maximum likelihood",
    "pl": "maximum pseudo-likelihood",
    "cd": "contrastive divergence",
    "pcd": "persistent contrastive divergence",
    "bp": "the Bethe approximation of the likelihood, with belief propagation",
    "pmm": "pseudo-moment matching",
}
_SMOOTHED = "Each variable's mean was smoothed by half a case of each value."
_BY_MODEL = "were inferred from each row's observed values as the model was fitted"
_IN_ADVANCE = (
    "were filled in by the EM algorithm under a dense model, before edges were selected"
)


def _threshold(fit: Any) -> list[str]:
    if fit.binarize is None:
        return []
    return [f"Values above {fit.binarize:g} were coded 1, and the others 0."]


def _data(fit: Any, treatment_of_gaps: str) -> list[str]:
    variables = counted(fit.n_features_in_, "binary variable")
    return [
        f"An Ising model of {variables}, coded 0 and 1, was estimated from"
        f" {sample(fit)}.",
        *_threshold(fit),
        *rows_account(fit, treatment_of_gaps),
        *columns_account(fit),
    ]


def _stepwise(fit: Any) -> list[str]:
    sentences = [
        search_account(fit),
        "The selected graph was fitted with no shrinkage but that of a weak prior,"
        " which keeps the weights finite.",
        *left_out_account(fit),
    ]
    if fit.min_sum:
        sentences.append(
            "The estimates were corrected for the selection of cases with a sum score"
            f" of at least {fit.min_sum}."
        )
    return sentences


def _lasso(fit: Any) -> list[str]:
    sentences = [
        f"Edges were estimated by {_LASSOS[fit.method_]}.",
        penalty_account(fit),
    ]
    if fit.method_ == "l1-logistic":
        sentences.append(_RULES[fit._settings().rule])
    if np.ndim(fit.alpha_):
        unfitted = np.flatnonzero(np.isnan(fit.alpha_))
        rare = np.setdiff1d(unfitted, fit.constant_columns_)
        if len(rare):
            sentences.append(
                "A variable with a single case of one answer was given no edges"
                f" ({list_nodes(rare, fit._names)})."
            )
    return sentences


def structure_account(fit: Any) -> list[str]:
    """Return the sentences on the data and the method of an ``IsingStructure``."""
    if fit.method_ == "stepwise":
        return _data(fit, _BY_MODEL) + _stepwise(fit)
    if fit.method_ == "chow-liu":
        tree = "The edges were those of the tree of highest likelihood (Chow-Liu)."
        return [*_data(fit, _IN_ADVANCE), tree]
    return _data(fit, _IN_ADVANCE) + _lasso(fit)


def _weights(fit: Any, method: str, l2: float, is_chosen: bool) -> list[str]:
    """Say how the weights of a machine were estimated, and under what prior."""
    learner = _LEARNERS[method]
    if method in ("cd", "pcd"):
        learner += f" (k = {fit.k})"
    if l2 == 0:
        prior = "without a penalty"
    elif method == "pmm":
        prior = f"with uniform pseudo-observations of total weight {l2:.3g}"
    else:
        prior = f"with a ridge penalty (l2 = {l2:.3g})"
    chosen = ", whose size was chosen from the data" if is_chosen else ""
    sentences = [f"The weights were estimated by {learner}, {prior}{chosen}."]
    if fit.positive:
        sentences.append("They were constrained not to be negative.")
    return sentences


def machine_account(fit: Any) -> list[str]:
    """Return the same of a ``BoltzmannMachine``."""
    pairs = "every pair" if fit.graph is None else "every allowed pair"
    return [
        *_data(fit, _BY_MODEL),
        f"The graph was fixed, with a weight for {pairs}.",
        *_weights(fit, fit.method_, fit.l2_, fit._chose_l2),
        *([_SMOOTHED] if fit._is_smoothed else []),
    ]


def _growth(fit: Any, n_active: int) -> list[str]:
    sentences = [
        "Hidden units were added for as long as they raised a penalised likelihood"
        f" (l2 = {fit.l2:.3g}), which gave weights to {n_active} of them."
    ]
    if fit.positive:
        sentences.append("The weights were constrained not to be negative.")
    return sentences


def rbm_account(fit: Any) -> list[str]:
    """Return the same of a ``RestrictedBoltzmannMachine``."""
    # Only partial_fit records no curve. It keeps no more of its chunks than their size.
    in_chunks = fit.learning_curve_ is None
    size = f"a sample of size {number(fit.n_samples_)}"
    if in_chunks:
        size += ", which came in chunks"
    elif fit._design.sampling:
        size += " (Kish's effective size, under sampling weights)"
    unit = "Gaussian visible unit" if fit._normal else "visible unit"
    sentences = [
        "A restricted Boltzmann machine with"
        f" {counted(fit.n_features_in_, unit)} and"
        f" {counted(fit._n_features_out, 'hidden unit')} was fitted to {size}.",
        *_threshold(fit),
    ]
    if fit.missing == "drop":
        sentences.append("Any rows with missing values were left out.")
    machine = fit._normal.machine if fit._normal else fit.model_
    if not machine.connectivity.all():
        sentences.append("Only given pairs of units could be linked.")
    if fit._normal and fit._normal.guide:
        return [*sentences, *_growth(fit, int(machine.active.sum()))]
    sentences += _weights(fit, fit.method, fit.l2, is_chosen=False)
    if fit.init is not None:
        sentences.append("Training started from a given model.")
    if fit.early_stopping and fit.method in ("cd", "pcd") and not in_chunks:
        share = f"{100 * fit.validation_fraction:g}%"
        sentences.append(f"{share} of the sample was held out, for early stopping.")
    return sentences
