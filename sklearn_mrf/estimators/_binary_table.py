"""Deciding which value of each column is off and which is on, and encoding a table."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from .._utils.arrays import as_dense
from .._utils.labels import NodeKeys
from .._utils.messages import label, list_nodes, warn
from .._utils.options import check_number
from .._utils.types import Codes, Names
from ._coding import OTHER, Coding, match, threshold
from ._table import Cells, refuse_infinite
from ._ticks import refuse_ticks, warn_about_ticks
from ._words import Levels, as_number, is_word, lookup, stand_ins

_ZERO_ONE = (0, 1)
_SPINS = (-1, 1)
_ONE_TWO = (1, 2)
# What "auto" tries, in order; so a table of only ones reads as 0/1.
_KNOWN = (_ZERO_ONE, _SPINS, _ONE_TWO)

#: The (off, on) of some columns, by position.
Pairs = dict[int, Levels]


class NotBinaryError(ValueError):
    """A table has a third value, which ``cell`` names."""

    cell: str
    #: Whether most of that column is in a coding other than 0/1, such as 1/2.
    in_other_codes: bool


def encode(cells: Cells, coding: Coding, binarize: float | None) -> Codes:
    """Return the codes of a table whose coding is known."""
    if binarize is None:
        return encode_numbers(coding.numbers(cells), coding, cells.names)
    check_number("binarize", binarize, -np.inf)
    for j in cells.types.words:
        cells.refuse_words(j, "binarize cuts numbers, so recode it as those")
    refuse_infinite(cells.values, cells.names)
    return threshold(cells.values, binarize)


def encode_numbers(X: Any, coding: Coding, names: Names) -> Codes:
    """Return the codes of a numeric dense or CSR table."""
    codes = match(X, coding)
    if codes.min(initial=0) == OTHER:
        _refuse(X, codes == OTHER, coding, names)
    return codes


def decide_and_encode(
    cells: Cells, option: Any, binarize: float | None
) -> tuple[Codes, Coding]:
    """Return a table's codes, and the coding that the option and its columns give."""
    given = read_option(option, cells)
    if binarize is not None:
        if isinstance(given, dict) and given:
            raise ValueError(
                "binarize cuts every column at one threshold, so coding cannot give"
                " columns values of their own. Cut those that need it beforehand."
            )
        coding = Coding(*_ZERO_ONE)
        codes = encode(cells, coding, binarize)
    elif isinstance(given, Coding):
        coding = given
        codes = encode(cells, coding, None)
    else:
        codes, coding = _decide(cells, given)
    check_ticks(cells, given, coding)
    return codes, coding


def check_ticks(cells: Cells, given: Coding | Pairs, coding: Coding) -> None:
    """Look for tick boxes among the columns whose coding the user has not given."""
    if isinstance(given, Coding) or len(given) == cells.values.shape[1]:
        return
    X = coding.numbers(cells)
    if not given:
        refuse_ticks(X)
    warn_about_ticks(X, set(given), cells.names)


def read_option(option: Any, cells: Cells) -> Coding | Pairs:
    """Return the option as a coding of the whole table, or as some columns' pairs."""
    if isinstance(option, Coding):
        option = option.as_option()
    if isinstance(option, str) and option == "auto":
        return {}
    if not isinstance(option, Mapping):
        return Coding(*_read_pair(option))
    keys = NodeKeys(cells.names)
    n_columns = cells.values.shape[1]
    return {
        keys.position(column, n_columns, "coding"): _read_pair(pair)
        for column, pair in option.items()
    }


def _read_pair(pair: Any) -> Levels:
    """Return two different values, of which neither is blank."""
    # A set has no order, and text of two letters is not two values.
    is_sequence = np.iterable(pair) and not isinstance(pair, str | set | frozenset)
    values = tuple(map(_read_value, pair)) if is_sequence else ()
    is_pair = len(values) == 2 and None not in values
    if not is_pair or values[0] == values[1] or len(set(stand_ins(values))) < 2:
        raise ValueError(
            "coding must be 'auto', two different numbers or words (off, on), or a dict"
            f" of such pairs by column; got {pair!r}."
        )
    return values


def _read_value(value: Any) -> Any:
    """Return a word or a plain number, or None for what no cell can be matched with."""
    if isinstance(value, np.generic):
        value = value.item()
    number = as_number(value)
    if number is None:
        return None if isinstance(value, list | tuple | np.ndarray) else value
    if np.isnan(number):
        return None
    return value if isinstance(value, int) else number


def declared_pairs(cells: Cells, given: Pairs) -> Pairs:
    """Return the pairs that follow from the option, from types and from words."""
    pairs = {j: _by_meaning(pair) for j, pair in cells.types.pairs.items()}
    undecided = {}
    for j, words in cells.types.words.items():
        levels = words.own_levels()
        if levels is not None and len(levels) == 2:
            pairs[j] = levels
        elif j not in given:
            undecided[j] = words
    pairs |= given
    for j, words in undecided.items():
        shared = [pair for pair in set(pairs.values()) if _holds(pair, words.values)]
        if not words.is_one_word or len(shared) != 1:
            cells.refuse_words(
                j,
                "For two words, say which is on by coding=(off, on) or coding={column:"
                " (off, on)}. For more, use MixedMRF. Otherwise drop it, or recode it"
                " as two values",
            )
        pairs[j] = shared[0]
    return pairs


