"""The folder of finished fits, from which a killed run resumes."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from joblib import Memory
from sklearn.base import clone

from .._utils.messages import describe, warn
from .._utils.random import draw_seed
from .._utils.types import Seed
from ._fingerprint import fingerprint

T = TypeVar("T")


def _quiet(estimator: Any) -> Any:
    """Turn off every ``verbose`` option, which changes no fit."""
    if hasattr(estimator, "get_params") and hasattr(estimator, "set_params"):
        names = [n for n in estimator.get_params() if n.split("__")[-1] == "verbose"]
        if names:
            estimator.set_params(**dict.fromkeys(names, 0))
    return estimator


class Cache:
    """Results on disk, by a key and a data set's number. It may have no folder."""

    def __init__(self, memory: Any) -> None:
        if not isinstance(memory, Memory):
            memory = Memory(os.fspath(memory) if memory else None, verbose=0)
        self._memory = memory

    def remember(self, key: str | None, number: int, work: Callable[[], T]) -> T:
        """Return the stored result, or else ``work()``. With no key, store nothing."""
        if key is None:
            return work()

        # joblib trusts a folder only if it holds the function's source, and writes that
        # just once for each function object, whatever the folder. So this one is new.
        def finished_fit(key: str, number: int) -> T:
            return work()

        return self._memory.cache(finished_fit, verbose=0)(key, number)

    def seed(self, random_state: Seed) -> int:
        """Return the study's seed. An unseeded run keeps its own, so it can resume."""
        source = None if random_state is None else np.random.default_rng()
        # Always stored: the first call sets up the folder, which workers would race to.
        kept = self.remember("seed", 0, lambda: draw_seed(source))
        return kept if random_state is None else draw_seed(random_state)

    def key(self, name: str, estimator: Any, data_recipe: Any) -> str | None:
        """Return the key of an estimator's fits, or None if they are not to be kept."""
        if self._memory.location is None:
            return None
        try:
            unfitted = _quiet(clone(estimator, safe=False))
            # Asked for apart, since a __getstate__ may leave an option out.
            options = unfitted.get_params() if hasattr(unfitted, "get_params") else {}
            return fingerprint(data_recipe, unfitted, options)
        except Exception as error:
            warn(
                f"The fits of {name!r} are not kept in memory, because a change to it"
                f" could go unseen. {describe(error)}"
            )
            return None
