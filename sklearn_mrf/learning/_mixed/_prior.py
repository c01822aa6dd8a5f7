"""The held-out pseudo-likelihood along a path, by which a prior is chosen."""

from collections.abc import Iterator

from ..._utils.types import Floats, Ints
from .._prior import LOOSE_TOL, WEAK_PRIOR, best_prior, prior_grid
from .._selection import HeldOutPath
from .._settings import Settings
from ._basis import Basis
from ._canonical import Canonical
from ._conditionals import PseudoLikelihood
from ._data import MixedData
from ._optimise import Problem
from ._space import Space


class HeldOutLoss:
    """The total loss of some test rows, under fits to other rows."""

    def __init__(self, basis: Basis, test: MixedData, n_jobs: int | None) -> None:
        self._cells = basis.cells_of(test)
        self._total = test.total
        self._n_jobs = n_jobs

    def __call__(self, space: Space, x: Floats) -> float:
        loss = PseudoLikelihood(space, self._n_jobs, self._cells)
        # The test rows may show a level that the others lack.
        return self._total * loss.value(space.potentials(x, prior_mass=True))


class _RidgePath(HeldOutPath):
    """Loose pseudo-likelihood fits under a falling prior, each from the last."""

    def __init__(self, data: MixedData, edges: Ints, settings: Settings) -> None:
        self._data = data
        self._edges = edges
        self._settings = settings.resources()

    def grid(self) -> Floats:
        return prior_grid(WEAK_PRIOR, self._data.total)

    def cases(self) -> MixedData:
        return self._data

    def held_out(
        self, train: Floats, test: Floats, alphas: Floats
    ) -> Iterator[tuple[float, int]]:
        basis = Basis(self._data.reweighted(train))
        problem = Problem(basis, self._edges, self._settings)
        loss = HeldOutLoss(basis, self._data.reweighted(test), self._settings.n_jobs)
        x = None
        for l2 in alphas:
            x = problem.minimise(l2, x, LOOSE_TOL).x
            yield loss(problem.space, x), len(self._edges)


def choose_prior(data: MixedData, edges: Ints, settings: Settings) -> float:
    """Return the ``l2`` that predicts best, on the scale of a likelihood."""
    if len(edges) == 0:
        return WEAK_PRIOR
    n_terms = data.n_features[edges].max(axis=1).sum()
    return best_prior(_RidgePath(Canonical(data).cases, edges, settings), n_terms)
