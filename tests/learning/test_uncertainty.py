"""Wald tables against SciPy's tests."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_mrf.learning._uncertainty import wald_table


def test_degrees_of_freedom_give_students_test():
    samples = [np.random.default_rng(0).normal(1, size=n) for n in (4, 12)]
    table = wald_table(
        ["a", "b", "c"],
        np.array([[0, 1], [0, 2]]),
        np.array([sample.mean() for sample in samples]),
        np.array([stats.sem(sample) for sample in samples]),
        0.9,
        degrees_of_freedom=np.array([3.0, 11.0]),
    )
    for sample, row in zip(samples, table.itertuples(), strict=True):
        test = stats.ttest_1samp(sample, 0)
        assert_allclose(row.p_value, test.pvalue)
        assert_allclose((row.low, row.high), test.confidence_interval(0.9))
