"""An artist that arranges a scene just before its axes are drawn.

Only then is their size final. This module is imported when the first network is drawn.
"""

from typing import Any

from matplotlib.artist import Artist  # noqa: TID253


class Hook(Artist):
    """Calls ``scene.arrange`` ahead of all the other artists of its axes."""

    zorder = -1e9

    def __init__(self, scene: Any) -> None:
        super().__init__()
        self.scene = scene
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        legend = ax.get_legend()
        self.scene.arrange(renderer)
        # The axes have already listed what they will draw, without a new legend.
        if ax.get_legend() not in (legend, None):
            ax.get_legend().draw(renderer)
