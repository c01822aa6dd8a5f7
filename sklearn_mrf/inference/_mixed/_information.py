"""The Fisher information of a mixed model, from perfect samples.

The tables hold more numbers than the model has free parameters. The free ones are taken
as coordinates in orthonormal bases of the centred tables, so that their variances have
the same sum as those of the tables' cells.
"""

import numpy as np

from ..._utils.parallel import short_slices
from ..._utils.types import Floats
from ...models import MixedModel, contrasts

# Fewer rows at a time would spend longer on gathering than on multiplying.
_LEAST_ROWS = 2048


def sampled_information(model: MixedModel, rows: Floats) -> Floats:
    """Return the covariance of the edges' sufficient statistics, then the nodes'."""
    # Centring on any one row's statistics keeps large means from swamping the sums.
    origin = _statistics(model, rows[:1])
    size = origin.size
    sums = np.zeros(size)
    products = np.zeros((size, size))
    for part in short_slices(len(rows), size**2, _LEAST_ROWS):
        statistics = _statistics(model, rows[part]) - origin
        sums += statistics.sum(axis=0)
        products += statistics.T @ statistics
    means = sums / len(rows)
    return products / len(rows) - np.outer(means, means)


def _statistics(model: MixedModel, rows: Floats) -> Floats:
    features = []
    own = []
    for values, kind, count in zip(rows.T, model.kinds, model.n_levels, strict=True):
        if count:
            levels = values.astype(np.intp)
            features.append(contrasts(kind, count)[levels])
            own.append(contrasts("nominal", count)[levels])
        else:
            features.append(values[:, None])
            own.append(np.column_stack([values, -(values**2) / 2]))
    pairs = [
        (features[i][:, :, None] * features[j][:, None]).reshape(len(rows), -1)
        for i, j in model.edges
    ]
    return np.hstack([*pairs, *own])
