"""Checking options."""

import math
import numbers
from collections.abc import Collection
from typing import TypeVar

import numpy as np

T = TypeVar("T")

# The normal quantile of a level outside these is zero or infinite, to rounding.
LEAST_LEVEL = 1e-6
MOST_LEVEL = 1 - 1e-12


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise an error that lists the choices unless ``value`` is one of them."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"Unknown {name} {value!r}; choose from {listed}.")


def check_number(
    name: str,
    value: object,
    low: float,
    high: float = math.inf,
    *,
    integer: bool = False,
    optional: bool = False,
) -> None:
    """Raise an error unless ``value`` is a finite number from ``low`` to ``high``."""
    if value is None and optional:
        return
    # The plain types come first, since an abstract one takes far longer to test.
    kind = (int, numbers.Integral) if integer else (float, int, numbers.Real)
    if isinstance(value, kind) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and low <= number <= high:
            return
    span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
    noun = "an integer" if integer else "a number"
    raise ValueError(f"{name} must be {noun} {span}, got {value!r}.")


def check_flag(name: str, value: object) -> None:
    """Raise an error unless ``value`` is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")


def or_default(value: T | None, default: T) -> T:
    """Return a setting, or the method's own default where the user gave none."""
    return default if value is None else value


def check_level(level: object) -> None:
    """Raise an error unless ``level`` is the coverage of a finite interval."""
    check_number("level", level, LEAST_LEVEL, MOST_LEVEL)
