"""Hearing one fit's warnings, while other threads run other fits.

Python's warning filters belong to the whole process, and scikit-learn swaps them in
and out on every thread, so ``catch_warnings`` would miss warnings or count them against
the wrong fit. Instead, ``warnings.warn`` and ``warnings.showwarning`` are wrapped while
any fit runs. On a thread that is not listening, the wrappers only pass the call on.
"""

import inspect
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sklearn.exceptions import ConvergenceWarning


class Shown(NamedTuple):
    """A warning that passed the filters: the arguments of ``warnings.showwarning``."""

    message: str
    category: type[Warning]
    filename: str
    lineno: int


@dataclass
class Heard:
    """The warnings of one fit."""

    unconverged: bool = False
    others: list[Shown] = field(default_factory=list)


_listener: ContextVar[Heard | None] = ContextVar("listener", default=None)


def _count(category: Any) -> bool:
    """Note a ConvergenceWarning if this thread listens, and return whether it did."""
    heard = _listener.get()
    if heard is None or not isinstance(category, type):
        return False
    if not issubclass(category, ConvergenceWarning):
        return False
    heard.unconverged = True
    return True


class _Counting(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _count(category)


class _Counted(Warning, metaclass=_Counting):
    """A filter's category that matches just the warnings that `_count` notes.

    It hears those that bypass the wrapper, as after ``from warnings import warn``.
    """


def put_counting_filter_first() -> None:
    """Add a filter that silences counted warnings, and matches no other."""
    warnings.simplefilter("ignore", _Counted)


def _estimator_filters(category: type[Warning]) -> bool:
    """Return whether the estimator has set a filter of its own for this category."""
    categories = [entry[2] for entry in warnings.filters]
    if _Counted not in categories:
        return False
    set_during_fit = categories[: categories.index(_Counted)]
    return issubclass(category, tuple(set_during_fit))


def _source_file(filename: str, lineno: int) -> str:
    """Return the file of the running line that a warning points at.

    A script's code reaches a worker process with a placeholder in angle brackets for
    its file name, but its globals still hold the real one.
    """
    if filename.startswith("<"):
        for frame, line in traceback.walk_stack(inspect.currentframe()):
            if frame.f_code.co_filename == filename and line == lineno:
                return frame.f_globals.get("__file__", filename)
    return filename


class _Wrappers:
    """Wraps the ``warnings`` module from the first fit's start to the last's end."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._n_fits = 0
        self._warn = warnings.warn
        self._show = warnings.showwarning

    def warn(
        self,
        message: Any,
        category: Any = None,
        stacklevel: int = 1,
        source: Any = None,
        **options: Any,
    ) -> None:
        kind = type(message) if isinstance(message, Warning) else category
        # An estimator may catch the warning to try again, so its own filters still act.
        if _count(kind) and not _estimator_filters(kind):
            return
        past_this_frame = max(stacklevel, 1) + 1
        self._warn(message, category, past_this_frame, source, **options)

    def show(
        self,
        message: Warning | str,
        category: type[Warning],
        filename: str,
        lineno: int,
        file: Any = None,
        line: str | None = None,
    ) -> None:
        heard = _listener.get()
        if heard is None:
            self._show(message, category, filename, lineno, file, line)
        else:
            source = _source_file(filename, lineno)
            heard.others.append(Shown(str(message), category, source, lineno))

    def __enter__(self) -> None:
        with self._lock:
            self._n_fits += 1
            if warnings.warn != self.warn:
                self._warn = warnings.warn
                vars(warnings)["warn"] = self.warn
            if warnings.showwarning != self.show:
                self._show = warnings.showwarning
                warnings.showwarning = self.show

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._n_fits -= 1
            if self._n_fits == 0:
                warnings.warn = self._warn
                warnings.showwarning = self._show


_wrappers = _Wrappers()


@contextmanager
def listening(heard: Heard) -> Iterator[None]:
    """Count this thread's ConvergenceWarnings, and hold back the others it shows."""
    put_counting_filter_first()
    token = _listener.set(heard)
    try:
        with _wrappers:
            yield
    finally:
        _listener.reset(token)
