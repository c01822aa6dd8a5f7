"""How well the rest of a network predicts each node."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.types import Floats, Table
from ..estimators import Predictions, read_weights, unwrap, weighted_graph
from ._tables import node_index

# A spread below this share of a column's size is the rounding error of a constant.
_ROUNDING = 1e-14


def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator > 0 else np.nan


def _r2(cells: Floats, predicted: Floats, weights: Floats) -> dict[str, float]:
    """Return the share of a column's variance that the predictions explain."""
    if len(cells) == 0 or np.ptp(cells) <= _ROUNDING * np.abs(cells).max():
        return {"r2": np.nan}
    deviations = cells - np.average(cells, weights=weights)
    errors = cells - predicted
    return {"r2": 1 - _ratio(weights @ errors**2, weights @ deviations**2)}


def _accuracy(cells: Floats, predicted: Floats, weights: Floats) -> dict[str, float]:
    """Return the share of right predictions, and of the mode's errors avoided."""
    by_level = np.sort(np.bincount(cells.astype(np.intp), weights))
    mode_errors = by_level[:-1].sum()
    errors = weights @ (cells != predicted)
    return {
        "accuracy": 1 - _ratio(errors, by_level.sum()),
        "normalized_accuracy": 1 - _ratio(errors, mode_errors),
    }


def _predictions(estimator: Any, X: Table) -> Predictions:
    unwrapped = unwrap(estimator)
    if not hasattr(unwrapped.final, "_predict_nodes"):
        raise TypeError(
            "Predictability needs a fitted estimator whose nodes are the table's"
            f" columns, such as GaussianMRF; got {type(unwrapped.final).__name__}."
        )
    return unwrapped.final._predict_nodes(unwrapped.transform(X))


def predictability(
    estimator: Any, X: Table, *, sample_weight: ArrayLike | None = None
) -> pd.DataFrame:
    """Return how well each node is predicted by the others, under the fitted model.

    A node is scored in the rows that show it, given each row's other observed cells.
    The rows of the fit flatter it slightly; held-out rows do not. In the table of the
    fit, any ``wild_rows_`` are not scored. A copy or a total that the fit set aside is
    predicted from its parts, but does not help to predict any other node.

    Parameters
    ----------
    estimator : fitted estimator, pipeline or search
        A pipeline's nodes are scored as its last step sees them.
    X : table of shape (n_samples, n_features)
        Rows, with NaN for unobserved cells.
    sample_weight : array of shape (n_samples,), optional
        The rows' weights, of either kind.

    Returns
    -------
    DataFrame
        One row a node. Continuous nodes have ``r2``, the share of variance explained;
        under ``correlation="rank"`` it is that of the normal scores. Discrete nodes
        have ``accuracy``, the share of cells whose likeliest value is right, and
        ``normalized_accuracy``, which is 0 for always guessing the commonest value and
        1 for no error. A column that is constant in ``X`` has nothing to explain, so
        its ``r2`` or ``normalized_accuracy`` is NaN.

    References
    ----------
    Haslbeck & Waldorp (2018), How well do network models predict observations? On the
    importance of predictability in network models [Haslbeck2018]_.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_mrf import GaussianMRF, network
    >>> X = load_iris().data
    >>> network.predictability(GaussianMRF("exact").fit(X), X)["r2"].round(2).tolist()
    [0.86, 0.52, 0.97, 0.94]
    """
    labels = weighted_graph(estimator).labels
    cells, predicted, discrete = _predictions(estimator, X)
    weights = read_weights(sample_weight, len(cells), X)
    # The weights' own sum may be beyond floating point.
    shares = np.ones(len(cells)) if weights is None else weights / weights.max()
    final = unwrap(estimator).final
    if hasattr(final, "wild_rows_"):
        shares[final._left_out_among(cells)] = 0
    scores = []
    for node, column in enumerate(cells.T):
        seen = ~np.isnan(column) & (shares > 0)
        score = _accuracy if discrete[node] else _r2
        scores.append(score(column[seen], predicted[seen, node], shares[seen]))
    return pd.DataFrame(scores, node_index(labels))


def explained_shares(estimator: Any, X: Table, weights: Floats | None) -> pd.Series:
    """Return one number a node: its ``r2``, or else its ``normalized_accuracy``."""
    table = predictability(estimator, X, sample_weight=weights)
    shares = table.reindex(columns=["r2", "normalized_accuracy"])
    return shares["r2"].fillna(shares["normalized_accuracy"])
