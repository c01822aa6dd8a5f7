"""The library's own model file: a NumPy ``.npz`` archive with a JSON header."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta
from typing import Any

import numpy as np
import pandas as pd

from .._utils.files import PathLike, check_version, replacing
from ..models import MODEL_TYPES, Model, check_model

FORMAT = "sklearn-mrf model"
#: The newest format version that this release reads.
VERSION = 2
_HEADER = "header.npy"
# Version 1 holds an offset for these types alone. Version 2 adds the Gaussian model's.
_TYPES_WITH_OFFSET = ("BinaryModel", "BipartiteModel")
# Labels that a frame's columns often have, and for which JSON has no type.
_SAVED_AS_TEXT = (date, time, timedelta, pd.Period, pd.Interval)


def save(model: Model, path: PathLike) -> None:
    """Write a model, with its node names, to a file that holds no pickle.

    The write is atomic: if it fails, any earlier file is left as it was.

    Parameters
    ----------
    model : BinaryModel, BipartiteModel or GaussianModel
        The model. Its names may be text, numbers, or tuples of them. Dates, periods
        and intervals are saved as text.
    path : path
        The file. No suffix is added.
    """
    model = check_model(model, "Only models can be saved")
    text = json.dumps(_header(model), default=_plain_name)
    members: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8)}
    members |= model._arrays()
    with replacing(path) as file:
        np.savez(file, **members)


def _header(model: Model) -> dict[str, Any]:
    """Return what a file says about a model, besides its arrays."""
    kind = type(model).__name__
    # The lowest version that holds the model, so that earlier releases can open it.
    needs_version_2 = model.offset != 0 and kind not in _TYPES_WITH_OFFSET
    version = 2 if needs_version_2 else 1
    header = {"format": FORMAT, "version": version, "type": kind, "names": model.names}
    if needs_version_2 or kind in _TYPES_WITH_OFFSET:
        header["offset"] = model.offset
    return header


def _plain_name(name: object) -> Any:
    """Convert a name that JSON cannot write as it is."""
    if isinstance(name, np.generic):
        return name.item()
    if isinstance(name, _SAVED_AS_TEXT):
        return str(name)
    raise TypeError(f"The node name {name!r} cannot be saved; use text or numbers.")


def load(path: PathLike) -> Model:
    """Read a model that :func:`save` wrote. It never runs code from the file.

    Parameters
    ----------
    path : path
        The file.

    Returns
    -------
    BinaryModel, BipartiteModel or GaussianModel

    Raises
    ------
    ValueError
        If the file is damaged, or of a newer format version.
    """
    with open(path, "rb") as file:
        with _naming_damage(path):
            archive = zipfile.ZipFile(file)
            header = json.loads(_array(archive, _HEADER).tobytes())
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']!r}")
        check_version(header.get("version"), VERSION, path)
        with _naming_damage(path):
            return _build(header, archive)


@contextmanager
def _naming_damage(path: PathLike) -> Iterator[None]:
    """Turn any failure to read into a ValueError that names the file."""
    try:
        yield
    except Exception as error:
        # The archive, array and JSON readers raise a dozen types between them.
        raise ValueError(
            f"{path} is damaged, or is not a sklearn-mrf model file ({error})."
        ) from error


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Read one member. A compressed one could unpack to any size, so is refused."""
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        # Reading to the end is what checks the CRC.
        if member.read():
            raise ValueError(f"{name} is longer than it declares")
    return array


def _as_name(name: Any) -> Any:
    """JSON writes a tuple as a list."""
    return tuple(map(_as_name, name)) if isinstance(name, list) else name


def _build(header: dict[str, Any], archive: zipfile.ZipFile) -> Model:
    """Return the model that an archive holds, checked as by its constructor."""
    if header["type"] not in MODEL_TYPES:
        raise ValueError(f"it holds an unknown {header['type']!r}")
    members = set(archive.namelist()) - {_HEADER}
    arrays = {name.removesuffix(".npy"): _array(archive, name) for name in members}
    names = _as_name(header["names"])
    offset = header.get("offset", 0.0)
    return MODEL_TYPES[header["type"]]._from_arrays(arrays, names, offset)
