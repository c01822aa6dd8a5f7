"""EM on a normal's moments, sped up by Anderson's mixing.

A plain step covers only the observed share of the way, so a column that few rows show
takes thousands. Near its end EM is a linear map, and the last few steps show its slow
directions. The next step therefore starts from the mixture of their results whose moves
cancel best. If that lowers the likelihood, EM goes back to the last plain result.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np

from ..._utils.types import TINY, Bools, Floats
from .._em import Settled, Settling, expectation_maximisation
from .._learner import Fit
from ._data import Data, GaussianData, Moments, Normal
from ._solver import NoSolutionError, Solution

# So many steps are remembered, as far as they fit in so many cells.
_DEPTH = 10
_MOST_CELLS = 2**24
# Steps soon become nearly parallel, so their least squares gets this ridge.
_RIDGE = 1e-6
# A mixture may lose so much of the table's log-likelihood, as solvers are inexact.
_LOSS_ALLOWED = 0.01


class MomentsStep:
    """Completes one table's moments, and measures their moves as correlations."""

    def __init__(self, data: Data, n_jobs: int | None) -> None:
        self._data = data
        self._n_jobs = n_jobs
        self._spread = np.sqrt(data.first_moments.covariance.diagonal())

    def expect(self, model: Normal) -> Moments:
        return self._data.expect(model, self._n_jobs)

    def change(self, before: Moments, after: Moments) -> float:
        spread = self._spread
        covariances = (after.covariance - before.covariance) / spread / spread[:, None]
        means = (after.mean - before.mean) / spread
        return max(np.abs(covariances).max(), np.abs(means).max())


class _Mixer:
    """The last steps of an iteration on vectors, each less the one before it."""

    def __init__(self, size: int) -> None:
        depth = min(_DEPTH, _MOST_CELLS // size)
        self._moves, self._results = np.empty((2, depth, size))
        self.forget()

    def forget(self) -> None:
        self._last: tuple[Floats, Floats] | None = None
        self._count = 0

    def mixed(self, start: Floats, result: Floats) -> Floats | None:
        """Note a step, and return the next start if there are others to mix it with."""
        move = result - start
        last = self._last
        self._last = move, result
        if last is None or not len(self._moves):
            return None
        place = self._count % len(self._moves)
        self._count += 1
        difference = move - last[0]
        length = np.sqrt(difference @ difference + TINY)
        self._moves[place] = difference / length
        self._results[place] = (result - last[1]) / length
        moves = self._moves[: self._count]
        gram = moves @ moves.T + _RIDGE * np.eye(len(moves))
        shares = np.linalg.solve(gram, moves @ move)
        mixed = result - shares @ self._results[: len(moves)]
        # A start that goes against the last move is heading for a saddle point.
        return mixed if (mixed - start) @ move > 0 else None


class _Cells:
    """The means and covariances that an M-step reads, as one standardised vector."""

    def __init__(self, spread: Floats, forbidden: Bools | None) -> None:
        is_read = np.tri(len(spread), dtype=bool)
        if forbidden is not None:
            is_read &= ~forbidden | np.eye(len(spread), dtype=bool)
        self._rows, self._columns = is_read.nonzero()
        self._units = np.append(spread, spread[self._rows] * spread[self._columns])

    def __len__(self) -> int:
        return len(self._units)

    def read(self, moments: Moments) -> Floats:
        cells = moments.covariance[self._rows, self._columns]
        return np.append(moments.mean, cells) / self._units

    def written(self, vector: Floats, over: Moments) -> Moments:
        values = vector * self._units
        S = over.covariance.copy()
        S[self._rows, self._columns] = S[self._columns, self._rows] = values[len(S) :]
        return Moments(values[: len(S)], S)


class AcceleratedEM(MomentsStep):
    """One run of EM, whose M-step may begin at other moments than the last expected.

    ``solve(covariance, is_first)`` maximises the likelihood less the ``penalty`` on
    each pair, without the ``forbidden`` ones.
    """

    def __init__(
        self,
        data: GaussianData,
        solve: Callable[[Floats, bool], Solution],
        penalty: Floats | float,
        forbidden: Bools | None,
        n_jobs: int | None,
    ) -> None:
        super().__init__(data, n_jobs)
        self._lift = data.lift
        self._solve = solve
        self._penalty = penalty
        self._forbidden = forbidden
        self._objective = -np.inf

    def run(
        self, start: Moments, guess: Moments | None, settling: Settling
    ) -> Settled[Normal, Moments]:
        """Begin at any guess, or else at ``start``, which must have a solution."""
        self._safe = start

        def maximise(expected: Moments, last: Fit[Normal] | None) -> Fit[Normal]:
            is_first = last is None
            trial = guess if last is None else self._mixture(last.model, expected)
            if trial is not None:
                if trial.covariance.diagonal().min() > 0:
                    with suppress(NoSolutionError):
                        return self._fit_to(trial, is_first)
                self._mixer.forget()
            return self._fit_to(self._safe, is_first)

        return expectation_maximisation(start, maximise, self, settling)

    def change(self, before: Moments, after: Moments) -> float:
        return super().change(self._fitted, after)

    def _fit_to(self, moments: Moments, is_first: bool) -> Fit[Normal]:
        self._fitted = moments
        solution = self._solve(moments.covariance, is_first)
        return Fit(Normal(moments.mean, solution), solution.n_iter, solution.problem)

    @cached_property
    def _cells(self) -> _Cells:
        return _Cells(self._spread, self._forbidden)

    @cached_property
    def _mixer(self) -> _Mixer:
        return _Mixer(len(self._cells))

    def _mixture(self, model: Normal, expected: Moments) -> Moments | None:
        """Note the last step, and return any moments to try before the safe ones."""
        K = model.solution.precision
        costs = np.abs(K) * self._penalty
        np.fill_diagonal(costs, K.diagonal() * self._lift)
        objective = self._data.total * (expected.log_likelihood - costs.sum() / 2)
        has_fallen = not objective > self._objective - _LOSS_ALLOWED
        if has_fallen and self._fitted is not self._safe:
            self._mixer.forget()
            return None
        self._safe = expected
        self._objective = objective
        cells = self._cells
        mixed = self._mixer.mixed(cells.read(self._fitted), cells.read(expected))
        return None if mixed is None else cells.written(mixed, expected)
