"""Labels of any type are checked or aligned, and a key is a name or an error."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from sklearn_mrf import (
    BinaryModel,
    BipartiteModel,
    BoltzmannMachine,
    GaussianModel,
    GaussianMRF,
    HarmonicClassifier,
    MRFClassifier,
    RestrictedBoltzmannMachine,
    graphs,
    inference,
    io,
    network,
    plots,
)

from .options.tables import binary_chain

pytestmark = pytest.mark.filterwarnings("ignore:Every column has only two values")

LABELS = {
    "text": pd.Index(list("cabd")),
    "from one": pd.Index([1, 2, 3, 4]),
    "dates": pd.date_range("2020-01-01", periods=4),
    "floats": pd.Index([1.0, 2.0, 0.5, 3.0]),
    "levels": pd.MultiIndex.from_product([["x", "y"], [1, 2]]),
    "tuples": pd.Index([("a",), ("a", 1), ("b", 1, 2), ("c", 1)], tupleize_cols=False),
    "mixed": pd.Index(["a", 0, 2.5, ("b", 1)], tupleize_cols=False),
    "positions": pd.RangeIndex(4),
}
SHUFFLE = [2, 0, 3, 1]
X = binary_chain(80)[:, :4]
Y = np.arange(80) % 2
W = np.array([[0, 1, 0, 0], [1, 0, -2, 0], [0, -2, 0, 0.5], [0, 0, 0.5, 0]])
B = np.array([0.1, -0.2, 0.3, 0.4])
MACHINE = BoltzmannMachine("exact", l2=1)
FIELD = GaussianMRF("exact")
RBM = RestrictedBoltzmannMachine(1, method="cd", n_iter=1, random_state=0)


@pytest.fixture(params=LABELS.values(), ids=LABELS)
def labels(request):
    return request.param


def shuffled(values, labels):
    """Return a vector or a square matrix with labels, each axis in another order."""
    if values.ndim == 1:
        return pd.Series(values, labels).iloc[SHUFFLE]
    return pd.DataFrame(values, labels, labels).iloc[SHUFFLE[::-1], SHUFFLE]


@pytest.mark.parametrize(
    "estimator",
    [MACHINE, FIELD, RBM, MRFClassifier(FIELD, calibrate=False), HarmonicClassifier()],
    ids=lambda estimator: type(estimator).__name__,
)
def test_reordered_or_renamed_columns_are_refused(estimator, labels):
    table = pd.DataFrame(X, columns=labels)
    fit = clone(estimator).fit(table, Y)
    assert_allclose(fit.predict(table), clone(estimator).fit(X, Y).predict(X))
    with pytest.raises(ValueError, match="order"):
        fit.predict(table.iloc[:, SHUFFLE])
    with pytest.raises(ValueError, match="labels differ"):
        fit.predict(table.set_axis([5, 6, 7, 8], axis=1))


def test_shuffled_positions_are_refused_after_a_fit_to_an_array():
    with pytest.raises(ValueError, match="another order"):
        clone(FIELD).fit(X).predict(pd.DataFrame(X)[SHUFFLE])


@pytest.mark.parametrize("labels", [[0, 1, 0, 1], [0.5, np.nan, 1, 2]])
def test_labels_that_cannot_be_names_are_still_checked(labels):
    table = pd.DataFrame(X, columns=labels)
    fit = clone(FIELD).fit(table)
    assert fit.model_.names is None
    assert_allclose(fit.transform(table), X)
    with pytest.raises(ValueError, match="another order"):
        fit.transform(table.iloc[:, ::-1])


def test_labels_name_the_nodes_everywhere(labels, tmp_path):
    table = pd.DataFrame(X, columns=labels)
    pairs = [(labels[1], labels[0]), (labels[2], labels[3])]
    fit = clone(MACHINE).set_params(graph=pairs).fit(table)
    expected = [[labels[0], labels[1]], [labels[2], labels[3]]]
    intervals = network.bootstrap(fit, table, 2, verbose=0).edges
    for edges in (network.edge_table(fit), fit.summary(table), intervals):
        assert edges[["source", "target"]][:2].to_numpy().tolist() == expected
    assert list(network.centrality(fit).index) == list(labels)
    display = plots.GoodnessOfFitDisplay.from_estimator(fit, table, n_samples=20)
    assert list(display.means_.index) == list(labels)
    io.save(fit.model_, tmp_path / "model")
    assert_allclose(io.load(tmp_path / "model").biases, fit.biases_)


def test_a_labelled_graph_is_aligned(labels):
    edges = [[0, 1], [1, 2], [2, 3]]
    named = nx.Graph([(labels[i], labels[j]) for i, j in edges[::-1]])
    for graph in (shuffled(W, labels), named):
        fit = clone(FIELD).set_params(graph=graph).fit(pd.DataFrame(X, columns=labels))
        assert fit.model_.edges.tolist() == edges


def test_labelled_parameters_are_aligned(labels):
    names = list(labels)
    weights = shuffled(W, labels)
    biases = shuffled(B, labels)
    state = np.array([1.0, 1, 0, 1])
    precision = shuffled(W + 3 * np.eye(4), labels)
    for build, expected in [
        (lambda **k: BinaryModel(weights, biases[::-1], **k), BinaryModel(W, B)),
        (
            lambda **k: BinaryModel.from_spins(weights, biases[::-1], **k),
            BinaryModel.from_spins(W, B),
        ),
        (
            lambda **k: GaussianModel(precision, biases[::-1], **k),
            GaussianModel(W + 3 * np.eye(4), B),
        ),
    ]:
        assert build(names=names).log_potential(state) == expected.log_potential(state)
        own = build()
        assert own.names == tuple(labels[SHUFFLE])
        found = own.log_potential(pd.Series(state, labels))
        assert found == pytest.approx(expected.log_potential(state))
    model = BinaryModel.from_edges([(names[3], names[2])], [1], biases, names=names)
    assert model.edges.tolist() == [[2, 3]]
    assert_array_equal(model.biases, B)


def test_both_layers_are_aligned(labels):
    weights = pd.DataFrame(W[:2], ["u", "v"], labels)
    model = BipartiteModel(
        weights.iloc[:, SHUFFLE],
        shuffled(B, labels)[::-1],
        pd.Series({"v": 2, "u": 1}),
        connectivity=(weights != 0).iloc[::-1, ::-1],
        names=list(labels),
    )
    assert_array_equal(model.weights, W[:2])
    assert_array_equal(model.visible_biases, B)
    assert_array_equal(model.hidden_biases, [1, 2])


def test_labelled_options_are_aligned(labels):
    table = pd.DataFrame(X, columns=labels)
    covariance = pd.DataFrame(np.cov(X.T), labels, labels).iloc[SHUFFLE]
    fit = clone(FIELD).fit_covariance(covariance, 80, shuffled(B, labels))
    assert_allclose(fit.location_, B)

    options = {"alpha": abs(W) / 10, "var_smoothing": abs(B)}
    by_name = {key: shuffled(value, labels) for key, value in options.items()}
    expected = GaussianMRF(**options).fit(X).precision_
    assert_allclose(GaussianMRF(**by_name).fit(table).precision_, expected)

    mask = pd.DataFrame([[1, 1, 0, 0]], columns=labels).iloc[:, SHUFFLE]
    fit = clone(RBM).set_params(connectivity=mask).fit(table)
    assert fit.model_.connectivity.tolist() == [[True, True, False, False]]
    init = BipartiteModel(mask, np.zeros(4), [0])
    fit = clone(RBM).set_params(init=init).fit(table)
    assert fit.model_.connectivity.tolist() == [[True, True, False, False]]


def test_priors_are_aligned_with_the_classes():
    priors = pd.Series({"yes": 0.9, "no": 0.1})
    classifier = MRFClassifier(FIELD, priors=priors, calibrate=False)
    assert classifier.fit(X, np.where(Y, "yes", "no")).class_prior_.tolist() == [
        0.1,
        0.9,
    ]


def test_affinities_are_aligned_with_their_rows():
    labels = LABELS["text"]
    frame = pd.DataFrame(abs(W), labels, labels).iloc[:, SHUFFLE]
    fit = HarmonicClassifier("precomputed").fit(frame, [0, -1, -1, 1])
    assert_array_equal(fit.graph_.toarray(), abs(W))
    bare = clone(fit).fit(abs(W), [0, -1, -1, 1])
    assert_allclose(fit.predict_proba(frame), bare.predict_proba(abs(W)))


def test_displays_align_frames():
    labels = LABELS["text"]
    display = plots.WeightMatrixDisplay(shuffled(W, labels), list(labels))
    assert_array_equal(display.weights, W)
    table = pd.DataFrame(X, columns=labels)
    assert_array_equal(
        plots.GoodnessOfFitDisplay(table, table.iloc[:, ::-1]).samples, X
    )
    layout = pd.DataFrame(W[:, :2], labels).iloc[SHUFFLE]
    model = BinaryModel(W, B, names=labels)
    drawn = plots.NetworkDisplay.from_estimator(model, layout=layout)
    assert_array_equal(list(drawn.layout_.values()), W[:, :2])


def test_polars_frames_are_aligned():
    names = list("abcd")
    frame = pl.DataFrame(
        W[SHUFFLE][:, SHUFFLE], [names[k] for k in SHUFFLE], orient="row"
    )
    model = BinaryModel(frame, B, names=names)
    assert_array_equal(model.weights.toarray(), W)
    assert_array_equal(graphs.as_graph(frame, names=names).toarray(), W != 0)
    states = pl.DataFrame(X, names, orient="row").select(names[::-1])
    assert_allclose(model.log_potential(states), model.log_potential(X))


@pytest.mark.parametrize("names", [[1, 2, 3, 4], [1.0, 2.0, 3.0, 4.0], list("1234")])
def test_a_key_that_could_be_either_is_a_name(names):
    model = BinaryModel(W, B, names=names)
    assert inference.marginals(model, {names[0]: 1}).nodes[0] == 1
    for by_position in (
        lambda: model.condition({0: 1}),
        lambda: model.condition(pd.Series([1, 0, 0, 1])),
        lambda: model.log_potential(pd.Series([1, 0, 0, 1])),
        lambda: BinaryModel(W, pd.Series(B), names=names),
        lambda: BinaryModel.from_edges([(1, 2)], [1], B, names=[1, 2, 3, 4]),
        lambda: graphs.edge_list([(0, 1)], names=names),
        lambda: graphs.edge_list(nx.path_graph(4), names=names),
    ):
        with pytest.raises(ValueError, match=r"position|Only in the graph: 0"):
            by_position()
    copy = BinaryModel.from_edges(model.edges, model.edge_weights, B, names=names)
    assert_array_equal(copy.edges, model.edges)


def test_labels_that_are_not_the_names_are_refused():
    biases = pd.Series(B, list("abcx"))
    with pytest.raises(ValueError, match=r"Missing: 'd'\. Unknown: 'x'"):
        BinaryModel(W, biases, names=list("abcd"))
    covariance = pd.DataFrame(np.cov(X.T), columns=list("abcd"))
    with pytest.raises(ValueError, match="labels of location"):
        clone(FIELD).fit_covariance(covariance, 80, biases)


def test_a_sorted_series_without_labels_keeps_its_positions():
    model = BinaryModel(W, pd.Series(B).sort_values())
    assert model.names is None
    assert_array_equal(model.biases, B)


def test_a_mask_hides_evidence_and_labels_and_is_no_parameter():
    model = BinaryModel(W, B, names=list("abcd"))
    evidence = np.ma.array([1, 1, 0, 0], mask=[0, 1, 1, 0])
    assert model.condition(evidence).names == ("b", "c")
    with pytest.raises(ValueError, match="NaN"):
        BinaryModel(W, evidence)
    with pytest.raises(ValueError, match="NaN"):
        graphs.as_graph(np.ma.masked_less(W, 0))
    y = np.ma.array([0, 1, 1, 1], mask=[0, 1, 1, 0])
    rows = [[0], [1], [10], [11]]
    assert HarmonicClassifier(n_neighbors=1).fit(rows, y).transduction_[1] == 0
    with pytest.raises(ValueError, match="masked labels"):
        MRFClassifier(FIELD).fit(rows, y)
