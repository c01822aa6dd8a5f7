"""The bias and variance study."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory

from .._utils.messages import warn
from .._utils.options import check_number
from .._utils.parallel import blas_threads
from .._utils.types import Seed
from ..models import Model as AnyModel
from ._cramer_rao import cramer_rao
from ._entrants import Entrants, resolve
from ._result import StudyResult
from ._run import Outcome, Setting, open_memory, run_settings
from ._statistics import parameter_statistics, summarise
from ._truth import parameter_pairs, parameters, perfect_method

_COLUMNS = (
    *(
        "estimator",
        "dataset",
        "reason",
        "parameter",
        "estimate",
        "source",
        "target",
        "truth",
        "mean",
    ),
    *(
        "bias",
        "variance",
        "mse",
        "p_value",
        "normal",
        "cramer_rao",
        "precision",
        "recall",
        "fit_time",
    ),
)


def bias_variance_study(
    model: AnyModel,
    estimators: Entrants,
    n_samples: int | Sequence[int],
    *,
    n_datasets: int = 100,
    redraw_empty: bool = False,
    n_jobs: int | None = None,
    random_state: Seed = None,
    memory: Any = None,
    verbose: int = 0,
) -> StudyResult:
    """Measure learners against a known model, on data sets of perfect samples.

    All estimators see the same data sets, and data set m depends only on the seed, its
    size and m.

    Parameters
    ----------
    model : BinaryModel, BipartiteModel or GaussianModel
        The truth. One that cannot be sampled perfectly is refused.
    estimators : list of str, or dict
        Method names, each fitted on the true graph with ``l2=0``, and from the truth if
        it has hidden units. Or ``{name: entrant}``, where an entrant is a method name,
        any estimator that has ``model_`` after ``fit``, or a function from the true
        model to one.
    n_samples : int or sequence of int
        The sizes of the data sets.
    n_datasets : int, default=100
        The data sets of each size.
    redraw_empty : bool, default=False
        Redraw fully observed data in which an edge's 2 x 2 table has an empty cell.
    n_jobs : int, optional
        joblib workers, over the data sets. They do not change the result.
    random_state : int, RandomState or Generator, optional
        Seeds the data, and each estimator whose own ``random_state`` is None.
    memory : path or joblib.Memory, optional
        A folder of finished fits, from which a killed run resumes. A change to the
        model, or to an estimator's options or code, is fitted anew.
    verbose : int, default=0
        Show a progress bar.

    Returns
    -------
    StudyResult

    Examples
    --------
    >>> from sklearn_mrf import bias_variance_study, datasets
    >>> truth = datasets.make_grid_model(3, 3, random_state=0)
    >>> result = bias_variance_study(truth, ["exact", "pl"], 2000, random_state=0)
    >>> (result.summary["variance"] / result.summary["cramer_rao"]).round(1).tolist()
    [1.0, 1.0]
    """
    sizes = list(n_samples) if np.iterable(n_samples) else [n_samples]
    memory, seed = open_memory(memory, random_state)
    points = [(n, model, n) for n in sizes]
    return measure(
        "n_samples",
        points,
        estimators,
        n_datasets,
        redraw_empty,
        seed,
        memory,
        n_jobs,
        verbose,
    )


def measure(
    varied: str,
    points: list[tuple[Any, AnyModel, Any]],
    entrants: Entrants,
    n_datasets: int,
    redraw_empty: bool,
    seed: int,
    memory: Memory,
    n_jobs: int | None,
    verbose: int,
    title: str | None = None,
) -> StudyResult:
    """Run a study at each ``(value of the varied property, truth, n_samples)``."""
    check_number("n_datasets", n_datasets, 2, integer=True)
    if not points or len({value for value, _, _ in points}) < len(points):
        raise ValueError(f"{varied} needs at least one value, and no value twice.")
    values = [value for value, _, _ in points]
    if (
        not all(isinstance(v, str) for v in values)
        and pd.Series(values).dtype.kind not in "if"
    ):
        raise ValueError(
            f"The values of {varied} must be all numbers or all text, got {values}."
        )
    if varied in _COLUMNS:
        raise ValueError(
            f"{varied!r} names a column of the results; rename that parameter."
        )
    for _, _, n in points:
        check_number("n_samples", n, 1, integer=True)
    truths = {id(truth): truth for _, truth, _ in points}
    samplers = {key: perfect_method(truth) for key, truth in truths.items()}
    settings = [
        Setting(
            value,
            truth,
            samplers[id(truth)],
            int(n),
            resolve(entrants, truth),
            redraw_empty,
        )
        for value, truth, n in points
    ]
    with blas_threads(1):
        bounds = {
            key: cramer_rao(truth, samplers[key]) for key, truth in truths.items()
        }

    stream = run_settings(settings, n_datasets, seed, memory, n_jobs, verbose)
    rows, estimates, tables, failures = [], {}, [], []
    for setting in settings:
        by_estimator = zip(*islice(stream, n_datasets), strict=True)
        for name, outcomes in zip(setting.estimators, by_estimator, strict=True):
            key = {"estimator": name, varied: setting.value}
            frame, table, row = _digest(setting, outcomes)
            row["cramer_rao"] = bounds[id(setting.truth)] / setting.n_samples
            rows.append(key | row)
            estimates[name, setting.value] = frame
            tables.append(table.assign(**key)[[*key, *table]])
            failures += [
                (*key.values(), m, o.error) for m, o in enumerate(outcomes) if o.error
            ]
    next(stream, None)
    if failures:
        warn(
            f"{len(failures)} fits failed; see result.failures. The first, of"
            f" {failures[0][0]!r}: {failures[0][-1]}"
        )
    failed = pd.DataFrame(failures, columns=["estimator", varied, "dataset", "reason"])
    return StudyResult(
        pd.DataFrame(rows),
        estimates,
        pd.concat(tables, ignore_index=True),
        failed,
        varied,
        title,
    )


def _digest(
    setting: Setting, outcomes: Sequence[Outcome]
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """Return one estimator's estimates, their statistics and its summary row."""
    truth, fitted = (
        setting.truth,
        {m: o.estimate for m, o in enumerate(outcomes) if o.estimate is not None},
    )
    true = parameters(truth, truth)
    values = np.reshape(
        [estimate.values for estimate in fitted.values()], (len(fitted), len(true))
    )
    table = parameter_statistics(values, true)
    labels = (
        np.array(list(map(str, truth.names)), dtype=object)
        if truth.names
        else np.arange(truth.n_nodes)
    )
    table.insert(0, "target", labels[parameter_pairs(truth)[:, 1]])
    table.insert(0, "source", labels[parameter_pairs(truth)[:, 0]])

    def mean(numbers: list[float]) -> float:
        return float(np.mean(numbers)) if numbers else np.nan

    row = {
        "n_samples": setting.n_samples,
        **summarise(table),
        "cramer_rao": np.nan,
        "precision": mean([estimate.precision for estimate in fitted.values()]),
        "recall": mean([estimate.recall for estimate in fitted.values()]),
        "fit_time": mean([outcomes[m].seconds for m in fitted]),
        "n_failed": len(outcomes) - len(fitted),
        "n_unconverged": sum(not outcome.converged for outcome in outcomes),
        "n_redrawn": sum(outcome.n_redrawn for outcome in outcomes),
    }
    return (
        pd.DataFrame(values, pd.Index(list(fitted), dtype=np.int64, name="dataset")),
        table,
        row,
    )
