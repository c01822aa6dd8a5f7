"""Studies of the learners, beyond the named experiments."""

import numpy as np

from sklearn_mrf import bias_variance_study, datasets, study


def efficiency(n_datasets=30):
    """The variance of ``mcmc`` against the Cramer-Rao bound, on a 7 x 10 grid."""
    truth = datasets.make_grid_model(7, 10, 2, random_state=0)
    result = bias_variance_study(
        truth, ["exact", "mcmc", "pl"], 5000, n_datasets=n_datasets, random_state=0
    )
    print(result.summary.to_string())


def hidden():
    """How often pseudo-likelihood and BP fail with hidden units, from the truth."""
    surfaces = (
        study.pseudo_likelihood_surface(np.linspace(-10, 10, 21), random_state=s)
        for s in range(200)
    )
    share = np.mean(
        [np.abs(surface.stack().idxmax()).max() == 10 for surface in surfaces]
    )
    print(f"2 x 2 surfaces that are highest on the grid's edge: {share:.1%}")
    truth = datasets.make_checkerboard_model(3, 4, 1, random_state=0)
    result = bias_variance_study(
        truth,
        ["cd", "exact", "pl", "bp"],
        5000,
        n_datasets=20,
        n_jobs=-1,
        random_state=0,
    )
    print(result.summary[["estimator", "variance", "n_failed", "n_unconverged"]])
