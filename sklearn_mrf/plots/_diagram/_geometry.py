"""Plane geometry. A point is a complex number, x + iy."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ..._utils.types import Floats

Points = NDArray[np.complex128]
#: Stands in for a length of zero, which is divided by.
TINY = 1e-9


class Box(NamedTuple):
    """An upright rectangle."""

    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def around(cls, points: Points) -> "Box":
        x, y = points.real, points.imag
        return cls(x.min(), y.min(), x.max(), y.max())

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def centre(self) -> complex:
        return complex(self.left + self.right, self.bottom + self.top) / 2

    def excess(self, points: Points, half: complex = 0j) -> Floats:
        """Return how far points, or boxes of this half size about them, stick out."""
        half_room = complex(self.width, self.height) / 2
        return box_distance(points - self.centre, half_room - half)


def as_points(xy: Floats) -> Points:
    """Return rows of x and y as points."""
    return xy[..., 0] + 1j * xy[..., 1]


def as_xy(points: Points) -> Floats:
    """Return points as rows of x and y."""
    return np.stack([points.real, points.imag], axis=-1)


def direction(vectors: Points) -> Points:
    """Return vectors at unit length. One of no length points right."""
    return np.exp(1j * np.angle(vectors))


def box_distance(points: Points, half: complex | Points) -> Floats:
    """Return the distance from a box about the origin, which is zero inside it."""
    across = np.maximum(np.abs(points.real) - half.real, 0)
    up = np.maximum(np.abs(points.imag) - half.imag, 0)
    return np.hypot(across, up)


def segment_distance(points: Points, starts: Points, ends: Points) -> Floats:
    """Return the distances of points from segments, broadcast together."""
    chords = ends - starts
    offsets = points - starts
    shares = (offsets * (chords.conj() / (np.abs(chords) ** 2 + TINY))).real
    return np.abs(offsets - shares.clip(0, 1) * chords)


def nearest_distances(points: Points) -> Floats:
    """Return each point's distance from the nearest other, or infinity if alone."""
    xy = as_xy(points)
    return KDTree(xy).query(xy, k=2)[0][:, 1]


def resampled(path: Points, step: float) -> Points:
    """Return evenly spaced points on a path, at most ``step`` apart."""
    lengths = np.concatenate([[0], np.abs(np.diff(path)).cumsum()])
    count = int(lengths[-1] / step) + 2
    return np.interp(np.linspace(0, lengths[-1], count), lengths, path)
