"""Writes protobuf fields whose length is known only once they have been written."""

from typing import Final, final

from librt.strings import BytesWriter
from librt.vecs import append, vec
from mypy_extensions import i64, u8

from spanwarden.otlp.wire.primitives import varint_size, write_varint


@final
class Writer:
    """Each length gets one byte in `out`. The few that need more are put in by `finish`."""

    def __init__(self) -> None:
        self.out: Final = BytesWriter()
        # For each field that is open or long: where its length belongs, and the length.
        self._places = vec[i64]()
        self._lengths = vec[i64]()
        self._fields: i64 = 0
        self._extra: i64 = 0

    def open(self, tag: i64) -> i64:
        """Starts a field, and returns its number for `close`. Fields close from the inside out."""
        field = self._fields
        if field == len(self._places):
            self._places = append(self._places, 0)
            self._lengths = append(self._lengths, 0)
        write_varint(self.out, tag)
        self._places[field] = len(self.out)
        self.out.append(0)
        self._lengths[field] = -self._size()
        self._fields = field + 1
        return field

    def close(self, field: i64) -> None:
        length = self._lengths[field] + self._size()
        if length < 0x80:
            self.out[self._places[field]] = u8(length)
            self._fields = field  # The fields inside it were short too.
        else:
            self._lengths[field] = length
            self._extra += varint_size(length) - 1

    def finish(self) -> bytes:
        draft = self.out.getvalue()
        out = self.out
        out.truncate(0)
        at: i64 = 0
        for field in range(self._fields):
            out.write(draft[at : self._places[field]])
            write_varint(out, self._lengths[field])
            at = self._places[field] + 1
        out.write(draft[at:])
        del draft
        return out.getvalue()

    def _size(self) -> i64:
        """The size that what has been written will have in the end."""
        return len(self.out) + self._extra
