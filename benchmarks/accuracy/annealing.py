"""Annealing against exact answers, on models whose modes lie far apart."""

import numpy as np

from sklearn_mrf import (
    BinaryModel,
    RestrictedBoltzmannMachine,
    graphs,
    inference,
    io,
)

from .. import data

N_SEEDS = 10


def hopfield(rng):
    """Three stored patterns and their opposites."""
    patterns = rng.choice([-1, 1], (3, 22))
    J = 0.2 * (patterns.T @ patterns) * (1 - np.eye(22))
    return BinaryModel.from_spins(J, rng.normal(0, 0.1, 22))


def spin_glass(rng):
    J = np.triu(rng.normal(0, 1.5, (22, 22)), 1)
    return BinaryModel.from_spins(J + J.T, rng.normal(0, 0.3, 22))


def narrow_deep_mode(rng):
    """A clique that repels as many free nodes, with 0 and 1 swapped at random."""
    group = np.repeat([0, 1], 12)
    W = np.array([[3, -1.5], [-1.5, 0]])[group][:, group] * (1 - np.eye(24))
    b = np.array([-15.8, 0])[group] + rng.normal(0, 0.1, 24)
    flip = rng.integers(2, size=24)
    sign = 1 - 2 * flip
    return BinaryModel(W * np.outer(sign, sign), sign * (b + W @ flip))


def cold_grid(rng):
    return BinaryModel.from_spins(0.8 * graphs.grid(14, 14), rng.normal(0, 0.03, 196))


def many_cliques(rng):
    J = 0.8 * np.kron(np.eye(12), 1 - np.eye(8))
    return BinaryModel.from_spins(J, rng.normal(0, 0.05, 96))


def families():
    """Yield each family's name, and a function from a generator to a model of it."""
    for make in (hopfield, spin_glass, narrow_deep_mode, cold_grid, many_cliques):
        yield make.__name__.replace("_", " "), make
    for name in ("mushrooms", "plants"):
        if (table := data.read(f"density/{name}.train")) is not None:
            rbm = RestrictedBoltzmannMachine(18, random_state=0).fit(table)
            yield f"18-unit RBM of {name}", lambda _, model=rbm.model_: model
    for name in ("DBN_11", "Grids_11", "Segmentation_11"):
        if (path := data.FOLDER / "uai" / f"{name}.uai").exists():
            yield name, lambda _, path=path: io.read_uai(path)


def annealing():
    """Errors in log Z, alone and over their standard errors."""
    every = []
    for name, make in families():
        errors = []
        stderrs = []
        for seed in range(N_SEEDS):
            model = make(np.random.default_rng(seed))
            found = inference.log_partition(model, method="ais", random_state=seed)
            errors.append(found.value - inference.log_partition(model).value)
            stderrs.append(found.stderr)
        scores = np.divide(errors, stderrs)
        every.extend(scores)
        error = root_mean_square(errors)
        print(f"{name}: {error:.3f}, or {root_mean_square(scores):.2f} standard errors")
    print(f"All {len(every)}: {root_mean_square(every):.2f} standard errors")


def root_mean_square(values):
    return np.sqrt(np.mean(np.square(values)))
