"""Latent classes of rows with gaps, from their observed cells alone.

Given its class, a row's cells are independent, so the gaps sum out in closed form.
"""

import math

import numpy as np
from scipy import sparse
from scipy.special import betaln, entr, gammaln

from ..._utils.types import Floats
from ._mixture import Mixture, shares_and_log_total

_MOST_CLASSES = 32
_EM_STEPS = 40
# The search ends after so many more classes that do not raise the evidence.
_PATIENCE = 2
# A new class starts with this share of an average class's rows.
_SEED_SHARE = 0.5
# A class's chances are drawn towards the columns' means, as if by so many rows.
_PRIOR_ROWS = 1.0


class _Table:
    """The observed cells. Memberships hold each row's chance of each class."""

    def __init__(self, rows: np.ndarray, means: Floats) -> None:
        self._on = sparse.csr_array(rows == 1).astype(np.float64)
        self._off = sparse.csr_array(rows == 0).astype(np.float64)
        # Roots lean towards a half, since a small class may differ from all the rest.
        centres = np.sqrt(means) / (np.sqrt(means) + np.sqrt(1 - means))
        self._prior_on = _PRIOR_ROWS * centres[:, None]
        self._prior_off = _PRIOR_ROWS - self._prior_on

    def _counts(self, memberships: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each class's rows, and its cells on and off, with the prior's."""
        sizes = memberships.sum(axis=0) + 1
        on = self._on.T @ memberships + self._prior_on
        off = self._off.T @ memberships + self._prior_off
        return sizes, on, off

    def mixture(self, memberships: Floats) -> Mixture:
        sizes, on, off = self._counts(memberships)
        return Mixture.of(sizes, (on / (on + off)).T)

    def em(self, memberships: Floats) -> tuple[Floats, Floats]:
        """Return the memberships after EM, and each row's log-likelihood."""
        for _ in range(_EM_STEPS):
            scores = self.mixture(memberships).observed_scores(self._on, self._off)
            memberships, log_likelihoods = shares_and_log_total(scores)
        return memberships, log_likelihoods

    def evidence(self, memberships: Floats) -> float:
        """Return the variational bound on the log marginal likelihood."""
        sizes, on, off = self._counts(memberships)
        of_cells = betaln(on, off) - betaln(self._prior_on, self._prior_off)
        of_shares = gammaln(sizes).sum() - gammaln(sizes.sum()) + gammaln(len(sizes))
        return float(of_cells.sum() + of_shares + entr(memberships).sum())

    def with_new_class(self, memberships: Floats, log_likelihoods: Floats) -> Floats:
        """Move the rows that are explained worst into a class of their own.

        Random starts would split a large class, and seldom find a small one.
        """
        n_cells = self._on.sum(axis=1) + self._off.sum(axis=1)
        expected = n_cells * log_likelihoods.sum() / n_cells.sum()
        residuals = (log_likelihoods - expected) / np.sqrt(n_cells.clip(1))
        n_rows, n_classes = memberships.shape
        n_moved = math.ceil(_SEED_SHARE * n_rows / (n_classes + 1))
        worst = np.argsort(residuals, kind="stable")[:n_moved]
        grown = np.column_stack([memberships, np.zeros(n_rows)])
        grown[worst] = 0
        grown[worst, -1] = 1
        return grown


def latent_classes(rows: np.ndarray, means: Floats) -> Mixture:
    """Return the mixture of most evidence, for rows with NaN in their gaps."""
    table = _Table(rows, means)
    memberships, log_likelihoods = table.em(np.ones((len(rows), 1)))
    best = memberships
    for n_classes in range(2, _MOST_CLASSES + 1):
        grown = table.with_new_class(memberships, log_likelihoods)
        memberships, log_likelihoods = table.em(grown)
        if table.evidence(memberships) > table.evidence(best):
            best = memberships
        elif n_classes - best.shape[1] >= _PATIENCE:
            break
    return table.mixture(best)
