"""The nine experiments of Parise & Welling (2005), Table 1, as data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .. import datasets
from .._utils.options import check_choice
from .._utils.types import Seed
from ..datasets._binary import grow_grid
from ..estimators import BoltzmannMachine
from ..models import BinaryModel
from ..models import Model as AnyModel
from ._entrants import Entrants
from ._result import StudyResult
from ._run import open_memory
from ._study import measure


@dataclass(frozen=True)
class Experiment:
    """A family of true models, and the property to vary.

    Parameters
    ----------
    model : callable
        Makes the truth. It is called with ``random_state`` and, unless the sample size
        is what varies, with the varied property as a keyword.
    varied : str
        ``"n_samples"``, or the name of one of ``model``'s parameters.
    values : sequence
        The varied property's values.
    estimators : list of str, or dict
        As in :func:`bias_variance_study`.
    n_samples : int or callable, optional
        The size of a data set, or a function from the truth to it, when that is not
        what varies.

    Examples
    --------
    >>> from functools import partial
    >>> from sklearn_mrf import datasets, study
    >>> ladder = study.Experiment(
    ...     partial(datasets.make_grid_model, 2, 6), "d", [0.5, 2], ["pl", "pmm"], 2000
    ... )
    >>> result = study.run_experiment(ladder, n_datasets=10, random_state=0)
    >>> result.summary["d"].tolist()
    [0.5, 0.5, 2.0, 2.0]
    """

    model: Callable[..., AnyModel]
    varied: str
    values: Sequence[Any]
    estimators: Entrants
    n_samples: int | Callable[[Any], int] | None = None


def _learned_from_digits(
    ridge: float, s: float = 0.0, random_state: Seed = None
) -> BinaryModel:
    """The digits have empty cells, so the truth needs a ridge; ``ridge`` is a row's."""
    X, _ = datasets.load_binary_digits(crop=True)
    graph = grow_grid(6, 6, s, random_state)
    return (
        BoltzmannMachine("pl", graph=graph, l2=ridge * len(X), positive=True)
        .fit(X)
        .model_
    )


def _ten_a_parameter(truth: BinaryModel) -> int:
    return 10 * (len(truth.edges) + truth.n_nodes)


_grid = partial(datasets.make_grid_model, 7, 10)
_layers = partial(datasets.make_bipartite_model, 10, 10)
_checkerboard = partial(datasets.make_checkerboard_model, 7, 10)
_ON_GRIDS, _ON_DENSE = ("exact", "pl", "cd", "pmm"), ("pl", "cd", "pmm")
_SHARES = (0.2, 0.4, 0.6, 0.8, 1.0)

#: The named experiments. FO is fully observed, PO partly, and FC freely connected.
EXPERIMENTS: dict[str, Experiment] = {
    "FO-grid-N": Experiment(
        partial(_grid, 0.1),
        "n_samples",
        (500, 1000, 2000, 5000, 10000, 20000),
        _ON_GRIDS,
    ),
    "FO-grid-d": Experiment(_grid, "d", (0.1, 0.5, 1.0, 1.5, 2.0), _ON_GRIDS, 20000),
    "FO-FC-s": Experiment(
        partial(datasets.make_random_edges_model, 7, 7),
        "s",
        (0.071, *_SHARES),
        _ON_DENSE,
        _ten_a_parameter,
    ),
    "FO-grid-N-real": Experiment(
        partial(_learned_from_digits, 0.001),
        "n_samples",
        (2000, 5000, 10000, 20000),
        _ON_GRIDS,
    ),
    "FO-FC-s-real": Experiment(
        partial(_learned_from_digits, 0.01),
        "s",
        (0.095, *_SHARES),
        _ON_DENSE,
        _ten_a_parameter,
    ),
    "PO-FC-d": Experiment(_layers, "d", (0.1, 0.2, 0.3, 0.5), ("cd",), 12000),
    "PO-grid-d": Experiment(_checkerboard, "d", (0.1, 0.5, 1.0, 2.0), ("cd",), 20000),
    "PO-FC-N": Experiment(
        partial(_layers, 0.1), "n_samples", (1000, 3000, 6000, 12000), ("cd",)
    ),
    "PO-grid-N": Experiment(
        partial(_checkerboard, 0.1), "n_samples", (1000, 5000, 10000, 20000), ("cd",)
    ),
}


def run_experiment(
    name: str | Experiment,
    *,
    estimators: Entrants | None = None,
    values: Sequence[Any] | None = None,
    n_datasets: int = 100,
    n_jobs: int | None = None,
    random_state: Seed = None,
    memory: Any = None,
    verbose: int = 0,
) -> StudyResult:
    """Run one of the paper's experiments, or your own, by the paper's protocol.

    Fully observed data sets with an empty cell are redrawn and counted. Hidden-unit
    models start at the truth, and run 30 epochs of CD-5 in batches of 100, with a step
    that falls linearly from 0.1 to zero.

    Parameters
    ----------
    name : str or Experiment
        A key of ``EXPERIMENTS``, such as ``"FO-grid-N"``.
    estimators : list of str, or dict, optional
        In place of the experiment's own; as in :func:`bias_variance_study`.
    values : sequence, optional
        In place of the experiment's values of the varied property.
    n_datasets, n_jobs, random_state, memory, verbose
        As in :func:`bias_variance_study`. The seed also draws the true models.

    Returns
    -------
    StudyResult
        Its summary has a column for the varied property.
    """
    if not isinstance(name, Experiment):
        check_choice("experiment", name, EXPERIMENTS)
    experiment, title = (
        (name, None) if isinstance(name, Experiment) else (EXPERIMENTS[name], name)
    )
    given = experiment.values if values is None else values
    values = [v.item() if isinstance(v, np.generic) else v for v in given]
    memory, seed = open_memory(memory, random_state)
    if experiment.varied == "n_samples":
        truth = experiment.model(random_state=seed)
        points = [(n, truth, n) for n in values]
    else:
        size = experiment.n_samples
        truths = [
            experiment.model(**{experiment.varied: value}, random_state=seed)
            for value in values
        ]
        points = [
            (value, t, size(t) if callable(size) else size)
            for value, t in zip(values, truths, strict=True)
        ]
    entrants = experiment.estimators if estimators is None else estimators
    return measure(
        experiment.varied,
        points,
        entrants,
        n_datasets,
        True,
        seed,
        memory,
        n_jobs,
        verbose,
        title,
    )
