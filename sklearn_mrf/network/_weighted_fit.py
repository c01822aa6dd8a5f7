"""Fitting a pipeline or a search to rows that each count some number of times.

scikit-learn passes weights only to the steps that take them, and only on request. So
each step is fitted here. A resample, or a fold of one, is the whole table with other
counts: a case that it lacks counts zero. A case is thus always one row, and no fold
can part its copies.
"""

import copy
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils.validation import has_fit_parameter

from .._utils.options import or_default
from .._utils.types import Floats, Ints, Table
from ..estimators import (
    Design,
    Purpose,
    Unwrapped,
    check_refits,
    is_pipeline,
    is_search,
    is_skipped,
)

# Counts can run to billions. A step that takes no weights gets at most this many
# repeated rows, in proportion, or as many as the table has if that is more.
_MAX_REPEATED_ROWS = 10**6
# scikit-learn's own estimators take seeds below this.
_SKLEARN_SEEDS = 2**32


@dataclass(frozen=True)
class WeightedFit:
    """How to fit every step of an estimator to counted rows."""

    #: That of the whole table, on which a final estimator's coding is decided.
    design: Design
    #: For each step that has no seed, and for the final estimator of any resample.
    seed: int
    #: Whether a count stands for copies of one case, as it does in a resample.
    copies: bool
    #: Inside a search, the rows that it gave to this fit; a nested one splits those.
    search_rows: Ints | None = None
    purpose: Purpose = "resamples"
    #: Whether a splitter sees only the rows that count, as those of one of two groups.
    splits_counted: bool = False

    def __call__(self, estimator: Any, X: Table, counts: Floats | None) -> Any:
        """Return a fitted clone. With ``counts=None`` each row counts once."""
        if is_pipeline(estimator):
            return self._pipeline(estimator, X, counts)
        if is_search(estimator):
            return self._search(estimator, X, counts)
        part = self.prepare(estimator, X)
        if self.splits_counted and counts is not None and hasattr(part.cv, "split"):
            rows = np.flatnonzero(counts)
            folds = self._folds(part.cv, counts[rows], rows)
            part.set_params(cv=[(rows[train], rows[test]) for train, test in folds])
        return part.fit(X, sample_weight=self.design_of(counts))

    def design_of(self, counts: Floats | None) -> Design:
        """Return the design of a part of the table, from its rows' weights."""
        whole = self.design
        if counts is None or (whole.groups is None and not whole.sampling):
            return replace(whole, weights=counts)
        weights = or_default(whole.weights, np.ones(len(counts)))
        copies = np.divide(counts, weights, out=np.zeros(len(counts)), where=counts > 0)
        return replace(whole, weights=counts, copies=copies.round())

    def prepare(self, final: Any, X: Table) -> Any:
        """Return an unfitted clone of a network estimator, for parts of the table X."""
        if not hasattr(final, "_for_parts"):
            raise TypeError(
                "Resampling needs an IsingStructure, GaussianMRF, MixedMRF or"
                " BoltzmannMachine, or a pipeline or search that ends in one; got"
                f" {type(final).__name__}."
            )
        part = final._for_parts(X, self.design, self.purpose)
        if hasattr(part.cv, "split"):
            part.set_params(cv=self._seeded_splitter(part.cv))
        if not self.copies:
            _set_present(part, split_weights=getattr(final, "split_weights", None))
        if self.search_rows is not None:
            # Calibration leaves the edges alone, but not the held-out likelihood.
            _set_present(part, calibrate=getattr(final, "calibrate", None))
        if self.copies:
            part.set_params(random_state=self.seed)
        elif final.random_state is None:
            # A fitted estimator's own seed reproduces the network that the user saw.
            part.set_params(random_state=getattr(final, "_seed", self.seed))
        return part

    def _pipeline(self, pipeline: Any, X: Table, counts: Floats | None) -> Any:
        """Fit each step to the counted rows, and pass every row on to the next."""
        fitted = clone(pipeline)
        *leading, (last_name, last) = fitted.steps
        for _, step in leading:
            if not is_skipped(step):
                self.fit_transformer(step, X, counts)
                X = step.transform(X)
        fitted.steps = [*leading, (last_name, self(last, X, counts))]
        return fitted

    def fit_transformer(self, step: Any, X: Table, counts: Floats | None) -> None:
        """Fit a step in place, to repeated rows wherever that is exact."""
        options = step.get_params(deep=True) if hasattr(step, "get_params") else {}
        for name, value in options.items():
            if name.split("__")[-1] == "random_state" and value is None:
                step.set_params(**{name: self.seed % _SKLEARN_SEEDS})
        if hasattr(step, "_for_parts"):
            # A density that imputes may have folds, which repeated rows would straddle.
            if self.copies:
                _set_present(step, split_weights=False)
            step.fit(X, None, sample_weight=self.design_of(counts))
        elif counts is None:
            step.fit(X, None)
        elif not _can_repeat(counts) and has_fit_parameter(step, "sample_weight"):
            step.fit(X, None, sample_weight=counts)
        else:
            step.fit(_repeated(X, counts), None)

    def _search(self, search: Any, X: Table, counts: Floats | None) -> Any:
        """Run a search on row numbers, which its candidates look up in the table."""
        check_refits(search)
        table = _CountedTable(X, counts, self)
        rows = self.search_rows
        if rows is None and self.splits_counted:
            rows = np.flatnonzero(table.counts)
        elif rows is None:
            rows = np.arange(len(table.counts))
        runner = clone(search)
        runner.estimator = _Candidate(runner.estimator, table)
        runner.scoring = _scoring_of_candidates(search.scoring)
        runner.cv = self._folds(search.cv, table.counts[rows], rows)
        # The resamples are what runs in parallel, and what shows progress.
        _set_present(runner, n_jobs=1, verbose=0)
        if getattr(runner, "random_state", 0) is None:
            runner.random_state = self.seed % _SKLEARN_SEEDS
        try:
            runner.fit(rows)
            # With no score at all, scikit-learn would take the first candidate.
            if np.isnan(getattr(runner, "best_score_", 0.0)):
                raise ValueError("No candidate of the search has a held-out score.")
        except ValueError:
            if table.errors:
                # The search's own message is a list of tracebacks.
                raise table.errors[0] from None
            raise
        fitted = clone(search)
        fitted.best_estimator_ = runner.best_estimator_.fitted_
        return fitted

    def _seeded_splitter(self, cv: Any) -> Any:
        splitter = check_cv(copy.deepcopy(cv))
        if getattr(splitter, "random_state", 0) is None:
            splitter.random_state = self.seed % _SKLEARN_SEEDS
        return splitter

    def _folds(self, cv: Any, counts: Floats, places: Ints) -> list[tuple[Ints, Ints]]:
        """Return the splits of some rows, less those with no case on one side."""
        groups = None if self.design.groups is None else self.design.groups[places]
        if groups is not None and (cv is None or isinstance(cv, Integral)):
            cv = GroupKFold(check_cv(cv).get_n_splits())
        rows = np.arange(len(counts))
        folds = []
        for split in self._seeded_splitter(cv).split(rows, None, groups):
            train, test = (rows[side] for side in split)
            test = test[counts[test] > 0]
            if counts[train].any() and len(test):
                folds.append((train, test))
        if not folds:
            raise ValueError("No fold of the search has cases on both of its sides.")
        return folds


