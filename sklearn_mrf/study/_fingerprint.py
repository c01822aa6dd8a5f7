"""A hash that changes whenever an estimator's options or its code do.

It is the hash of a pickle that is never loaded. A pickle holds all that is needed to
rebuild its values, so different values cannot share one. This one also holds a user's
own code as it is in memory, and leaves out what differs from one process to the next.
"""

import dis
import hashlib
import io
import pickle
import sys
import threading
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import cloudpickle

from ._sources import identify_packages, is_installed

# Every fit rests on these, whether or not the estimator's own code names them.
_NUMERICAL_PACKAGES = ("numpy", "pandas", "scipy", "sklearn")
# Code that calls these can reach anything, so no hash can vouch for it.
_DYNAMIC_BUILTINS = {"eval", "exec", "globals", "__import__"}
# What Python itself notes in a class or a module, some of it only after first use.
_BOOKKEEPING = {
    "__annotations__",
    "__builtins__",
    "__cached__",
    "__dict__",
    "__firstlineno__",
    "__loader__",
    "__path__",
    "__slotnames__",
    "__spec__",
    "__warningregistry__",
    "__weakref__",
    "_abc_impl",
}
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_CACHED_FUNCTION = type(cache(len))
# From protocol 5 on, an array's pickle depends on whether it is writeable.
_PROTOCOL = 4


def _described_by(*parts: Any) -> tuple[Any, ...]:
    """Return a reduction that writes the parts as state, so that they may be cyclic."""
    return object, (), parts


def _members(namespace: type | ModuleType) -> dict[str, Any]:
    members = sorted(vars(namespace).items())
    return {name: value for name, value in members if name not in _BOOKKEEPING}


def _unimportable_copy(function: FunctionType) -> FunctionType:
    """Return a copy, which cloudpickle writes with its code and the globals it uses."""
    copy = FunctionType(
        function.__code__,
        function.__globals__,
        argdefs=function.__defaults__,
        closure=function.__closure__,
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    vars(copy).update(vars(function))
    return copy


class _Fingerprinter(cloudpickle.Pickler):
    """Pickles a user's code by value, and notes every module that it meets."""

    def __init__(self, file: io.BytesIO, modules: set[str]) -> None:
        super().__init__(file, _PROTOCOL)
        self.modules = modules

    def persistent_id(self, value: Any) -> Any:
        """Return a form that is the same in every process; None if the value is."""
        if type(value) is str:
            # A pickle shows which equal strings are one object. Now all of them are.
            return sys.intern(value)
        if type(value) in (set, frozenset):
            # A set's order depends on PYTHONHASHSEED.
            return type(value), sorted(_digest(item, self.modules) for item in value)
        if isinstance(value, (*_LOCKS, TypeVar)):
            return (type(value).__name__,)  # Neither holds a setting.
        return None

    def reducer_override(self, value: Any) -> Any:
        """Write a user's modules, classes and functions whole, and not by name."""
        if isinstance(value, CodeType):
            return self._reduce_code(value)
        is_module = isinstance(value, ModuleType)
        module = str(value.__name__ if is_module else getattr(value, "__module__", ""))
        self.modules.add(module)
        if is_module and is_installed(module):
            return _described_by(module)
        if is_module:
            return _described_by(module, _members(value))
        if isinstance(value, _CACHED_FUNCTION):
            return _described_by(value.__wrapped__)
        if isinstance(value, FunctionType) and not is_installed(module):
            return super().reducer_override(_unimportable_copy(value))
        if isinstance(value, type) and not is_installed(module):
            ancestry = (type(value), value.__bases__)
            return _described_by(value.__qualname__, ancestry, _members(value))
        return super().reducer_override(value)

    def _reduce_code(self, code: CodeType) -> tuple[Any, ...]:
        """Write code with the modules that it imports, and without its position."""
        if "import_module" in code.co_names:
            raise pickle.PicklingError(f"{code.co_name} calls import_module")
        imported = []
        for step in dis.get_instructions(code):
            if step.opname == "LOAD_GLOBAL" and step.argval in _DYNAMIC_BUILTINS:
                raise pickle.PicklingError(f"{code.co_name} calls {step.argval}")
            if step.opname == "IMPORT_NAME":
                self.modules.add(step.argval)
                if step.argval and not is_installed(step.argval):
                    # An optional or a relative import is covered by the files alone.
                    with suppress(ImportError):
                        imported.append(import_module(step.argval))
        # A notebook gives each run of a cell a new file name.
        placeless = code.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
        _, fields = self.dispatch_table[CodeType](placeless)
        return _described_by(fields, imported)


def _digest(value: Any, modules: set[str]) -> str:
    """Return the hash of a value's pickle, and add to ``modules`` those it needs."""
    file = io.BytesIO()
    _Fingerprinter(file, modules).dump(value)
    return hashlib.sha256(file.getbuffer()).hexdigest()


def fingerprint(*values: Any) -> str:
    """Return a hash of the values and the code that they reach, or raise an error."""
    modules = set(_NUMERICAL_PACKAGES)
    digest = _digest(values, modules)
    everything = repr((digest, sys.version, identify_packages(modules)))
    return hashlib.sha256(everything.encode()).hexdigest()
