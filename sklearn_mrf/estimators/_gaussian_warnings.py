"""Warnings about whatever makes a Gaussian fit less than it seems."""

import numpy as np

from .._utils.messages import list_pairs, warn
from .._utils.types import Bools, Ints, Names
from ..learning import PathSettings
from ..learning._gaussian import GaussianFit, Standardised


def warn_about_unjudged_pairs(
    unseen: Bools, undecided: Ints, table: Standardised, names: Names
) -> None:
    """Name the allowed pairs, among the varying columns, that the rows cannot judge."""
    columns = np.flatnonzero(~table.constant)
    sentences = []
    if unseen.any():
        pairs = list_pairs(columns[np.argwhere(unseen)], names)
        sentences.append(
            f"The pairs {pairs} are never observed together, or in too few rows to"
            " tell, or one column is constant wherever they are, as with skip logic."
            " So they get no edge. If they are really linked, nearby weights and errors"
            " can be far off."
        )
    if len(undecided):
        pairs = list_pairs(columns[undecided], names)
        sentences.append(
            f"The pairs {pairs} are related, but the data cannot tell whether"
            " directly or through a third column. So the network gives them no edge;"
            " undecided_ lists them."
        )
    if sentences:
        warn(" ".join(sentences))


def warn_about_selection(
    fit: GaussianFit, table: Standardised, settings: PathSettings
) -> None:
    """Say when a chosen penalty lies at an end of its path."""
    if fit.path is None:
        return
    criterion = "EBIC" if settings.criterion == "ebic" else "Cross-validation"
    if fit.model.n_edges == 0:
        warn(
            f"{criterion} chose the largest penalty, so the graph is empty. It judges"
            " shrunken fits, and with few rows can reject edges that are plain. Try"
            " method='stepwise'; path_ lists the candidates."
        )
    elif fit.alpha == fit.path["alpha"].min():
        advice = (
            "The best one may lie beyond it, which a lower min_ratio would show."
            " method='stepwise' needs no penalty, and controls false edges."
        )
        if table.data.total <= table.data.n_nodes and settings.criterion == "ebic":
            advice = (
                "There are no more rows than columns, so the likelihood grows without"
                " bound, whatever min_ratio is. Many of the weak edges may be false;"
                " method='stepwise' controls their share."
            )
        warn(f"{criterion} chose the path's smallest penalty. {advice}")


def warn_about_repair() -> None:
    """Say that a named method did not get the latent correlations as they are."""
    warn(
        "The polychoric correlations are indefinite, or some reach 1, as happens with"
        " few rows or rare levels. They were shrunk to a definite matrix, so the"
        " weights are too small. method='stepwise' seldom needs that."
    )
