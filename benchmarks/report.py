"""One line of the benchmark table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """Our time beside a peer's, measured in one run.

    ``peer_seconds`` is None when the peer is not installed, ``target`` is the least
    ratio aimed for, if any, and ``agrees`` says whether both gave the same answer.
    """

    workload: str
    seconds: float
    peer: str
    peer_seconds: float | None
    target: float | None
    agrees: bool
