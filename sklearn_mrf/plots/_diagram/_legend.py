"""The legend and the key: their entries, set in columns of any height."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._style import LITERAL, add_legend

# In multiples of the type's size.
_HANDLE = 2.0
_HANDLE_PAD = 0.6
_COLUMN_GAP = 1.3
_ROW_GAP = 0.3
_ROW = 1.02 + _ROW_GAP
_CODE_LETTER = 0.68
_BOLD_WIDTH = 1.15
# Long texts may be wrapped to lines of these many letters, and are cut after the last.
_LINE_LETTERS = (70, 45, 36, 28, 22)
_MAX_LETTERS = 200
_N_HEIGHTS = 24
# A block of so few entries is not worth splitting.
_SHORT_BLOCK = 5


class Entry(NamedTuple):
    """A text, after a sample line, a dot, a ring or a node's code."""

    text: str
    line: dict[str, Any] | None = None
    #: The line's width, as a share of the widest edge's.
    width: float = 0.0
    dot: dict[str, Any] | None = None
    #: The colours of the ring's empty and filled parts.
    ring: tuple[str, str] | None = None
    code: str | None = None
    bold: bool = False


_BLANK = Entry("")


class Setting(NamedTuple):
    """One way to set the entries, with its size in multiples of the type's."""

    title: str
    columns: list[list[Entry]]
    handle: float
    width: float
    height: float
    #: How many lines and blocks it breaks.
    breaks: int


class Contents:
    """A legend's title and blocks of entries. The blocks with codes are its key."""

    def __init__(self, title: str, blocks: list[list[Entry]]) -> None:
        self.title = title
        self.key = [b for b in blocks if any(entry.code is not None for entry in b)]
        self.notes = [block for block in blocks if block not in self.key]
        self.settings = _settings(title, blocks)

    def can_join(self, other: "Contents") -> bool:
        """Return whether one legend would save repeating the key, or everything."""
        if (self.title, self.key) != (other.title, other.key):
            return False
        return bool(self.key) or self.notes == other.notes


def join(parts: list[Contents], names: list[str]) -> Contents:
    """Return one legend for several. Notes that differ stand under these names."""
    first = parts[0]
    shared = [b for b in first.notes if all(b in part.notes for part in parts)]
    own = []
    for part, name in zip(parts, names, strict=True):
        if entries := [e for b in part.notes if b not in shared for e in b]:
            own.append([Entry(name, bold=True), *entries])
    return Contents(first.title, own + shared + first.key)


def _settings(title: str, blocks: list[list[Entry]]) -> list[Setting]:
    """Return the ways to set blocks of entries, from one column to many."""
    entries = [entry for block in blocks for entry in block]
    if not entries:
        return []
    handle = max(_HANDLE, *(_CODE_LETTER * len(e.code or "") for e in entries))
    longest = max(len(entry.text) for entry in entries)
    lowest = min(max(map(len, blocks)), _SHORT_BLOCK)
    widths = _Widths()
    found = []
    for letters in {min(letters, max(longest, 1)) for letters in _LINE_LETTERS}:
        wrapped = [[_lines(e, letters) for e in block] for block in blocks if block]
        n_lines = sum(len(lines) for block in wrapped for lines in block)
        heights = np.geomspace(lowest, n_lines + len(wrapped), _N_HEIGHTS).round()
        for height in np.unique(heights):
            columns, splits = _columns(wrapped, height)
            width = sum(max(map(widths.of, column)) for column in columns)
            width += len(columns) * (handle + _HANDLE_PAD + _COLUMN_GAP) - _COLUMN_GAP
            width = max(width, widths.of(Entry(title)))
            n_rows = max(map(len, columns)) + len(title.splitlines())
            breaks = splits + n_lines - len(entries)
            found.append(Setting(title, columns, handle, width, _ROW * n_rows, breaks))
    return found


class _Widths(dict[str, float]):
    """The widths of texts, each measured once."""

    def __missing__(self, text: str) -> float:
        from matplotlib.font_manager import FontProperties
        from matplotlib.textpath import text_to_path

        font = FontProperties(size=1)
        self[text] = text_to_path.get_text_width_height_descent(text, font, False)[0]
        return self[text]

    def of(self, entry: Entry) -> float:
        widest = max(self[line] for line in entry.text.split("\n"))
        return widest * (_BOLD_WIDTH if entry.bold else 1)


