"""The library's own model file: a NumPy ``.npz`` archive with a JSON header."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._utils.files import PathLike, check_version, replacing
from ..models import MODEL_TYPES, Model, check_model
from ._labels import as_text, read_label, typed

FORMAT = "sklearn-mrf model"
#: The newest format version that this release reads.
VERSION = 2
_HEADER = "header.npy"
# Version 1 holds an offset for these types alone. Version 2 adds the Gaussian model's,
# the mixed model, and labels that keep their types.
_TYPES_WITH_OFFSET = ("BinaryModel", "BipartiteModel")


def save(model: Model, path: PathLike) -> None:
    """Write a model, with its labels, to a file that holds no pickle.

    The write is atomic: if it fails, any earlier file is left as it was.

    Parameters
    ----------
    model : BinaryModel, BipartiteModel, GaussianModel or MixedModel
        The model. Its labels may be text, numbers, booleans, dates, times, durations,
        periods, intervals, or tuples of them. A MixedModel's keep their types; in the
        other models, those that are not numbers come back as text.
    path : path
        The file. No suffix is added.
    """
    model = check_model(model, "Only models can be saved")
    header = _header(model)
    text = json.dumps(header, default=typed if "categories" in header else as_text)
    members: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8)}
    members |= model._arrays()
    with replacing(path) as file:
        np.savez(file, **members)


def _header(model: Model) -> dict[str, Any]:
    """Return what a file says about a model, besides its arrays."""
    kind = type(model).__name__
    categories = model._distinct_categories()
    # The lowest version that holds the model, so that earlier releases can open it.
    has_new_offset = model.offset != 0 and kind not in _TYPES_WITH_OFFSET
    needs_version_2 = has_new_offset or categories is not None
    version = 2 if needs_version_2 else 1
    header = {"format": FORMAT, "version": version, "type": kind, "names": model.names}
    if needs_version_2 or kind in _TYPES_WITH_OFFSET:
        header["offset"] = model.offset
    if categories is not None:
        header["categories"] = categories
    return header


def load(path: PathLike) -> Model:
    """Read a model that :func:`save` wrote. It never runs code from the file.

    Parameters
    ----------
    path : path
        The file.

    Returns
    -------
    BinaryModel, BipartiteModel, GaussianModel or MixedModel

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


def _build(header: dict[str, Any], archive: zipfile.ZipFile) -> Model:
    """Return the model that an archive holds, checked as by its constructor."""
    if header["type"] not in MODEL_TYPES:
        raise ValueError(f"it holds an unknown {header['type']!r}")
    members = set(archive.namelist()) - {_HEADER}
    arrays = {name.removesuffix(".npy"): _array(archive, name) for name in members}
    if "categories" in header:
        arrays["categories"] = read_label(header["categories"])
    names = read_label(header["names"])
    offset = header.get("offset", 0.0)
    return MODEL_TYPES[header["type"]]._from_arrays(arrays, names, offset)
