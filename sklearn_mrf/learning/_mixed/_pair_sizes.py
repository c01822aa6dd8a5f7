"""The sizes of discrete pairs, from the two estimates that a pilot has of each.

A logistic regression tells little where its levels are separated. So a pair weighs its
two estimates by their precision, and does without that of a gate to its other end.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._utils.progress import progress
from ..._utils.types import TINY, Floats, Ints
from ._pair_angles import Angles, partial_angles
from ._pair_errors import LINE, MODELLED, Sandwiches, row_variances
from ._pair_families import Families
from ._pair_gains import N_COUPLED, N_PARTS, Ellipses, Ends, Gains, size_limits
from ._pair_pilot import LEAST_SHARE, Pilot, Sides
from ._pair_scales import Scale

# Pairs are estimated together, up to so many cells of their blocks times the rows.
_BATCH_CELLS = 2**16
# A block whose square is under so many times its noise has no direction to speak of.
_FAINT = 2
# A cell's least variance has that of so many further rows added.
_FURTHER_ROWS = 2
# Wald's statistic is raised to this share of the score statistic. Without a link the
# two nearly agree, so the test keeps its level.
_OF_SCORE = 0.5


class Lines(NamedTuple):
    """Some pairs' blocks, by their lengths and `LINE`s of variances, or else NaN."""

    #: That of a single cell has its sign.
    lengths: Floats
    of_lengths: Floats
    #: The summed lines of a block's cells.
    of_cells: Floats
    #: For each part, the line of all else that it depends on, and the covariance of
    #: that with the length.
    of_parts: Floats
    products: Floats
    #: These are as in `Angles`.
    angles: Floats
    largest: Floats

    @classmethod
    def unknown(cls, n_pairs: int) -> "Lines":
        shapes = (), (LINE,), (LINE,), (N_PARTS, LINE), (N_PARTS,), (), ()
        return cls(*(np.full((n_pairs, *shape), np.nan) for shape in shapes))


#: The numbers of some pairs, and their gains.
Batch: TypeAlias = tuple[Ints, Gains]


def _moves(first: Sides, second: Sides, shares: Floats, rates: Floats) -> Floats:
    """Return how far each row moves a figure that has these rates in the blocks."""
    mine = shares[:, None, None]
    moves = np.einsum("pbr,pbr->pr", (mine * rates).mT @ first.residuals, first.levers)
    along = (1 - mine) * rates @ second.residuals
    return moves + np.einsum("par,par->pr", along, second.levers)