def _holds(pair: Levels, values: list[Any]) -> bool:
    return any(map(is_word, pair)) and None not in lookup(values, pair)


def _by_meaning(pair: Levels) -> Levels:
    """Return an ordered pair of numbers, but with 1 as on beside 0 or -1."""
    return next((known for known in (_ZERO_ONE, _SPINS) if {*known} == {*pair}), pair)


def _decide(cells: Cells, given: Pairs) -> tuple[Codes, Coding]:
    """Decide every column that the option leaves open."""
    declared = declared_pairs(cells, given)
    X = cells.values
    if X.dtype.kind == "b" and not given:
        booleans = Coding(False, True)
        return match(X, booleans), booleans
    fitting = {}
    if len(declared) < X.shape[1]:
        for pair in _KNOWN:
            codes = match(X, Coding(*pair))
            # Most tables have one coding, and need no more than this pass.
            if set(declared.values()) <= {pair} and codes.min(initial=0) != OTHER:
                return codes, Coding(*pair)
            fitting[pair] = codes.min(axis=0) != OTHER
    pairs = _column_pairs(X, declared, fitting)
    coding = Coding.of_columns(pairs, cells.names)
    codes = encode(cells, coding, None)
    _warn_about_twos(pairs, declared, cells.names)
    return codes, coding


def _column_pairs(
    X: Any, declared: Pairs, fitting: dict[Levels, np.ndarray]
) -> list[Levels]:
    """Return each column's pair, given which columns each known pair fits."""
    columns = range(X.shape[1])
    choices = {
        j: [pair for pair in _KNOWN if fitting[pair][j]]
        for j in columns
        if j not in declared
    }
    # Any 0, -1 or 2 leaves a column one choice. A column of ones fits every pair, and
    # takes the one that most others have.
    pairs = declared | {j: fit[0] for j, fit in choices.items() if len(fit) == 1}
    counts = Counter(pairs.values())
    in_use = [pair for pair, _ in counts.most_common() if _is_numeric_with_one(pair)]
    shared = in_use[0] if in_use else _ZERO_ONE
    for j, fit in choices.items():
        if not fit:
            # Encoding will refuse this column; the pair decides which cell it names.
            pairs[j] = _nearest_pair(as_dense(X[:, [j]]), shared)
            break
    return [pairs.get(j, shared) for j in columns]


def _is_numeric_with_one(pair: Levels) -> bool:
    return 1 in pair and not any(map(is_word, pair))


def _nearest_pair(column: np.ndarray, shared: Levels) -> Levels:
    """Return the known pair that leaves out the fewest values, then the fewest cells.

    Among equals the other columns' pair comes first.
    """
    seen = column[~np.isnan(column)]

    def misfit(pair: Levels) -> tuple[int, bool, int]:
        others = seen[~np.isin(seen, pair)]
        n_values = len(np.unique(others))
        # A count misfits every pair by several values, and has no coding of its own.
        is_shared = pair == shared and (n_values > 1 or 2 * len(others) < len(seen))
        return n_values, not is_shared, len(others)

    return min(_KNOWN, key=misfit)


def _warn_about_twos(pairs: list[Levels], declared: Pairs, names: Names) -> None:
    """Surveys often code yes as 1 and no as 2, which would reverse a column's edges."""
    twos = [j for j, pair in enumerate(pairs) if pair == _ONE_TWO and j not in declared]
    if twos and any({*pair} != {*_ONE_TWO} for pair in pairs):
        first = label(twos[0], names)
        warn(
            f"Column {list_nodes(twos, names)} is coded 1/2, unlike the others, and 2"
            f" was read as on. If 1 means yes, pass coding={{{first}: (2, 1)}};"
            f" coding={{{first}: (1, 2)}} keeps this reading without a warning."
        )


def _refuse(X: Any, wrong: np.ndarray, coding: Coding, names: Names) -> NoReturn:
    """Name the first cell that breaks the coding."""
    refuse_infinite(X, names)
    column = int(wrong.any(axis=0).argmax())
    value = X[int(wrong[:, column].argmax()), column]
    off, on = coding.pairs[column if coding.columns else 0]
    cell = f"Column {label(column, names)} holds the value {value:.15g}"
    error = NotBinaryError(
        f"{cell}, but it must be binary and reads as coded {off!r}/{on!r}. Replace a"
        " missing-answer code with NaN, pass coding=(off, on) or coding={column: (off,"
        " on)} for two other codes, or pass binarize=threshold to split continuous"
        " values. MixedMRF takes ordinal, nominal and continuous columns as they are."
    )
    error.cell = cell
    error.in_other_codes = (off, on) != _ZERO_ONE and wrong[:, column].mean() < 0.5
    raise error
