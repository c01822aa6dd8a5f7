"""From a model to an answer: log Z, entropy, marginals, samples, modes and queries."""

# Names outside __all__ are for the higher layers, and are not public.
from ._engines import engine_of as engine_of
from ._entropy import entropy
from ._log_partition import log_partition
from ._map_state import map_state
from ._marginals import marginals
from ._next_query import next_query
from ._results import Entropy, LogPartition, Marginals
from ._sample import sample, trace
from ._settings import MAX_MEMORY as MAX_MEMORY

__all__ = [
    "Entropy",
    "LogPartition",
    "Marginals",
    "entropy",
    "log_partition",
    "map_state",
    "marginals",
    "next_query",
    "sample",
    "trace",
]
