"""Fitting every estimator to every data set, in parallel and resumably."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from .._utils.messages import collect_warnings, describe
from .._utils.parallel import parallel_map
from .._utils.random import draw_seed
from ..models import Model
from ._cache import Cache
from ._truth import Dataset, Estimate, Population, read_estimate
from ._warnings import Heard, Shown, listening

# A scikit-learn estimator takes no seed beyond 32 bits.
_N_FIT_SEEDS = 2**32


@dataclass(frozen=True, eq=False)
class Setting:
    """One point of a study. A worker draws its own data from the population."""

    #: The value of the varied property.
    value: Any
    population: Population
    estimators: dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """How a study is run, at every one of its points."""

    n_datasets: int
    redraw_empty: bool
    seed: int
    cache: Cache
    n_jobs: int | None
    verbose: int


class Outcome(NamedTuple):
    """One estimator's fit to one data set. A failure has an error and no estimate."""

    estimate: Estimate | None
    seconds: float
    n_redrawn: int
    converged: bool = True
    error: str | None = None
    #: The first of this library's warnings that was not about convergence.
    caution: str | None = None


class _Report(NamedTuple):
    """What a worker sends back about one data set."""

    outcomes: dict[str, Outcome]
    warnings: list[Shown]


class _FitError(Exception):
    """Raised through the cache, so that a failure is tried again on the next run."""


def _fit(
    estimator: Any, truth: Model, data: Dataset, seed: int, heard: Heard
) -> Outcome:
    """Fit a fresh copy of an estimator, and compare it with the truth."""
    start = time.perf_counter()
    try:
        with collect_warnings() as ours, listening(heard):
            estimator = clone(estimator, safe=False)
            if getattr(estimator, "random_state", 0) is None:
                estimator.random_state = seed
            # Its own copy, so that one estimator cannot change what the next one sees.
            estimator.fit(data.X.copy())
        seconds = time.perf_counter() - start
        estimate = read_estimate(estimator.model_, truth)
    except Exception as error:
        raise _FitError(describe(error)) from error
    cautions = [str(w) for w in ours if not isinstance(w, ConvergenceWarning)]
    unconverged = heard.unconverged or len(cautions) < len(ours)
    return Outcome(
        estimate,
        seconds,
        data.n_redrawn,
        converged=not unconverged,
        caution=cautions[0] if cautions else None,
    )


def _run_dataset(
    setting: Setting, keys: dict[str, str | None], plan: Plan, number: int
) -> _Report:
    """Fit every estimator to the data set with this number."""
    population = setting.population
    rng = np.random.default_rng([plan.seed, population.n_samples, number])
    fit_seed = draw_seed(rng) % _N_FIT_SEEDS
    # Drawn at most once, and not at all if every fit is in the cache.
    data = cache(partial(population.draw, rng))

    def fit(estimator: Any, heard: Heard) -> Outcome:
        return _fit(estimator, population.truth, data(), fit_seed, heard)

    report = _Report({}, [])
    for name, estimator in setting.estimators.items():
        heard = Heard()
        work = partial(fit, estimator, heard)
        try:
            outcome = plan.cache.remember(keys[name], number, work)
        except _FitError as failure:
            outcome = Outcome(None, np.nan, data().n_redrawn, error=str(failure))
        report.outcomes[name] = outcome
        report.warnings.extend(heard.others)
    return report


def _cache_keys(setting: Setting, plan: Plan) -> dict[str, str | None]:
    data_recipe = (setting.population, plan.seed)
    return {
        name: plan.cache.key(name, estimator, data_recipe)
        for name, estimator in setting.estimators.items()
    }


def run_settings(settings: list[Setting], plan: Plan) -> Iterator[dict[str, Outcome]]:
    """Yield the estimators' outcomes on each data set of each setting, in order."""
    # All keys come before any fit, which might change what an estimator's code sees.
    all_keys = [_cache_keys(setting, plan) for setting in settings]
    tasks = (
        (setting, keys, plan, number)
        for setting, keys in zip(settings, all_keys, strict=True)
        for number in range(plan.n_datasets)
    )
    reports = parallel_map(
        _run_dataset,
        tasks,
        total=len(settings) * plan.n_datasets,
        n_jobs=plan.n_jobs,
        verbose=plan.verbose,
        description="Data sets",
    )
    already_shown = set()
    for report in reports:
        for warning in report.warnings:
            if warning not in already_shown:
                already_shown.add(warning)
                warnings.showwarning(*warning)
        yield report.outcomes
