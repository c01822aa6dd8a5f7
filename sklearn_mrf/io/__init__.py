"""Model files: this library's own, and the UAI competition's."""

from ._native import load, save
from ._uai import read_uai, read_uai_evidence, write_uai, write_uai_evidence

__all__ = [
    "load",
    "read_uai",
    "read_uai_evidence",
    "save",
    "write_uai",
    "write_uai_evidence",
]
