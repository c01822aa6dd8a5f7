"""The wrong guesses that remain after one more node is observed, from samples."""

import numpy as np

from ..._utils.parallel import short_slices
from ..._utils.types import Floats
from ...models import MixedModel, runs, starts_of

# Each candidate costs a pass over the samples, so only the least certain are scored.
_MAX_CANDIDATES = 2000


def expected_risks(model: MixedModel, rows: np.ndarray) -> Floats:
    """Return the risk expected after observing each candidate node, else inf."""
    n, p = rows.shape
    firsts = model.own_starts[:-1]
    marks = np.zeros((n, len(model.own)), dtype=np.float32)
    np.put_along_axis(marks, rows + firsts, 1, axis=1)
    certainty = np.maximum.reduceat(marks.sum(axis=0), firsts)
    candidates = np.argsort(certainty, kind="stable")[:_MAX_CANDIDATES]
    risks = np.full(p, np.inf)
    for part in short_slices(len(candidates), marks.size * model.n_levels.mean() / 10):
        asked = candidates[part]
        sizes = model.n_levels[asked]
        together = marks[:, runs(firsts[asked], sizes)].T @ marks
        # Among the rows with each answer, the best guess is a node's commonest level.
        right = np.maximum.reduceat(together, firsts, axis=1).sum(axis=1, dtype=float)
        risks[asked] = p - np.add.reduceat(right, starts_of(sizes)[:-1]) / n
    return risks
