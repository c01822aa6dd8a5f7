"""The sentences of a methods section that every family shares.

An estimator's ``_account`` returns its own. It is called on a copy that has the
options of the fit again, so it may read them as attributes.
"""

import copy
import sys
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._utils.messages import label, list_nodes
from ..graphs import edge_list


class Circumstances(NamedTuple):
    """What a fit was made with, and how it ended."""

    options: dict[str, Any]
    version: str
    converged: bool
    flawed: bool


def library_version() -> str:
    """Return the version. It stands above every layer, so it cannot be imported."""
    return sys.modules[__name__.partition(".")[0]].__version__


def account_of(estimator: Any) -> tuple[list[str], str]:
    """Return the sentences on how a fit was made, and the version that made it."""
    options, version, converged, flawed = estimator._circumstances
    as_fitted = copy.copy(estimator)
    vars(as_fitted).update(options)
    sentences = as_fitted._account()
    if not converged:
        sentences.append("The estimation did not converge.")
    if flawed:
        sentences.append("The software warned that this fit may be unreliable.")
    return sentences, version


def number(value: float) -> str:
    """Return a whole number in full, and any other to three figures or to a unit."""
    is_long = value == round(value) or abs(value) >= 100
    return f"{value:.0f}" if is_long else f"{value:.3g}"


def counted(count: float, noun: str) -> str:
    """Return, for example, ``1 row`` or ``2 rows``."""
    return f"{number(count)} {noun}{'' if count == 1 else 's'}"


def joined(parts: Sequence[str]) -> str:
    """Return, for example, ``a, b and c``."""
    *leading, last = parts
    return f"{', '.join(leading)} and {last}" if leading else last


def _were(count: float) -> str:
    return "was" if count == 1 else "were"


def sample(fit: Any) -> str:
    """Return what a fit was estimated from, to follow "from"."""
    design = fit._design
    rows = counted(design.n_rows, "row")
    if design.sampling:
        size = number(fit.n_samples_)
        return f"{rows} with sampling weights (Kish's effective sample size {size})"
    cases = counted(fit.n_samples_, "case")
    return f"{cases}, given as {rows} with frequencies" if design.weighted else cases


def rows_account(
    fit: Any, treatment_of_gaps: str, mechanism: str = "at random"
) -> list[str]:
    """Say which rows were left out, what became of gaps, and how rows were grouped."""
    design = fit._design
    n_given, n_weighted = fit._n_rows_given
    sentences = []
    listwise = "for missing values (listwise deletion)"
    unusable = listwise if fit.missing == "drop" else "for having no observed value"
    left_out = {
        "for a weight of zero": n_given - n_weighted,
        unusable: n_weighted - design.n_rows,
    }
    reasons = [f"{n} {_were(n)} left out {why}" for why, n in left_out.items() if n]
    if reasons:
        sentences.append(f"Of the {n_given} rows given, {joined(reasons)}.")
    if design.n_gaps:
        percent = 100 * design.n_gaps / (design.n_rows * fit.n_features_in_)
        sentences.append(
            f"Missing values ({percent:.2g}% of the cells, in"
            f" {counted(design.n_incomplete, 'row')}) were assumed to be missing"
            f" {mechanism}, and {treatment_of_gaps}."
        )
    if design.n_groups:
        sentences.append(f"The rows formed {design.n_groups} clusters.")
    return sentences


def columns_account(fit: Any) -> list[str]:
    """Say which variables were constant, and which pairs could be linked."""
    sentences = []
    if n_constant := len(fit.constant_columns_):
        sentences.append(
            f"{counted(n_constant, 'variable')}"
            f" ({list_nodes(fit.constant_columns_, fit._names)}) {_were(n_constant)}"
            " constant, and so had no edges."
        )
    if fit.graph is not None:
        p = fit.n_features_in_
        n_allowed = len(edge_list(fit.graph, p, fit._names))
        sentences.append(
            f"A given graph allowed edges in {n_allowed} of the {p * (p - 1) // 2}"
            " pairs."
        )
    return sentences


def search_account(fit: Any) -> str:
    """Say how ``"stepwise"`` chose the edges."""
    judged = ""
    if fit._design.n_groups or fit._design.sampling:
        judged = ", with each pair judged at its own effective sample size"
    return (
        "Edges were selected by a stepwise search over nodewise regressions, with a"
        f" target false discovery rate of {fit.fdr:g}{judged}."
    )


def _derived_account(fit: Any) -> list[str]:
    """Say which copies and totals were set aside, and what each follows from."""
    terms: dict[int, list[str]] = {}
    for term, column in sorted(pair for pairs in fit._links for pair in pairs.tolist()):
        terms.setdefault(column, []).append(label(term, fit._names))
    if not terms:
        return []
    parts = [
        f"{label(column, fit._names)} from {joined(terms[column])}"
        for column in sorted(terms)
    ]
    return [
        f"The search set aside {counted(len(terms), 'variable')} that followed from"
        f" others, as a copy or a total does ({'; '.join(parts)})."
    ]


def left_out_account(fit: Any) -> list[str]:
    """Say what the search set aside, and which edges of the model the network lacks."""
    sentences = _derived_account(fit)
    if fit.undecided_:
        edges = counted(len(fit.undecided_), "selected edge")
        sentences.append(
            f"The network leaves out {edges} that the data could not tell from a"
            " path through a third variable."
        )
    if fit.unexplained_:
        pairs = counted(len(fit.unexplained_), "further pair")
        sentences.append(
            f"For predictions, but not in the network, the model also linked {pairs}"
            " whose correlation the selected edges left unexplained."
        )
    return sentences


def _cross_validation(fit: Any) -> str:
    if fit.cv is not None and not isinstance(fit.cv, Integral):
        return "cross-validation on given splits"
    n_folds = fit.n_folds if fit.cv is None else fit.cv
    if n_groups := fit._design.n_groups:
        return f"{min(n_folds, n_groups)}-fold cross-validation over whole clusters"
    return f"{n_folds}-fold cross-validation"


def penalty_account(fit: Any) -> str:
    """Say what a lasso's penalty was, and how it was chosen."""
    settings = fit._settings()
    is_single = np.ndim(fit.alpha_) == 0
    if settings.criterion is None:
        if not is_single:
            return "Each pair's penalty was given in advance."
        return f"The penalty was set to {fit.alpha:g}."
    if settings.criterion == "cv":
        criterion = _cross_validation(fit)
    else:
        size = ", at the effective sample size" if fit._design.n_groups else ""
        criterion = (
            "the extended Bayesian information criterion (EBIC, gamma ="
            f" {settings.gamma:g}{size})"
        )
    if not is_single:
        return f"Each regression's penalty was chosen by {criterion}."
    value = "" if fit.alpha_ is None else f" ({fit.alpha_:.3g})"
    return f"The penalty{value} was chosen by {criterion}."


def wild_rows_account(fit: Any) -> list[str]:
    """Return a sentence on the rows that a fit left out, if there are any."""
    n_wild = len(fit.wild_rows_)
    sentence = (
        f"The fit left out {counted(n_wild, 'outlying row')} of these, too far from the"
        " other rows for a heavy tail to account for."
    )
    return [sentence] if n_wild else []
