"""Polychoric and polyserial correlations against lavaan's recorded times."""

from collections.abc import Iterator

import numpy as np

from sklearn_mrf import GaussianMRF, network

from . import data
from .peers import timed
from .report import Row

TABLES = {"bfi": "continuous/bfi", "bfi50": "ordinal/bfi50", "beps": "ordinal/beps"}
SAME_CORRELATION = 1e-4
N_RESAMPLES = 1000


def rows() -> Iterator[Row]:
    """Our time is that of a whole fit, with its checks, at a penalty that is quick."""
    for name, stem in TABLES.items():
        if (table := data.read(stem)) is None:
            continue
        X = table.dropna()
        reference = data.answers(f"ordinal/{name}")
        estimator = GaussianMRF(alpha=1.0, correlation="polychoric")
        seconds, fit = timed(lambda X=X, estimator=estimator: estimator.fit(X))
        expected = reference.get("exact", reference)["correlation"]
        agrees = np.abs(fit.correlation_ - expected).max() < SAME_CORRELATION
        peer = "lavaan, recorded", reference["cpu_seconds"]
        yield Row(f"polychoric correlations, {name}", seconds, *peer, 10, agrees)
        if name == "bfi":
            yield resamples(X, reference["cpu_seconds"])


def resamples(X, seconds_a_matrix) -> Row:
    """The peer's time is that of its correlations alone."""
    estimator = GaussianMRF(correlation="polychoric")
    seconds, result = timed(
        lambda: network.bootstrap(estimator, X, N_RESAMPLES, random_state=0, verbose=0)
    )
    peer = "lavaan, recorded", N_RESAMPLES * seconds_a_matrix
    name = f"{N_RESAMPLES} polychoric resamples, bfi"
    return Row(name, seconds, *peer, 10, not result.n_failed)
