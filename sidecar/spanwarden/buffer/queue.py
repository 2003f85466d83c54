"""Which rows wait for which trace, and in what order closed traces leave."""

from collections import deque
from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from spanwarden.audit.assemble.assembler import Closed
from spanwarden.audit.repair.plain import stands_alone
from spanwarden.audit.report import Report
from spanwarden.buffer.rows import Row, spans_in
from spanwarden.buffer.shares import Shares
from spanwarden.buffer.verdict import Verdict

_CLOSED_AT_ONCE: Final = 1000
# Rows also stay in memory, which saves reading them back, up to this size. At the default `audit.settle`,
# that is enough for some 5,000 spans a second.
MAX_IN_MEMORY: Final = 32 << 20
# What a row takes in memory besides its bytes.
_ROW_OVERHEAD: Final = 200


@final
@mypyc_attr(acyclic=True)
class HeldTrace:
    """The rows that a trace has gathered since it last closed."""

    def __init__(self, trace_id: bytes, service: str, since: float) -> None:
        self.trace_id = trace_id
        self.service = service
        self.since = since
        self.entries: list[tuple[int, int]] = []
        """Each row's id and size."""
        self.size: i64 = 0
        self.rows: list[Row] | None = []
        """The rows themselves, unless they are only on disk."""
        self.memory: i64 = 0
        """What `rows` takes."""
        self.ordinary = True
        """Whether its rows are known to have no GenAI record."""
        self.verdict: Verdict | None = None


@final
class Queue:
    """A trace that is larger than `slice_size` is only on disk, as it leaves in slices."""

    def __init__(self, is_open: Callable[[bytes], bool], slice_size: i64) -> None:
        self.shares = Shares()
        """Of all the rows that have not left yet."""
        self.open_shares = Shares()
        self._is_open = is_open
        self._slice_size = slice_size
        self._memory: i64 = 0
        self._open: dict[bytes, HeldTrace] = {}
        self._closed: deque[HeldTrace] = deque()

    def has_closed(self) -> bool:
        return len(self._closed) > 0

    def add(self, rows: list[Row], now: float) -> None:
        """Makes rows wait for their trace. With no open trace, as for re-sent spans, they are due."""
        for row in rows:
            trace = self._open.get(row.trace_id)
            waits = trace is not None or self._is_open(row.trace_id)
            if trace is None:
                trace = HeldTrace(row.trace_id, row.service, now)
                if waits:
                    self._open[row.trace_id] = trace
                else:
                    self._closed.append(trace)
            size = len(row.data)
            trace.entries.append((row.id, size))
            trace.size += size
            trace.ordinary = trace.ordinary and row.ordinary
            self._keep_in_memory(trace, row)
            self.shares.add(trace.service, size)
            if waits:
                self.open_shares.add(trace.service, size)

    def _keep_in_memory(self, trace: HeldTrace, row: Row) -> None:
        memory: i64 = len(row.data) + len(row.requests) + _ROW_OVERHEAD
        fits = self._memory + memory <= MAX_IN_MEMORY and trace.size <= self._slice_size
        if trace.rows is not None and fits:
            trace.rows.append(row)
            trace.memory += memory
            self._memory += memory
        else:
            self._free_memory(trace)

    def _free_memory(self, trace: HeldTrace) -> None:
        self._memory -= trace.memory
        trace.rows, trace.memory = None, 0

    def close(self, traces: Closed, quarantines: bool) -> None:
        for trace_id, report in traces.items():
            trace = self._open.get(trace_id)
            if trace is not None:
                del self._open[trace_id]
                if report is not None:
                    trace.verdict = verdict = Verdict(report, quarantines)
                    verdict.plain = report.trace if _is_plain(trace.rows, report) else None
                self.open_shares.add(trace.service, -trace.size)
                self._closed.append(trace)

    def take(self) -> list[HeldTrace]:
        """The oldest closed traces that fit a slice, or one larger trace.

        A trace's next part waits, as it has a verdict of its own.
        """
        traces: dict[bytes, HeldTrace] = {}
        room = self._slice_size
        while self._closed:
            trace = self._closed[0]
            room -= trace.size
            if traces and (room < 0 or trace.trace_id in traces):
                break
            traces[trace.trace_id] = self._closed.popleft()
        return list(traces.values())

    def forget(self, traces: list[HeldTrace]) -> None:
        """Says that traces from `take` have left."""
        for trace in traces:
            self.shares.add(trace.service, -trace.size)
            self._free_memory(trace)

    def oldest_of_largest_service(self, size: float, until: float) -> list[bytes]:
        """Open traces that began by `until` and take about `size` bytes, of the service that has the most."""
        service = self.open_shares.largest()
        chosen: list[bytes] = []
        for trace in self._open.values():
            if size <= 0 or trace.since > until or len(chosen) >= _CLOSED_AT_ONCE:
                break
            if trace.service == service:
                chosen.append(trace.trace_id)
                size -= int(trace.size)
        return chosen


def _is_plain(rows: list[Row] | None, report: Report) -> bool:
    """Whether the report has just the spans of the rows, and all are plain.

    The rows must be in memory, which also bounds the summaries that wait with them.
    """
    if rows is None or report.resumed or not stands_alone(report.trace):
        return False
    for row in rows:
        if row.spans and not row.plain:
            return False
    return spans_in(rows) == len(report.trace.spans)


def rows_in_memory(traces: list[HeldTrace]) -> list[Row]:
    return [row for trace in traces if trace.rows is not None for row in trace.rows]


def slices(traces: list[list[tuple[int, int]]], max_size: int) -> list[list[int]]:
    """The ids of the traces' rows, in lists that fit the size or hold one larger row."""
    found: list[list[int]] = []
    room = 0
    for entries in traces:
        for row_id, size in entries:
            if not found or size > room:
                found.append([])
                room = max_size
            found[-1].append(row_id)
            room -= size
    return found
