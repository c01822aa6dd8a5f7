"""Refitting an estimator on reweighted rows, in parallel."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from .._utils.messages import collect_warnings, describe, warn
from .._utils.parallel import parallel_map
from .._utils.random import draw_seed
from .._utils.types import Floats, Seed, Table
from ..estimators import BoltzmannMachine, GaussianMRF, IsingStructure, read_weights

#: From the rows' frequencies and a generator to a label and the resample's frequencies.
Draw = Callable[[Floats, np.random.Generator], tuple[float, Floats]]


class Refit(NamedTuple):
    label: float
    #: What was measured on the refit, or None if ``error`` says why it failed.
    value: Any
    error: str | None = None
    had_constant: bool = False
    unconverged: bool = False


@dataclass(frozen=True, eq=False)
class ResampleCounts:
    """What happened in the resamples."""

    n_resamples: int
    n_constant: int
    n_unconverged: int
    failures: pd.DataFrame

    @property
    def n_failed(self) -> int:
        """The resamples whose fit raised an error; ``failures`` has the messages."""
        return len(self.failures)


def _refit(
    template: Any,
    X: Table,
    weights: Floats,
    draw: Draw,
    measure: Callable[[Any], Any],
    seed: int,
    number: int,
) -> Refit:
    rng = np.random.default_rng([seed, number])
    label, resampled = draw(weights, rng)
    estimator = clone(template).set_params(random_state=draw_seed(rng))
    with collect_warnings() as caught:
        try:
            estimator.fit(X, sample_weight=resampled)
        except (ValueError, ArithmeticError) as error:
            return Refit(label, None, describe(error))
    unconverged = any(isinstance(warning, ConvergenceWarning) for warning in caught)
    return Refit(
        label,
        measure(estimator),
        None,
        len(estimator.constant_columns_) > 0,
        unconverged,
    )


class Resampler:
    """An estimator fitted to all the rows, and the means to refit it on resamples."""

    def __init__(
        self,
        estimator: Any,
        X: Table,
        sample_weight: ArrayLike | None,
        random_state: Seed,
    ) -> None:
        if not isinstance(estimator, BoltzmannMachine | GaussianMRF | IsingStructure):
            raise TypeError(
                "Resampling needs an IsingStructure, GaussianMRF or BoltzmannMachine,"
                f" got {type(estimator).__name__}."
            )
        self._seed, self._template, self._X = (
            draw_seed(random_state),
            clone(estimator),
            X,
        )
        if isinstance(estimator, IsingStructure):
            self._template.calibrate = False
        # A fitted estimator's own seed reproduces the network that the user has seen.
        if estimator.random_state is None:
            self._template.random_state = getattr(estimator, "_seed", self._seed)
        self.fitted = clone(self._template).fit(X, sample_weight=sample_weight)
        if not isinstance(estimator, GaussianMRF):
            self._template.coding = tuple(self.fitted.coding_)
        if not isinstance(estimator, BoltzmannMachine):
            # A case's copies on both sides of a fold would favour dense graphs.
            self._template.split_weights = False
        n_rows = np.shape(X)[0]
        weights = read_weights(sample_weight, n_rows)
        self._weights = np.ones(n_rows) if weights is None else weights
        if self._weights.sum() < 2:
            raise ValueError(
                f"A resample has as many cases as sample_weight sums to, which is "
                f"{self._weights.sum():g}. Pass frequencies, not shares."
            )

    def run(
        self,
        draw: Draw,
        measure: Callable[[Any], Any],
        n_resamples: int,
        n_jobs: int | None,
        verbose: int,
    ) -> tuple[list[Refit], dict[str, Any]]:
        """Return the refits, and the fields of `ResampleCounts`."""
        shared = self._template, self._X, self._weights, draw, measure, self._seed
        tasks: Iterator[tuple[Any, ...]] = (
            (*shared, number) for number in range(n_resamples)
        )
        refits = list(
            parallel_map(
                _refit,
                tasks,
                total=n_resamples,
                n_jobs=n_jobs,
                verbose=verbose,
                description="Resamples",
            )
        )
        errors = [
            (number, refit.error) for number, refit in enumerate(refits) if refit.error
        ]
        if len(errors) == n_resamples:
            raise ValueError(f"Every resample failed, the first with {errors[0][1]}")
        if errors:
            warn(
                f"{len(errors)} of {n_resamples} resamples failed, the first with"
                f" {errors[0][1]}"
            )
        n_unconverged = sum(refit.unconverged for refit in refits)
        if n_unconverged:
            warn(
                f"{n_unconverged} of {n_resamples} resamples did not converge; they are"
                " counted as they are.",
                ConvergenceWarning,
            )
        return refits, {
            "n_resamples": n_resamples,
            "n_constant": sum(refit.had_constant for refit in refits),
            "n_unconverged": n_unconverged,
            "failures": pd.DataFrame(errors, columns=["resample", "reason"]),
        }
