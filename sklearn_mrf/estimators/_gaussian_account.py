"""What a methods section says of a Gaussian fit."""

from typing import Any

import numpy as np

from ._account import (
    columns_account,
    counted,
    joined,
    left_out_account,
    number,
    penalty_account,
    rows_account,
    sample,
    search_account,
    wild_rows_account,
)

_GAPS = "were handled by the EM algorithm, which uses every observed value"
_PAIRWISE = "each correlation used the rows that showed both variables"


def _latent_rows(fit: Any) -> list[str]:
    if not (n_selected := fit._margins.n_selected):
        return rows_account(fit, _PAIRWISE, "completely at random")
    return [
        *rows_account(fit, _PAIRWISE),
        f"The gaps in {counted(n_selected, 'variable')} depended on other answers, and"
        " the correlations were corrected for that selection by the Pearson-Lawley"
        " formula.",
    ]


def _latent(fit: Any) -> list[str]:
    n_ordinal = len(fit.thresholds_)
    n_continuous = fit.n_features_in_ - n_ordinal
    kinds = {
        "polychoric": n_ordinal > 1,
        "polyserial": n_continuous > 0,
        "Pearson": n_continuous > 1,
    }
    used = joined(
        [kind for kind, is_used in kinds.items() if is_used] or ["polychoric"]
    )
    sentences = [
        f"The model was based on {used} correlations (two-step estimates), with"
        f" {counted(n_ordinal, 'variable')} treated as ordinal."
    ]
    if fit._is_repaired:
        sentences.append("Their matrix was shrunk to make it safely positive definite.")
    return sentences


def _data(fit: Any) -> list[str]:
    opening = (
        f"A Gaussian graphical model of {counted(fit.n_features_in_, 'variable')} was"
        " estimated from"
    )
    if (matrix := fit._design.matrix) is not None:
        kind = "correlation" if np.allclose(matrix.diagonal(), 1) else "covariance"
        size = number(fit.n_samples_)
        return [f"{opening} a {kind} matrix, with a sample size of {size}."]
    sentences = [f"{opening} {sample(fit)}."]
    if fit._margins.latent:
        return [*sentences, *_latent_rows(fit), *_latent(fit)]
    sentences += rows_account(fit, _GAPS)
    sentences += wild_rows_account(fit)
    if fit._margins.ranked:
        sentences.append(
            "Each variable was replaced by the normal scores of its ranks (a Gaussian"
            " copula)."
        )
    else:
        sentences.append("The model was based on Pearson correlations.")
    if np.ndim(fit.var_smoothing):
        sentences.append("Each variance was kept at or above a given floor.")
    return sentences


def _stepwise(fit: Any) -> list[str]:
    fitting = "The selected graph was fitted by maximum likelihood, without shrinkage."
    if fit._margins.latent:
        fitting = (
            "Each test allowed for the sampling variance of the correlations, and the"
            " selected graph was fitted to them without a penalty."
        )
    sentences = [search_account(fit), fitting, *left_out_account(fit)]
    if fit.weight_scale_ != 1:
        sentences.append(
            "For predictions, but not in the network, the edges' covariances were"
            f" multiplied by {fit.weight_scale_:.2f} to allow for their selection."
        )
    if fit.n_factors_:
        sentences.append(
            f"The model also held {counted(fit.n_factors_, 'common factor')}, and the"
            " network describes the dependence that remained."
        )
    return sentences


def _glasso(fit: Any) -> list[str]:
    scale = (
        "standardised" if fit.standardize or fit._margins.latent else "unstandardised"
    )
    return [
        f"Edges were estimated by the graphical lasso, on {scale} variables.",
        penalty_account(fit),
    ]


def _exact(fit: Any) -> list[str]:
    graph = "The complete graph" if fit.graph is None else "That graph"
    return [f"{graph} was fitted by maximum likelihood, with no selection of edges."]


_METHODS = {"stepwise": _stepwise, "glasso": _glasso, "exact": _exact}


def gaussian_account(fit: Any) -> list[str]:
    """Return the sentences on the data and the method of a ``GaussianMRF``."""
    return [*_data(fit), *columns_account(fit), *_METHODS[fit.method_](fit)]
