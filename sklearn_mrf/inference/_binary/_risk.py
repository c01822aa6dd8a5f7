"""The wrong guesses that remain after one more node is observed, from samples."""

import numpy as np

from ..._utils.parallel import short_slices
from ..._utils.types import Floats

# Each candidate costs a pass over the samples, so only the least certain are scored.
_MAX_CANDIDATES = 2000


def expected_risks(rows: np.ndarray) -> Floats:
    """Return the risk expected after observing each candidate column, else inf."""
    n, p = rows.shape
    n_on = rows.sum(axis=0)
    candidates = np.argsort(np.abs(n_on - n / 2), kind="stable")[:_MAX_CANDIDATES]
    risks = np.full(p, np.inf)
    for part in short_slices(len(candidates), n * p / 10, label="Candidates"):
        asked = candidates[part]
        # Among the rows with each answer, the best guess errs on the minority.
        n_yes = n_on[asked, None]
        on_if_yes = rows[:, asked].T @ rows
        on_if_no = n_on - on_if_yes
        errors = np.minimum(on_if_yes, n_yes - on_if_yes)
        errors += np.minimum(on_if_no, n - n_yes - on_if_no)
        risks[asked] = errors.sum(axis=1, dtype=np.float64) / n
    return risks
