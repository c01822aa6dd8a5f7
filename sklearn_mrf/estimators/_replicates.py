"""A table beside rows drawn from a fitted density, in the terms of its model."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._utils.options import check_number, or_default
from .._utils.random import draw_seed
from .._utils.types import MISSING, Floats, Ints, Seed, Table
from ._completions import complete_binary, complete_mixed, complete_normal
from ._wrappers import unwrap


class Replicates(NamedTuple):
    """Real and drawn rows. Binary cells are 0 or 1, whatever their coding."""

    #: With NaN for unobserved cells.
    data: Floats
    samples: Floats
    labels: tuple[Hashable, ...] | None
    #: From row numbers to those rows of the data, with a new draw in each gap.
    complete: Callable[[Ints], Floats]


def replicate(fitted: Any, X: Table, n_samples: int, random_state: Seed) -> Replicates:
    """Read X as a density, or a pipeline or search that ends in one, does; and draw."""
    check_number("n_samples", n_samples, 2, integer=True)
    unwrapped = unwrap(fitted)
    density = unwrapped.final
    if not hasattr(density, "_draw"):
        raise TypeError(
            "This needs a fitted BoltzmannMachine, IsingStructure, GaussianMRF,"
            f" MixedMRF or RestrictedBoltzmannMachine, got {type(density).__name__}."
        )
    # A copula's own scale is not that of its samples.
    read = getattr(density, "_read_cells", density._read)
    data = read(unwrapped.transform(X))
    labels = unwrapped.nodes().labels or density._names
    seed = or_default(random_state, density.random_state)
    variables = None
    if hasattr(density, "_draw_states"):
        variables = replace(density._variables, names=labels)
        samples = density._draw_states(n_samples, seed)
        fill = partial(complete_mixed, density.model_)
    elif hasattr(density, "_draw_numbers"):
        samples = density._draw_numbers(n_samples, seed)
        fill = partial(complete_normal, density.model_, density._margins)
    elif getattr(density, "_normal", None):
        samples = density.sample(n_samples, seed)
        fill = density._normal.complete
    else:
        data = np.where(data == MISSING, np.nan, data)
        samples = density.sample(n_samples, seed)
        _, on = np.array(density.coding_.pairs, dtype=samples.dtype).T
        samples = (samples == on).astype(np.float64)
        fill = partial(complete_binary, density.model_._as_binary())
    # The completions must not share the samples' random numbers.
    (rng,) = np.random.default_rng(draw_seed(seed)).spawn(1)

    def as_numbers(rows: Floats) -> Floats:
        # The numbers of nominal levels have no mean, but their indicators do.
        return rows if variables is None else variables.expanded(rows, ("nominal",))[0]

    def complete(index: Ints) -> Floats:
        return as_numbers(fill(data[index], rng, density.n_jobs))

    if variables is not None:
        labels = tuple(variables.expanded(data[:1], ("nominal",))[1])
    return Replicates(as_numbers(data), as_numbers(samples), labels, complete)
