"""An error names what is really wrong, and advises only what would help."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sklearn_mrf import (
    BinaryModel,
    BoltzmannMachine,
    RestrictedBoltzmannMachine,
    graphs,
    inference,
)

GREY = np.random.default_rng(0).random((40, 5))
BINARY = GREY.round()


def machine(**options):
    return RestrictedBoltzmannMachine(2, n_iter=1, random_state=0, **options)


def spoiled(X, value):
    X = X.copy()
    X[0, 0] = np.nan
    X[17, 3] = value
    return X


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("X", [GREY, BINARY])
@pytest.mark.parametrize("value", [1.2, -0.3, -1, 255])
def test_the_range_error_names_the_cell_that_is_out_of_range(form, X, value):
    message = rf"Column 3 holds the value {value}, .*\[0, 1\]"
    with pytest.raises(ValueError, match=message):
        machine().fit(form(spoiled(X, value)))


def test_the_range_error_at_prediction_names_the_column():
    fit = machine().fit(pd.DataFrame(GREY, columns=list("abcde")))
    with pytest.raises(ValueError, match=r"'d' holds the value 1\.01,"):
        fit.transform(pd.DataFrame(spoiled(GREY, 1.01), columns=list("abcde")))


@pytest.mark.parametrize(
    ("X", "value", "coding"),
    [(2 * BINARY - 1, 0.5, "auto"), (BINARY + 1, 0.5, "auto"), (BINARY + 3, 1, (3, 4))],
)
def test_under_another_coding_the_range_is_not_blamed(X, value, coding):
    with pytest.raises(ValueError, match=f"3 holds the value {value},") as error:
        machine(coding=coding).fit(spoiled(X, value))
    assert "[0, 1]" not in str(error.value)


def clique(p):
    return BinaryModel(0.01 * (1 - np.eye(p)), np.zeros(p))


def exact_calls(p, max_memory):
    """Return calls that each need a junction tree of width p - 1, or p for the RBM."""
    X = np.random.default_rng(0).integers(2, size=(60, p))
    options = {"method": "exact", "max_memory": max_memory}
    return [
        lambda: inference.log_partition(clique(p), **options),
        lambda: inference.sample(clique(p), 1, **options),
        lambda: BoltzmannMachine(**options).fit(X),
        lambda: RestrictedBoltzmannMachine(p, **options).fit(X),
    ]


@pytest.mark.parametrize("max_memory", [1e3, 2**30, 2**50])
def test_past_the_widest_tree_more_memory_is_not_advised(max_memory):
    for call in exact_calls(33, max_memory):
        with pytest.raises(ValueError, match="limited to 31") as error:
            call()
        assert "max_memory" not in str(error.value)


def test_within_the_widest_tree_more_memory_is_advised():
    for call in [*exact_calls(30, 2**30), exact_calls(32, 2**30)[0]]:
        with pytest.raises(ValueError, match="raise max_memory"):
            call()


def test_little_memory_does_not_overstate_the_width():
    """Only the greedy search finds the order of width 12 or so in this graph."""
    hubs = np.zeros((200, 200), dtype=bool)
    hubs[:12] = np.random.default_rng(0).random((12, 200)) < 0.9
    adjacency = graphs.as_graph(np.triu(hubs, 1) | np.triu(hubs, 1).T, 200)
    model = BinaryModel(0.01 * adjacency, np.zeros(200))
    with pytest.raises(ValueError, match="raise max_memory") as error:
        inference.log_partition(model, method="exact", max_memory=8)
    needed = float(re.search(r"needs (\S+) GiB", str(error.value))[1]) * 2**30
    answer = inference.log_partition(model, method="exact", max_memory=2 * needed)
    assert answer.kind == "exact"
