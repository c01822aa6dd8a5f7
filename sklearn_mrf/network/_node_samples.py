"""Measures of the nodes, in the whole table's network and in those of resamples."""

import copy
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from .._utils.messages import collect_warnings, warn
from .._utils.types import Floats, Ints, Seed, Table
from ..estimators import Purpose, check_behind_matrix, published_matrix, weighted_graph
from ..models import Network
from ._centrality import PREDICTABILITY, Centralities, Measure
from ._predictability import explained_shares
from ._resample import Draw, Refit, Refitter, Resampler
from ._tables import node_index, on_nodes

#: Works out the predictability of a network's nodes, which takes its rows too.
Explain = Callable[[], pd.Series]

# What a user's measure raises on a graph for which it is undefined.
_UNDEFINED = (nx.NetworkXException, ValueError, ArithmeticError)


@dataclass(frozen=True, eq=False)
class NodeMeasures:
    """What to measure, on the nodes of the whole table's network."""

    measures: dict[str, Measure]
    labels: Sequence[Hashable]
    membership: Ints | None

    def of_estimate(self, network: Network, explain: Explain | None = None) -> Floats:
        """Return a row a measure. A faulty one fails here, before any resample."""
        return self._evaluate(network, explain, tolerated=())

    def of_resample(self, network: Network, explain: Explain | None = None) -> Floats:
        """Return a row a measure, of NaN where it is undefined on this network."""
        return self._evaluate(on_nodes(network, self.labels), explain, _UNDEFINED)

    def _evaluate(
        self,
        network: Network,
        explain: Explain | None,
        tolerated: tuple[type[Exception], ...],
    ) -> Floats:
        centralities = Centralities(network, self.membership)
        values = np.full((len(self.measures), len(self.labels)), np.nan)
        for row, measure in enumerate(self.measures.values()):
            with suppress(*tolerated):
                if measure == PREDICTABILITY:
                    assert explain is not None
                    values[row] = explain().reindex(node_index(self.labels))
                else:
                    values[row] = centralities.of(measure)
        return np.where(np.isfinite(values), values, np.nan)

    def warn_of_undefined(self, resampled: list[Floats]) -> None:
        """Say how often each of the user's own measures gave nothing."""
        for row, (name, measure) in enumerate(self.measures.items()):
            if not callable(measure):
                continue
            if n_undefined := sum(np.isnan(one[row]).all() for one in resampled):
                warn(
                    f"The measure {name!r} raised an error, or gave no number, in"
                    f" {n_undefined} of {len(resampled)} resamples."
                )


class _ExplainingRefitter(Refitter):
    """Gives a measure, beside the network, the means to `Explain` it."""

    def refit(
        self, counts: Floats, seed: int, measure: Any, label: float = 0.0
    ) -> Refit:
        explain = partial(self._explain, counts, seed)
        return super().refit(counts, seed, partial(measure, explain=explain), label)

    def _explain(self, counts: Floats, seed: int) -> pd.Series:
        # A refit keeps only its network, so the conditionals take a full one.
        with collect_warnings():
            fitted = replace(self.fit, seed=seed)(self.template, self.X, counts)
            return explained_shares(fitted, self.X, counts)


class NodeResampler(Resampler):
    """A resampler of the rows of one fit, whose measures also get an `Explain`."""

    def __init__(
        self,
        estimator: Any,
        X: Table,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        random_state: Seed,
        purpose: Purpose = "resamples",
    ) -> None:
        super().__init__(estimator, X, sample_weight, groups, random_state, purpose)
        check_behind_matrix(estimator, self.fitted, X)
        self._refitter = _ExplainingRefitter(**vars(self._refitter))
        self.explain = partial(self._explain, estimator, X)

    def _explain(self, estimator: Any, X: Table) -> pd.Series:
        """Prefer the user's own fit to the rows, since a refit skips calibration."""
        fitted = self.fitted
        with suppress(NotFittedError):
            has_same_nodes = weighted_graph(estimator).labels == self.network.labels
            if has_same_nodes and published_matrix(estimator) is None:
                # Even transforming can advance a step's generator.
                fitted = copy.deepcopy(estimator)
        return explained_shares(fitted, X, self._weights)

    def run(
        self,
        draw: Draw,
        measure: Callable[..., Any],
        n_resamples: int,
        n_jobs: int | None,
        verbose: int,
    ) -> tuple[list[Refit], dict[str, Any]]:
        """Return the refits, each with its ``measure(network, explain)``."""
        return super().run(draw, measure, n_resamples, n_jobs, verbose)
