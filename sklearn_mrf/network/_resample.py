"""Refitting an estimator on reweighted rows, in parallel."""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from .._utils.messages import collect_warnings, describe, distinct_warnings, warn
from .._utils.options import or_default
from .._utils.parallel import count_workers, parallel_map
from .._utils.random import draw_seed
from .._utils.types import Floats, Seed, Table
from ..estimators import (
    Design,
    Purpose,
    RefitTable,
    check_behind_matrix,
    check_same_fit,
    column_names,
    counted,
    is_pipeline,
    is_search,
    published_matrix,
    read_design,
    table_refitter,
    unwrap,
    weighted_graph,
)
from ..graphs import edge_list
from ..learning import pair_summary, thin_pairs
from ..models import Network
from ._edge_samples import allowed_keys
from ._predictability import explained_shares
from ._weighted_fit import WeightedFit

T = TypeVar("T")
#: From the units' frequencies, a resample's number and a generator to a label and the
#: frequencies in that resample.
Draw = Callable[[Floats, int, np.random.Generator], tuple[float, Floats]]
#: From a resample's network to what is kept of it.
Measure = Callable[[Network], Any]
#: Works out the predictability of a network's nodes, which takes its rows too.
Explain = Callable[[], pd.Series]
#: A `Measure` that may also ask for that.
NodeMeasure = Callable[[Network, Explain], Any]

# A step may transform at random, or otherwise than it did while it was fitted. So its
# output contradicts a fit only if a mean or a spread moves by so many deviations.
_AFTER_STEPS = 0.75
# Enough batches for the progress bar to move, and for the workers to finish together.
_LEAST_BATCHES = 50
_BATCHES_A_WORKER = 4


class Refit(NamedTuple):
    """The outcome of one resample."""

    #: What its `Draw` called it, such as the share of cases dropped.
    label: float
    #: What was measured on the refit, or None if ``error`` says why it failed.
    value: Any
    error: str | None = None
    had_constant: bool = False
    unconverged: bool = False
    other_nodes: bool = False


@dataclass(frozen=True, eq=False)
class ResampleCounts:
    """What happened in the resamples."""

    n_resamples: int
    n_constant: int
    n_unconverged: int
    failures: pd.DataFrame
    #: From `units_of`.
    _units: str = field(repr=False)

    @property
    def n_failed(self) -> int:
        """The resamples whose fit raised an error; ``failures`` has the messages."""
        return len(self.failures)


@dataclass(frozen=True)
class Refitter:
    """What a worker needs to fit an estimator to one table, under any counts."""

    #: From `template_of`.
    template: Any
    X: Table
    fit: WeightedFit
    #: The whole table's nodes, and the ``untraced`` steps behind them.
    labels: frozenset[Any]
    untraced: list[Any]

    def refit(
        self, counts: Floats, seed: int, measure: Measure, label: float = 0.0
    ) -> Refit:
        """Fit and measure the rows, each counted so many times."""
        with collect_warnings() as caught:
            try:
                network, had_constant = self._fit(counts, seed)
            except (ValueError, ArithmeticError) as error:
                return Refit(label, None, describe(error))
        return Refit(
            label,
            measure(network),
            had_constant=had_constant,
            unconverged=any(isinstance(one, ConvergenceWarning) for one in caught),
            other_nodes=self.labels != set(network.labels),
        )

    def explain(self, counts: Floats, seed: int) -> pd.Series:
        """Return the nodes' predictability in the rows, each counted so many times."""
        # A refit keeps only its network, so the conditionals take a full one.
        with collect_warnings():
            fitted = replace(self.fit, seed=seed)(self.template, self.X, counts)
            return explained_shares(fitted, self.X, counts)

    @cached_property
    def _refit_table(self) -> RefitTable:
        return table_refitter(self.template, self.X)

    def _fit(self, counts: Floats, seed: int) -> tuple[Network, bool]:
        """Return the network, and whether a column was constant."""
        if not is_wrapped(self.template):
            return self._refit_table(self.fit.design_of(counts), seed)
        fitted = replace(self.fit, seed=seed)(self.template, self.X, counts)
        had_constant = len(unwrap(fitted).final.constant_columns_) > 0
        return self._comparable_network(fitted), had_constant

    def _comparable_network(self, fitted: Any) -> Network:
        """Return a refit's network, if its nodes can be matched with the table's."""
        if unwrap(fitted).nodes().untraced != self.untraced:
            raise ValueError(
                "The columns differ from the whole table's, and cannot be matched by"
                " name, since a step of the pipeline has no get_feature_names_out."
            )
        network = weighted_graph(fitted)
        if self.labels.isdisjoint(network.labels):
            raise ValueError("The network shares no node with the whole table's.")
        return network