class SizeEstimator:
    """Joins a pilot's estimates, a few pairs at a time."""

    def __init__(self, pilot: Pilot) -> None:
        self._pilot = pilot
        self._sandwiches = Sandwiches(pilot)
        self._influences = pilot.follow_ups.influences
        self._scale = cache(partial(Scale, pilot))
        self._families = Families(pilot.terms, pilot.graph, {})

    def _gains(self, pairs: Ints, directions: Floats) -> Gains:
        first, second = (Ends.of([*map(self._scale, end)]) for end in pairs.T.tolist())
        return Gains(first, second, directions)

    def _coupled_moves(
        self, pairs: Ints, directions: Floats, lengths: Floats, turns: bool
    ) -> tuple[Floats, Floats]:
        """Return how far each row moves the coupled parts, through the scales.

        The parts' rates in the blocks come with that.
        """
        rates = self._gains(pairs, directions).rates(lengths, turns)
        moves = np.zeros((N_COUPLED, len(pairs), self._pilot.shown.shape[1]))
        for k, pair in enumerate(pairs.tolist()):
            for end, scale in enumerate(map(self._scale, pair)):
                moves[:, k] += scale.share_moves(rates.shares[end][:, k])
                moves[1, k] += scale.covariance_moves(rates.covariances[end][k])
        return moves, rates.blocks

    def _observed_shares(self, moves: Floats) -> Floats:
        """Return the share of each line's information that the observed cells hold."""
        table = self._pilot.terms.table
        if table.observed.complete:
            return np.ones(moves.shape[:-1])
        lines = moves.reshape(-1, moves.shape[-1])
        shares = [table.information(line, table.rows.frequencies)[0] for line in lines]
        return np.reshape(shares, moves.shape[:-1]).clip(LEAST_SHARE)

    def _score_ratio(self, pair: Ints, one_row: float) -> float:
        """Return a link's squared scores over their variance."""
        data = self._pilot.terms.data
        scores = self._pilot.null_scores(*pair)
        modelled = len(scores) * (1 + _FURTHER_ROWS * data.total * one_row**2)
        line = np.append(self._sandwiches(self._influences(scores)[None]), modelled)
        variance = row_variances(line, self._pilot.terms.table.observed)
        return np.square(scores @ data.frequencies).sum() / max(float(variance), TINY)

    def _deflations(
        self, pairs: Ints, lengths: Floats, of_cells: Floats, partials: Angles
    ) -> Floats:
        """Return the factors on the blocks' variances that keep clear links clear.

        As a cell empties, the error of its log odds grows faster than they do. So the
        strongest links would pass for none, which the scores without them show.
        """
        terms = self._pilot.terms
        variances = row_variances(of_cells, terms.table.observed)
        ratios = lengths**2 / variances.clip(TINY)
        # The partial correlation rules out most pairs without a further fit.
        rough = terms.data.total * partials.sizes**2 / terms.widths[pairs].prod(axis=1)
        is_open = self._pilot.graph[tuple(pairs.T)] & (_OF_SCORE * rough > ratios)
        factors = np.ones(len(pairs))
        for k in np.flatnonzero(is_open & (ratios > 0)):
            least = _OF_SCORE * self._score_ratio(pairs[k], partials.one_row[k])
            factors[k] = ratios[k] / max(least, ratios[k])
        return factors

    def _estimate_batch(self, pairs: Ints) -> tuple[Lines, Gains]:
        """Return the lines and gains of blocks that have one shape."""
        first = self._pilot.sides(pairs)
        second = self._pilot.sides(pairs[:, ::-1])
        shares = second.noise / (first.noise + second.noise).clip(TINY)
        is_gate, is_gated = self._pilot.gates[pairs, pairs[:, ::-1]].T
        shares = np.where(is_gate == is_gated, shares, is_gated)
        mine = shares[:, None, None]
        blocks = mine * first.blocks + (1 - mine) * second.blocks.mT
        _, a, b = blocks.shape
        lengths = np.linalg.norm(blocks, axis=(1, 2))
        norms = lengths[:, None, None]
        even = np.full(blocks.shape, (a * b) ** -0.5)
        directions = np.divide(blocks, norms, out=even, where=norms > 0)
        weighed = mine * directions @ first.covariances
        weighed += (1 - mine) * second.covariances @ directions
        modelled = (weighed * directions).sum(axis=(1, 2))
        moves = self._influences(_moves(first, second, shares, directions))
        of_lengths = np.column_stack([self._sandwiches(moves[:, None]), modelled])
        of_cells = of_lengths.copy()
        if a * b > 1:
            by_row = (
                mine * first.residuals[:, k, None] * first.levers
                + (1 - mine) * second.levers[:, k, None] * second.residuals
                for k in range(a)
            )
            spreads = sum(map(self._sandwiches, map(self._influences, by_row)))
            modelled = shares * first.noise + (1 - shares) * second.noise
            of_cells = np.column_stack([spreads, modelled])

        partials = partial_angles(self._pilot, self._families, pairs)
        factors = self._deflations(pairs, lengths, of_cells, partials)[:, None]
        of_lengths *= factors
        of_cells *= factors
        moves *= np.sqrt(factors)
        # A sandwich of a few rows falls short. And a row or two can give near copies
        # large log odds, though no clear correlation.
        sizes = np.fmax(partials.sizes, lengths).clip(TINY)
        of_rows = _FURTHER_ROWS * np.square(partials.one_row * lengths / sizes)
        of_lengths[:, MODELLED] += of_rows
        of_cells[:, MODELLED] += a * b * of_rows

        others = np.zeros((N_PARTS, *moves.shape))
        others[N_COUPLED] = partials.moves
        rates = np.zeros((N_COUPLED, *blocks.shape))
        is_clear = lengths**2 > _FAINT * of_cells[:, MODELLED]
        for turns in np.unique(is_clear):
            chosen = is_clear == turns
            others[:N_COUPLED, chosen], rates[:, chosen] = self._coupled_moves(
                pairs[chosen], directions[chosen], lengths[chosen], turns
            )
        others = self._influences(others)
        observed = self._observed_shares(others)
        others /= observed[:, :, None]
        if a * b > 1:
            across = [_moves(first, second, shares, own) for own in rates]
            others[:N_COUPLED] += self._influences(np.array(across))
        of_parts = np.zeros((len(pairs), N_PARTS, LINE))
        for k, own in enumerate(others):
            of_parts[:, k, :MODELLED] = self._sandwiches(own[:, None])
        of_parts[:, N_COUPLED, MODELLED] = partials.modelled / observed[N_COUPLED]
        products = self._sandwiches.products(others, moves).T

        lengths = blocks.flatten() if a * b == 1 else lengths
        found = Lines(lengths, of_lengths, of_cells, of_parts, products, *partials[:2])
        for figures in found:
            figures[(first.noise == 0) | (second.noise == 0)] = np.nan
        return found, self._gains(pairs, directions)

    def _batches(self, pairs: Ints) -> Iterator[Ints]:
        """Yield the numbers of a few pairs at a time, whose nodes all vary."""
        widths = np.array(list(map(len, self._pilot.features)))
        # Skip logic can leave a block fewer rows than its node has features.
        shapes = np.hstack([widths[pairs], self._pilot.terms.widths[pairs]])
        for shape in np.unique(shapes[shapes.all(axis=1)], axis=0):
            chosen = np.flatnonzero((shapes == shape).all(axis=1))
            a, b = shape[:2]
            step = max(_BATCH_CELLS // (a * b * self._pilot.shown.shape[1]), 1)
            yield from np.split(chosen, range(step, len(chosen), step))

    def __call__(self, pairs: Ints) -> tuple[Lines, list[Batch]]:
        """Return the pairs' lines, and the batches that they came in."""
        found = Lines.unknown(len(pairs))
        batches = []
        for numbers in progress(list(self._batches(pairs)), "Pairs"):
            lines, gains = self._estimate_batch(pairs[numbers])
            batches.append((numbers, gains))
            for figures, part in zip(found, lines, strict=True):
                figures[numbers] = part
        return found, batches


def sizes_of(
    batches: list[Batch], ellipses: Ellipses, lengths: Floats, quantile: float
) -> Floats:
    """Return `size_limits` for all the pairs, or NaN where a length is unknown."""
    sizes = np.full(lengths.shape, np.nan)
    known = np.nan_to_num(lengths)
    for numbers, gains in batches:
        own = Ellipses(*(part[..., numbers] for part in ellipses))
        sizes[:, numbers] = size_limits(gains, own, known[:, numbers], quantile)
    return np.where(np.isnan(lengths), np.nan, sizes)