class _Wrapper(textwrap.TextWrapper):
    """Also breaks after an underscore, since column names often have no spaces."""

    wordsep_re = re.compile(r"( +)|(?<=[^\W_][_-])")


def _lines(entry: Entry, letters: int) -> list[Entry]:
    """Return an entry as one row for each line of its text."""
    text = entry.text
    if len(text) > _MAX_LETTERS:
        text = text[:_MAX_LETTERS] + "\N{HORIZONTAL ELLIPSIS}"
    first, *rest = _Wrapper(letters).wrap(text) or [""]
    return [entry._replace(text=first), *(Entry(t, bold=entry.bold) for t in rest)]


def _columns(
    blocks: list[list[list[Entry]]], height: float
) -> tuple[list[list[Entry]], int]:
    """Fill columns, and count the splits. A block that fits in one is kept whole."""
    columns: list[list[Entry]] = [[]]
    splits = 0
    for block in blocks:
        n_lines = sum(map(len, block))
        # A block that must be split still keeps its heading with its first entries.
        needed = n_lines if n_lines <= height else sum(map(len, block[:3]))
        if columns[-1] and len(columns[-1]) + 1 + needed > height:
            columns.append([])
        elif columns[-1]:
            columns[-1].append(_BLANK)
        for lines in block:
            if columns[-1] and len(columns[-1]) + len(lines) > height:
                columns.append([])
                splits += 1
            columns[-1] += lines
    return columns, splits


def build_legend(ax: Any, setting: Setting, size: float) -> Any:
    """Give the axes a legend in type of this size, and return it."""
    n_rows = max(map(len, setting.columns))
    # Matplotlib gives all columns the same number of rows.
    rows = [
        e for column in setting.columns for e in [*column, *[_BLANK] * n_rows][:n_rows]
    ]
    add_legend(
        ax,
        [_Handle(entry) for entry in rows],
        [entry.text or " " for entry in rows],
        handler_map={_Handle: _Handle(_BLANK)},
        ncols=len(setting.columns),
        loc="upper left",
        alignment="left",
        fontsize=size,
        title_fontsize=size,
        handlelength=setting.handle,
        handleheight=0.7,
        handletextpad=_HANDLE_PAD,
        columnspacing=_COLUMN_GAP,
        labelspacing=_ROW_GAP,
        borderpad=0,
        borderaxespad=0,
    )
    legend = ax.get_legend()
    legend.set_title(setting.title)
    legend.get_title().set(fontsize=size, **LITERAL)
    for text, entry in zip(legend.get_texts(), rows, strict=True):
        text.set_fontweight("bold" if entry.bold else "normal")
    # It lies within the axes, so a layout engine need not make room for it.
    legend.set_in_layout(False)
    return legend


def set_line_widths(legend: Any, widest: float) -> None:
    """Draw the sample edges as wide as the network's."""
    for artist in legend.legend_handles:
        if hasattr(artist, "share_of_widest"):
            artist.set_linewidth(widest * artist.share_of_widest)


class _Handle:
    """What stands before an entry's text. It is also matplotlib's handler for it."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry

    def legend_artist(self, legend: Any, handle: Any, size: float, box: Any) -> Any:
        artists = list(handle.artists(size, box.width, box.height / 2))
        for artist in artists:
            box.add_artist(artist)
        return artists[0]

    def artists(self, size: float, width: float, middle: float) -> Iterator[Any]:
        from matplotlib.lines import Line2D
        from matplotlib.patches import Wedge
        from matplotlib.text import Text

        entry = self.entry
        if entry.line is not None:
            line: Any = Line2D(
                [0, width], [middle] * 2, solid_capstyle="butt", **entry.line
            )
            line.share_of_widest = entry.width
            yield line
        elif entry.dot is not None:
            style = {"marker": "o", "ms": size, "mew": size / 12, **entry.dot}
            yield Line2D([width / 2], [middle], ls="", **style)
        elif entry.ring is not None:
            for start, colour in zip((-270, -140), entry.ring, strict=True):
                shape = ((width / 2, middle), 0.58 * size, start, 90)
                yield Wedge(*shape, width=0.24 * size, fc=colour, lw=0)
        else:
            code = entry.code or ""
            yield Text(width / 2, 0, code, size=size, ha="center", **LITERAL)
