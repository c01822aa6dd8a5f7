"""The UAI competition's text format, for pairwise discrete models and evidence."""

import math
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from numbers import Real
from typing import NamedTuple

import numpy as np

from .._utils.edges import edge_keys
from .._utils.files import PathLike
from .._utils.types import Floats, Ints
from ..models import BinaryModel, MixedModel, Model, check_model, runs, starts_of
from ._tokens import Tokens, fits_a_float, quoted, spell_potential, write_text

# A variable's states take memory even if no table in the file lists them.
_MOST_STATES = 10**7
# Weights and biases are differences from a table's first cells, so that a log potential
# of this size there would leave the other cells fewer than nine decimals.
_LARGEST_REFERENCE = 1e6

# It pads the scope of a factor with fewer than two variables.
_NO_VARIABLE = -1


class _Factors(NamedTuple):
    """A file's factors, with all their tables in a row."""

    #: Two variables a factor, padded in front. The last varies fastest in its table.
    scopes: Ints
    #: Their numbers of states, with 1 for the padding.
    shapes: Ints
    logs: Floats

    def over(self, n_variables: int) -> "_Factors":
        """Return the factors that have so many variables."""
        kept = (self.scopes != _NO_VARIABLE).sum(axis=1) == n_variables
        cells = kept.repeat(self.shapes.prod(axis=1))
        return _Factors(self.scopes[kept], self.shapes[kept], self.logs[cells])


def read_uai(path: PathLike) -> BinaryModel | MixedModel:
    """Read a UAI file whose factors have at most two variables.

    Parameters
    ----------
    path : path
        A ``MARKOV`` file, or a ``BAYES`` file with at most one parent a variable. It
        may be compressed by gzip. A potential of zero forbids its state.

    Returns
    -------
    BinaryModel or MixedModel
        A BinaryModel if that can hold the file: every variable has two states, and no
        potential is zero. Either way, the model's log Z is the file's.
    """
    tokens = Tokens(path)
    n_states = _read_variables(tokens)
    n_factors = tokens.count("the number of factors")
    listed = [_read_scope(tokens, k, len(n_states)) for k in range(n_factors)]
    scopes = np.array(listed, dtype=np.int64).reshape(-1, 2)
    shapes = np.array([*n_states, 1])[scopes]
    factors = _Factors(scopes, shapes, _read_tables(tokens, shapes.prod(axis=1)))
    tokens.finish()
    if set(n_states) <= {2} and _fit_weights(factors):
        return _binary_model(len(n_states), factors)
    try:
        return _mixed_model(np.array(n_states, dtype=np.int64), factors)
    except ValueError as error:
        raise ValueError(
            f"{path} gives every state a potential of 0. {error}"
        ) from None


def _fit_weights(factors: _Factors) -> bool:
    """Return whether weights and biases can stand for binary factors."""
    references = np.delete(factors.logs, factors.shapes.prod(axis=1).cumsum() - 1)
    is_moderate = np.abs(references) <= _LARGEST_REFERENCE
    return bool(is_moderate.all() and np.isfinite(factors.logs).all())


def _binary_model(n_nodes: int, factors: _Factors) -> BinaryModel:
    constants, singles, pairs = map(factors.over, range(3))
    t0, t1 = singles.logs.reshape(-1, 2).T
    # With t the log table, t(x, y) = t00 + (t10 - t00) x + (t01 - t00) y + w x y,
    # where w = t11 - t10 - t01 + t00.
    t00, t01, t10, t11 = pairs.logs.reshape(-1, 4).T
    nodes = np.concatenate([singles.scopes[:, 1], *pairs.scopes.T])
    pulls = np.concatenate([t1 - t0, t10 - t00, t01 - t00])
    return BinaryModel.from_edges(
        pairs.scopes,
        t11 - t10 - t01 + t00,
        np.bincount(nodes, pulls, n_nodes),
        offset=constants.logs.sum() + t0.sum() + t00.sum(),
    )


