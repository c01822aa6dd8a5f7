import gzip

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_mrf import BinaryModel, inference, io

from ..helpers import random_model

PAIR = "MARKOV\n2\n2 2\n1\n2 0 1\n\n4\n1 2\n3 4\n"


@pytest.fixture
def read(tmp_path):
    def read(text, reader=io.read_uai):
        (tmp_path / "file").write_bytes(
            text if isinstance(text, bytes) else text.encode()
        )
        return reader(tmp_path / "file")

    return read


@pytest.mark.parametrize(
    "text",
    [
        PAIR,
        gzip.compress(PAIR.encode(), mtime=0),
        PAIR.replace("\n", "\r\n"),
        PAIR.replace("\n", "\r"),
        PAIR.replace("\n", " \t "),
        PAIR.replace(" ", "\N{NO-BREAK SPACE}"),
        "\N{ZERO WIDTH NO-BREAK SPACE}# a comment\n" + PAIR.lower(),
        "MARKOV 2.0 2 +2 1e0 2 00 1 4. 1. .2E+1 +3.000 0.4D1",
        "MARKOV 2 2 2 1 2 1 0 4 1 3 2 4",
        "BAYES 2 2 2 4 2 0 1 2 1 0 1 0 0 4 1 2 1 2 4 1 1.5 1 1 2 .5 1 1 2",
    ],
)
def test_every_spelling_reads_the_same(text, read):
    model = read(text)
    assert_allclose(np.r_[model.edge_weights, model.biases], np.log([2 / 3, 3, 2]))
    assert inference.log_partition(model).value == pytest.approx(np.log(10))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "truncated"),
        (PAIR[:-2], "line 9: the file is truncated"),
        (PAIR.replace("2 2", "2 3"), "line 7: factor 0 needs 6 potentials"),
        (PAIR.replace("2 2", "2 0"), "line 3: variable 1 has no state"),
        ("MARKOV 1 99999999999 0", "99999999999 states in all"),
        ("MARKOV 2 9999 9999 1 2 0 1 99980001 1", "truncated"),
        ("MARKOV 3 2 2 2 1 3 0 1 2 8 1 1 1 1 1 1 1 1", "3 variables.*pairwise"),
        (PAIR.replace("1 2\n3 4", "0 0 0 0"), "every state.*forbids every pair"),
        ("MARKOV 1 2 2 1 0 1 0 2 0 1 2 1 0", "every state.*Node 0"),
        ("MARKOV 1 3 1 0 1 0", "every state.*constant factor"),
        (gzip.compress(PAIR.encode(), mtime=0)[:-9], "damaged gzip"),
        (PAIR.replace("3 4", "-3 4"), "negative"),
        (PAIR.replace("3 4", "nan 4"), "finite number"),
        (PAIR.replace("3 4", "3,5 4"), "decimal point"),
        (PAIR.replace("2 0 1", "2 0 2"), "from 0 to 1"),
        (PAIR.replace("2 0 1", "2 1 1"), "different variables"),
        (PAIR.replace("4\n1", "5\n1"), "needs 4 potentials"),
        (PAIR + "7", "follows the last value"),
        ("MARKOV 99999999999999 2 2", "number of variables is 99999999999999"),
        ("MARKOV 1 2 1e999999999 1", "sensible size"),
        ("a,b\n1,0", "starts with MARKOV"),
        (PAIR.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_named(text, message, read):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("scale", [1, 3000])
def test_round_trip(scale, tmp_path):
    base = random_model(0, scale=scale)
    model = BinaryModel(base.weights, base.biases, offset=-7 * scale)
    io.write_uai(model, tmp_path / "m.uai")
    found = io.read_uai(tmp_path / "m.uai")
    assert (found.edges == model.edges).all()
    for name in ("edge_weights", "biases", "offset"):
        assert_allclose(getattr(found, name), getattr(model, name), rtol=1e-11)


def test_evidence(read, tmp_path):
    for text in ("2 4 1 0 0", "1\r\n2 4 1 0 0\r\n", "2\n4 1\n0 0"):
        assert read(text, io.read_uai_evidence) == {4: 1, 0: 0}
    assert read("0", io.read_uai_evidence) == read("1\n0", io.read_uai_evidence) == {}
    for text, message in [
        ("2 4 1 0", "truncated"),
        ("2 1 0 1 1", "both"),
        ("", "truncated"),
        ("2\n1 0 1\n1 0 0", "holds 2 cases"),
        ("2\n1 3 1\n0\n", "holds 2 cases"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(text, io.read_uai_evidence)
    io.write_uai_evidence({4: True, 0: 0}, tmp_path / "e")
    assert (tmp_path / "e").read_text() == "2 0 0 4 1\n"
    io.write_uai_evidence({4: 10, 0: 2.0}, tmp_path / "e.gz")
    assert io.read_uai_evidence(tmp_path / "e.gz") == {0: 2, 4: 10}
    for value in (-1, 0.5, "a", np.nan):
        with pytest.raises(ValueError, match="numbers of levels"):
            io.write_uai_evidence({0: value}, tmp_path / "e")


def test_factors_on_one_pair_multiply_in_either_order(read):
    model = read("MARKOV 2 2 3 3 2 0 1 2 1 0 1 1 6 1 2 3 4 5 0 6 1 2 3 4 5 6 3 1 1 7")
    states = np.indices((2, 3)).reshape(2, -1).T
    assert_allclose(np.exp(model.log_potential(states)), [1, 6, 105, 8, 20, 0])
