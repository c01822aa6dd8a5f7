"""Every estimator and method still gives its stored seeded answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from .cases import CASES, FILE, answers_of

# Another BLAS rounds differently, and an optimiser then stops elsewhere within its tol.
TOLERANCE = 1e-4


@pytest.fixture(scope="module")
def stored():
    return dict(np.load(FILE))


@pytest.mark.parametrize("name", CASES)
def test_the_stored_answer_comes_back(name, stored):
    answers = answers_of(name)
    assert set(answers) == {key for key in stored if key.startswith(f"{name}/")}
    for key, answer in answers.items():
        assert_allclose(answer, stored[key], TOLERANCE, TOLERANCE, err_msg=key)
