"""What is written at each node: its name, or a code that a key explains."""

import re
import textwrap
from collections.abc import Hashable, Sequence
from datetime import datetime, time
from typing import Any, NamedTuple

import numpy as np

from ._values import by_node

# Beyond this, the names hide the network.
_MAX_NAMED_NODES = 100
# A longer name does not fit in its node. With a key, a node may hold a little more.
_MAX_INSIDE_LETTERS = 4
_MAX_CODE_LETTERS = 6
# Names beside their nodes are wrapped to short lines.
_CAPTION_LETTERS = 14
# A key takes over if one name is longer than this, or if all the names have more
# letters than the network is wide in points, times the share. It would not shorten
# brief names.
_LONG_NAME = 30
_LETTERS_A_POINT = 0.7
_BRIEF_NAME = 7


class Names(NamedTuple):
    """The nodes' texts, whether they go inside the nodes, and the key to them."""

    texts: list[str]
    inside: bool
    key: list[str] | None = None


def name_nodes(labels: Sequence[Hashable], key: Any, side: float) -> Names:
    """Read the ``key`` option, for a network that is ``side`` points wide."""
    names = [as_text(label) for label in labels]
    longest = max(map(len, names))
    if key is None:
        crowded = sum(map(len, names)) > _LETTERS_A_POINT * side
        long = longest > (_BRIEF_NAME if crowded else _LONG_NAME)
        key = long and len(names) <= _MAX_NAMED_NODES
    is_flag = isinstance(key, bool | np.bool_)
    if is_flag and not key:
        if len(names) > _MAX_NAMED_NODES:
            return Names([], inside=False)
        if longest <= _MAX_INSIDE_LETTERS:
            return Names(names, inside=True)
        return Names([_wrapped(name) for name in names], inside=False)
    if len(names) > _MAX_NAMED_NODES:
        raise ValueError(
            f"A key can list {_MAX_NAMED_NODES} nodes, and this network has"
            f" {len(names)}."
        )
    # Nothing but the columns' order sets them, so every figure of a table agrees.
    numbers = [str(k + 1) for k in range(len(names))]
    if is_flag:
        return Names(numbers, inside=True, key=names)
    texts = [as_text(text) for text in by_node(key, labels, "key")]
    codes = names if longest <= _MAX_CODE_LETTERS else numbers
    return Names(codes, inside=True, key=texts)


def as_text(label: object) -> str:
    """Return a label as a reader would write it."""
    if isinstance(label, tuple):
        return ", ".join(map(as_text, label))
    if isinstance(label, datetime) and label == label and label.time() == time():
        return label.date().isoformat()
    return str(label)


def _wrapped(name: str) -> str:
    """Break a name into short lines, at its spaces or else after an underscore."""
    if "\n" in name:
        return name
    if " " in name:
        return textwrap.fill(name, _CAPTION_LETTERS, break_long_words=False)
    lines = [""]
    for part in re.split(r"(?<=[^_]_)", name):
        if lines[-1] and len(lines[-1] + part) > _CAPTION_LETTERS + 2:
            lines.append("")
        lines[-1] += part
    return "\n".join(lines)
