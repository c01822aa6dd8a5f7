"""The centrality of the nodes over a bootstrap's resamples, worked out on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from .._utils.options import check_choice
from .._utils.parallel import thread_map
from .._utils.types import Bools, Floats, Ints
from ..models import Network
from ._centrality import (
    BUILT_IN,
    PATH_MEASURES,
    PREDICTABILITY,
    SIGNED_SUMS,
    UNSIGNED,
    Centralities,
    check_measure,
    components_of,
)
from ._differences import Resampled
from ._node_samples import NodeMeasures
from ._pair_evidence import PairEvidence
from ._plausible_networks import PlausibleNetworks
from ._resample import run_jobs

# A progress bar appears once the work has taken so many seconds.
_PATIENCE = 2
# An edge of this weight is present, and counts for nothing.
_NEGLIGIBLE = 1e-12
# The mean size of a z-score that is all noise. An edge of one to two standard errors
# raises it by only about half of its own size.
_NOISE_SCORE = np.sqrt(2 / np.pi)
_MISSED_AN_EXCESS = 2


def _counts_edges(measures: NodeMeasures, evidence: PairEvidence) -> Bools:
    """Return which measures change with edges of next to no weight, as degree does."""
    weights = evidence.centres * evidence.is_selected
    before = measures.of_resample(evidence.network(weights))
    after = measures.of_resample(evidence.network(weights + _NEGLIGIBLE))
    return np.logical_not(np.isclose(before, after, equal_nan=True).all(axis=1))


def _measure_draw(
    measures: NodeMeasures,
    counts_edges: Bools,
    plausible: PlausibleNetworks,
    number: int,
) -> Floats:
    """Return a row a measure, on one draw of the true network.

    The rows say nothing of how many faint edges there are, so a measure that counts
    edges sees none that the estimate lacks. A degree would else reach every node.
    """
    evidence = plausible.evidence
    weights = plausible.weights(number)
    values = np.empty((len(counts_edges), len(measures.labels)))
    pruned = weights * evidence.is_selected
    for rows, shown in (~counts_edges, weights), (counts_edges, pruned):
        values[rows] = measures.take(rows).of_resample(evidence.network(shown))
    return values


def own_measures(
    measures: NodeMeasures,
    values: Floats,
    samples: Floats,
    leanings: Sequence[PlausibleNetworks],
    n_jobs: int | None,
    verbose: int,
) -> dict[str, Resampled]:
    """Return the measures that the workers found, which have a row each."""
    evidence = leanings[0].evidence
    is_function = np.array([callable(one) for one in measures.measures.values()])
    draws = []
    if is_function.any():
        functions = measures.take(is_function)
        counts_edges = _counts_edges(functions, evidence)
        for plausible in leanings:
            job = partial(_measure_draw, functions, counts_edges, plausible)
            results = run_jobs(job, plausible.n_draws, n_jobs, verbose, "draw")
            draws.append(np.stack(results, axis=-1))
    found = {}
    for row, name in enumerate(measures.measures):
        if is_function[row]:
            place = np.count_nonzero(is_function[:row])
            others = tuple(Resampled(values[row], one[place]) for one in draws)
            found[name] = Resampled(values[row], samples[row], (0,), others)
        else:
            # Predictability flatters a fit's own rows, in the table as in a resample,
            # so is too high by up to the drift. But it lacks what missed edges explain.
            corrections = (1 - 2 * evidence.real_share, 2)
            found[name] = Resampled(values[row], samples[row], corrections)
    return found


@dataclass(eq=False)
class ResampledCentrality:
    """Keeps the resamples' edges, from which any built-in measure follows."""

    evidence: PairEvidence
    #: The draws of the true network, under the sparse leaning and the dense.
    leanings: Sequence[PlausibleNetworks]
    is_lasso: bool
    membership: Ints | None
    #: The measure behind each name that the user chose, or None for a function.
    chosen: dict[str, str | None]
    #: The functions and predictability, as the workers found them.
    own: dict[str, Resampled]
    n_jobs: int | None
    verbose: int
    _built_in: dict[str, Resampled] = field(default_factory=dict)

    @property
    def network(self) -> Network:
        """The estimate."""
        return self.evidence.estimate

    def limits(self, name: str) -> tuple[float, float]:
        """Return the least and the most that a chosen measure can be."""
        measure = self.chosen[name]
        if measure == PREDICTABILITY:
            return -np.inf, 1
        if measure == "betweenness":
            n_others = len(self.network.labels) - len(self.network.derived) - 1
            return 0, n_others * (n_others - 1)
        return 0 if measure in UNSIGNED else -np.inf, np.inf

    def open_ends(self, name: str) -> Bools:
        """Return at which nodes a sum of weights has no lower limit, and no upper."""
        measure = self.chosen.get(name, name)
        is_open = np.zeros((2, len(self.network.labels)), dtype=bool)
        if measure not in BUILT_IN or measure in PATH_MEASURES:
            return is_open
        for side, pairs in enumerate(self.evidence.open_pairs.unbounded):
            counts = self._of(self.evidence.network(pairs.astype(float)), measure)
            is_open[side if measure in SIGNED_SUMS else 1] |= counts > 0
        return is_open

    def of(self, name: str) -> Resampled:
        """Return a chosen measure, or any built-in one."""
        check_choice("measure", name, dict.fromkeys([*self.chosen, *BUILT_IN]))
        if name in self.own:
            return self.own[name]
        measure = self.chosen.get(name) or name
        check_measure(measure, self.membership is not None)
        if measure not in self._built_in:
            if measure in PATH_MEASURES:
                # One search for the shortest paths serves both of their measures.
                self._built_in.update(zip(PATH_MEASURES, self._paths(), strict=True))
            else:
                self._built_in[measure] = self._sum(measure)
        return self._built_in[measure]

    def to_contrast(self, name: str) -> Resampled:
        """Return a measure, for the differences between nodes."""
        found = self.of(name)
        measure = self.chosen.get(name) or name
        if name in self.own or measure in (*PATH_MEASURES, *SIGNED_SUMS):
            return found
        # One node may have more of the missed edges than another. Its absent pairs are
        # then larger than noise would make them.
        evidence = self.evidence
        errors = evidence.errors * ~evidence.is_selected
        seen, noise = (
            self._of(evidence.network(scores * errors), measure)
            for scores in (evidence.scores, _NOISE_SCORE)
        )
        filled = found.values + _MISSED_AN_EXCESS * (seen - noise)
        others = (*found.alternatives, Resampled(filled, found.samples, (1,)))
        # Noise that does not cancel may have drifted as far in the table as here.
        return found._replace(corrections=(0, 2), alternatives=others)

    def _sum(self, measure: str) -> Resampled:
        """Return a measure that adds up a node's weights, or their sizes."""
        values = self._of(self.network, measure)
        samples = self._of_resamples(measure)
        draws = (self._of_draws(measure, one) for one in self.leanings)
        drawn = (Resampled(values, one) for one in draws)
        if measure not in SIGNED_SUMS:
            return Resampled(values, samples, (), tuple(drawn))
        # Noise cancels, so the pairs can have their whole weights. The resamples show
        # how far it does, unless a lasso or a thin cell has shrunk their spread.
        unselected = self._of(self.evidence.network(self.evidence.centres), measure)
        others = [Resampled(unselected, samples, (1,))]
        if self.is_lasso or self.evidence.open_pairs.marked.any():
            others += drawn
        return Resampled(values, samples, (0, 1), tuple(others))

    def _paths(self) -> tuple[Resampled, Resampled]:
        """Return closeness and betweenness."""
        closeness, betweenness = (self._of(self.network, one) for one in PATH_MEASURES)
        components = components_of(self.network)
        n_joined = np.bincount(components).max(initial=2)

        def of_resample(number: int) -> list[Floats]:
            found = Centralities(self.evidence.resample(number))
            return [found.closeness_within(components, closeness), found.betweenness]

        def of_draw(plausible: PlausibleNetworks, number: int) -> list[Floats]:
            # Missed edges may join further nodes, whose distances then count too, and
            # a false edge may be all that holds some nodes in the estimate's component.
            found = Centralities(plausible.network(number))
            among_as_many = found.closeness_among(n_joined, closeness)
            return [found.closeness, among_as_many, found.betweenness]

        closer, more_between = [], []
        for plausible in self.leanings:
            job = partial(of_draw, plausible)
            plain, close, between = self._evaluate(job, plausible.n_draws)
            # Shortest paths take the luckiest edges of a draw, which its mean lacks.
            smoothed = Centralities(plausible.smoothed()).closeness_among(n_joined)
            scaled = close * (smoothed / Resampled(closeness, close).medians())[:, None]
            closer += [Resampled(closeness, plain), Resampled(closeness, scaled)]
            more_between.append(Resampled(betweenness, between))
        close, between = self._evaluate(of_resample, self.evidence.n_resamples)
        return (
            Resampled(closeness, close, (1,), tuple(closer)),
            # Counts of paths jump with the least change of a weight, so an estimate is
            # no better a centre for them than the resamples' own.
            Resampled(betweenness, between, (0, 1), tuple(more_between)),
        )

    def _of(self, network: Network, measure: str) -> Floats:
        return Centralities(network, self.membership).of(measure)

    def _of_resamples(self, measure: str) -> Floats:
        return self._evaluate(
            lambda number: self._of(self.evidence.resample(number), measure),
            self.evidence.n_resamples,
        )

    def _of_draws(self, measure: str, plausible: PlausibleNetworks) -> Floats:
        return self._evaluate(
            lambda number: self._of(plausible.network(number), measure),
            plausible.n_draws,
        )

    def _evaluate(self, evaluate: Callable[[int], ArrayLike], total: int) -> Floats:
        """Return the values for so many numbered networks, along a last axis."""
        progress = tqdm(
            thread_map(evaluate, range(total), self.n_jobs),
            "Centrality",
            total,
            disable=not self.verbose,
            delay=_PATIENCE,
        )
        return np.stack(list(progress), axis=-1)
