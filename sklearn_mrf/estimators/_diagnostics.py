"""Warnings about whatever makes a Gaussian fit less than it seems."""

import numpy as np

from .._utils.messages import list_pairs, warn
from .._utils.types import Bools, Names
from ..learning._gaussian import GaussianFit, Standardised


def warn_about_unseen_pairs(unseen: Bools, table: Standardised, names: Names) -> None:
    """Name the allowed pairs, among the varying columns, that no row shows."""
    if unseen.any():
        columns = np.flatnonzero(~table.constant)
        pairs = list_pairs(columns[np.argwhere(unseen)], names)
        warn(f"The pairs {pairs} are never observed together, so they get no edge.")


def warn_about_selection(fit: GaussianFit, table: Standardised) -> None:
    """Say when a chosen penalty lies at an end of its path that may mislead."""
    if fit.path is None:
        return
    is_wide = table.data.total <= table.data.n_nodes
    if fit.model.n_edges == 0:
        warn(
            "The selected graph is empty: these data support no edge. To see weaker"
            " ones, try gamma=0, alpha='cv' or a fixed alpha; path_ lists the"
            " candidates."
        )
    elif is_wide and fit.alpha == fit.path["alpha"].min():
        warn(
            "There are no more rows than columns, so the likelihood grows without"
            " bound, and the path's smallest penalty was selected. Its edges may be"
            " noise; pass a fixed alpha."
        )