@dataclass
class _CountedTable:
    """What the candidates of one search share."""

    X: Table
    given_counts: Floats | None
    fit: WeightedFit
    #: What the candidates raised, in order.
    errors: list[Exception] = field(default_factory=list)

    @property
    def counts(self) -> Floats:
        """One count a row."""
        if self.given_counts is None:
            return np.ones(np.shape(self.X)[0])
        return self.given_counts

    def counts_within(self, rows: Ints) -> Floats | None:
        """Return the counts, with zero for every row but these."""
        inside = np.zeros(len(self.counts), dtype=bool)
        inside[rows] = True
        return self.given_counts if inside.all() else self.counts * inside


class _Candidate(BaseEstimator):
    """Stands for an estimator in a search: the same options, but rows by number."""

    def __init__(self, estimator: Any, table: _CountedTable) -> None:
        self.estimator = estimator
        self.table = table

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self.estimator.get_params(deep)

    def set_params(self, **options: Any) -> Self:
        self.estimator.set_params(**options)
        return self

    def __sklearn_clone__(self) -> Self:
        return type(self)(clone(self.estimator), self.table)

    def __repr__(self) -> str:
        return repr(self.estimator)

    def fit(self, rows: Ints, y: None = None) -> Self:
        fit = replace(self.table.fit, search_rows=rows)
        counts = self.table.counts_within(rows)
        try:
            self.fitted_ = fit(self.estimator, self.table.X, counts)
        except Exception as error:
            self.table.errors.append(error)
            raise
        return self

    def held_out_score(self, rows: Ints, y: None = None, *, scoring: Any) -> Any:
        """Return the fit's score on these rows, each counted as often as it occurs."""
        held_out = take_rows(self.table.X, rows)
        return _score(self.fitted_, held_out, self.table.counts[rows], scoring)


