"""The reference data sets, which lie beside the checkout and may be absent."""

from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"


def read(stem: str) -> pd.DataFrame | None:
    """Return a table, or say that it is absent and return None."""
    for path in FOLDER.glob(f"{stem}.csv*"):
        return pd.read_csv(path)
    print(f"Skipped: ../shared/data/{stem}.csv is absent.")
    return None
