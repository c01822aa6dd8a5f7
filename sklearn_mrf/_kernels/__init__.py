"""Compiled loops: arrays in, arrays out, with the GIL released."""

from importlib.util import find_spec

if find_spec(f"{__name__}.counts") is None:
    raise ImportError(
        "The compiled kernels of sklearn_mrf are missing, so this is an unbuilt "
        "source folder. Run `make build` or `pip install -e .` in it, or start "
        "Python from another folder to use an installed copy."
    )
