"""What identifies the code of a package on disk."""

import ast
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from pathlib import Path

LIBRARY = "sklearn_mrf"
# A notebook or a script is read by value, so that a new plot in it refits nothing.
_SCRIPTS = ("", "__main__", "__mp_main__")
# Enough for the files of a large project, each of which is then parsed once.
_PARSED_FILES = 4096


def _locations(package: str) -> list[Path]:
    """Return a package's folders, or a lone module's file, without importing it."""
    if package in _SCRIPTS:
        return []
    if package in sys.modules:
        spec = getattr(sys.modules[package], "__spec__", None)
    else:
        spec = find_spec(package)
    if spec is None:
        return []
    if spec.submodule_search_locations:
        return [Path(folder) for folder in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec.has_location and spec.origin else []


@cache
def _installation_folders() -> list[str]:
    standard = sysconfig.get_path("stdlib")
    return [standard, *site.getsitepackages(), site.getusersitepackages()]


def is_installed(module: str) -> bool:
    """Return whether a module is Python's, this library's or in ``site-packages``."""
    package = module.partition(".")[0]
    locations = _locations(package)
    if not locations:
        return package in sys.stdlib_module_names
    folders = _installation_folders()
    return package == LIBRARY or any(map(locations[0].is_relative_to, folders))


def _code_files(package: str) -> list[Path]:
    """Return a package's source files and compiled extensions."""
    files = []
    for location in _locations(package):
        files += sorted(location.rglob("*")) if location.is_dir() else [location]
    suffixes = tuple(set(all_suffixes()) - {".pyc"})
    return [path for path in files if path.name.endswith(suffixes)]


def _contents(package: str) -> list[str]:
    files = _code_files(package)
    return [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]


@cache
def _library_contents() -> list[str]:
    return _contents(LIBRARY)


def _install_times(package: str) -> list[int]:
    """Return when a package was written: far quicker than reading all of SciPy."""
    times = []
    for location in _locations(package):
        # A folder's own time also moves when Python adds its __pycache__.
        top = location / "__init__.py"
        times.append((top if top.exists() else location).stat().st_mtime_ns)
    return times


@lru_cache(_PARSED_FILES)
def _imports(source: bytes) -> set[str]:
    """Return the modules that a source file imports by their full names."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return set()  # It cannot run, so it imports nothing.
    modules: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
            modules.add(node.module)
    return modules


def identify_packages(modules: Iterable[str]) -> dict[str, list[str] | list[int]]:
    """Identify the modules' packages, and all that a user's own ones import in turn."""
    identities: dict[str, list[str] | list[int]] = {LIBRARY: _library_contents()}
    waiting = list(modules)
    while waiting:
        package = waiting.pop().partition(".")[0]
        if package in identities:
            continue
        if is_installed(package):
            identities[package] = _install_times(package)
            continue
        identities[package] = _contents(package)
        for path in _code_files(package):
            if path.suffix == ".py":
                waiting += _imports(path.read_bytes())
    return dict(sorted(identities.items()))
