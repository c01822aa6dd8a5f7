"""Each row's nearest neighbours, found exactly."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from .._kernels.neighbours import TILE, Search
from .._utils.arrays import as_dense
from .._utils.parallel import count_threads, short_slices, thread_map
from .._utils.progress import progress
from .._utils.types import TINY, Floats, Ints

_EUCLIDEAN = ("euclidean", "l2", "minkowski")
# A search by scikit-learn for fewer rows than this wastes its set-up.
_LEAST_QUERIES = 256
# So many rows suffice to find a centre, or the widest column.
_SAMPLE = 128
# Single precision: its rounding error, how many of those a sketch adds to a product's
# own, and squared lengths that are safe from underflow and from overflow.
_EPSILON = float(np.finfo(np.float32).eps)
_SKETCH_ROUNDINGS = 10
_SHORTEST = 1e-30
_LONGEST = 1e30
# A gap between boxes is summed in another order than a distance.
_GAP_ROUNDING = 1e-12
_TITLE = "Neighbours"


class _Tiles(NamedTuple):
    """Some rows of a table, ordered so that each tile of them has a small box."""

    table: Floats
    rows: Ints
    lows: Floats
    highs: Floats


def _sample(rows: Any) -> Any:
    return rows[:: len(rows) // _SAMPLE + 1]


def _split(X: Floats, rows: Ints) -> list[Ints]:
    """Halve rows along their widest column, until tiles are left."""
    if len(rows) <= TILE:
        return [rows]
    widest = np.ptp(X[_sample(rows)], axis=0).argmax()
    half = TILE * ((len(rows) + TILE - 1) // TILE // 2)
    rows = rows[np.argpartition(X[rows, widest], half)]
    return _split(X, rows[:half]) + _split(X, rows[half:])


def _tiled(X: Floats, rows: Ints) -> _Tiles:
    tiles = _split(X, rows)
    boxes = [(part.min(axis=0), part.max(axis=0)) for part in map(X.__getitem__, tiles)]
    lows, highs = map(np.array, zip(*boxes, strict=True))
    return _Tiles(X, np.concatenate(tiles), lows, highs)


def _stand_ins(X: Floats, most: int) -> Ints:
    """Return each row's number, or after ``most`` copies of it, the first copy's."""
    keys = X.view(f"V{X.itemsize * X.shape[1]}").ravel()
    order = np.argsort(keys, kind="stable")
    firsts = np.searchsorted(keys, keys[order], sorter=order)
    is_spare = np.arange(len(X)) - firsts >= most
    stand_ins = np.arange(len(X))
    stand_ins[order[is_spare]] = order[firsts[is_spare]]
    return stand_ins


class EuclideanSearch:
    """Finds up to ``most`` neighbours in a dense table. Ties go to the earlier row."""

    def __init__(self, X: Floats, most: int, n_jobs: int | None) -> None:
        X = np.ascontiguousarray(X)
        self._most = most
        self._n_jobs = n_jobs
        # Later copies of a row are nobody's neighbours, and would all tie.
        self._stand_ins = _stand_ins(X, most)
        self._points = _tiled(X, np.flatnonzero(self._stand_ins == np.arange(len(X))))
        self._centre = np.median(_sample(X), axis=0)
        span = (self._points.highs.max(axis=0) - self._points.lows.min(axis=0)).max()
        # A power of two, so that scaling is exact.
        self._scale = 2.0 ** -np.frexp(max(span, TINY))[1] if span else 1.0
        sketches = self._sketches(self._points)
        self._point_sketches = np.hstack([-2 * sketches[:, :-2], sketches[:, :-3:-1]])

    def _sketches(self, tiles: _Tiles) -> Floats:
        """Return ``(x, |x|^2, 1)``, which times ``(-2y, 1, |y|^2)`` is ``|x - y|^2``.

        The squares are lowered by all that rounding could add to that product.
        """
        p = len(self._centre)
        sketches = np.ones((len(tiles.rows), p + 2), np.float32)
        margin = (p + _SKETCH_ROUNDINGS) * _EPSILON
        for part in short_slices(len(tiles.rows), TILE * p):
            x = (tiles.table[tiles.rows[part]] - self._centre) * self._scale
            squares = np.einsum("ij,ij->i", x, x)
            # A row too far away gets a bound that rules nothing out.
            is_far = squares > _LONGEST
            x[is_far] = 0
            squares[is_far] = 0
            sketches[part, :p] = x
            sketches[part, p] = squares * (1 - margin) - _SHORTEST
        return sketches

    def _start(self, queries: _Tiles, k: int) -> Search:
        asking = queries.table, queries.rows, self._sketches(queries)
        asked = self._points.table, self._points.rows, self._point_sketches
        return Search(asking, asked, self._scale, k)

    def _gaps(self, queries: _Tiles, tile: int) -> Floats:
        """Return the least squared distance from a tile to each tile of points."""
        below = self._points.lows - queries.highs[tile]
        above = queries.lows[tile] - self._points.highs
        apart = np.maximum(below, above).clip(0) * self._scale
        return np.einsum("ij,ij->i", apart, apart) * (1 - _GAP_ROUNDING)

    def _visit_all(self, search: Search, queries: _Tiles, tile: int) -> None:
        gaps = self._gaps(queries, tile)
        others = np.argsort(gaps)
        search.visit(tile, others, gaps[others], np.zeros(len(gaps), bool))

    def _visit_rest(self, search: Search, n_shares: int, tile: int) -> None:
        """Visit the other tiles. Within a share of them, one visit serves both."""
        gaps = self._gaps(self._points, tile)
        numbers = np.arange(len(gaps))
        mirrors = numbers % n_shares == tile % n_shares
        reaches = np.asarray(search.reaches)
        is_near = gaps <= np.maximum(reaches[tile], mirrors * reaches.clip(0, _LONGEST))
        others = np.flatnonzero(is_near & ~(mirrors & (numbers <= tile)))
        others = others[np.argsort(gaps[others])]
        search.visit(tile, others, gaps[others], mirrors[others])

    def _search_own(self, k: int) -> Search:
        search = self._start(self._points, k)
        n_tiles = len(self._points.lows)
        for tile in range(n_tiles):
            search.visit(tile, np.array([tile]), np.zeros(1), np.zeros(1, bool))
        # A round has one tile of each share, so no two threads write to the same heap.
        n_shares = count_threads(self._n_jobs)
        visit = partial(self._visit_rest, search, n_shares)
        for first in progress(range(0, n_tiles, n_shares), _TITLE):
            tiles = range(first, min(first + n_shares, n_tiles))
            list(thread_map(visit, tiles, self._n_jobs))
        return search

    def _search_new(self, queries: _Tiles, k: int) -> Search:
        search = self._start(queries, k)
        tiles = range(len(queries.lows))
        visit = partial(self._visit_all, search, queries)
        visits = thread_map(visit, tiles, self._n_jobs)
        list(progress(visits, _TITLE, len(tiles)))
        return search

    def nearest(self, X: Any, k: int, own: bool) -> tuple[Floats, Ints]:
        """Return what the module's `nearest` does."""
        if k > self._most:
            wider = EuclideanSearch(self._points.table, k, self._n_jobs)
            return wider.nearest(X, k, own)
        if own:
            queries = self._points
            search = self._search_own(k)
        else:
            queries = _tiled(np.ascontiguousarray(as_dense(X)), np.arange(X.shape[0]))
            search = self._search_new(queries, k)
        places = np.empty(X.shape[0], np.int64)
        places[queries.rows] = np.arange(len(queries.rows))
        if own:
            places = places[self._stand_ins]
        distances = np.sqrt(search.distances)[places, ::-1] / self._scale
        return distances, np.asarray(search.neighbours)[places, ::-1]


def neighbour_search(X: Any, metric: str, most: int, n_jobs: int | None) -> Any:
    """Return a search among the rows of X, for up to ``most`` neighbours."""
    if metric in _EUCLIDEAN and not sparse.issparse(X):
        return EuclideanSearch(X, most, n_jobs)
    return NearestNeighbors(metric=metric, n_jobs=n_jobs).fit(X)


def nearest(search: Any, X: Any, k: int, own: bool) -> tuple[Floats, Ints]:
    """Return the distances and numbers of each row's k neighbours, the farthest last.

    ``own`` says that X is the table that is searched.
    """
    if isinstance(search, EuclideanSearch):
        return search.nearest(X, k, own)
    work = search.n_samples_fit_ * (5 + X.shape[1] / 5)
    parts = list(short_slices(X.shape[0], work, least=_LEAST_QUERIES))
    shown = progress(parts, _TITLE)
    found = [search.kneighbors(X[part], k) for part in shown]
    distances, index = map(np.vstack, zip(*found, strict=True))
    return distances, index
