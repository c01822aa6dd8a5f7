"""Small mixed tables whose networks are known."""

import numpy as np
import pandas as pd

PAIN = ["none", "mild", "severe"]
#: The true edges of `clinic`.
EDGES = {("site", "dose"), ("dose", "score"), ("score", "pain"), ("site", "smokes")}


def clinic(n=400, seed=0, *, link=0.8, shift=0.0):
    """Return a tree of a nominal, two continuous, an ordinal and a binary column.

    ``link`` is the slope of score on dose, and ``shift`` moves only the margins.
    """
    rng = np.random.default_rng(seed)
    shares = np.exp([shift, 0, -shift])
    site = rng.choice(3, n, p=shares / shares.sum())
    dose = 1.5 * (site == 1) + rng.standard_normal(n)
    score = link * dose + rng.standard_normal(n)
    pain = np.digitize(score + rng.logistic(size=n), [-0.5, 1.5])
    smokes = rng.random(n) < np.where(site == 2, 0.75, 0.25)
    return pd.DataFrame(
        {
            "site": np.array(["east", "north", "west"])[site],
            "dose": (1 + shift) * dose + 3 * shift,
            "score": score,
            "pain": pd.Categorical.from_codes(pain, PAIN, ordered=True),
            "smokes": np.where(smokes, "yes", "no"),
        }
    )


def blanked(X, share=0.1, seed=0):
    return X.mask(np.random.default_rng(seed).random(X.shape) < share)


def edges_of(fit):
    names = fit.feature_names_in_
    return {(names[i], names[j]) for i, j in np.argwhere(np.triu(fit.adjacency_))}
