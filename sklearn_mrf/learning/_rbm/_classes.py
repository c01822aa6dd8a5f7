"""Latent classes of rows with gaps, from their observed cells alone.

Given its class, a row's cells are independent, so the gaps sum out in closed form.
"""

import math
from collections.abc import Iterator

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
# With fewer of the cells observed than this, sparse products are the faster.
_SPARSE_SHARE = 0.15
# EM has converged once a step gains less than this for the whole table.
_SETTLED_NATS = 0.01
# A class's chances are drawn towards the columns' means, as if by so many rows.
_PRIOR_ROWS = 1.0


class _Table:
    """The observed cells. Memberships hold each row's chance of each class."""

    def __init__(self, rows: np.ndarray, means: Floats) -> None:
        is_sparse = np.isnan(rows).mean() > 1 - _SPARSE_SHARE
        container = sparse.csr_array if is_sparse else np.asarray
        self._on = container(rows == 1).astype(np.float64)
        self._off = container(rows == 0).astype(np.float64)
        self._n_cells = self._on.sum(axis=1) + self._off.sum(axis=1)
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

    def em(self, memberships: Floats, n_steps: int) -> tuple[Floats, Floats]:
        """Return the memberships after EM, and each row's log-likelihood."""
        total = -np.inf
        for _ in range(n_steps):
            scores = self.mixture(memberships).observed_scores(self._on, self._off)
            memberships, log_likelihoods = shares_and_log_total(scores)
            before, total = total, log_likelihoods.sum()
            if abs(total - before) < _SETTLED_NATS:
                break
        return memberships, log_likelihoods

    def evidence(self, memberships: Floats) -> float:
        """Return the variational bound on the log marginal likelihood."""
        sizes, on, off = self._counts(memberships)
        of_cells = betaln(on, off) - betaln(self._prior_on, self._prior_off)
        of_shares = gammaln(sizes).sum() - gammaln(sizes.sum()) + gammaln(len(sizes))
        return float(of_cells.sum() + of_shares + entr(memberships).sum())

    def with_new_class(
        self, memberships: Floats, log_likelihoods: Floats
    ) -> Iterator[Floats]:
        """Move the rows that are explained worst into a class of their own.

        Random starts would split a large class, and seldom find a small one. Many rows
        would drown a rare class, so the worst one is also tried alone.
        """
        n_cells = self._n_cells
        expected = n_cells * log_likelihoods.sum() / n_cells.sum()
        residuals = (log_likelihoods - expected) / np.sqrt(n_cells.clip(1))
        order = np.argsort(residuals, kind="stable")
        n_rows, n_classes = memberships.shape
        for n_moved in (math.ceil(_SEED_SHARE * n_rows / (n_classes + 1)), 1):
            grown = np.column_stack([memberships, np.zeros(n_rows)])
            grown[order[:n_moved]] = 0
            grown[order[:n_moved], -1] = 1
            yield grown


def latent_classes(
    rows: np.ndarray,
    means: Floats,
    most_classes: int = _MOST_CLASSES,
    n_steps: int = _EM_STEPS,
) -> Mixture:
    """Return the mixture of most evidence, for rows with NaN in their gaps."""
    table = _Table(rows, means)
    memberships, log_likelihoods = table.em(np.ones((len(rows), 1)), 1)
    best = memberships
    for n_classes in range(2, most_classes + 1):
        starts = table.with_new_class(memberships, log_likelihoods)
        fits = [table.em(start, n_steps) for start in starts]
        memberships, log_likelihoods = max(fits, key=lambda fit: table.evidence(fit[0]))
        if table.evidence(memberships) > table.evidence(best):
            best = memberships
        elif n_classes - best.shape[1] >= _PATIENCE:
            break
    return table.mixture(best)
