"""A hash that changes whenever an estimator's options or its code do.

A pickle names a class without its code, so an edited learner would get the cached
results of its earlier self.
"""

import dis
import inspect
import sys
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np

from ..models import Model

_PLAIN = (str, bytes, int, float, complex, type(None), np.ndarray, np.generic, Model)


@cache
def _own_code() -> str:
    folder = Path(__file__).parents[1]
    files = sorted(
        path for path in folder.rglob("*") if path.suffix in (".py", ".so", ".pyd")
    )
    return joblib.hash([path.read_bytes() for path in files])


def _release(module: str) -> str | None:
    """Return what identifies an installed package's code; None for a user's own."""
    package = module.partition(".")[0]
    if package == "sklearn_mrf":
        return _own_code()
    if package in sys.stdlib_module_names and package != "__main__":
        return sys.version
    top = sys.modules.get(package)
    if "site-packages" in (getattr(top, "__file__", None) or ""):
        return getattr(top, "__version__", None)
    return None


def _code(code: CodeType, names: set[str], module: str) -> Iterator[Any]:
    names.update(code.co_names)
    steps = list(dis.get_instructions(code))
    for k, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            relative = steps[k - 2].argval != 0
            yield _source(module if relative else step.argval)
    yield code.co_code, code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code(constant, names, module)
        else:
            yield (
                sorted(map(repr, constant))
                if isinstance(constant, frozenset)
                else repr(constant)
            )


def _source(module: str) -> Any:
    """Return what identifies a module: its release, or all its package's source."""
    package = module.partition(".")[0]
    if package in ("", "__main__") or (spec := find_spec(package)) is None:
        return module
    if package in sys.stdlib_module_names or package == "sklearn_mrf":
        return _release(module)
    if "site-packages" in str(spec):
        return _release(import_module(package).__name__)
    folders = spec.submodule_search_locations or ()
    files = [path for folder in folders for path in sorted(Path(folder).rglob("*.py"))]
    return joblib.hash(
        [path.read_bytes() for path in files or [Path(str(spec.origin))]]
    )


def _function(function: FunctionType, seen: dict[int, Any]) -> Iterator[Any]:
    """Yield a function's code, and everything outside it that it names or imports."""
    names: set[str] = set()
    yield from _code(function.__code__, names, function.__module__ or "")
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    used = [
        function.__globals__[name]
        for name in sorted(names)
        if name in function.__globals__
    ]
    yield from _walk(
        [function.__defaults__, function.__kwdefaults__, cells, used], seen
    )


def _walk(value: Any, seen: dict[int, Any]) -> Iterator[Any]:
    if isinstance(value, _PLAIN):
        yield joblib.hash(value)
        return
    if id(value) in seen:
        return
    seen[id(value)] = value  # kept alive, so that its id stays its own
    if isinstance(value, ModuleType):
        yield _source(value.__name__)
    elif isinstance(value, cached_property):
        yield from _walk(value.func, seen)
    elif hasattr(value, "__wrapped__") and not isinstance(value, type | FunctionType):
        yield from _walk(value.__wrapped__, seen)
    elif isinstance(value, FunctionType | type) and (
        release := _release(value.__module__ or "")
    ):
        yield value.__module__, value.__qualname__, release
    elif isinstance(value, FunctionType):
        yield from _function(value, seen)
    elif isinstance(value, type):
        members = {
            k: v
            for k, v in vars(value).items()
            if not k.startswith(("__", "_abc")) or isinstance(v, FunctionType)
        }
        yield from _walk([value.__bases__, members], seen)
    elif isinstance(value, property | staticmethod | classmethod) or inspect.ismethod(
        value
    ):
        yield from _walk(
            [getattr(value, name, None) for name in ("fget", "__func__", "__self__")],
            seen,
        )
    elif isinstance(value, partial):
        yield from _walk([value.func, value.args, value.keywords], seen)
    elif isinstance(value, Mapping):
        yield from _walk(sorted(value.items(), key=lambda item: str(item[0])), seen)
    elif isinstance(value, list | tuple):
        yield len(value)
        for item in value:
            yield from _walk(item, seen)
    elif hasattr(value, "get_params"):
        yield from _walk([type(value), value.get_params(deep=False)], seen)
    elif hasattr(value, "__dict__") and _release(type(value).__module__) is None:
        yield from _walk([type(value), vars(value)], seen)
    else:
        try:
            yield joblib.hash(value)
        except Exception:
            # A lock, a logger or an open file holds no setting.
            yield type(value).__qualname__


def fingerprint(*values: Any) -> str:
    """Return a hash of the values, this library and the user code that they reach."""
    return joblib.hash(repr([_own_code(), np.__version__, *_walk(values, {})]))
