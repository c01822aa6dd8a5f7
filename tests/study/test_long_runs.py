import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

from sklearn_mrf import (
    BinaryModel,
    BoltzmannMachine,
    IsingStructure,
    bias_variance_study,
    inference,
    network,
)
from sklearn_mrf.study import StudyResult
from sklearn_mrf.study._fingerprint import fingerprint

from ..helpers import reference_model
from .entrants import Logged, Picky

FIXTURE = Path(__file__).parent / "fixtures" / "study-v1"


def run(entrants=None, model=None, **options):
    entrants = entrants or {"pl": "pl", "cd": BoltzmannMachine("cd", max_iter=200)}
    return bias_variance_study(
        model or reference_model(),
        entrants,
        [300, 600],
        **{"n_datasets": 6, "random_state": 0} | options,
    )


def assert_same(found, expected):
    pd.testing.assert_frame_equal(
        *(r.summary.drop(columns="fit_time") for r in (found, expected)),
        check_exact=True,
    )
    assert list(found.estimates) == list(expected.estimates)
    for key, frame in expected.estimates.items():
        pd.testing.assert_frame_equal(found.estimates[key], frame, check_exact=True)


def test_workers_give_identical_numbers():
    assert_same(run(n_jobs=2), run(n_jobs=1))


def test_dask_gives_identical_numbers():
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    X = inference.sample(reference_model(), 500, random_state=0)

    def both():
        return (
            run(),
            network.bootstrap(IsingStructure(), X, 8, random_state=0, verbose=0).edges,
        )

    expected = both()
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with (
        cluster,
        distributed.Client(cluster) as client,
        distributed.get_task_stream(client) as tasks,
        joblib.parallel_config(backend="dask"),
    ):
        found = both()
    assert len(tasks.data) >= 2
    assert_same(found[0], expected[0])
    pd.testing.assert_frame_equal(found[1], expected[1], check_exact=True)


def test_a_killed_run_resumes_without_repeating(tmp_path):
    log, cache = tmp_path / "log", tmp_path / "cache"
    code = (
        f"from tests.study.test_long_runs import *; run({{'a': Logged({str(log)!r})}},"
        f" memory={str(cache)!r})"
    )
    killed = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"KILL_AT": "7"},
        cwd=Path(__file__).parents[2],
    )
    assert (killed.returncode, log.stat().st_size) == (-9, 7)
    resumed = run({"a": Logged(str(log))}, memory=cache)
    assert log.stat().st_size == 12
    assert_same(resumed, run({"a": BoltzmannMachine(l2=0.1)}))


def test_the_cache_follows_the_model_and_the_options(tmp_path):
    log, other = (
        str(tmp_path / "log"),
        BinaryModel(reference_model().weights, np.zeros(4)),
    )
    changes = [
        ({}, 12),
        ({"n_datasets": 7}, 2),
        ({"model": other}, 12),
        ({"entrants": {"a": Logged(log, l2=5)}}, 12),
        ({"random_state": None}, 12),
        ({"random_state": None, "n_jobs": 2}, 0),
    ]
    for options, n_fits in changes:
        Path(log).write_text("")
        run(**{"entrants": {"a": Logged(log)}, "memory": tmp_path / "cache"} | options)
        assert Path(log).stat().st_size == n_fits


@pytest.mark.parametrize(
    "edit",
    [
        ("l2=prior()", "l2=2 * prior()"),
        ("return PRIOR", "return 3 * PRIOR"),
        ("PRIOR = 1", "PRIOR = 9"),
    ],
)
def test_the_cache_follows_the_estimators_code(edit, tmp_path):
    source = (
        "PRIOR = 1\ndef prior(): return PRIOR\nclass Mine:\n    def fit(self, X):"
        " self.model_ = BoltzmannMachine(l2=prior()).fit(X).model_\n"
    )
    for code in (source, source.replace(*edit)):
        exec(
            code,
            notebook := {"__name__": "__main__", "BoltzmannMachine": BoltzmannMachine},
        )
        entrants = {"mine": notebook["Mine"]()}
        assert_same(run(entrants, memory=tmp_path), run(entrants))


def test_memory_does_not_grow_with_the_data_sets():
    def peak(n_datasets):
        tracemalloc.start()
        bias_variance_study(
            reference_model(), ["pmm"], 50_000, n_datasets=n_datasets, random_state=0
        )
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(5)
    assert peak(60) < 1.2 * peak(5)


def awkward_result():
    model = BinaryModel(
        reference_model().weights, np.zeros(4), names=["007", "NA", "=1+1", "'a,\n\"b"]
    )
    with pytest.warns(UserWarning, match="fits failed"):
        return run({"@pl": "pl", "1": Picky()}, model, n_datasets=5)


def test_tables_round_trip_and_hold_no_formula(tmp_path):
    result = awkward_result()
    result.save(tmp_path)
    loaded = StudyResult.load(tmp_path)
    assert_same(loaded, result)
    for name in ("parameters", "failures"):
        pd.testing.assert_frame_equal(
            getattr(loaded, name), getattr(result, name), check_exact=True
        )
    assert ",'=1+1," in (tmp_path / "parameters.csv").read_text()
    (tmp_path / "summary.csv").write_text(
        (tmp_path / "summary.csv").read_text().replace(",", ";")
    )
    with pytest.raises(
        ValueError, match=r"summary\.csv is no longer the comma-separated"
    ):
        StudyResult.load(tmp_path)


def test_version_1_tables_open():
    loaded = StudyResult.load(FIXTURE)
    assert list(loaded.estimates) == [
        ("@pl", 300),
        ("1", 300),
        ("@pl", 600),
        ("1", 600),
    ]
    assert loaded.parameters["source"][4:8].tolist() == [
        "007",
        "NA",
        "=1+1",
        "'a,\n\"b",
    ]
    assert loaded.estimates["@pl", 600].var(ddof=0).mean() == pytest.approx(
        loaded.summary["variance"][2]
    )
    assert len(loaded.failures) == loaded.summary["n_failed"].sum() == 10


@pytest.mark.parametrize(
    "body",
    [
        "import mylib.core\ndef prior(): return mylib.core.PRIOR",
        "def prior():\n    from mylib.core import PRIOR\n    return PRIOR",
        (
            "import functools, mylib.core\n@functools.cache\ndef prior(): return"
            " mylib.core.PRIOR"
        ),
    ],
)
def test_the_fingerprint_follows_a_users_own_package(body, tmp_path, monkeypatch):
    (tmp_path / "mylib").mkdir()
    (tmp_path / "mylib" / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    prints = []
    for prior in (1, 1, 1000):
        (tmp_path / "mylib" / "core.py").write_text(f"PRIOR = {prior}")
        for name in ("mylib", "mylib.core"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        exec(
            f"{body}\nclass Mine:\n    def fit(self, X): prior()",
            script := {"__name__": "__main__"},
        )
        prints.append(fingerprint(script["Mine"]()))
    assert prints[0] == prints[1] != prints[2]


def test_a_cut_off_table_is_refused(tmp_path):
    run().save(tmp_path)
    path = tmp_path / "estimates.csv"
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(ValueError, match="cut off"):
        StudyResult.load(tmp_path)
