"""The sizes of edges between discrete columns, up to copies."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from scipy.optimize import brentq
from scipy.stats import chi2_contingency

from sklearn_mrf import MixedModel, MixedMRF, network


def phi(counts):
    """Return the root of the summed squares of the canonical correlations."""
    return np.sqrt(chi2_contingency(counts, correction=False)[0] / np.sum(counts))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("counts", "ordered"),
    [
        ([[485, 15], [15, 485]], False),
        ([[500, 0], [0, 500]], False),
        ([[900, 40], [30, 30]], False),
        ([[600, 2], [60, 338]], False),
        ([[300, 20], [20, 300], [100, 60]], False),
        ([[300, 10, 20], [15, 200, 10], [10, 30, 400]], False),
        ([[300, 40, 1], [40, 300, 40], [1, 40, 300]], True),
    ],
)
def test_two_columns_have_their_correlation(counts, ordered):
    cells = np.repeat(np.arange(np.size(counts)), np.ravel(counts))
    codes = np.unravel_index(cells, np.shape(counts))
    table = pd.DataFrame(
        dict(enumerate(pd.Categorical(c, ordered=ordered) for c in codes))
    )
    expected = np.corrcoef(codes)[0, 1] if ordered else phi(counts)
    field = MixedMRF().fit(table)
    [pair] = field.summary(table).itertuples()
    assert_allclose([field.weights_[0, 1], pair.estimate], expected, atol=0.02)
    assert pair.low < expected <= pair.high + 1e-12
    assert pair.high <= np.sqrt(min(np.shape(counts)) - 1)
    assert pair.high - pair.low < 0.25


def test_a_bare_pair_has_its_canonical_correlations():
    rng = np.random.default_rng(0)
    for shape in (2, 2), (2, 5), (4, 3), (6, 6):
        logs = 3 * rng.normal(size=shape)
        model = MixedModel.from_tables([np.zeros(k) for k in shape], {(0, 1): logs})
        [size] = network.edge_table(model).weight
        assert abs(size) == pytest.approx(phi(np.exp(logs)), rel=1e-4)


@pytest.mark.parametrize("coupling", [0.1, 0.5, 1, 2, 4])
def test_a_chain_has_its_partial_correlations(coupling):
    table = coupling * np.array([[1, -1], [-1, 1]])
    model = MixedModel.from_tables([[0, 0]] * 4, {(i, i + 1): table for i in range(3)})
    r = np.tanh(coupling)
    end, middle = r / np.sqrt(1 + r**2), r / (1 + r**2)
    assert_allclose(network.edge_table(model).weight, [end, middle, end], rtol=1e-6)


@pytest.mark.parametrize("coupling", [8, 12, 30, 500])
def test_bare_copies_have_the_size_one(coupling):
    model = MixedModel.from_tables([[0, 1], [0, 0]], {(0, 1): 2 * coupling * np.eye(2)})
    assert_allclose(network.edge_table(model).weight, 1, atol=1e-3)


def test_summary_has_the_weight_of_a_pair_that_shares_a_measurement():
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], (2, 40_000))
    signs[1] = signs[0] * rng.choice([-1, 1], signs.shape[1], p=[0.07, 0.93])
    table = pd.DataFrame(signs.T > 0)
    table[2] = 0.7 * signs.sum(axis=0) + rng.normal(size=len(table))
    field = MixedMRF().fit(table)
    weights = field.weights_[np.triu_indices(3, 1)]
    assert_allclose(field.summary(table).estimate, weights, atol=0.01)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_flips", [(1, 1, 1), (1, 3, 3), (2, 5, 2), (8, 9, 1)])
def test_a_link_that_rests_on_a_few_rows_has_a_wide_interval(n_flips):
    columns = [np.arange(1000) % 2 == 0]
    for rows in np.split(np.arange(sum(n_flips)), np.cumsum(n_flips)[:-1]):
        columns.append(columns[-1].copy())
        columns[-1][rows] ^= True
    table = pd.DataFrame(dict(enumerate(columns)))
    middle = MixedMRF().fit(table).summary(table).iloc[3]
    precision = np.linalg.inv(np.cov(columns))
    expected = -precision[1, 2] / np.sqrt(precision[1, 1] * precision[2, 2])
    assert middle.low < expected < middle.high


def binary_table(counts):
    """Return the rows with these counts of some patterns, and of their opposites."""
    rows = np.repeat([list(map(int, row)) for row in counts], list(counts.values()), 0)
    return pd.DataFrame(rows == np.arange(len(rows))[:, None] % 2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "counts",
    [
        {"0000": 985, "0111": 7, "0011": 3, "0001": 4, "0100": 1},
        {"0000": 953, "0111": 11, "0011": 14, "0001": 19, "0100": 3},
        {"0000": 174, "0111": 10, "0011": 7, "0001": 8, "0100": 1},
    ],
)
def test_a_row_that_breaks_two_links_of_a_chain_leaves_them_covered(counts):
    table = binary_table(counts)
    first = MixedMRF().fit(table).summary(table).iloc[0]
    precision = np.linalg.inv(table.cov())
    expected = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    assert first.low < expected < first.high


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("n", "couplings"),
    [(300, (1, 1, 0.3)), (1000, (1.5, 1.5, 0.5)), (500, (1, 0.8, -0.4))],
)
def test_a_strong_link_with_a_weak_second_path_is_covered(n, couplings):
    tables = np.multiply.outer(couplings, [[1, -1], [-1, 1]])
    edges = dict(zip([(0, 1), (0, 2), (1, 2)], tables, strict=True))
    model = MixedModel.from_tables([[0, 0]] * 3, edges)
    true = network.edge_table(model).sort_values(["source", "target"]).weight.to_numpy()
    # The expected counts, which leave an interval no excuse.
    spins = np.array([[1, 1, 1], [1, 1, -1], [1, -1, 1], [1, -1, -1]])
    odds = np.exp(spins[:, [0, 0, 1]] * spins[:, [1, 2, 2]] @ couplings)
    counts = np.rint(n * odds / odds.sum()).astype(int)
    table = binary_table(dict(zip(["000", "001", "010", "011"], counts, strict=True)))
    found = MixedMRF().fit(table).summary(table)
    assert ((found["low"] < true) & (true < found["high"])).all()
    assert ((found["low"] * found["high"] > 0) == (found["p_value"] < 0.05)).all()


def partial_correlation(table, first, second):
    """Return the size of two columns' partial canonical correlations."""
    f, g, given = (
        pd.get_dummies(part, drop_first=True).to_numpy(float)
        for part in (
            table[[first]],
            table[[second]],
            table.drop(columns=[first, second]),
        )
    )
    given = np.column_stack([given, np.ones(len(table))])
    f, g = (linalg.orth(y - given @ np.linalg.lstsq(given, y)[0]) for y in (f, g))
    return np.linalg.norm(f.T @ g)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("couplings", [(1.5, 1.5, 0.5), (1.5, 1.5, -0.5), (1, 1, 1)])
