"""A table beside rows drawn from a fitted density, in the terms of its model."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._utils.options import check_number, or_default
from .._utils.types import MISSING, Floats, Seed, Table
from ._wrappers import unwrap


class Replicates(NamedTuple):
    """Real and drawn rows. Binary cells are 0 or 1, whatever their coding."""

    #: With NaN for unobserved cells.
    data: Floats
    samples: Floats
    labels: tuple[Hashable, ...] | None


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
    if hasattr(density, "_draw_states"):
        # The numbers of nominal levels have no mean, but their indicators do.
        variables = replace(density._variables, names=labels)
        drawn = density._draw_states(n_samples, random_state)
        data, columns = variables.expanded(data, ("nominal",))
        samples, _ = variables.expanded(drawn, ("nominal",))
        return Replicates(data, samples, tuple(columns))
    if hasattr(density, "_draw_numbers"):
        seed = or_default(random_state, density.random_state)
        return Replicates(data, density._draw_numbers(n_samples, seed), labels)
    samples = density.sample(n_samples, random_state)
    if hasattr(density, "coding_"):
        data = np.where(data == MISSING, np.nan, data)
        _, on = np.array(density.coding_.pairs, dtype=samples.dtype).T
        samples = (samples == on).astype(np.float64)
    return Replicates(data, samples, labels)
