"""Refitting the biases, for fixed weights, until the model's means are the data's."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from ..._kernels.junction_tree import JunctionTree
from ..._utils.random import epoch_order
from ..._utils.types import Floats
from ...inference._binary._gibbs import GibbsChains
from ...inference._binary._junction_tree import fits, moments, tree_of
from ...models import BinaryModel
from .._fit import Fit
from .._lbfgs import lbfgs
from ._data import BinaryData

_CHEAP_ENTRIES = 2**22
_CHAINS, _SWEEPS, _STEPS = 256, 10, 60
_TOLERANCE = 0.02


def calibrate(
    fit: Fit[BinaryModel], data: BinaryData, seed: int, n_jobs: int | None
) -> Fit[BinaryModel]:
    """Return the fit with the biases of highest likelihood."""
    tree = tree_of(fit.model)
    if fits(tree) and tree.entries <= _CHEAP_ENTRIES:
        biases, problem = _exactly(tree, fit.model, data.means, n_jobs)
    else:
        biases, problem = _by_sampling(fit.model, data, seed, n_jobs)
    model = fit.model._with(fit.model.edge_weights, biases)
    return replace(fit, model=model, problem=fit.problem or problem)


def _exactly(
    tree: JunctionTree, model: BinaryModel, means: Floats, n_jobs: int | None
) -> tuple[Floats, str | None]:
    scale = 1 / np.sqrt(means * (1 - means))

    def objective(x: Floats) -> tuple[float, Floats]:
        log_z, nodes, _ = moments(tree, model.edge_weights, x * scale, n_jobs)
        return log_z - (x * scale) @ means, (nodes - means) * scale

    free = np.zeros(len(means), dtype=bool)
    best = lbfgs(
        objective, model.biases / scale, free, 1000, 1e-5, "Use calibrate=False."
    )
    return best.x * scale, best.problem


def _by_sampling(
    model: BinaryModel, data: BinaryData, seed: int, n_jobs: int | None
) -> tuple[Floats, str | None]:
    """Take Newton steps with the data's covariance, in rounds of growing length."""
    rng, biases = np.random.default_rng(seed), model.biases.copy()
    covariance = data.covariance()
    covariance[np.diag_indices_from(covariance)] *= 1 + min(
        1, 0.05 + data.n_nodes / data.total
    )
    factor = linalg.cho_factor(covariance + 1e-3 * np.eye(data.n_nodes))
    chains = GibbsChains(model, _CHAINS, seed, n_jobs)
    chains.restart_at(data.rows[epoch_order(data.frequencies, _CHAINS, rng)])

    def gap(biases: Floats, n_sweeps: int) -> Floats:
        chains.switch_to(model._with(model.edge_weights, biases))
        return data.means - chains.count(n_sweeps)[0].mean(axis=0)

    for effort in (1, 4, 16):
        iterates = []
        for _ in range(_STEPS * effort):
            step = linalg.cho_solve(factor, gap(biases, _SWEEPS))
            biases = biases + (0.3 / effort * step).clip(-0.5, 0.5)
            iterates.append(biases)
        biases = np.mean(iterates[len(iterates) // 2 :], axis=0)
        error = np.abs(gap(biases, 20 * _SWEEPS * effort)).max()
        if error <= _TOLERANCE / 2:
            break
    problem = (
        f"The calibrated model's means are up to {error:.2g} from the data's, since its"
        " chains mix slowly. The edges are unaffected. Raise the penalty, or use"
        " calibrate=False."
    )
    return biases, problem if error > _TOLERANCE else None
