"""Running a design, and gathering its outcomes into tables."""

import warnings
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from .._utils.messages import warn
from .._utils.options import check_number
from .._utils.parallel import blas_threads
from ..inference import engine_of
from ..models import Model
from ._cramer_rao import cramer_rao
from ._design import Design
from ._entrants import resolve
from ._result import StudyResult
from ._run import Outcome, Plan, Setting, run_settings
from ._statistics import parameter_statistics, summarise
from ._truth import Population
from ._warnings import put_counting_filter_first


@dataclass(frozen=True)
class _Fits:
    """One estimator's outcomes at one setting, in the order of the data sets."""

    name: str
    setting: Setting
    outcomes: list[Outcome]

    def estimates(self) -> pd.DataFrame:
        """Return a row for each fit that succeeded, and a column a parameter."""
        truth = self.setting.population.truth
        rows = {
            number: outcome.estimate.values
            for number, outcome in enumerate(self.outcomes)
            if outcome.estimate is not None
        }
        shape = (len(rows), len(truth._parameters(truth.edges)))
        numbers = pd.Index(list(rows), dtype=np.int64, name="dataset")
        return pd.DataFrame(np.reshape(list(rows.values()), shape), numbers)

    def counts_and_means(self) -> dict[str, float]:
        """Return the summary's columns that describe whole fits."""
        outcomes = self.outcomes
        estimates = [o.estimate for o in outcomes if o.estimate is not None]
        seconds = [o.seconds for o in outcomes if o.estimate is not None]
        return {
            "precision": _mean([estimate.precision for estimate in estimates]),
            "recall": _mean([estimate.recall for estimate in estimates]),
            "fit_time": _mean(seconds),
            "n_failed": len(outcomes) - len(estimates),
            "n_unconverged": sum(not outcome.converged for outcome in outcomes),
            "n_redrawn": sum(outcome.n_redrawn for outcome in outcomes),
        }


def _mean(numbers: list[float]) -> float:
    return float(np.mean(numbers)) if numbers else np.nan


def _settings(design: Design, plan: Plan) -> list[Setting]:
    """Choose each point's sampler and estimators. Points may share one truth."""
    samplers: dict[int, str] = {}
    settings = []
    for value, truth, n_samples in design.points:
        if id(truth) not in samplers:
            samplers[id(truth)] = engine_of(truth).perfect_method(truth)
        sampler = samplers[id(truth)]
        population = Population(truth, sampler, int(n_samples), plan.redraw_empty)
        settings.append(Setting(value, population, resolve(design.entrants, truth)))
    return settings


def _bounds(settings: list[Setting]) -> dict[Any, float]:
    """Return the Cramer-Rao bound at each value of the varied property."""
    for_one_row: dict[int, float] = {}
    bounds = {}
    for setting in settings:
        population = setting.population
        truth = population.truth
        if id(truth) not in for_one_row:
            # BLAS rounds differently on more threads.
            with blas_threads(1):
                for_one_row[id(truth)] = cramer_rao(truth, population.sampler)
        bounds[setting.value] = for_one_row[id(truth)] / population.n_samples
    return bounds


def _fit_all(settings: list[Setting], plan: Plan) -> list[_Fits]:
    """Run every fit, and group the outcomes by setting and estimator."""
    # Workers start from these filters, and threads would leave them disordered.
    with warnings.catch_warnings():
        put_counting_filter_first()
        stream = iter(list(run_settings(settings, plan)))
    groups = []
    for setting in settings:
        datasets = list(islice(stream, plan.n_datasets))
        for name in setting.estimators:
            outcomes = [dataset[name] for dataset in datasets]
            groups.append(_Fits(name, setting, outcomes))
    return groups


def _parameter_table(estimates: pd.DataFrame, truth: Model) -> pd.DataFrame:
    """Return each parameter's nodes and statistics. A node's own names it twice."""
    labels = np.arange(truth.n_nodes)
    if truth.names:
        labels = np.array([str(name) for name in truth.names], dtype=object)
    terms = truth._parameter_terms()
    for end in ("source", "target"):
        terms[end] = labels[terms[end]]
    table = parameter_statistics(estimates.to_numpy(), truth._parameters(truth.edges))
    return pd.concat([pd.DataFrame(terms), table], axis=1)


def _failures(groups: list[_Fits], varied: str) -> pd.DataFrame:
    rows = [
        (fits.name, fits.setting.value, number, outcome.error)
        for fits in groups
        for number, outcome in enumerate(fits.outcomes)
        if outcome.error
    ]
    return pd.DataFrame(rows, columns=["estimator", varied, "dataset", "reason"])


def _tabulate(
    design: Design, groups: list[_Fits], bounds: dict[Any, float]
) -> StudyResult:
    summary_rows = []
    parameter_tables = []
    all_estimates = {}
    for fits in groups:
        value = fits.setting.value
        population = fits.setting.population
        key = {"estimator": fits.name, design.varied: value}
        estimates = fits.estimates()
        table = _parameter_table(estimates, population.truth)
        all_estimates[fits.name, value] = estimates
        parameter_tables.append(table.assign(**key)[[*key, *table]])
        summary_rows.append(
            {
                **key,
                "n_samples": population.n_samples,
                **summarise(table),
                "cramer_rao": bounds[value],
                **fits.counts_and_means(),
            }
        )
    return StudyResult(
        summary=pd.DataFrame(summary_rows),
        estimates=all_estimates,
        parameters=pd.concat(parameter_tables, ignore_index=True),
        failures=_failures(groups, design.varied),
        varied=design.varied,
        title=design.title,
    )


def _warn_of_trouble(groups: list[_Fits]) -> None:
    """Warn once of all failed fits, and once of all that this library warned about."""
    named = [(fits.name, outcome) for fits in groups for outcome in fits.outcomes]
    errors = [f"{name!r}: {o.error}" for name, o in named if o.error]
    cautions = [f"{name!r}: {o.caution}" for name, o in named if o.caution]
    if errors:
        count = len(errors)
        warn(f"{count} fits failed; see result.failures. The first, of {errors[0]}")
    if cautions:
        warn(f"{len(cautions)} fits gave a warning. The first, of {cautions[0]}")


def measure(design: Design, plan: Plan) -> StudyResult:
    """Fit every entrant to every data set at every point, and tabulate the errors."""
    check_number("n_datasets", plan.n_datasets, 2, integer=True)
    settings = _settings(design, plan)
    bounds = _bounds(settings)
    groups = _fit_all(settings, plan)
    _warn_of_trouble(groups)
    return _tabulate(design, groups, bounds)
