"""Fitting every estimator to every data set, in parallel and resumably."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from joblib import Memory
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from .._utils.messages import collect_warnings, describe
from .._utils.parallel import parallel_map
from .._utils.random import draw_seed
from ..models import Model as AnyModel
from ._fingerprint import fingerprint
from ._truth import Estimate, draw_dataset, read_estimate


@dataclass(frozen=True, eq=False)
class Setting:
    """One point of a study. Only this travels to a worker, which draws its own data."""

    value: Any
    truth: AnyModel
    sampler: str
    n_samples: int
    estimators: dict[str, Any]
    redraw_empty: bool


class Outcome(NamedTuple):
    estimate: Estimate | None
    seconds: float
    n_redrawn: int
    converged: bool = True
    error: str | None = None


class _FitError(Exception):
    """Raised through the cache, so that a failure is tried again on the next run."""


def _remembered(key: str, number: int, work: Callable[[], Any]) -> Any:
    return work()


def _fit(
    estimator: Any, setting: Setting, X: Any, n_redrawn: int, seed: int
) -> Outcome:
    start = time.perf_counter()
    try:
        with collect_warnings() as caught:
            estimator = clone(estimator, safe=False)
            if getattr(estimator, "random_state", 0) is None:
                estimator.random_state = seed
            # Its own copy, so that one estimator cannot change what the next one sees.
            estimator.fit(X.copy())
        seconds = time.perf_counter() - start
        estimate = read_estimate(estimator.model_, setting.truth)
    except Exception as error:
        raise _FitError(describe(error)) from error
    return Outcome(
        estimate,
        seconds,
        n_redrawn,
        not any(isinstance(w, ConvergenceWarning) for w in caught),
    )


def _run_dataset(
    setting: Setting, keys: list[str], seed: int, number: int, memory: Memory
) -> list[Outcome]:
    rng = np.random.default_rng([seed, setting.n_samples, number])
    fit_seed = draw_seed(rng) % 2**32

    @cache
    def data() -> tuple[Any, int]:
        return draw_dataset(
            setting.truth, setting.sampler, setting.n_samples, rng, setting.redraw_empty
        )

    remembered, outcomes = memory.cache(_remembered, ignore=["work"], verbose=0), []
    for key, estimator in zip(keys, setting.estimators.values(), strict=True):
        try:
            outcomes.append(
                remembered(
                    key, number, lambda e=estimator: _fit(e, setting, *data(), fit_seed)
                )
            )
        except _FitError as failure:
            outcomes.append(Outcome(None, np.nan, data()[1], error=str(failure)))
    return outcomes


def open_memory(memory: Any, random_state: Any) -> tuple[Memory, int]:
    """Return the cache and the seed. An unseeded run keeps its seed in the cache."""
    memory = (
        memory
        if isinstance(memory, Memory)
        else Memory(os.fspath(memory) if memory else None, verbose=0)
    )
    # The first call stores the function's source, before workers can race to do so.
    stored = memory.cache(_remembered, ignore=["work"], verbose=0)
    kept = stored(
        "seed",
        0,
        lambda: draw_seed(
            random_state if random_state is None else np.random.default_rng()
        ),
    )
    return memory, kept if random_state is None else draw_seed(random_state)


def run_settings(
    settings: list[Setting],
    n_datasets: int,
    seed: int,
    memory: Memory,
    n_jobs: int | None,
    verbose: int,
) -> Iterator[list[Outcome]]:
    """Yield the estimators' outcomes on each data set of each setting, in order."""

    def keys(setting: Setting) -> list[str]:
        data = (
            setting.truth,
            setting.sampler,
            setting.n_samples,
            setting.redraw_empty,
            seed,
        )
        return [
            fingerprint(data, e) if memory.location else ""
            for e in setting.estimators.values()
        ]

    keyed = [(setting, keys(setting)) for setting in settings]
    tasks = (
        (*pair, seed, number, memory) for pair in keyed for number in range(n_datasets)
    )
    total = len(settings) * n_datasets
    return parallel_map(
        _run_dataset,
        tasks,
        total=total,
        n_jobs=n_jobs,
        verbose=verbose,
        description="Data sets",
    )
