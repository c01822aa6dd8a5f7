import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_mrf import MixedModel, MixedMRF, bias_variance_study, datasets, study
from sklearn_mrf.study._cramer_rao import cramer_rao
from sklearn_mrf.study._fingerprint import fingerprint
from sklearn_mrf.study._truth import Population

KINDS = ["nominal", "continuous", "ordinal"]
TRUTH = datasets.make_mixed_model([(0, 1), (1, 2)], KINDS, n_levels=3, random_state=0)


class Given:
    def __init__(self, model):
        self.model_ = model

    def fit(self, X):
        return self


def labelled(shift=0.0, colours=("red", "NA", "=blue"), order=(0, 1, 2)):
    """Return one distribution, in a gauge that depends on ``shift``."""
    rows = shift * np.array([1, 5, -2])
    order = list(order)
    return MixedModel.from_tables(
        {
            "colour": np.array([0, 1, 0.5])[order] - rows,
            "size": 0.3 - shift,
            "sold": [shift, 0.2],
        },
        {
            ("colour", "size"): np.array([0.4, 0, -0.4])[order] + shift,
            ("sold", "colour"): np.eye(2, 3)[:, order]
            + rows
            - [[shift], [0]]
            + 3 * shift,
        },
        precisions={"size": 2},
        categories={"colour": [colours[k] for k in order], "sold": [True, False]},
    )


def test_another_gauge_has_no_error_and_the_tables_round_trip(tmp_path):
    entrants = {
        "same": Given(labelled(1.5, order=[2, 0, 1])),
        "relabelled": Given(labelled(colours=["NA", "red", "green"])),
        "fit": MixedMRF("pl", categories={"colour": ["NA", "=blue", "red"]}),
    }
    with pytest.warns(UserWarning, match="'relabelled'.*Node 'colour' is discrete"):
        result = bias_variance_study(labelled(), entrants, 300, n_datasets=2)
    assert result.summary["n_failed"].tolist() == [0, 2, 0]
    assert result.summary["mse"][0] < 1e-28
    table = result.parameters.query("estimator == 'same'")
    truth = table.set_index(["source", "target", "source_level", "target_level"]).truth
    assert truth["colour", "size", "=blue", "value"] == pytest.approx(-0.4)
    assert truth["size", "size", "value", "value"] == 2
    result.save(tmp_path)
    loaded = study.StudyResult.load(tmp_path).parameters
    pd.testing.assert_frame_equal(loaded, result.parameters)


def test_a_named_learner_attains_the_bound():
    result = bias_variance_study(TRUTH, ["pl"], 1000, n_datasets=25, random_state=0)
    [row] = result.summary.itertuples()
    assert row.variance / row.cramer_rao == pytest.approx(1, abs=0.3)
    assert row.bias < 0.4 * np.sqrt(row.variance)


def test_the_bound_of_a_saturated_table():
    # Each parameter is a contrast c of the log counts, with variance sum(c^2 / p).
    table = np.array([[0.3, -0.5], [0, 0.4], [1, 0]])
    truth = MixedModel.from_tables([[0] * 3, [0] * 2], {(0, 1): table})
    chances = np.exp(table.ravel()) / np.exp(table).sum()
    centre = [np.eye(k) - 1 / k for k in (3, 2)]
    mean = [np.full((1, k), 1 / k) for k in (3, 2)]
    parts = list(itertools.product(*zip(centre, mean, strict=True)))[:3]
    contrasts = np.vstack([np.kron(*part) for part in parts])
    expected = (contrasts**2 / chances).sum(axis=1).mean()
    assert_allclose(cramer_rao(truth, "exact"), expected, rtol=0.03)


def test_data_declare_their_levels_and_can_be_redrawn():
    rng = np.random.default_rng(0)
    X = Population(TRUTH, "exact", 1, False).draw(rng).X
    assert X[2].cat.ordered and not X[0].cat.ordered
    assert list(X[0].cat.categories) == [0, 1, 2]
    X, n_redrawn = Population(labelled(), "exact", 7, True).draw(rng)
    assert n_redrawn > 0
    assert pd.crosstab(X["colour"], X["sold"], dropna=False).to_numpy().all()


def test_the_cache_sees_tables_kinds_and_labels():
    nominal = TRUTH._replace(kinds=("nominal", "continuous", "nominal"))
    models = [labelled(), labelled(1), labelled(colours=list("abc")), TRUTH, nominal]
    assert len(set(map(fingerprint, models))) == len(models)
    used = labelled()
    used.couplings(0, 1)
    assert fingerprint(used) == fingerprint(labelled())


def test_a_truth_with_forbidden_states_is_refused():
    truth = MixedModel.from_tables([[0, 0, -np.inf], [0, 0]], {})
    with pytest.raises(ValueError, match="infinite parameters"):
        bias_variance_study(truth, ["pl"], 100)
