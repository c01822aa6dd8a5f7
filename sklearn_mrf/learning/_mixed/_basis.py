"""The features of one table, centred and turned so that each node's are uncorrelated.

Turning leaves a ridge penalty as it is, and centring moves only the nodes' own terms.
A level without rows gives no feature, so it changes nothing about the other levels.
"""

from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ..._kernels.mixed_conditionals import Cells
from ..._utils.types import Floats, Ints
from ...models import runs, starts_of
from ._data import MixedData

# Features are multiplied out in blocks of about this many cells.
_BLOCK_CELLS = 2**17
_LEAST_BLOCK_ROWS = 128
# The covariance of up to this many features is worked out once, and kept.
_MOST_KEPT = 1500


def spans(bounds: Ints, chosen: Ints) -> Ints:
    """Return the positions in the chosen runs, one run after another."""
    return runs(bounds[chosen], bounds[chosen + 1] - bounds[chosen])


def _principal_features(features: Floats, shares: Floats, ordered: bool) -> Floats:
    """Return a discrete node's centred features along their principal axes."""
    shown = np.flatnonzero(shares)
    if len(shown) < 2:
        return features[:, :0]
    centred = features - shares @ features
    if ordered:
        # Scores beyond the levels shown would make up modes that no row has visited.
        return centred.clip(centred[shown[0]], centred[shown[-1]])
    centred[shares == 0] = 0
    axes = np.linalg.eigh(centred.T * shares @ centred)[1]
    return centred @ axes[:, 1 - len(shown) :]


class Basis:
    """What every fit to one complete table shares, whatever its graph."""

    def __init__(self, data: MixedData) -> None:
        self.data = data
        #: Each level's share of the rows, and 1 for a continuous node.
        self.shares = data.level_counts / np.repeat(data.observed, data.widths)
        self._node_shares = np.split(self.shares, data.starts[1:-1])
        #: For each node, a row a level and a column a feature.
        self.features = [
            _principal_features(table, shares, kind != "nominal")
            if kind != "continuous"
            else table[:, : 0 if constant else 1]
            for table, shares, kind, constant in zip(
                data.features, self._node_shares, data.kinds, data.constant, strict=True
            )
        ]
        self.n_features = np.array([f.shape[1] for f in self.features], dtype=np.int64)
        self.bounds = starts_of(self.n_features)
        #: Whether the covariance of all features is worked out once, and kept.
        self.keeps_covariance = bool(self.bounds[-1] <= _MOST_KEPT)
        pairs = list(zip(self._node_shares, self.features, strict=True))
        #: Of every feature, one node after another.
        self.variances = np.concatenate([shares @ f**2 for shares, f in pairs])
        self._modes = np.array([shares.argmax() for shares in self._node_shares])
        #: Each node's features, flat, as the kernel's ``transform`` takes them.
        self.maps = np.concatenate(self.features, axis=None)
        #: Likewise their transposes.
        self.adjoints = np.concatenate([f.T for f in self.features], axis=None)

    @classmethod
    def of(cls, data: MixedData) -> Self:
        """Return the basis of a table in which equal rows of levels are merged."""
        # An optimum depends on the rows' weights alone.
        rows = data.without_design()
        return cls(rows if len(data.continuous) else rows.collapsed())

    @cached_property
    def projections(self) -> Floats:
        """Like ``adjoints``, but to the weights that best fit a table."""
        parts = [
            f.T * shares / (shares @ f**2)[:, None]
            for shares, f in zip(self._node_shares, self.features, strict=True)
        ]
        return np.concatenate(parts, axis=None)

    @cached_property
    def _blends(self) -> sparse.csr_array:
        """For each level without rows, the mix of shown ones that has its features."""
        data = self.data
        blocks = []
        for kind, shares in zip(data.kinds, self._node_shares, strict=True):
            shown = np.flatnonzero(shares)
            unshown = np.flatnonzero(shares == 0)
            block = np.zeros((len(unshown), len(shares)))
            if kind == "nominal":
                block[:] = shares
            elif len(unshown):
                for level in shown:
                    block[:, level] = np.interp(unshown, shown, shown == level)
            blocks.append(block)
        return sparse.csr_array(sparse.block_diag(blocks))

    def fill_unshown(self, own: Floats, log_odds: float) -> None:
        """Set the terms of the levels without rows, to give them at most these odds.

        Such a level's tables are a mix of the shown levels'. With the same mix of their
        terms, Holder's inequality bounds its mass, however strong the edges are.
        """
        shown = self.shares > 0
        if not shown.all():
            excess = own - np.log(np.where(shown, self.shares, 1))
            own[~shown] = self._blends @ excess + log_odds

    @cached_property
    def cells(self) -> Cells:
        """The table, as the kernel reads it."""
        return self.cells_of(self.data)

    def cells_of(self, other: MixedData) -> Cells:
        """Return any complete rows of these columns, on this table's scales."""
        data = self.data
        values = data.values
        if other is not data:
            nodes = data.continuous
            shifted = other.rows[:, nodes] - data.centres[nodes]
            values = (shifted * ~data.constant[nodes] / data.scales[nodes]).T.copy()
        shares = other.frequencies / other.total
        n_levels = np.ascontiguousarray(data.n_levels, dtype=np.int64)
        return Cells(other.codes, values, shares, n_levels, data.places, self._modes)

    def covariance(self, nodes: Ints) -> Floats:
        """Return the covariance of some nodes' features, in their order."""
        if not self.keeps_covariance:
            return self._covariance(nodes)
        at = spans(self.bounds, nodes)
        return self._whole_covariance.take(at, axis=0).take(at, axis=1)

    @cached_property
    def _whole_covariance(self) -> Floats:
        return self._covariance(np.arange(self.data.n_nodes))

    def _covariance(self, nodes: Ints) -> Floats:
        data = self.data
        bounds = starts_of(self.n_features[nodes])
        total = np.zeros((bounds[-1], bounds[-1]))
        n_rows = len(data.rows)
        step = max(_BLOCK_CELLS // max(bounds[-1], 1), _LEAST_BLOCK_ROWS)
        for first in range(0, n_rows, step):
            rows = slice(first, min(first + step, n_rows))
            block = np.empty((bounds[-1], rows.stop - first))
            for node, low, high in zip(nodes, bounds[:-1], bounds[1:], strict=True):
                place = data.places[node]
                if data.n_levels[node]:
                    block[low:high] = self.features[node].T[:, data.codes[place, rows]]
                else:
                    block[low:high] = data.values[place, rows]
            block *= np.sqrt(data.frequencies[rows] / data.total)
            total += block @ block.T
        return total
