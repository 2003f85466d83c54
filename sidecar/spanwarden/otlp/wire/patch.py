"""Edits an indexed request by splicing. Bytes that no edit touches are copied as they are.

A request may need a million edits, so they are rows of numbers, linked in the order of their positions.
Each puts a text, or a message's new length, in place of some bytes.
"""

from typing import Final, final

from librt.strings import BytesWriter, read_i64_le, write_i64_le
from librt.vecs import extend, vec
from mypy_extensions import i64

from spanwarden.otlp.wire.batch import Node
from spanwarden.otlp.wire.primitives import varint_size, write_varint

# The columns of a row. An edit goes by the position of its row.
_START: Final = 0
_END: Final = 1
_NEXT: Final = 2
_TEXT: Final = 3
"""The number of its text, or `_IS_LENGTH`."""
_LENGTH: Final = 4
_OUTER: Final = 5
"""The edit for the length of the enclosing message. Only lengths and reserved places have it."""
_BEFORE: Final = 6
"""The edit that it followed when it was added."""
_COLUMNS: Final = 7

_HEAD: Final = 0
"""The row that stands before the first edit, and after the last."""
_NO_TEXT: Final = 0
_IS_LENGTH: Final = -1
_SHORT: Final = 128


@final
class Patch:
    """Every edit goes between `enter` and `leave` of each message that holds it, in any order."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._rows = vec[i64]([0] * (_COLUMNS * 8))
        self._texts = [b""]
        self._newest: i64 = _HEAD
        self._cursor: i64 = _HEAD
        """Where the search for the next edit's place starts."""
        self._innermost: i64 = _HEAD
        self._growth: i64 = 0

    def enter(self, node: Node) -> i64:
        """Returns the mark to hand to `leave`."""
        mark = self._add(node.start + 1, node.payload, _IS_LENGTH)
        # `leave` adds the growth as it stands then, which leaves only the growth inside this message.
        self._rows[mark + _LENGTH] = node.end - node.payload - self._growth
        self._rows[mark + _OUTER] = self._innermost
        self._innermost = mark
        return mark

    def leave(self, mark: i64) -> bool:
        """Corrects the message's length. Returns whether anything in it was edited."""
        rows = self._rows
        self._innermost = rows[mark + _OUTER]
        if mark == self._newest:
            self._remove_newest()
            return False
        length = rows[mark + _LENGTH] = rows[mark + _LENGTH] + self._growth
        self._growth += varint_size(length) - (rows[mark + _END] - rows[mark + _START])
        return True

    def replace(self, start: i64, end: i64, text: bytes) -> None:
        self._growth += len(text) - (end - start)
        number: i64 = _NO_TEXT
        if len(text) > 0:
            number = len(self._texts)
            self._texts.append(text)
        rows, last = self._rows, self._newest
        if rows[last + _END] == start and rows[last + _TEXT] == _NO_TEXT and rows[last + _NEXT] == _HEAD:
            rows[last + _END] = end
            rows[last + _TEXT] = number
        else:
            self._add(start, end, number)

    def reserve(self, at: i64) -> "Edit":
        """Keeps a place for bytes that are not known yet."""
        edit = self._add(at, at, len(self._texts))
        self._texts.append(b"")
        self._rows[edit + _OUTER] = self._innermost
        return Edit(self, edit)

    def fill(self, edit: i64, text: bytes) -> None:
        """Does the work of `Edit.insert`."""
        rows = self._rows
        self._texts[rows[edit + _TEXT]] += text
        growth: i64 = len(text)
        outer = rows[edit + _OUTER]
        while outer != _HEAD:
            length = rows[outer + _LENGTH]
            rows[outer + _LENGTH] = length + growth
            growth += varint_size(length + growth) - varint_size(length)
            outer = rows[outer + _OUTER]

    def apply(self) -> bytes:
        rows, data = self._rows, self._data
        edit = rows[_HEAD + _NEXT]
        if edit == _HEAD:
            return data
        out = BytesWriter()
        at: i64 = 0
        while edit != _HEAD:
            start, text = rows[edit + _START], rows[edit + _TEXT]
            _copy(data, at, start, out)
            if text == _IS_LENGTH:
                write_varint(out, rows[edit + _LENGTH])
            elif text != _NO_TEXT:
                out.write(self._texts[text])
            at = rows[edit + _END]
            edit = rows[edit + _NEXT]
        out.write(data[at:])
        return out.getvalue()

    def _add(self, start: i64, end: i64, text: i64) -> i64:
        edit = self._newest + _COLUMNS
        if edit == len(self._rows):
            self._rows = extend(self._rows, self._rows[:])
        before = self._edit_before(start << 1 | i64(end > start))
        rows = self._rows
        rows[edit + _START] = start
        rows[edit + _END] = end
        rows[edit + _TEXT] = text
        rows[edit + _NEXT] = rows[before + _NEXT]
        rows[before + _NEXT] = edit
        rows[edit + _BEFORE] = before
        self._newest = self._cursor = edit
        return edit

    def _edit_before(self, rank: i64) -> i64:
        """A message's edits come in a few ascending runs, so that all these searches take linear time."""
        before = self._cursor if self._rank(self._cursor) <= rank else self._innermost
        after = self._rows[before + _NEXT]
        while after != _HEAD and self._rank(after) <= rank:
            before = after
            after = self._rows[before + _NEXT]
        return before

    def _rank(self, edit: i64) -> i64:
        """At one position, an insertion comes before a replacement."""
        start = self._rows[edit + _START]
        return start << 1 | i64(self._rows[edit + _END] > start)

    def _remove_newest(self) -> None:
        before = self._rows[self._newest + _BEFORE]
        self._rows[before + _NEXT] = self._rows[self._newest + _NEXT]
        self._newest -= _COLUMNS
        self._cursor = before


def _copy(data: bytes, start: i64, end: i64, out: BytesWriter) -> None:
    """A short stretch goes eight bytes at a time, which saves making a slice of it."""
    if end - start > _SHORT or end + 8 > len(data):
        out.write(data[start:end])
        return
    while start < end:
        write_i64_le(out, read_i64_le(data, start))
        start += 8
    if start > end:
        out.truncate(i64(len(out)) - (start - end))


@final
class Edit:
    """A place that `Patch.reserve` has kept."""

    def __init__(self, patch: Patch, edit: i64) -> None:
        self._patch = patch
        self._edit = edit

    def insert(self, text: bytes) -> None:
        """Adds bytes there, once every message around the place has been left."""
        self._patch.fill(self._edit, text)
