"""Steps through JSON text one value at a time, so that a document need never become Python objects.

As objects, JSON takes up to forty times its size, and building them is most of the cost of reading it. The
scanner follows the punctuation and copies ordinary text. It leaves every other value to the parser.
"""

import re
from typing import Final, final

import orjson
from librt.strings import BytesWriter, read_i64_le, write_i64_le
from mypy_extensions import i64

from spanwarden.otlp.errors import LimitError, MalformedError
from spanwarden.otlp.json.parser import CutError, check_values, lenient_scalar
from spanwarden.otlp.wire.primitives import is_utf8
from spanwarden.otlp.wire.search import ONES, has_at

QUOTE: Final = 0x22
NULL: Final = 0x6E
OPEN_LIST: Final = 0x5B
OPEN_OBJECT: Final = 0x7B
CLOSE_LIST: Final = 0x5D
CLOSE_OBJECT: Final = 0x7D

_SPACE: Final = 0x20
_COMMA: Final = 0x2C
_ZERO: Final = 0x30
_COLON: Final = 0x3A
_BACKSLASH: Final = 0x5C
# A closing bracket's code is this much higher than that of its opening one.
_TO_CLOSING: Final = 2
_BYTE_NUMBERS: Final = 0x0001020304050607
# For each byte after a backslash, the byte that the two stand for, or zero.
_ESCAPES: Final = bytes(dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True)).get(n, 0) for n in range(256))
_PADDING: Final = re.compile(rb"(?:\xef\xbb\xbf|[ \t\r\n])*+")

_MAX_DEPTH: Final = 1024
_VALUES_BETWEEN_CHECKS: Final = 4096
_SHORT_TEXT: Final = 64
# A longer text is left to the parser at once, so that no wasted copy of it takes memory.
_LONGEST_COPY: Final = 1 << 20
# With one more digit, a number up to this one still fits a signed word.
_MAX_BEFORE_DIGIT: Final = 922_337_203_685_477_579
# Mending invalid text takes 14 times its size.
_MAX_LENIENT: Final = 24 << 20
# A value that must be mended, such as a bare NaN, takes twenty times as long as another.
MAX_MENDED: Final = 200_000


