"""Learners of restricted Boltzmann machines."""

from ._batch import marginal_pseudo_loss

__all__ = ["marginal_pseudo_loss"]
