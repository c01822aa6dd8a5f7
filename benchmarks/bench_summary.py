"""Standard errors on 100 columns, against version 0.1.0."""

from collections.abc import Iterator

import numpy as np

import sklearn_mrf as mrf

from .released import against_release
from .report import Row

N_ROWS = 5000
# The residuals are now restored by their leverages, which 0.1.0 did not do. With 100
# terms in each regression, that widens an interval by a few percent.
MOST_WIDENING = 1.1


def rows() -> Iterator[Row]:
    """The time includes the fit, which is a small part of it."""
    truth = mrf.datasets.make_grid_model(10, 10, 0.5, random_state=0)
    X = mrf.inference.sample(truth, N_ROWS, random_state=0)

    def errors():
        return mrf.BoltzmannMachine("pl").fit(X).summary(X)["std_error"].to_numpy()

    def as_good(ours, theirs):
        return np.all((theirs <= ours) & (ours <= MOST_WIDENING * theirs))

    yield against_release("summary, complete graph of 100", errors, 3, as_good)