@final
class Scanner:
    """A position in a document. A `limited` one is a sender's, and may not take much time or memory."""

    def __init__(self, data: bytes, limited: bool) -> None:
        self.data: Final = data
        self.at: i64 = 0
        self._values: i64 = 0
        self._mended: i64 = 0
        self._size: i64 = len(data)
        self._limited = limited

    def back_at(self, at: i64) -> "Scanner":
        """A second scanner, for a value that this one has passed."""
        scanner = Scanner(self.data, self._limited)
        scanner.at = at
        return scanner

    def at_end(self) -> bool:
        """Passes the white space and byte order marks around a document, and says whether that was all."""
        padding = _PADDING.match(self.data, self.at)
        assert padding
        self.at = padding.end()
        return self.at == self._size

    def peek(self) -> i64:
        """Passes white space, and returns the next byte."""
        if self.at < self._size:
            byte: i64 = self.data[self.at]
            if byte > _SPACE:
                return byte
        return self._after_space()

    def accept(self, text: bytes) -> bool:
        """Passes `text` if it comes next."""
        if not has_at(self.data, text, self.at, self._size):
            return False
        self.at += len(text)
        return True

    def enter(self) -> bool:
        """Passes an opening bracket, and returns True. Passes all of an empty object or list instead."""
        closing = self.peek() + _TO_CLOSING
        self.at += 1
        if self.peek() != closing:
            return True
        self.at += 1
        return False

    def more(self, closing: i64) -> bool:
        """Passes the comma or the bracket after a value, and says whether another value follows."""
        self._values += 1
        if self._values & _VALUES_BETWEEN_CHECKS - 1 == 0 and self._limited:
            check_values(self._values)
        byte = self.peek()
        if byte != _COMMA and byte != closing:
            raise self._mistake()
        self.at += 1
        return byte == _COMMA

    def key(self) -> tuple[i64, i64]:
        """Passes a key and its colon, and returns the key's extent with its quotes."""
        if self.peek() != QUOTE:
            raise self._mistake()
        start = self.at
        end = self.at = self._string_end()
        if self.peek() != _COLON:
            raise self._mistake()
        self.at += 1
        return start, end

    def scalar(self) -> object:
        """Passes the next value, and returns it. Any object or list is returned as an empty list."""
        first = self.peek()
        start = self.at
        if first in (OPEN_OBJECT, OPEN_LIST):
            self.skip()
            return []
        self.at = self._scalar_end(first)
        return self.parse(start, self.at)

    def natural(self) -> i64:
        """Passes and returns the next value if it is just digits, quoted or bare. Otherwise returns -1."""
        data = self.data
        quotes: i64 = 1 if self.peek() == QUOTE else 0
        start = at = self.at + quotes
        number: i64 = 0
        while at < self._size - 1 and number <= _MAX_BEFORE_DIGIT and _ZERO <= data[at] <= _ZERO + 9:
            number = number * 10 + i64(data[at]) - _ZERO
            at += 1
        if at == start or (data[start] == _ZERO and at > start + 1):
            return -1
        if not (data[at] == QUOTE if quotes else _ends_word(data[at])):
            return -1
        self.at = at + quotes
        return number

    def parse(self, start: i64, end: i64) -> object:
        """The string, number or constant that has this extent."""
        data = self.data
        if end - start < _SHORT_TEXT and self._is_plain_string(start, end):
            return data[start + 1 : end - 1].decode("utf-8", "replace")
        text = data[start:end]
        try:
            return orjson.loads(text)
        except ValueError:
            self._mended += 1
        if self._mended > MAX_MENDED and self._limited:
            raise LimitError(
                "values", f"the JSON has more than {MAX_MENDED:,} values that are not valid JSON"
            )
        try:
            if end - start <= _MAX_LENIENT or not self._limited:
                return lenient_scalar(text)
        except ValueError:
            pass
        raise MalformedError(f"not valid JSON between bytes {start:,} and {end:,}")

    def copy_text(self, out: BytesWriter) -> None:
        """Passes the string that `peek` has found, and writes its text as UTF-8."""
        before: i64 = len(out)
        if not self._copy_ordinary_text(out):
            out.truncate(before)
            text = self.scalar()
            assert isinstance(text, str)
            out.write(_utf8(text))

    def is_filled(self) -> bool:
        """Whether the next value is an object or a list with something in it."""
        if self.peek() not in (OPEN_OBJECT, OPEN_LIST):
            return False
        start = self.at
        filled = self.enter()
        self.at = start
        return filled

    def skip(self) -> None:
        """Passes the next value, of which only the syntax is checked."""
        closings: list[int] = []
        while True:
            first = self.peek()
            if first not in (OPEN_OBJECT, OPEN_LIST):
                start = self.at
                self.at = self._scalar_end(first)
                self._check(start, self.at)
                self._leave(closings)
            elif not self.enter():
                self._leave(closings)
            elif len(closings) < _MAX_DEPTH:
                closings.append(first + _TO_CLOSING)
            else:
                raise LimitError("nesting", "the JSON is nested too deeply")
            if not closings:
                return
            if closings[-1] == CLOSE_OBJECT:
                start, end = self.key()
                self._check(start, end)

    def _after_space(self) -> i64:
        while self.at < self._size:
            byte: i64 = self.data[self.at]
            if byte not in (_SPACE, 0x0A, 0x0D, 0x09):
                return byte
            self.at += 1
        raise CutError("the JSON ends too early")

    def _check(self, start: i64, end: i64) -> None:
        if not self._is_plain_string(start, end):
            self.parse(start, end)

    def _is_plain_string(self, start: i64, end: i64) -> bool:
        return self.data[start] == QUOTE and self._next_stop(start + 1) == end - 1

    def _leave(self, closings: list[int]) -> None:
        """Passes the closing brackets after a value, up to the next comma."""
        while closings and not self.more(closings[-1]):
            closings.pop()

    def _copy_ordinary_text(self, out: BytesWriter) -> bool:
        """Copies eight bytes at a time. Gives up on invalid or very long text, and on a numbered escape."""
        data = self.data
        at = self.at + 1
        last = min(self._size - 8, at + _LONGEST_COPY)
        bits: i64 = 0
        while at < last:
            word = read_i64_le(data, at)
            write_i64_le(out, word)
            bits |= word
            stops = _stops(word)
            if stops == 0:
                at += 8
                continue
            kept = _first(stops)
            out.truncate(len(out) - 8 + kept)
            at += kept
            if data[at] == QUOTE and (bits >> 7 & ONES == 0 or is_utf8(data, self.at, at)):
                self.at = at + 1
                return True
            meaning = _ESCAPES[data[at + 1]]
            if data[at] != _BACKSLASH or meaning == 0:
                break
            out.append(meaning)
            at += 2
        return False

    def _string_end(self) -> i64:
        at = self._next_stop(self.at + 1)
        while self.data[at] != QUOTE:
            at = self._next_stop(at + 2 if self.data[at] == _BACKSLASH else at + 1)
        return at + 1

    def _next_stop(self, at: i64) -> i64:
        """Where the next quote, backslash or control character stands."""
        data = self.data
        while at + 8 <= self._size:
            stops = _stops(read_i64_le(data, at))
            if stops != 0:
                return at + _first(stops)
            at += 8
        while at < self._size:
            if data[at] < _SPACE or data[at] in (QUOTE, _BACKSLASH):
                return at
            at += 1
        raise CutError("the JSON ends too early")

    def _scalar_end(self, first: i64) -> i64:
        if first == QUOTE:
            return self._string_end()
        at = self.at
        while at < self._size and not _ends_word(self.data[at]):
            at += 1
        return at

    def _mistake(self) -> MalformedError:
        return MalformedError(f"not valid JSON at byte {self.at:,}")


def _ends_word(byte: i64) -> bool:
    return byte in (_COMMA, CLOSE_OBJECT, CLOSE_LIST)


def _stops(word: i64) -> i64:
    """Marks the first quote, backslash or control character of eight bytes, and perhaps some later bytes."""
    # Subtracting sets the high bit of a byte that was smaller.
    found = ((word ^ QUOTE * ONES) - ONES) | ((word ^ _BACKSLASH * ONES) - ONES) | (word - _SPACE * ONES)
    return (found & ~word) >> 7 & ONES


def _first(marks: i64) -> i64:
    """The number of the first marked byte, which the product has in its top byte."""
    return (marks & -marks) * _BYTE_NUMBERS >> 56 & 7


def _utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
