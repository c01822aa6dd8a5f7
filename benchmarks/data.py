"""The reference data sets, which lie beside the checkout and may be absent."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"


def read(stem: str) -> pd.DataFrame | None:
    """Return a table, or say that it is absent and return None."""
    for path in FOLDER.glob(f"{stem}.csv*"):
        return pd.read_csv(path)
    print(f"Skipped: ../shared/data/{stem}.csv is absent.")
    return None


def answers(stem: str) -> dict[str, Any]:
    """Return what R recorded for a table that is present."""
    return json.loads((FOLDER / f"{stem}.json").read_text())
