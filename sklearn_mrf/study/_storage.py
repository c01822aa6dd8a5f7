"""A study's result as a folder of CSV tables, and a JSON file that describes them."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._utils.files import PathLike, check_version, replacing

VERSION = 1
_HEADER = "study.json"
_TABLES = ("summary", "parameters", "failures", "estimates")
_TYPES = {"i": "int64", "f": "float64"}
# A spreadsheet would run such text as a formula, so it is stored behind an apostrophe.
_RISKY = r"^(?=['=+\-@\t\r]|$)"


def write_tables(
    folder: PathLike,
    summary: pd.DataFrame,
    estimates: dict[tuple[str, Any], pd.DataFrame],
    parameters: pd.DataFrame,
    failures: pd.DataFrame,
    varied: str,
    title: str | None,
) -> None:
    """Write every file in full before any takes the place of an earlier one."""
    long = [
        pd.DataFrame(
            {
                "estimator": name,
                varied: value,
                "dataset": np.repeat(frame.index, frame.shape[1]),
                "parameter": np.tile(frame.columns, len(frame)),
                "estimate": frame.to_numpy().ravel(),
            }
        )
        for (name, value), frame in estimates.items()
    ]
    tables = {
        "summary": summary,
        "parameters": parameters,
        "failures": failures,
        "estimates": pd.concat(long),
    }
    header: dict[str, Any] = {
        "version": VERSION,
        "varied": varied,
        "title": title,
        "tables": {},
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:
        for name, table in tables.items():
            types = {
                column: _TYPES.get(table[column].dtype.kind, "text") for column in table
            }
            header["tables"][name] = {"rows": len(table), "types": types}
            text = [column for column in table if types[column] == "text"]
            safe = {
                column: table[column].astype(str).str.replace(_RISKY, "'", regex=True)
                for column in text
            }
            table.assign(**safe).to_csv(
                files.enter_context(replacing(Path(folder, f"{name}.csv"))),
                index=False,
                lineterminator="\r\n",
            )
        files.enter_context(replacing(Path(folder, _HEADER))).write(
            json.dumps(header, indent=1).encode()
        )


def _read_column(cells: pd.Series, kind: str) -> pd.Series:
    """Convert by Python's own rules, since pandas' fast parser loses the last digit."""
    if kind == "text":
        return cells.str.removeprefix("'")
    return pd.Series(cells.replace("", "nan").to_numpy(object).astype(kind))


def _read_table(path: Path, rows: int, types: dict[str, str]) -> pd.DataFrame:
    try:
        cells = pd.read_csv(path, usecols=list(types), dtype=str, keep_default_na=False)
        table = pd.DataFrame(
            {name: _read_column(cells[name], kind) for name, kind in types.items()}
        )
    except ValueError as error:
        raise ValueError(
            f"{path} is no longer the comma-separated UTF-8 table that was saved:"
            f" {error}"
        ) from error
    if len(table) != rows:
        raise ValueError(f"{path} has {len(table)} rows, but {rows} were saved.")
    if not path.read_bytes().endswith(b"\n"):
        raise ValueError(f"{path} is cut off inside its last row.")
    return table


def read_tables(folder: PathLike) -> dict[str, Any]:
    """Return the fields of a result."""
    path = Path(folder, _HEADER)
    try:
        header = json.loads(path.read_bytes())
        check_version(header["version"], VERSION, path)
        layouts = {name: header["tables"][name] for name in _TABLES}
        varied, title = header["varied"], header["title"]
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from error
    tables = {
        name: _read_table(Path(folder, f"{name}.csv"), **layout)
        for name, layout in layouts.items()
    }
    keys = ["estimator", varied]
    groups, estimates = dict(list(tables["estimates"].groupby(keys))), {}
    for key, size in tables["parameters"].groupby(keys, sort=False).size().items():
        long = groups.get(key, tables["estimates"][:0]).astype(
            {"dataset": np.int64, "estimate": float}
        )
        wide = long.pivot(index="dataset", columns="parameter", values="estimate")
        estimates[key] = wide.reindex(columns=range(size)).rename_axis(columns=None)
    return tables | {
        "estimates": estimates,
        "varied": varied,
        "title": title,
    }