def test_a_strong_link_in_a_triangle_has_its_partial_correlation(couplings):
    tables = np.multiply.outer(couplings, [[1, -1], [-1, 1]])
    edges = dict(zip([(0, 1), (0, 2), (1, 2)], tables, strict=True))
    model = MixedModel.from_tables([[0, 0]] * 3, edges)
    true = network.edge_table(model).set_index(["source", "target"]).weight[0, 1]
    spins = np.array([[1, 1, 1], [1, 1, -1], [1, -1, 1], [1, -1, -1]])
    odds = np.exp(spins[:, [0, 0, 1]] * spins[:, [1, 2, 2]] @ couplings)
    precision = np.linalg.inv((spins.T * odds) @ spins)
    expected = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    assert true == pytest.approx(expected, rel=1e-6)

    counts = np.rint(2000 * odds / odds.sum()).astype(int)
    table = binary_table(dict(zip(["000", "001", "010", "011"], counts, strict=True)))
    field = MixedMRF().fit(table)
    found = field.summary(table).iloc[0]
    assert_allclose([field.weights_[0, 1], found.estimate], expected, atol=0.01)
    assert found.low < expected < found.high < found.low + 0.25


def test_a_size_rises_steadily_from_zero_with_its_coupling():
    sizes = []
    for coupling in np.linspace(0.02, 1, 15):
        tables = np.multiply.outer([coupling, 0.5, 0.5], [[1, -1], [-1, 1]])
        edges = dict(zip([(0, 1), (0, 2), (1, 2)], tables, strict=True))
        model = MixedModel.from_tables([[0, 1], [0, -1], [0, 0]], edges)
        sizes.append(
            network.edge_table(model).set_index(["source", "target"]).weight[0, 1]
        )
    # No correlation of two spins changes faster than their coupling, and the passage to
    # the partial correlation may add as much again.
    assert 0 < sizes[0] < 0.02
    assert ((np.diff(sizes) > 0) & (np.diff(sizes) < 2 * 0.07)).all()


def animals(n, rng):
    """Return a species and a sex, and measurements that nearly tell the species."""
    species, sex = rng.integers([3, 2], size=(n, 2)).T
    means = np.array([[0, 0], [4.5, 0], [4, -4]])
    table = pd.DataFrame(means[species] + 1.5 * sex[:, None] + rng.normal(size=(n, 2)))
    return table.assign(species=pd.Categorical(species), sex=sex > 0)