@dataclass(frozen=True)
class _Job:
    """What a worker needs to run any one resample."""

    refitter: Refitter
    weights: Floats
    draw: Draw
    measure: NodeMeasure

    def __call__(self, number: int) -> Refit:
        """Draw, fit and measure a resample, from random numbers of its own."""
        rng = np.random.default_rng([self.refitter.fit.seed, number])
        label, counts = self._draw(number, rng)
        seed = draw_seed(rng)
        explain = partial(self.refitter.explain, counts, seed)
        return self.refitter.refit(
            counts, seed, lambda network: self.measure(network, explain), label
        )

    def _draw(self, number: int, rng: np.random.Generator) -> tuple[float, Floats]:
        """Draw cases, or else respondents or whole groups, which keep their weights."""
        design = self.refitter.fit.design
        if design.groups is None and not design.sampling:
            return self.draw(self.weights, number, rng)
        units = or_default(design.groups, np.arange(len(self.weights)))
        is_present = np.bincount(units, self.weights) > 0
        label, copies = self.draw(is_present.astype(np.float64), number, rng)
        return label, self.weights * copies[units]


class Resampler:
    """An estimator fitted to all the rows, and the means to refit it on resamples."""

    def __init__(
        self,
        estimator: Any,
        X: Table,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        random_state: Seed,
        purpose: Purpose = "resamples",
    ) -> None:
        final = final_estimator(estimator)
        design = read_design(final, X, sample_weight, groups)
        fit_whole = WeightedFit(design, draw_seed(random_state), copies=False)
        with distinct_warnings():
            self.fitted = _fit_whole_table(estimator, X, fit_whole)
        if hasattr(final, "n_samples_"):
            _check_same_table(estimator, final, self.fitted)
        self.network = weighted_graph(self.fitted)

        weights = or_default(design.weights, np.ones(np.shape(X)[0]))
        if weights.sum() < 2 and not design.sampling:
            raise ValueError(
                f"A resample has as many cases as sample_weight sums to, which is "
                f"{weights.sum():g}. Pass frequencies, or set weight_kind='sampling'."
            )
        check_behind_matrix(estimator, self.fitted, X)
        # Every resample sets aside the copies and totals that the whole table has.
        design = replace(design, links=getattr(self.fitted, "_links", None))
        fit_part = replace(fit_whole, design=design, copies=True, purpose=purpose)
        template = template_of(estimator, X, fit_part)
        labels = frozenset(self.network.labels)
        untraced = unwrap(self.fitted).nodes().untraced
        self._refitter = Refitter(template, X, fit_part, labels, untraced)
        self._weights = weights
        self._given = estimator

    @property
    def seed(self) -> int:
        """What all of the resamples' random numbers follow from."""
        return self._refitter.fit.seed

    def explain(self) -> pd.Series:
        """Return the nodes' predictability in the whole table."""
        fitted = self.fitted
        # The user's own fit to the rows is preferred, since a refit skips calibration.
        with suppress(NotFittedError):
            has_same_nodes = weighted_graph(self._given).labels == self.network.labels
            if has_same_nodes and published_matrix(self._given) is None:
                # Even transforming can advance a step's generator.
                fitted = copy.deepcopy(self._given)
        return explained_shares(fitted, self._refitter.X, self._weights)

    def pair_tests(self, level: float) -> pd.DataFrame:
        """Return the summary of a graph's learner, indexed by the pairs' keys.

        It also has a 1 for each pair that is ``undecided``, and for each that is
        ``thin``: a few cases, or none, decide how far it may reach. Those may be the
        cases of a ``thin_cell`` in its own table.
        """
        steps = unwrap(self.fitted)
        final = steps.final
        columns = ["estimate", "std_error", "p_value", "low", "high"]
        columns += ["undecided", "thin", "thin_cell"]
        if not hasattr(final, "_estimate_pairs"):
            return pd.DataFrame(columns=columns, dtype=float)
        pairs = edge_list(final.graph, final.n_features_in_, column_names(final))
        # The fit has already warned of whatever this would.
        with collect_warnings():
            rows = steps.transform(self._refitter.X)
            found = final._estimate_pairs(pairs, rows, self._refitter.fit.design, None)
            table = pair_summary(final.model_._labels, pairs, found, level)
        if getattr(final, "positive", False):
            weights = ["estimate", "low", "high"]
            table[weights] = table[weights].clip(lower=0)
        undecided = set(getattr(final, "undecided_", ()))
        ends = zip(table["source"], table["target"], strict=True)
        table["undecided"] = [pair in undecided for pair in ends]
        table["thin"], table["thin_cell"] = thin_pairs(found, level)
        keys = allowed_keys(self.fitted, self.network.labels)
        return table[columns].astype(float).set_axis(keys)

    def refit_whole(self) -> Network:
        """Return the whole table's network as a resample is fitted, with its prior."""
        refit = self._refitter.refit(self._weights, self.seed, lambda network: network)
        return self.network if refit.error else refit.value

    def run(
        self,
        draw: Draw,
        measure: NodeMeasure,
        n_resamples: int,
        n_jobs: int | None,
        verbose: int,
    ) -> tuple[list[Refit], dict[str, Any]]:
        """Return the refits, and the fields of `ResampleCounts`."""
        job = _Job(self._refitter, self._weights, draw, measure)
        refits = run_jobs(job, n_resamples, n_jobs, verbose, "resample")
        units = units_of(self._refitter.fit.design)
        return refits, report(refits, "resample") | {"_units": units}


