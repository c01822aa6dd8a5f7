"""The words and numbers of a UAI file, with potentials beyond the range of a float."""

import gzip
import io
import math
import re
import zlib
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import cached_property
from pathlib import Path

import numpy as np

from .._utils.files import PathLike, replacing
from .._utils.messages import gibibytes
from .._utils.types import Floats, Ints

_LOG_10 = math.log(10)
# Floats lose digits below 1e-308. These keep clear of that, and of overflow.
_SMALLEST_FLOAT = 1e-300
_LARGEST_LOG = 690
# Beyond this, a float's last digit no longer fixes the potential's power of ten.
_LARGEST_SPELLED_LOG = 1e15
_GZIP_MARK = b"\x1f\x8b"
# A small compressed file could unpack to any size.
_LARGEST_UNPACKED = 2**29
# A 64-bit integer holds every number of this many digits.
_MAX_DIGITS = 18
# A file that is not UAI at all may be one enormous word.
_QUOTED_LETTERS = 40


def quoted(word: str) -> str:
    """Return the start of a word, for an error message."""
    return repr(word[:_QUOTED_LETTERS])


def fits_a_float(log: float) -> bool:
    """Return whether a float holds ``exp(log)`` with all its digits."""
    return abs(log) < _LARGEST_LOG


def spell_potential(log: float) -> str:
    """Return ``exp(log)`` as text, even where no float holds it."""
    if fits_a_float(log) or log == -math.inf:
        return repr(math.exp(log)).removesuffix(".0")
    if abs(log) > _LARGEST_SPELLED_LOG:
        raise ValueError(
            f"A UAI file holds potentials, and cannot hold exp({log:g}): log potentials"
            f" must be within {_LARGEST_SPELLED_LOG:g} of zero, or -inf. Use io.save."
        )
    exponent = math.floor(log / _LOG_10)
    mantissa = math.exp(log - exponent * _LOG_10)
    return f"{mantissa!r}e{exponent}"


def write_text(text: str, path: PathLike) -> None:
    """Write a file atomically, compressed if its name ends in ``.gz``."""
    content = text.encode()
    if Path(path).suffix.lower() == ".gz":
        content = gzip.compress(content, mtime=0)
    with replacing(path) as file:
        file.write(content)


def _read_text(path: PathLike) -> str:
    """Return the text of a file, which may be compressed by gzip."""
    content = Path(path).read_bytes()
    if content.startswith(_GZIP_MARK):
        try:
            with gzip.open(io.BytesIO(content)) as file:
                content = file.read(_LARGEST_UNPACKED + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file ({error}).") from None
        if len(content) > _LARGEST_UNPACKED:
            raise ValueError(
                f"{path} unpacks to over {gibibytes(_LARGEST_UNPACKED)}. If that is as"
                " it should be, unpack it first."
            )
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as that.") from None


def _plain_value(word: str) -> float:
    """Return a word's value if it is spelt as Python spells floats, and else NaN."""
    try:
        return float(word)
    except ValueError:
        return math.nan


class Tokens:
    """A file's words, read in order, with errors that say where.

    Each reader takes ``what``, the name that an error gives to the expected word.
    """

    def __init__(self, path: PathLike) -> None:
        self._path = path
        self._text = re.sub("#.*", "", _read_text(path))
        self._words = self._text.split()
        self._n_read = 0

    @property
    def left(self) -> int:
        """The number of words not yet read."""
        return len(self._words) - self._n_read

    @property
    def place(self) -> int:
        """The number of the next word."""
        return self._n_read

    def go_to(self, place: int) -> None:
        """Make a word the next one. Past the end, none is left."""
        self._n_read = min(place, len(self._words))

    @cached_property
    def _values(self) -> Floats:
        # The last stands for every word past the end.
        return np.array([*map(_plain_value, self._words), math.nan])

    def plain_values(self, places: Ints) -> Floats:
        """Return some words' values, with NaN for any that needs a closer look."""
        return self._values.take(places, mode="clip")

    def lines(self) -> list[list[str]]:
        """Return the words of each line that has any."""
        return [words for line in self._text.split("\n") if (words := line.split())]

    def error(self, problem: str) -> ValueError:
        """Return an error that names the line of the last word read."""
        line_ends = np.cumsum([len(line.split()) for line in self._text.split("\n")])
        line = np.searchsorted(line_ends, self._n_read) + 1
        return ValueError(f"{self._path}, line {line}: {problem}.")

    def word(self, what: str) -> str:
        """Read the next word."""
        if self._n_read == len(self._words):
            raise self.error(f"the file is truncated; {what} is missing")
        self._n_read += 1
        return self._words[self._n_read - 1]

    def _number(self, word: str, what: str) -> Decimal:
        """Read any spelling, Fortran's 1D-3 too, and sizes that no float holds."""
        with suppress(InvalidOperation):
            number = Decimal(word.upper().replace("D", "E"))
            if number.is_finite():
                return number
        problem = f"{what} should be a finite number, not {quoted(word)}"
        if "," in word:
            problem += "; use a decimal point, and spaces between numbers"
        raise self.error(problem)

    def integer(self, what: str) -> int:
        """Read a whole number that is not negative, in any spelling."""
        word = self.word(what)
        if word.isdecimal() and len(word) < _MAX_DIGITS:
            return int(word)
        number = self._number(word, what)
        if not 0 <= number < 10**_MAX_DIGITS or number != int(number):
            raise self.error(
                f"{what} should be a whole number of sensible size, not {quoted(word)}"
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

    def log_potentials(self, places: Ints) -> Floats:
        """Return the logarithms of some words, which must not be negative."""
        values = self.plain_values(places)
        is_plain = (values > _SMALLEST_FLOAT) & (values < math.inf)
        logs = np.log(np.where(is_plain, values, 1))
        known: dict[str, float] = {}
        for k in np.flatnonzero(~is_plain).tolist():
            self.go_to(int(places[k]))
            word = self.word("a potential")
            if word not in known:
                known[word] = self._log_potential(word)
            logs[k] = known[word]
        return logs

    def _log_potential(self, word: str) -> float:
        number = self._number(word, "a potential")
        if number == 0:
            return -math.inf
        if number < 0:
            raise self.error(
                f"the potential {quoted(word)} is negative; a UAI file holds"
                " potentials, not their logarithms"
            )
        # log(m * 10^e) = log m + e log 10, where m, from 1 to 10, fits a float.
        digits = number.as_tuple().digits
        mantissa = Decimal((0, digits, 1 - len(digits)))
        return math.log(mantissa) + number.adjusted() * _LOG_10

    def finish(self) -> None:
        """Refuse words that remain."""
        if self.left:
            extra = quoted(self.word("a value"))
            raise self.error(f"{extra} follows the last value that is declared")
