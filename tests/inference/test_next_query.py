import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_mrf import BinaryModel, graphs, inference
from sklearn_mrf.inference._binary._harmonic import binary_field

from ..helpers import brute_marginals, random_model


def expected_risks(solve, evidence):
    """Solve afresh for each answer to each query."""
    means, risks = solve(evidence), np.full(len(evidence), np.inf)
    for k in np.flatnonzero(np.isnan(evidence)):
        after = [
            solve(np.where(np.arange(len(means)) == k, y, evidence)) for y in (0, 1)
        ]
        risks[k] = np.minimum(after, 1 - np.array(after)).sum(axis=1) @ [
            1 - means[k],
            means[k],
        ]
    return risks, np.minimum(means, 1 - means).sum()


@pytest.mark.parametrize("seed", range(5))
def test_risks_equal_fresh_solves(seed):
    model, evidence = (
        random_model(seed, 12, 0.2, 3, attractive=True),
        np.r_[0, 1, np.full(10, np.nan)],
    )
    risks, now = expected_risks(
        lambda e: inference.marginals(model, e, method="harmonic").nodes, evidence
    )
    assert_allclose(
        binary_field(model, evidence).risk_changes(), risks - now, atol=1e-10
    )
    assert (
        risks[inference.next_query(model, evidence, method="harmonic")]
        <= risks.min() + 1e-10
    )
    risks, _ = expected_risks(lambda e: brute_marginals(model, e)[0], evidence)
    assert (
        risks[inference.next_query(model, evidence, n_samples=50_000, random_state=0)]
        <= risks.min() + 0.02
    )


def test_active_queries_beat_random_ones():
    model = BinaryModel.from_spins(0.5 * graphs.grid(10, 10), np.zeros(100))
    errors = {"active": [], "random": []}
    for seed in range(10):
        rng = np.random.default_rng(seed)
        slope = rng.uniform(-1, 1)
        row, column = np.indices((10, 10)).reshape(2, -1) - 4.5
        truth = column + slope * row > rng.uniform(-1, 1)
        start = {int(rng.choice(np.flatnonzero(truth == y))): y for y in (0, 1)}
        for way, found in errors.items():
            evidence = dict(start)
            for _ in range(12):
                others = [k for k in range(100) if k not in evidence]
                k = (
                    inference.next_query(model, evidence, method="harmonic")
                    if way == "active"
                    else int(rng.choice(others))
                )
                evidence[k] = truth[k]
            guess = inference.marginals(model, evidence, method="harmonic").nodes > 0.5
            found.append((guess != truth).mean())
    assert np.mean(errors["active"]) < 0.7 * np.mean(errors["random"])


def test_nothing_left_to_query():
    with pytest.raises(ValueError, match="Every node is observed"):
        inference.next_query(random_model(0, 2), [0, 1])