def _mixed_model(n_states: Ints, factors: _Factors) -> MixedModel:
    """Return the model in which the factors on the same variables multiply."""
    constants, singles, pairs = map(factors.over, range(3))
    if -math.inf in constants.logs:
        raise ValueError("A constant factor is zero.")
    nodes = singles.scopes[:, 1]
    levels = runs(starts_of(n_states)[nodes], n_states[nodes])
    own = np.bincount(levels, singles.logs, n_states.sum())
    edges, tables = _merged(pairs, len(n_states))
    return MixedModel(n_states, own, edges, tables, offset=constants.logs.sum())


def _merged(pairs: _Factors, n_nodes: int) -> tuple[Ints, Floats]:
    """Return the distinct edges, lower node first, and their summed tables in a row."""
    ends = np.sort(pairs.scopes, axis=1)
    _, firsts, edge_of = np.unique(
        edge_keys(ends, n_nodes), return_index=True, return_inverse=True
    )
    sizes = pairs.shapes.prod(axis=1)
    factor = np.arange(len(sizes)).repeat(sizes)
    cells = runs(np.zeros_like(sizes), sizes)
    n_rows, n_columns = pairs.shapes[factor].T
    turned = cells % n_columns * n_rows + cells // n_columns
    cells = np.where((pairs.scopes[:, 0] == ends[:, 0])[factor], cells, turned)
    starts = starts_of(sizes[firsts])
    return ends[firsts], np.bincount(starts[edge_of[factor]] + cells, pairs.logs)


def _read_variables(tokens: Tokens) -> list[int]:
    """Read the kind of file, and return each variable's number of states."""
    kind = tokens.word("the word MARKOV")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise tokens.error(
            f"a UAI model starts with MARKOV or BAYES, not {quoted(kind)}"
        )
    n_states = []
    for variable in range(tokens.count("the number of variables")):
        n_states.append(tokens.integer("a number of states"))
        if not n_states[-1]:
            raise tokens.error(f"variable {variable} has no state")
    if sum(n_states) > _MOST_STATES + tokens.left:
        raise tokens.error(
            f"the variables have {sum(n_states)} states in all, far more than the file"
            " has potentials"
        )
    return n_states


def _read_scope(tokens: Tokens, factor: int, n_nodes: int) -> list[int]:
    """Read the variables on which a factor depends, and pad them to two."""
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
    return [_NO_VARIABLE] * (2 - size) + scope


def _read_tables(tokens: Tokens, sizes: Ints) -> Floats:
    """Read every factor's size and potentials, and return the latter's logarithms."""
    end_of_file = tokens.place + tokens.left
    # Sizes that the file cannot hold are cut short, lest their sum overflow.
    heads = tokens.place + starts_of(1 + sizes.clip(max=tokens.left))
    for factor in np.flatnonzero(tokens.plain_values(heads[:-1]) != sizes):
        tokens.go_to(int(heads[factor]))
        if (size := tokens.integer("a table's size")) != sizes[factor]:
            raise tokens.error(
                f"factor {factor} needs {sizes[factor]} potentials, not {size}"
            )
    if heads[-1] > end_of_file:
        tokens.go_to(end_of_file)
        raise tokens.error("the file is truncated; a potential is missing")
    logs = tokens.log_potentials(runs(heads[:-1] + 1, sizes))
    tokens.go_to(int(heads[-1]))
    return logs


def write_uai(model: Model, path: PathLike) -> None:
    """Write a model as a UAI ``MARKOV`` file, atomically. The format has no labels.

    Parameters
    ----------
    model : BinaryModel, BipartiteModel, or MixedModel without continuous nodes
        The model. The file's log Z is the model's, ``offset`` included.
    path : path
        The file. It is compressed if its name ends in ``.gz``.
    """
    discrete = check_model(model, "A UAI file holds a discrete model")._as_discrete()
    scopes, tables = _factors(discrete)
    n_states = " ".join(map(str, discrete.n_levels.tolist()))
    preamble = ["MARKOV", str(discrete.n_nodes), n_states, str(len(scopes))]
    write_text("\n".join([*preamble, *scopes, *tables, ""]), path)