def _scoring_of_candidates(scoring: Any) -> Any:
    """Return a search's ``scoring``, of one score or several, for `_Candidate`."""
    if hasattr(scoring, "items"):
        return {name: _scoring_of_candidates(one) for name, one in scoring.items()}
    if scoring is not None and not callable(scoring):
        raise ValueError(
            "A network has no y, so its search's scoring must be None, a function of"
            f" (estimator, X), or a dict of those; got {scoring!r}."
        )
    return partial(_Candidate.held_out_score, scoring=scoring)


def _score(fitted: Any, X: Table, counts: Floats, scoring: Any = None) -> Any:
    """Return ``scoring`` on counted rows or, without it, the estimator's own score."""
    if scoring is not None:
        return scoring(fitted, _repeated(X, counts))
    if is_search(fitted):
        several = hasattr(fitted.scoring, "items")
        own = fitted.scoring[fitted.refit] if several else fitted.scoring
        return _score(fitted.best_estimator_, X, counts, own)
    if is_pipeline(fitted):
        *leading, last = (step for _, step in fitted.steps)
        active = [step for step in leading if not is_skipped(step)]
        return _score(last, Unwrapped(active, last).transform(X), counts)
    return fitted.score(X, sample_weight=counts)


def _set_present(estimator: Any, **options: Any) -> None:
    """Set those of the options that the estimator has."""
    present = estimator.get_params(deep=False).keys() & options.keys()
    estimator.set_params(**{name: options[name] for name in present})


def _row_limit(counts: Floats) -> int:
    return max(_MAX_REPEATED_ROWS, len(counts))


def _can_repeat(counts: Floats) -> bool:
    """Return whether repeated rows can stand for the counts exactly."""
    return bool((counts % 1 == 0).all() and counts.sum() <= _row_limit(counts))


def _repeated(X: Table, counts: Floats) -> Table:
    """Return each row as often as it counts or, failing that, in proportion."""
    # Small fractions are scaled up to a mean of one row each, and huge counts down.
    size = np.clip(counts.sum(), np.count_nonzero(counts), _row_limit(counts))
    scale = size / counts.sum()
    # Rounding the running total keeps small fractions from all being lost.
    ends = np.round(np.cumsum(counts * scale)).astype(np.int64)
    repeats = np.diff(ends, prepend=0)
    return take_rows(X, np.repeat(np.arange(len(counts)), repeats))


def take_rows(X: Table, rows: Ints) -> Table:
    """Return rows by position, in the table's own kind of container."""
    if hasattr(X, "iloc"):
        # Steps that join tables side by side cannot align a repeated index.
        return X.iloc[rows].reset_index(drop=True)
    if sparse.issparse(X):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]
