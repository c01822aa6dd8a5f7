"""The library's own model file: a NumPy ``.npz`` archive with a JSON header."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.files import PathLike, check_version, replacing
from ..models import BinaryModel, BipartiteModel, GaussianModel

FORMAT, VERSION = "sklearn-mrf model", 1

Model = BinaryModel | BipartiteModel | GaussianModel


def save(model: Model, path: PathLike) -> None:
    """Write a model, with its node names, to a file that holds no pickle.

    The write is atomic: if it fails, any earlier file is left as it was.

    Parameters
    ----------
    model : BinaryModel, BipartiteModel or GaussianModel
        The model. Its names may be text, numbers, or tuples of them.
    path : path
        The file. No suffix is added.
    """
    if not isinstance(model, Model):
        hint = " Pass its model_." if hasattr(model, "fit") else ""
        raise TypeError(
            f"Only models can be saved, not a {type(model).__name__}.{hint}"
        )
    arrays = model.__getstate__()
    header = {"format": FORMAT, "version": VERSION, "type": type(model).__name__}
    header |= {key: arrays.pop(key) for key in ("names", "offset")}
    if sparse.issparse(arrays.get("precision")):
        matrix = arrays.pop("precision")
        arrays |= {
            "data": matrix.data,
            "indices": matrix.indices,
            "indptr": matrix.indptr,
        }
    text = json.dumps(header, default=_plain_name)
    with replacing(path) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def _plain_name(name: object) -> Any:
    if isinstance(name, np.generic):
        return name.item()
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
            header = json.loads(_array(archive, "header.npy").tobytes())
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']!r}")
        check_version(header.get("version"), VERSION, path)
        with _naming_damage(path):
            members = set(archive.namelist()) - {"header.npy"}
            return _build(
                header, {name[:-4]: _array(archive, name) for name in members}
            )


@contextmanager
def _naming_damage(path: PathLike) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The archive, array and JSON readers raise a dozen types between them.
        raise ValueError(
            f"{path} is damaged, or is not a sklearn-mrf model file ({error})."
        ) from error


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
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


def _build(header: dict[str, Any], arrays: dict[str, Any]) -> Model:
    names = _as_name(header["names"])
    if header["type"] == "BinaryModel":
        return BinaryModel.from_edges(**arrays, names=names, offset=header["offset"])
    if header["type"] == "BipartiteModel":
        connectivity = arrays.pop("connectivity")
        return BipartiteModel(
            **arrays, connectivity=connectivity, names=names, offset=header["offset"]
        )
    if header["type"] != "GaussianModel":
        raise ValueError(f"it holds an unknown {header['type']!r}")
    if "precision" not in arrays:
        parts = arrays["data"], arrays["indices"], arrays["indptr"]
        arrays["precision"] = sparse.csr_array(parts, shape=2 * arrays["mean"].shape)
        arrays["precision"].check_format(full_check=True)
    return GaussianModel(
        arrays["precision"], arrays["mean"], names=names, offset=header.get("offset", 0)
    )
