"""The centrality of the nodes over a bootstrap's resamples, worked out on demand."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from tqdm.auto import tqdm

from .._utils.options import check_choice
from .._utils.parallel import thread_map
from .._utils.types import Floats, Ints
from ..models import Network
from ._centrality import (
    BUILT_IN,
    PATH_MEASURES,
    PREDICTABILITY,
    Centralities,
    Measure,
    check_measure,
    components_of,
)
from ._differences import Resampled

# A progress bar appears once the work has taken so many seconds.
_PATIENCE = 2
# A resample adds its own noise to the table's, so it admits more false edges than the
# fit did, and its measures drift from the estimate. Where the fit found the true graph,
# the interval must be centred again. Where it missed weak edges, the resamples' extra
# ones stand in for them, and it must not. The rows cannot tell which, so both count.
_CORRECTIONS = (0, 1)
# Shortest paths pick the edges that chance made strong, and a fit flatters its own
# rows, in the table as in a resample. So these estimates are too high themselves, by up
# to the drift.
_OPTIMISTIC = ("closeness", PREDICTABILITY)
_OPTIMISTIC_CORRECTIONS = (1, 2)


def with_corrections(measure: Measure, values: Floats, samples: Floats) -> Resampled:
    """Return a measure's resampled values, with the corrections of their drift."""
    corrections = _OPTIMISTIC_CORRECTIONS if measure in _OPTIMISTIC else _CORRECTIONS
    return Resampled(values, samples, corrections)


@dataclass(eq=False)
class ResampledCentrality:
    """Keeps the resamples' edges, from which any built-in measure follows."""

    network: Network
    membership: Ints | None
    #: The sorted pairs of nodes, and their weights in each resample.
    pairs: Ints
    weights: sparse.csc_array
    #: The built-in measure behind each name that the user chose, or None for another.
    chosen: dict[str, str | None]
    #: The other measures, as the workers found them.
    own: dict[str, Resampled]
    n_jobs: int | None
    verbose: int
    _built_in: dict[str, Resampled] = field(default_factory=dict)

    def built_in_behind(self, name: str) -> str | None:
        """Return the built-in measure that a name stands for, if any."""
        return self.chosen.get(name, name)

    def of(self, name: str) -> Resampled:
        """Return a chosen measure, or any built-in one."""
        check_choice("measure", name, dict.fromkeys([*self.chosen, *BUILT_IN]))
        measure = self.built_in_behind(name)
        if measure is None:
            return self.own[name]
        check_measure(measure, self.membership is not None)
        if measure not in self._built_in:
            # One search for the shortest paths serves both of their measures.
            self._work_out(PATH_MEASURES if measure in PATH_MEASURES else (measure,))
        return self._built_in[measure]

    def _networks(self) -> Iterator[Network]:
        by_row = self.weights.tocsr()
        for start, end in zip(by_row.indptr, by_row.indptr[1:], strict=False):
            edges = self.pairs[by_row.indices[start:end]]
            yield self.network._replace(edges=edges, weights=by_row.data[start:end])

    def _work_out(self, measures: tuple[str, ...]) -> None:
        components = components_of(self.network)

        def evaluate(network: Network) -> list[Floats]:
            centralities = Centralities(network, self.membership)
            return [
                centralities.closeness_within(components)
                if measure == "closeness"
                else centralities.of(measure)
                for measure in measures
            ]

        progress = tqdm(
            thread_map(evaluate, self._networks(), self.n_jobs),
            "Centrality",
            self.weights.shape[0],
            disable=not self.verbose,
            delay=_PATIENCE,
        )
        samples = np.stack(list(progress), axis=-1)
        found = map(with_corrections, measures, evaluate(self.network), samples)
        self._built_in.update(zip(measures, found, strict=True))
