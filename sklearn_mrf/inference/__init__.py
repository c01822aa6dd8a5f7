"""From a model to an answer: log Z, marginals, samples, modes and queries."""

from ._log_partition import log_partition
from ._map_state import map_state
from ._marginals import marginals
from ._next_query import next_query
from ._results import LogPartition, Marginals
from ._sample import sample, trace

__all__ = [
    "LogPartition",
    "Marginals",
    "log_partition",
    "map_state",
    "marginals",
    "next_query",
    "sample",
    "trace",
]