@pytest.mark.filterwarnings("ignore")
def test_a_nearly_separated_pair_has_the_error_of_the_bootstrap():
    rng = np.random.default_rng(0)
    table = animals(1000, rng)
    field = MixedMRF().fit(table)
    found = field.summary(table).iloc[-1]
    expected = partial_correlation(table, "species", "sex")
    assert_allclose([field.weights_[2, 3], found.estimate], expected, atol=0.01)
    resampled = [
        partial_correlation(
            table.sample(frac=1, replace=True, random_state=rng), "species", "sex"
        )
        for _ in range(100)
    ]
    # So many resamples fix their spread to 7%.
    assert found.std_error == pytest.approx(np.std(resampled), rel=0.21)


@pytest.mark.filterwarnings("ignore")
def test_empty_cells_do_not_hide_the_link_of_a_nearly_separated_column():
    rng = np.random.default_rng(0)
    table = animals(300, rng).drop(columns="sex")
    # Two of the species keep to one island each.
    homes = np.choose(table["species"].to_numpy(), [rng.integers(3, size=300), 1, 2])
    table["island"] = pd.Categorical(homes)
    found = MixedMRF().fit(table).summary(table).iloc[-1]
    assert found.p_value < 0.01
    assert 0 < found.low < partial_correlation(table, "species", "island") < found.high


@pytest.mark.filterwarnings("ignore")
def test_a_table_half_of_whose_cells_are_empty_is_clear_but_no_clearer_than_pearsons():
    counts = np.array([[10, 10, 10, 10], [0, 12, 0, 0], [0, 0, 12, 0]])
    codes = np.unravel_index(
        np.arange(counts.size).repeat(counts.ravel()), counts.shape
    )
    table = pd.DataFrame(dict(enumerate(map(pd.Categorical, codes))))
    [pair] = MixedMRF().fit(table).summary(table).itertuples()
    assert chi2_contingency(counts).pvalue < pair.p_value < 0.001


def test_a_weak_link_beside_a_strong_neighbour_has_the_weight_of_the_formula():
    couplings = np.array([[0, -1.0, 2.5], [-1, 0, 2.5], [2.5, 2.5, 0]])
    states = np.indices((2, 2, 2)).reshape(3, -1).T * 1.0
    odds = np.exp(states @ [-3, -3, -2] + (states @ couplings * states).sum(axis=1) / 2)
    shares = odds / odds.sum()
    C = np.cov(states.T, aweights=shares, bias=True)
    explained = (C @ couplings).diagonal() ** 2 / (couplings @ C @ couplings).diagonal()
    left = C.diagonal() - explained
    # The pair alone, with the same odds ratio and shares. Both shares are p.
    p = shares @ states[:, 0]
    both = brentq(lambda t: t * (1 - 2 * p + t) * np.e - (p - t) ** 2, 0, p)
    r = (both - p**2) / C[0, 0]
    expected = r * min(left[0] / (C[0, 0] * (1 - r**2)), 1)

    counts = (1e6 * shares).round()
    fit = MixedMRF().fit(states, sample_weight=counts)
    assert fit.weights_[0, 1] == pytest.approx(expected, abs=1e-3)
    estimate = fit.summary(states, counts)["estimate"][0]
    assert estimate == pytest.approx(expected, abs=1e-3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_levels", [2, 3])
def test_a_column_does_not_get_the_credit_for_the_links_of_its_twin(n_levels):
    rng = np.random.default_rng(0)
    answer = np.arange(200) % n_levels
    later = np.where(np.arange(200) < 20, rng.permutation(answer), answer)
    table = pd.DataFrame({"twin": answer, "answer": answer, "later": later})
    table = table.astype("category").assign(size=answer + rng.normal(size=200))
    table["mass"] = table["size"] + rng.normal(size=200)
    found = MixedMRF().fit(table).summary(table)
    of_twins = found["source"].isin(["twin", "answer"])
    assert found[of_twins].iloc[:, 2:].isna().all(axis=None)
    rest = table.drop(columns="twin")
    expected = MixedMRF().fit(rest).summary(rest).query("source != 'answer'")
    assert_allclose(found[~of_twins].iloc[:, 2:], expected.iloc[:, 2:])


@pytest.mark.filterwarnings("ignore")
def test_a_column_that_is_there_as_a_code_and_as_a_label_keeps_its_pairs():
    rng = np.random.default_rng(0)
    code = rng.integers(2, size=200)
    table = pd.DataFrame({"code": code, "size": code + rng.normal(size=200)})
    expected = MixedMRF().fit(table).summary(table)
    table["label"] = np.where(code, "yes", "no")
    found = MixedMRF().fit(table).summary(table).dropna()
    assert_allclose(found.iloc[:, 2:], expected.iloc[:, 2:])
