"""Learners of restricted Boltzmann machines with Gaussian visible units."""

from ._guide import Completions, Guide
from ._machine import NormalMachine
from ._methods import NORMAL_LEARNERS
from ._rows import RealRows

__all__ = ["NORMAL_LEARNERS", "Completions", "Guide", "NormalMachine", "RealRows"]
