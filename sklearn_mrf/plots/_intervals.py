"""Lines for intervals, whose ends may be infinite."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# An endless interval runs past all that is finite by this share of that range.
_OVERRUN = 0.15
_HEAD_AREA = 28


def draw_intervals(
    ax: Any,
    places: ArrayLike,
    values: ArrayLike,
    ends: ArrayLike,
    colours: Any,
    *,
    vertical: bool = False,
    **line: Any,
) -> None:
    """Draw from the first row of ``ends`` to the second, with an arrow at infinity.

    The arrows lie beyond all the ``values``, whose dots the caller draws.
    """
    from matplotlib.colors import to_rgba_array

    ends = np.asarray(ends, dtype=float)
    marks = np.append(ends, values)
    finite = np.append(marks[np.isfinite(marks)], 0)
    overrun = _OVERRUN * (np.ptp(finite) or 1)
    shown = ends.clip(finite.min() - overrun, finite.max() + overrun)
    (ax.vlines if vertical else ax.hlines)(places, *shown, colours, **line)
    heads = "v^" if vertical else "<>"
    for is_open, tips, head in zip(np.isinf(ends), shown, heads, strict=True):
        if is_open.any():
            points = np.array([tips, places])[:, is_open]
            inks = np.broadcast_to(to_rgba_array(colours), (len(tips), 4))[is_open]
            x, y = points[::-1] if vertical else points
            ax.scatter(x, y, s=_HEAD_AREA, c=inks, marker=head, lw=0)
