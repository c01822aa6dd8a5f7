"""What a methods section says of a mixed fit."""

from typing import Any

import numpy as np

from .._utils.messages import label
from ..models import KINDS
from ._account import (
    columns_account,
    counted,
    joined,
    left_out_account,
    penalty_account,
    rows_account,
    sample,
    search_account,
    wild_rows_account,
)
from ._words import is_word, yes_and_no

_GAPS = "were handled by the EM algorithm, which uses every observed value"


def _data(fit: Any) -> list[str]:
    kinds = fit.model_.kinds
    counts = [f"{kinds.count(kind)} {kind}" for kind in KINDS if kind in kinds]
    sentences = [
        f"A mixed graphical model of {counted(len(kinds), 'variable')}"
        f" ({joined(counts)}) was estimated from {sample(fit)}.",
        *rows_account(fit, _GAPS),
        *wild_rows_account(fit),
    ]
    if "ordinal" in kinds:
        sentences.append(
            "Ordinal variables were linked to the others through equally spaced scores."
        )
    sentences += _directions(fit)
    if np.ndim(fit.var_smoothing):
        sentences.append("Each variance was kept at or above a given floor.")
    return sentences


def _directions(fit: Any) -> list[str]:
    """Say which of two words is the higher, since the edges' signs rest on that."""
    alike: dict[tuple[Any, ...], list[str]] = {}
    for j, (kind, levels, _) in enumerate(fit._variables.columns):
        is_pair = kind != "nominal" and len(levels) == 2
        # That no comes before yes, or 0 before 1, goes without saying.
        if is_pair and not _is_in_plain_order(levels):
            alike.setdefault(levels, []).append(label(j, fit._names))
    parts = [
        f"{high!r} was counted as higher than {low!r} in {joined(columns)}"
        for (low, high), columns in alike.items()
    ]
    return [f"For the signs of edges, {'; '.join(parts)}."] if parts else []


def _is_in_plain_order(levels: tuple[Any, ...]) -> bool:
    if any(map(is_word, levels)):
        return yes_and_no(levels) == levels
    return float(levels[0]) < float(levels[1])


def _objective(fit: Any) -> str:
    likelihood = "likelihood" if fit._is_joint else "pseudo-likelihood"
    prior = f"a ridge penalty of {fit.l2_:.3g}" if fit.l2_ else "no penalty"
    return f"by maximum {likelihood}, with {prior}"


def _stepwise(fit: Any) -> list[str]:
    fitting = f"The selected graph was fitted {_objective(fit)}."
    return [search_account(fit), fitting, *left_out_account(fit)]


def _group_lasso(fit: Any) -> list[str]:
    return [
        "Edges were estimated by maximum pseudo-likelihood with a group lasso, which"
        " keeps or drops all the parameters of an edge together.",
        penalty_account(fit),
    ]


def _known_graph(fit: Any) -> list[str]:
    graph = "The complete graph" if fit.graph is None else "That graph"
    return [f"{graph} was fitted {_objective(fit)} and no selection of edges."]


_METHODS = {
    "stepwise": _stepwise,
    "group-lasso": _group_lasso,
    "pl": _known_graph,
    "exact": _known_graph,
}


def mixed_account(fit: Any) -> list[str]:
    """Return the sentences on the data and the method of a ``MixedMRF``."""
    scale = "Edge weights were put on the scale of a partial correlation."
    return [*_data(fit), *columns_account(fit), *_METHODS[fit.method_](fit), scale]
