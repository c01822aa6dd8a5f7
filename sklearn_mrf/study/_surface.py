"""The pseudo-likelihood surface of Parise & Welling (2005), Figure 1."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import inference
from .._utils.random import draw_seed
from .._utils.types import Seed
from ..learning._rbm._batch import marginal_pseudo_loss
from ..models import BipartiteModel


def pseudo_likelihood_surface(
    biases: ArrayLike | None = None, *, n_samples: int = 1000, random_state: Seed = None
) -> pd.DataFrame:
    """Return the pseudo-likelihood of a 2 x 2 machine over its two hidden biases.

    The true biases are zero, and the weights are normal with standard deviation 0.5.
    For some draws the highest point lies on the grid's edge, however wide that is.

    Parameters
    ----------
    biases : array, optional
        The values of each hidden bias. By default, 41 from -10 to 10.
    n_samples : int, default=1000
        The rows drawn from the truth.
    random_state : int, RandomState or Generator, optional
        Seeds the weights and the rows.

    Returns
    -------
    DataFrame
        The mean log pseudo-likelihood, with the first bias across and the second down,
        for :class:`sklearn_mrf.plots.SurfaceDisplay`.
    """
    grid = (
        np.linspace(-10, 10, 41) if biases is None else np.asarray(biases, dtype=float)
    )
    rng, zero = np.random.default_rng(draw_seed(random_state)), np.zeros(2)
    truth = BipartiteModel(rng.normal(0, 0.5, (2, 2)), zero, zero)
    X, counts = np.unique(
        inference.sample(truth, n_samples, random_state=rng)[:, :2],
        axis=0,
        return_counts=True,
    )
    values = [
        [
            -marginal_pseudo_loss(
                X, counts / n_samples, truth.weights, zero, np.array([first, second])
            )[0]
            for first in grid
        ]
        for second in grid
    ]
    return pd.DataFrame(
        values,
        pd.Index(grid, name="Second hidden bias"),
        pd.Index(grid, name="First hidden bias"),
    )