def _factors(model: MixedModel) -> tuple[list[str], list[str]]:
    """Return the text of each factor's scope, and of its table."""
    scopes = []
    tables = []
    # Not every program reads a factor without variables, so the nodes' factors carry
    # equal shares of the constant, unless those would drown their own terms.
    share = model.offset / max(model.n_nodes, 1)
    if model.n_nodes == 0 or not fits_a_float(share):
        scopes.append("0")
        tables.append(_table_text([model.offset]))
        share = 0.0
    own = (model.own + share).tolist()
    for node, (start, end) in enumerate(pairwise(model.own_starts.tolist())):
        scopes.append(f"1 {node}")
        tables.append(_table_text(own[start:end]))

    @cache
    def edge_text(start: int, size: int) -> str:
        return _table_text(model.tables[start : start + size].tolist())

    scopes += [f"2 {i} {j}" for i, j in model.edges.tolist()]
    sizes = model.n_levels[model.edges].prod(axis=1)
    tables += map(edge_text, model.table_starts.tolist(), sizes.tolist())
    return scopes, tables


def _table_text(logs: list[float]) -> str:
    return f"\n{len(logs)}\n{' '.join(map(spell_potential, logs))}"


def _n_cases(lines: list[list[str]]) -> int:
    """Return the number of cases, if a line with it is followed by one for each.

    As a mere stream of words, several cases can pass for one, with other values.
    """
    cases = lines[1:]
    is_counted = lines[:1] == [[str(len(cases))]]
    are_cases = all(words[0] == f"{(len(words) - 1) / 2:g}" for words in cases)
    return len(cases) if is_counted and are_cases else 1


def read_uai_evidence(path: PathLike) -> dict[int, int]:
    """Read a UAI evidence file of one case.

    Parameters
    ----------
    path : path
        A count, then pairs of variable and value. An older file starts with a 1, its
        number of cases. A file of several cases is refused.

    Returns
    -------
    dict
        ``{node: value}``, for the functions of :mod:`sklearn_mrf.inference`.
    """
    tokens = Tokens(path)
    if (n_cases := _n_cases(tokens.lines())) > 1:
        raise ValueError(
            f"{path} holds {n_cases} cases, one a line. Put each in a file of its own."
        )
    evidence: dict[int, int] = {}
    # A count and its pairs are an odd number of words; the older form has one more.
    if tokens.left % 2 == 0 and tokens.integer("the number of observations") != 1:
        raise tokens.error("the file is truncated, or holds more than one case")
    for _ in range(tokens.count("the number of observations")):
        node = tokens.integer("a variable")
        value = tokens.integer("a value")
        if evidence.setdefault(node, value) != value:
            raise tokens.error(
                f"variable {node} is observed as both {evidence[node]} and {value}"
            )
    tokens.finish()
    return evidence


def write_uai_evidence(evidence: Mapping[int, int], path: PathLike) -> None:
    """Write a UAI evidence file, atomically.

    Parameters
    ----------
    evidence : dict
        ``{node: value}``, with nodes by position and levels by number, both from 0.
    path : path
        The file.
    """
    for node, value in evidence.items():
        is_level = isinstance(value, Real | np.bool_) and float(value).is_integer()
        if (
            not (isinstance(node, int | np.integer) and is_level)
            or min(node, value) < 0
        ):
            raise ValueError(
                "UAI evidence maps positions to the numbers of levels, not"
                f" {node!r} to {value!r}."
            )
    pairs = "".join(f" {node} {int(value)}" for node, value in sorted(evidence.items()))
    write_text(f"{len(evidence)}{pairs}\n", path)
