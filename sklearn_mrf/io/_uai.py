"""The UAI competition's text format, for pairwise binary models and their evidence."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path

import numpy as np

from .._utils.files import PathLike, replacing
from ..models import BinaryModel, BipartiteModel

_LOG_10 = math.log(10)


class _Tokens:
    """A file's words, read in order, with errors that say where."""

    def __init__(self, path: PathLike) -> None:
        self.path, self.at = path, 0
        try:
            self._text = re.sub("#.*", "", Path(path).read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text; save it as that.") from None
        self.words = self._text.split()

    @property
    def left(self) -> int:
        return len(self.words) - self.at

    def error(self, problem: str) -> ValueError:
        ends = np.cumsum([len(line.split()) for line in self._text.split("\n")])
        return ValueError(
            f"{self.path}, line {np.searchsorted(ends, self.at) + 1}: {problem}."
        )

    def word(self, what: str) -> str:
        if not self.left:
            raise self.error(f"the file is truncated; {what} is missing")
        self.at += 1
        return self.words[self.at - 1]

    def _number(self, word: str, what: str) -> Decimal:
        """Read any spelling, Fortran's 1D-3 too, and sizes that no float holds."""
        try:
            number = Decimal(word.upper().replace("D", "E"))
        except InvalidOperation:
            number = Decimal("NaN")
        if not number.is_finite():
            hint = (
                "; use a decimal point, and spaces between numbers"
                if "," in word
                else ""
            )
            raise self.error(
                f"{what} should be a finite number, not {word[:40]!r}{hint}"
            )
        return number

    def integer(self, what: str) -> int:
        word = self.word(what)
        if word.isdecimal() and len(word) < 18:
            return int(word)
        number = self._number(word, what)
        if not 0 <= number < 10**18 or number != int(number):
            raise self.error(
                f"{what} should be a whole number of sensible size, not {word[:40]!r}"
            )
        return int(number)

    def count(self, what: str) -> int:
        """Read a number of items that each take at least one more word."""
        count = self.integer(what)
        if count > self.left:
            raise self.error(
                f"{what} is {count}, but only {self.left} values follow, so the file is"
                " truncated or that size is wrong"
            )
        return count

    def log_potential(self) -> float:
        word = self.word("a potential")
        try:
            if 1e-300 < (value := float(word)) < math.inf:
                return math.log(value)
        except ValueError:
            pass
        number = self._number(word, "a potential")
        if number <= 0:
            kind = "zero" if number == 0 else "negative"
            raise self.error(
                f"a potential is {kind}, and finite weights need positive ones"
            )
        digits = Decimal(
            (0, number.as_tuple().digits, 1 - len(number.as_tuple().digits))
        )
        return math.log(digits) + number.adjusted() * _LOG_10

    def finish(self) -> None:
        if self.left:
            raise self.error(
                f"{self.word('')[:40]!r} follows the last value that is declared"
            )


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
    tokens = _Tokens(path)
    if (kind := tokens.word("the word MARKOV")).upper() not in ("MARKOV", "BAYES"):
        raise tokens.error(
            f"a UAI model starts with MARKOV or BAYES, not {kind[:40]!r}"
        )
    p = tokens.count("the number of variables")
    for variable in range(p):
        if (states := tokens.integer("a number of states")) != 2:
            raise tokens.error(
                f"variable {variable} has {states} states, and only binary ones are"
                " supported"
            )
    scopes = [
        _scope(tokens, factor, p)
        for factor in range(tokens.count("the number of factors"))
    ]

    edges, weights, biases, offset = [], [], [0.0] * p, 0.0
    for factor, scope in enumerate(scopes):
        if (size := tokens.integer("a table's size")) != 2 ** len(scope):
            raise tokens.error(
                f"factor {factor} needs {2 ** len(scope)} potentials, not {size}"
            )
        logs = [tokens.log_potential() for _ in range(size)]
        offset += logs[0]
        # The last variable of a scope varies fastest.
        for place, variable in enumerate(reversed(scope)):
            biases[variable] += logs[1 << place] - logs[0]
        if len(scope) == 2:
            edges.append(scope)
            weights.append(logs[3] - logs[2] - logs[1] + logs[0])
    tokens.finish()
    return BinaryModel.from_edges(edges, weights, biases, offset=offset)


def _scope(tokens: _Tokens, factor: int, p: int) -> list[int]:
    if (size := tokens.integer("a factor's size")) > 2:
        raise tokens.error(
            f"factor {factor} has {size} variables, and only pairwise factors are"
            " supported"
        )
    scope = [tokens.integer("a factor's variable") for _ in range(size)]
    if max(scope, default=-1) >= p or len(set(scope)) < size:
        raise tokens.error(
            f"factor {factor} needs different variables from 0 to {p - 1}, not {scope}"
        )
    return scope


def _exp(log: float) -> str:
    """Spell a potential, even one that no float holds."""
    if abs(log) < 690:
        return repr(math.exp(log))
    exponent = math.floor(log / _LOG_10)
    return f"{math.exp(log - exponent * _LOG_10)!r}e{exponent}"


def write_uai(model: BinaryModel | BipartiteModel, path: PathLike) -> None:
    """Write a model as a UAI ``MARKOV`` file, atomically. The format has no names.

    Parameters
    ----------
    model : BinaryModel or BipartiteModel
        The model. The file's log Z is the model's, ``offset`` included.
    path : path
        The file.
    """
    if isinstance(model, BipartiteModel):
        model = model.to_binary()
    if not isinstance(model, BinaryModel):
        raise TypeError(
            f"A UAI file holds a binary model, not a {type(model).__name__}."
        )
    p, edges = model.n_nodes, model.edges.tolist()
    share = model.offset / max(p, 1)
    scopes = [*(f"1 {i}" for i in range(p)), *(f"2 {i} {j}" for i, j in edges)]
    tables = [f"\n2\n{_exp(share)} {_exp(share + b)}" for b in model.biases.tolist()]
    tables += [f"\n4\n1 1 1 {_exp(w)}" for w in model.edge_weights.tolist()]
    if p == 0:
        scopes, tables = ["0"], [f"\n1\n{_exp(model.offset)}"]
    lines = [
        "MARKOV",
        str(p),
        " ".join("2" * p),
        str(len(scopes)),
        *scopes,
        *tables,
        "",
    ]
    with replacing(path) as file:
        file.write("\n".join(lines).encode())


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
    tokens = _Tokens(path)
    evidence: dict[int, int] = {}
    if tokens.left % 2 == 0 and tokens.integer("the number of observations") != 1:
        raise tokens.error("the file is truncated, or holds more than one case")
    for _ in range(tokens.count("the number of observations")):
        node, value = tokens.integer("a variable"), tokens.integer("a value")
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
