"""Settings for the tests and for the examples in the docstrings and the manual."""

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _tidy_examples(request, monkeypatch):
    """Let an example write files and draw figures without leaving them behind."""
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
