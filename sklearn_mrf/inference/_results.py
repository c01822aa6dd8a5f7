"""Answers that say what kind of answer they are."""

from dataclasses import dataclass
from typing import Literal

from .._utils.types import Floats

Kind = Literal["exact", "estimate", "approximation", "upper", "lower"]


@dataclass(frozen=True)
class LogPartition:
    """The log of a model's normalising constant.

    Attributes
    ----------
    value : float
        Log Z, the model's ``offset`` included.
    kind : {"exact", "estimate", "approximation", "upper", "lower"}
        ``"estimate"`` is Monte Carlo; ``"upper"`` and ``"lower"`` are bounds.
    stderr : float or None
        The standard error of an estimate, 0 for an exact value, and otherwise None.
    effective_size : float or None
        The effective number of runs behind an estimate.
    converged : bool
        False when an iteration stopped short or an estimate is unreliable.
    """

    value: float
    kind: Kind
    stderr: float | None = None
    effective_size: float | None = None
    converged: bool = True


@dataclass(frozen=True)
class Entropy:
    """The entropy of a model.

    Attributes
    ----------
    value : float
        In nats. Divide by ``log(2)`` for bits.
    kind : {"exact", "estimate"}
        ``"estimate"`` is Monte Carlo.
    stderr : float
        The standard error of an estimate, and 0 for an exact value.
    converged : bool
        False when an estimate is unreliable.
    """

    value: float
    kind: Kind
    stderr: float = 0.0
    converged: bool = True


@dataclass(frozen=True, eq=False)
class Marginals:
    """The means of a model's nodes and edges.

    Attributes
    ----------
    nodes : ndarray of shape (n_nodes,)
        ``E[x_i]``. An observed node keeps its value.
    edges : ndarray of shape (n_edges,) or None
        ``E[x_i x_j]`` in the order of ``model.edges``, where the method gives it.
    kind : {"exact", "estimate", "approximation"}
        ``"estimate"`` is Monte Carlo.
    converged : bool
        False when an iteration stopped short or chains have not mixed.
    stderr, r_hat : ndarray of shape (n_nodes,) or None
        Samplers only: each mean's standard error, and its split R-hat. Chains that
        were weighed because they lie in separated modes have no R-hat.
    std : ndarray of shape (n_nodes,) or None
        The continuous nodes' conditional standard deviations; see ``return_std``.

    Notes
    -----
    For a ``MixedModel``, ``nodes``, ``stderr`` and ``r_hat`` are lists with an entry a
    node: an array over its levels, or a number if it is continuous. ``edges`` is a list
    of tables, each shaped like its edge's own: the joint chances of two discrete nodes,
    and in general the mean product of the nodes' indicators or values. ``std`` is NaN
    for a discrete node.
    """

    nodes: Floats
    edges: Floats | None
    kind: Kind
    converged: bool = True
    stderr: Floats | None = None
    r_hat: Floats | None = None
    std: Floats | None = None