def units_of(design: Design) -> str:
    """Return what a methods section calls the things that are drawn or dealt."""
    return "cases" if design.groups is None else "clusters"


def failures_account(n_failed: int, noun: str, treatment: str) -> list[str]:
    """Return a methods section's sentence on the fits that failed, if any did."""
    sentence = f"Fitting failed in {counted(n_failed, noun)}, which {treatment}."
    return [sentence] if n_failed else []


def template_of(estimator: Any, X: Table, fit: WeightedFit) -> Any:
    """Return the unfitted estimator that each refit of the table X starts from."""
    if is_wrapped(estimator):
        return clone(estimator)
    # A bare estimator sees the same table in every resample, so is prepared once. The
    # caller's own fit warns of whatever this would.
    with collect_warnings():
        return fit.prepare(estimator, X)


def run_jobs(
    job: Callable[[int], T], total: int, n_jobs: int | None, verbose: int, noun: str
) -> list[T]:
    """Return ``job(0)``, ``job(1)`` and so on, from workers, with a progress bar."""
    # A job holds the table, which thus travels once a batch.
    n_batches = max(_LEAST_BATCHES, _BATCHES_A_WORKER * count_workers(n_jobs))
    batches = np.array_split(np.arange(total), min(n_batches, total))
    outcomes = parallel_map(
        _run_batch,
        ((job, numbers.tolist()) for numbers in batches),
        total=len(batches),
        n_jobs=n_jobs,
        verbose=0,
        description=noun,
    )
    results: list[T] = []
    with tqdm(desc=f"{noun.capitalize()}s", total=total, disable=not verbose) as bar:
        for batch in outcomes:
            results += batch
            bar.update(len(batch))
    return results


def _run_batch(job: Callable[[int], T], numbers: list[int]) -> list[T]:
    return [job(number) for number in numbers]


def is_wrapped(estimator: Any) -> bool:
    return is_pipeline(estimator) or is_search(estimator)


