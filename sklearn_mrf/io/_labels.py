"""Labels as JSON, so that each comes back with its own type."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class _Codec(NamedTuple):
    """How a type that JSON lacks is taken apart into labels, and put together."""

    cls: type
    parts: Callable[[Any], tuple]
    build: Callable[..., Any]


def _moment_parts(moment: datetime) -> tuple[str, str | None]:
    """Return a moment's text, which has its UTC offset, and its time zone's name."""
    zone = moment.tzinfo
    return moment.isoformat(), getattr(zone, "key", getattr(zone, "zone", None))


def _timestamp(text: str, zone: str | None) -> pd.Timestamp:
    moment = pd.Timestamp(text)
    if zone is not None:
        # Where the zone is unknown, the offset still gives the same moment.
        with suppress(KeyError):
            return moment.tz_convert(zone)
    return moment


# A subclass comes before its base.
_CODECS = {
    "timestamp": _Codec(pd.Timestamp, _moment_parts, _timestamp),
    "datetime": _Codec(
        datetime, _moment_parts, lambda *parts: _timestamp(*parts).to_pydatetime()
    ),
    "date": _Codec(date, lambda day: (day.isoformat(),), date.fromisoformat),
    "time": _Codec(time, lambda clock: (clock.isoformat(),), time.fromisoformat),
    "duration": _Codec(
        pd.Timedelta,
        lambda span: (int(span.asm8.astype(np.int64)), span.unit),
        lambda count, unit: pd.Timedelta(np.timedelta64(count, unit)),
    ),
    "timedelta": _Codec(
        timedelta, lambda span: (span.days, span.seconds, span.microseconds), timedelta
    ),
    "period": _Codec(
        pd.Period,
        lambda period: (period.ordinal, period.freqstr),
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    "interval": _Codec(
        pd.Interval, lambda span: (span.left, span.right, span.closed), pd.Interval
    ),
    "decimal": _Codec(Decimal, lambda number: (str(number),), Decimal),
    "fraction": _Codec(Fraction, Fraction.as_integer_ratio, Fraction),
    "bytes": _Codec(bytes, lambda raw: (raw.hex(),), bytes.fromhex),
}
# Labels that a frame's columns often have, and that versions 1 and 2 hold as text.
_SAVED_AS_TEXT = (date, time, timedelta, pd.Period, pd.Interval)


def typed(label: object) -> Any:
    """Return a label that JSON cannot write as it is, as ``{type: parts}``."""
    if isinstance(label, np.datetime64):
        return pd.Timestamp(label)
    if isinstance(label, np.timedelta64):
        return pd.Timedelta(label)
    if isinstance(label, np.generic):
        return label.item()
    for tag, codec in _CODECS.items():
        if isinstance(label, codec.cls):
            return {tag: codec.parts(label)}
    raise _refusal(label)


def as_text(label: object) -> Any:
    """Return a label that JSON cannot write as it is, as a number or as text."""
    if isinstance(label, np.generic):
        return label.item()
    if isinstance(label, _SAVED_AS_TEXT):
        return str(label)
    raise _refusal(label)


def _refusal(label: object) -> TypeError:
    return TypeError(f"The label {label!r} cannot be saved; use text or numbers.")


def read_label(value: Any) -> Any:
    """Return the label behind a JSON value. A tuple was written as a list."""
    if isinstance(value, list):
        return tuple(map(read_label, value))
    if isinstance(value, dict):
        [(tag, parts)] = value.items()
        return _CODECS[tag].build(*read_label(parts))
    return value
