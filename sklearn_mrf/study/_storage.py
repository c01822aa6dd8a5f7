"""A study's result as a folder of CSV tables, and a JSON file that describes them."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._utils.files import PathLike, check_version, replacing

VERSION = 1
_HEADER = "study.json"
_TABLES = ("summary", "parameters", "failures", "estimates")
# By NumPy's kind of a column. Any other is stored as text.
_TYPES = {"i": "int64", "f": "float64"}
# A spreadsheet would run such text as a formula, so it is stored behind an apostrophe.
_RISKY = r"^(?=['=+\-@\t\r]|$)"

#: From ``(estimator, value of the varied property)`` to one row a data set.
Estimates: TypeAlias = dict[tuple[str, Any], pd.DataFrame]


class Tables(NamedTuple):
    """What a folder holds: the fields of a ``StudyResult``."""

    summary: pd.DataFrame
    estimates: Estimates
    parameters: pd.DataFrame
    failures: pd.DataFrame
    varied: str
    title: str | None


def _lengthen(estimates: Estimates, varied: str) -> pd.DataFrame:
    """Return one table with a row for each estimate of each parameter."""
    parts = []
    for (name, value), frame in estimates.items():
        n_datasets, n_parameters = frame.shape
        columns = {
            "estimator": name,
            varied: value,
            "dataset": np.repeat(frame.index, n_parameters),
            "parameter": np.tile(frame.columns, n_datasets),
            "estimate": frame.to_numpy().ravel(),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts)


def _widen(long: pd.DataFrame, parameters: pd.DataFrame, varied: str) -> Estimates:
    """Undo `_lengthen`. An estimator whose every fit failed gets a frame of no rows."""
    keys = ["estimator", varied]
    groups = dict(list(long.groupby(keys)))
    estimates = {}
    for key, n_parameters in parameters.groupby(keys, sort=False).size().items():
        rows = groups.get(key, long[:0])
        rows = rows.astype({"dataset": np.int64, "estimate": float})
        wide = rows.pivot(index="dataset", columns="parameter", values="estimate")
        wide = wide.reindex(columns=range(n_parameters))
        estimates[key] = wide.rename_axis(columns=None)
    return estimates


def _column_types(table: pd.DataFrame) -> dict[str, str]:
    return {column: _TYPES.get(table[column].dtype.kind, "text") for column in table}


def _escaped(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with an apostrophe before any risky text."""
    text_columns = {
        column: table[column].astype(str).str.replace(_RISKY, "'", regex=True)
        for column, kind in _column_types(table).items()
        if kind == "text"
    }
    return table.assign(**text_columns)


def write_tables(folder: PathLike, result: Tables) -> None:
    """Write every file in full before any takes the place of an earlier one."""
    tables = {
        "summary": result.summary,
        "parameters": result.parameters,
        "failures": result.failures,
        "estimates": _lengthen(result.estimates, result.varied),
    }
    layouts = {
        name: {"rows": len(table), "types": _column_types(table)}
        for name, table in tables.items()
    }
    header = {
        "version": VERSION,
        "varied": result.varied,
        "title": result.title,
        "tables": layouts,
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:
        for name, table in tables.items():
            file = files.enter_context(replacing(Path(folder, f"{name}.csv")))
            _escaped(table).to_csv(file, index=False, lineterminator="\r\n")
        file = files.enter_context(replacing(Path(folder, _HEADER)))
        file.write(json.dumps(header, indent=1).encode())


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


def read_tables(folder: PathLike) -> Tables:
    """Read what `write_tables` wrote, and refuse a damaged file."""
    path = Path(folder, _HEADER)
    try:
        header = json.loads(path.read_bytes())
        check_version(header["version"], VERSION, path)
        layouts = {name: header["tables"][name] for name in _TABLES}
        varied = header["varied"]
        title = header["title"]
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from error
    tables = {
        name: _read_table(Path(folder, f"{name}.csv"), **layout)
        for name, layout in layouts.items()
    }
    return Tables(
        summary=tables["summary"],
        estimates=_widen(tables["estimates"], tables["parameters"], varied),
        parameters=tables["parameters"],
        failures=tables["failures"],
        varied=varied,
        title=title,
    )
