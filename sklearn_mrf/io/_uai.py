"""The UAI competition's text format, for pairwise binary models and their evidence."""

from collections.abc import Mapping

import numpy as np

from .._utils.files import PathLike, replacing
from ..models import BinaryModel, BipartiteModel, check_model
from ._tokens import Tokens, quoted, spell_potential


def read_uai(path: PathLike) -> BinaryModel:
    """Read a UAI file whose variables are binary and whose factors have one or two.

    Parameters
    ----------
    path : path
        A ``MARKOV`` or ``BAYES`` file, with positive potentials.

    Returns
    -------
    BinaryModel
        Its ``offset`` holds the file's constant, so its log Z is the file's.
    """
    tokens = Tokens(path)
    n_nodes = _read_variables(tokens)
    n_factors = tokens.count("the number of factors")
    scopes = [_read_scope(tokens, factor, n_nodes) for factor in range(n_factors)]

    edges = []
    weights = []
    biases = [0.0] * n_nodes
    offset = 0.0
    for factor, scope in enumerate(scopes):
        logs = _read_table(tokens, factor, 2 ** len(scope))
        # With t the log table, t(x, y) = t00 + (t10 - t00) x + (t01 - t00) y + w x y,
        # where w = t11 - t10 - t01 + t00. The scope's last variable varies fastest.
        offset += logs[0]
        for place, variable in enumerate(reversed(scope)):
            biases[variable] += logs[2**place] - logs[0]
        if len(scope) == 2:
            edges.append(scope)
            weights.append(logs[3] - logs[2] - logs[1] + logs[0])
    tokens.finish()
    return BinaryModel.from_edges(edges, weights, biases, offset=offset)


def _read_variables(tokens: Tokens) -> int:
    """Read the kind of file and each variable's states; return how many there are."""
    kind = tokens.word("the word MARKOV")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise tokens.error(
            f"a UAI model starts with MARKOV or BAYES, not {quoted(kind)}"
        )
    n_nodes = tokens.count("the number of variables")
    for variable in range(n_nodes):
        n_states = tokens.integer("a number of states")
        if n_states != 2:
            raise tokens.error(
                f"variable {variable} has {n_states} states, and only binary ones are"
                " supported"
            )
    return n_nodes


def _read_scope(tokens: Tokens, factor: int, n_nodes: int) -> list[int]:
    """Read the variables on which a factor depends."""
    size = tokens.integer("a factor's size")
    if size > 2:
        raise tokens.error(
            f"factor {factor} has {size} variables, and only pairwise factors are"
            " supported"
        )
    scope = [tokens.integer("a factor's variable") for _ in range(size)]
    if max(scope, default=-1) >= n_nodes or len(set(scope)) < size:
        raise tokens.error(
            f"factor {factor} needs different variables from 0 to {n_nodes - 1}, not"
            f" {scope}"
        )
    return scope


def _read_table(tokens: Tokens, factor: int, n_cells: int) -> list[float]:
    """Read a factor's potentials, and return their logarithms."""
    size = tokens.integer("a table's size")
    if size != n_cells:
        raise tokens.error(f"factor {factor} needs {n_cells} potentials, not {size}")
    return [tokens.log_potential() for _ in range(size)]


def write_uai(model: BinaryModel | BipartiteModel, path: PathLike) -> None:
    """Write a model as a UAI ``MARKOV`` file, atomically. The format has no names.

    Parameters
    ----------
    model : BinaryModel or BipartiteModel
        The model. The file's log Z is the model's, ``offset`` included.
    path : path
        The file.
    """
    binary = check_model(model, "A UAI file holds a binary model")._as_binary()
    scopes, tables = _factors(binary)
    n_states = " ".join(["2"] * binary.n_nodes)
    preamble = ["MARKOV", str(binary.n_nodes), n_states, str(len(scopes))]
    with replacing(path) as file:
        file.write("\n".join([*preamble, *scopes, *tables, ""]).encode())


def _factors(model: BinaryModel) -> tuple[list[str], list[str]]:
    """Return the text of each factor's scope, and of its table."""
    if model.n_nodes == 0:
        return ["0"], [f"\n1\n{spell_potential(model.offset)}"]
    scopes = []
    tables = []
    # The format has no constant, so the nodes' factors carry equal shares of it.
    share = model.offset / model.n_nodes
    off = spell_potential(share)
    for node, bias in enumerate(model.biases.tolist()):
        scopes.append(f"1 {node}")
        tables.append(f"\n2\n{off} {spell_potential(share + bias)}")
    scopes += [f"2 {i} {j}" for i, j in model.edges.tolist()]
    tables += [f"\n4\n1 1 1 {spell_potential(w)}" for w in model.edge_weights.tolist()]
    return scopes, tables


def read_uai_evidence(path: PathLike) -> dict[int, int]:
    """Read a UAI evidence file of one case.

    Parameters
    ----------
    path : path
        A count, then pairs of variable and value. An older file starts with a 1, its
        number of cases.

    Returns
    -------
    dict
        ``{node: value}``, for the functions of :mod:`sklearn_mrf.inference`.
    """
    tokens = Tokens(path)
    evidence: dict[int, int] = {}
    # A count and its pairs are an odd number of words; the older form has one more.
    if tokens.left % 2 == 0 and tokens.integer("the number of observations") != 1:
        raise tokens.error("the file is truncated, or holds more than one case")
    for _ in range(tokens.count("the number of observations")):
        node = tokens.integer("a variable")
        value = tokens.integer("a value")
        if value > 1:
            raise tokens.error(
                f"variable {node} has the value {value}, and only binary ones are"
                " supported"
            )
        if evidence.setdefault(node, value) != value:
            raise tokens.error(f"variable {node} is observed as both 0 and 1")
    tokens.finish()
    return evidence


def write_uai_evidence(evidence: Mapping[int, int], path: PathLike) -> None:
    """Write a UAI evidence file, atomically.

    Parameters
    ----------
    evidence : dict
        ``{node: value}``, with nodes by position and values 0 or 1.
    path : path
        The file.
    """
    for node, value in evidence.items():
        if not isinstance(node, int | np.integer) or node < 0 or value not in (0, 1):
            raise ValueError(
                f"UAI evidence maps positions to 0 or 1, not {node!r} to {value!r}."
            )
    pairs = "".join(f" {node} {int(value)}" for node, value in sorted(evidence.items()))
    with replacing(path) as file:
        file.write(f"{len(evidence)}{pairs}\n".encode())
