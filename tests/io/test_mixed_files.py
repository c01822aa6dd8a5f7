import itertools
import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_mrf import BinaryModel, MixedModel, io

INF = np.inf
FIXTURE = Path(__file__).parent / "fixtures" / "mixed-v2.npz"
SURVEY = MixedModel(
    [3, 2, 0, 2],
    [0, 1, -INF, 0, 2, 0.5, 0, 0],
    [[0, 1], [0, 3], [1, 2]],
    [1, 0, 0, -INF, 2, 3, 0.25, -1],
    table_starts=[0, 0, 6],
    precisions=[0, 0, 2, 0],
    kinds={0: "ordinal"},
    categories=[["né", 2.5, date(2020, 2, 29)], [False, True], None, [0, 1]],
    names=["a", ("b", 1), pd.Timestamp("2021-03-04"), 3],
    offset=-1.5,
    covariances=np.arange(18.0),
)
LABELS = [
    "2020-01-01",
    2**70,
    INF,
    True,
    date(2020, 1, 1),
    datetime(2020, 1, 1, 12, 30),
    pd.Timestamp("2020-07-01 00:00:00.000000001", tz="Europe/Paris"),
    time(8, 15),
    timedelta(days=-2, microseconds=1),
    pd.Timedelta(1),
    pd.Period("2020Q2"),
    pd.Interval(0, 1.5, "left"),
    pd.Interval(pd.Timestamp("2020"), pd.Timestamp("2021")),
    Decimal("0.10"),
    b"\xff",
    ("a", (date(1999, 1, 1), 2)),
]


def assert_same(found, expected):
    for name, value in expected.__getstate__().items():
        # The text tells 1 from True, and a date from its spelling.
        assert repr(getattr(found, name)) == repr(value)


def states_of(model):
    return np.array(list(itertools.product(*map(range, model.n_levels))))


def test_a_version_2_file_opens_and_is_what_save_writes(tmp_path):
    assert_same(io.load(FIXTURE), SURVEY)
    io.save(SURVEY, tmp_path / "m.npz")
    with np.load(tmp_path / "m.npz") as new, np.load(FIXTURE) as old:
        assert json.loads(old["header"].tobytes())["version"] == 2
        assert new.files == old.files
        assert all(np.array_equal(new[name], old[name]) for name in old.files)


@pytest.mark.parametrize(
    "model",
    [
        MixedModel.from_tables([np.zeros(len(LABELS))], {}, categories=[LABELS]),
        MixedModel.from_tables([[0, 1]] * len(LABELS), {}, LABELS),
        SURVEY.condition([1, np.nan, np.nan, 0]),
        SURVEY.condition([0, 0, 1.5, 0]),
    ],
)
def test_labels_and_conditioned_models_round_trip(model, tmp_path):
    io.save(model, tmp_path / "m")
    assert_same(io.load(tmp_path / "m"), model)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "m"
    io.save(SURVEY, path)
    odd = MixedModel.from_tables([[0, 1e20]], {}, categories=[[object(), 1]])
    with pytest.raises(TypeError, match="cannot be saved"):
        io.save(odd, path)
    with pytest.raises(ValueError, match=r"cannot hold exp\(1e\+20\)"):
        io.write_uai(odd, path)
    with pytest.raises(TypeError, match="continuous: Timestamp"):
        io.write_uai(SURVEY, path)
    assert_same(io.load(path), SURVEY)


@pytest.mark.parametrize(
    "change",
    [
        {"kinds": [9, 0, 3, 0]},
        {"categories_of": [-2, 1, -1, 2]},
        {"table_starts": [0, 0, 7]},
    ],
)
def test_inconsistent_arrays_are_damage(change, tmp_path):
    with np.load(FIXTURE) as archive:
        np.savez(tmp_path / "m.npz", **dict(archive) | change)
    with pytest.raises(ValueError, match="damaged"):
        io.load(tmp_path / "m.npz")


def test_a_uai_file_is_the_product_of_its_factors(tmp_path):
    rng = np.random.default_rng(0)
    n_states = np.array([3, 1, 2, 12, 2])
    scopes = [[2, 0], [0, 2], [], [1], [3, 0], [1, 3], [2], [2], [0, 3]]
    tables = [rng.uniform(0.1, 3, n_states[scope]) for scope in scopes]
    tables[0][1, 2] = tables[4][5, 0] = 0
    words = ["BAYES", 5, *n_states, len(scopes)]
    for scope in scopes:
        words += [len(scope), *scope]
    for table in tables:
        words += [table.size, *table.ravel()]
    (tmp_path / "m").write_text(" ".join(map(str, words)))
    model = io.read_uai(tmp_path / "m")
    X = states_of(model)
    expected = np.ones(len(X))
    for scope, table in zip(scopes, tables, strict=True):
        expected *= table[tuple(X[:, scope].T)]
    assert model.n_levels.tolist() == n_states.tolist()
    assert_allclose(np.exp(model.log_potential(X)), expected)


@pytest.mark.parametrize("name", ["m.uai", "m.uai.gz"])
@pytest.mark.parametrize("size", [1, 730, 1e4, 1e14])
@pytest.mark.parametrize("forbidden", [-INF, 0.5])
def test_extreme_log_potentials_round_trip(name, size, forbidden, tmp_path):
    model = MixedModel.from_tables(
        [[0.1, 0.2], [0.3, forbidden]], {(1, 0): [[-size, 0.7], [0.9, size]]}
    )
    io.write_uai(model, tmp_path / name)
    found = io.read_uai(tmp_path / name)
    assert isinstance(found, BinaryModel) == (forbidden > -INF and size < 1e6)
    X = states_of(model)
    assert_allclose(found.log_potential(X), model.log_potential(X), rtol=1e-10)


def test_a_large_offset_does_not_drown_the_biases(tmp_path):
    io.write_uai(BinaryModel([[0]], [0.123], offset=1e14), tmp_path / "m")
    found = io.read_uai(tmp_path / "m")
    assert_allclose([found.biases[0], found.offset], [0.123, 1e14], rtol=1e-14)
