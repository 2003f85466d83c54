"""What the hold and the quarantine store."""

from typing import NamedTuple, final

from mypy_extensions import i64, mypyc_attr


@final
@mypyc_attr(acyclic=True)
class Row:
    """One request's spans, or log records, of one trace. A row of log records has no `spans`."""

    def __init__(self, id: int, trace_id: bytes, spans: i64, requests: bytes, data: bytes) -> None:
        self.id = id
        self.trace_id = trace_id
        self.spans = spans
        self.requests = requests
        """The tool calls that models asked for, as JSON; or empty."""
        self.data = data
        self.service = ""
        """That of its first record. It is not stored."""
        self.ordinary = False
        """Whether it is known to have no GenAI record. It is not stored either."""
        self.plain = False
        """Whether all its spans are known to be plain, as `audit/repair/plain.py` has it. Nor is this."""


class QuarantinePart(NamedTuple):
    """Spans on their way into the quarantine."""

    trace_id: bytes
    spans: int
    service: str
    rules: str
    report: str
    data: bytes


def spans_in(rows: list[Row]) -> int:
    spans: i64 = 0
    for row in rows:
        spans += row.spans
    return spans


def size_of(rows: list[Row]) -> int:
    size: i64 = 0
    for row in rows:
        size += len(row.data)
    return size


def joined(rows: list[Row]) -> bytes:
    """The rows as one request, which protobuf allows by joining them end to end."""
    return b"".join([row.data for row in rows])
