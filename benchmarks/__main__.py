"""Run the benchmarks: ``python -m benchmarks [suite ...]``.

A suite is a module ``bench_<suite>.py`` whose ``rows()`` yields `Row` objects.
"""

import importlib
import sys
from pathlib import Path

from .report import Row

LINE = "{:<42}{:>10}  {:<20}{:>10}{:>9}{:>8}  {}"


def show(row: Row) -> str:
    notes = ["same answer" if row.agrees else "DIFFERENT ANSWER"]
    peer_time = ratio = "-"
    if row.peer_seconds is None:
        notes = ["peer not installed"] + ([] if row.agrees else ["WRONG ANSWER"])
    else:
        speed_up = row.peer_seconds / row.seconds
        peer_time, ratio = f"{row.peer_seconds * 1e3:.4g}", f"{speed_up:.1f}x"
        if row.target is not None and speed_up < row.target:
            notes.append("TARGET MISSED")
    target = "-" if row.target is None else f"{row.target:g}x"
    ours = f"{row.seconds * 1e3:.4g}"
    return LINE.format(
        row.workload, ours, row.peer, peer_time, ratio, target, ", ".join(notes)
    )


def main(suites: list[str]) -> int:
    found = sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))
    print(
        LINE.format("workload", "ours, ms", "peer", "peer, ms", "ratio", "target", "")
    )
    agree = True
    for suite in suites or found:
        for row in importlib.import_module(f"benchmarks.bench_{suite}").rows():
            print(show(row), flush=True)
            agree &= row.agrees
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