def final_estimator(estimator: Any) -> Any:
    """Return the estimator at the end of pipelines and searches, fitted if it is."""
    if isinstance(estimator, type):
        name = estimator.__name__
        raise TypeError(
            f"{name} is a class, and an estimator is needed. Add the parentheses:"
            f" {name}()."
        )
    if is_search(estimator):
        return final_estimator(
            getattr(estimator, "best_estimator_", estimator.estimator)
        )
    if is_pipeline(estimator):
        return final_estimator(estimator.steps[-1][1])
    return estimator


def _check_same_table(estimator: Any, final: Any, refit: Any) -> None:
    """Refuse a refit of a fitted estimator to what cannot have been its table."""
    steps, refitted = unwrap(refit)
    if not steps:
        check_same_fit(final, refitted)
        return
    # Steps that had to be fitted again may give other columns altogether.
    were_kept = _naming(steps) == _naming(unwrap(estimator).transformers)
    check_same_fit(final, refitted, _AFTER_STEPS if were_kept else np.inf)


def _naming(steps: list[Any]) -> list[bool]:
    """Return which steps were fitted to named columns."""
    return [hasattr(step, "feature_names_in_") for step in steps]


def _fit_whole_table(estimator: Any, X: Table, fit: WeightedFit) -> Any:
    """Return a fit to all the rows: for a fitted estimator, the one the user has seen.

    Fitted preprocessing and a search's choice are kept, since they may have come from
    random numbers that cannot be drawn again.
    """
    if is_wrapped(estimator):
        with suppress(NotFittedError):
            # Even transforming can advance a step's generator.
            seen = copy.deepcopy(unwrap(estimator))
            if hasattr(seen.final, "_for_parts"):
                check_is_fitted(seen.final)
                steps, transformed = _preprocess(seen.transformers, X, fit)
                final = fit(seen.final, transformed, fit.design.weights)
                return make_pipeline(*steps, final)
    return fit(estimator, X, fit.design.weights)


def _preprocess(seen: list[Any], X: Table, fit: WeightedFit) -> tuple[list[Any], Table]:
    """Return fitted steps that label the columns as a resample's do, and their output.

    A step that was fitted to a frame and now gets an array, or the reverse, would keep
    its old labels. It is fitted again, and so are the steps that depend on it.
    """
    steps = []
    refitting = False
    for step in seen:
        refitting = refitting or _differs_in_naming(step, X)
        if refitting:
            step = clone(step)
            fit.fit_transformer(step, X, fit.design.weights)
        steps.append(step)
        X = step.transform(X)
    return steps, X


def _differs_in_naming(step: Any, X: Table) -> bool:
    """Return whether just one of X and a step's training table has column names."""
    if not hasattr(step, "n_features_in_"):
        # It keeps no record of its training table.
        return False
    # scikit-learn takes only text for a name.
    is_named = any(isinstance(name, str) for name in getattr(X, "columns", ()))
    return is_named != hasattr(step, "feature_names_in_")


def report(refits: list[Refit], noun: str) -> dict[str, Any]:
    """Warn of what went wrong, and return the fields of `ResampleCounts`."""
    total = len(refits)
    errors = [(k, refit.error) for k, refit in enumerate(refits) if refit.error]
    n_unconverged = sum(refit.unconverged for refit in refits)
    n_other_nodes = sum(refit.other_nodes for refit in refits)
    if errors:
        _, first = errors[0]
        if len(errors) == total:
            raise ValueError(f"Every {noun} failed, the first with {first}")
        warn(f"{len(errors)} of {total} {noun}s failed, the first with {first}")
    if n_unconverged:
        warn(
            f"{n_unconverged} of {total} {noun}s did not converge; they are counted"
            " as they are.",
            ConvergenceWarning,
        )
    if n_other_nodes:
        warn(
            f"In {n_other_nodes} of {total} {noun}s the pipeline kept other columns."
            " A node that it dropped counts as isolated, and one that it added is not"
            " shown."
        )
    return {
        "n_resamples": total,
        "n_constant": sum(refit.had_constant for refit in refits),
        "n_unconverged": n_unconverged,
        "failures": pd.DataFrame(errors, columns=[noun, "reason"]),
    }
