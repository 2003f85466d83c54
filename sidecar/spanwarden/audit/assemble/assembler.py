"""Collects spans into traces, and decides when each closes.

A server's assembler has a `Parking`, because more of a closed trace may come. The trace then opens again and
asks for its parked part, and is audited as a whole once `resume` has brought that part. If the part is gone,
the late spans are audited as a continuation, against the little that `ClosedTraces` remembers.
"""

from typing import Final, final

from mypy_extensions import i64

from spanwarden.audit import traits
from spanwarden.audit.assemble.closer import Closer
from spanwarden.audit.assemble.open_trace import OpenTrace
from spanwarden.audit.assemble.parked import MAX_SPANS, Counted, ParkedTrace, Parking
from spanwarden.audit.assemble.tally import NO_IDS, OVERFLOW, RESENT, Tally
from spanwarden.audit.assemble.waiting import Waiting
from spanwarden.audit.extract.extractor import Extraction
from spanwarden.audit.profiles import HONEYCOMB
from spanwarden.audit.report import CloseReason, Report
from spanwarden.audit.rules import runaway_agent
from spanwarden.audit.settings import Settings
from spanwarden.audit.severities import Severities
from spanwarden.audit.summaries import SpanSummary
from spanwarden.conventions.names import OTHER

Closed = dict[bytes, Report | None]
"""The ids of traces that have just closed, in order, each with its report if it was audited."""

# Requests may come in before the next call of `pop_due` makes room. Only beyond this are spans skipped.
_HEADROOM: Final = 200_000
# Enough for any real fleet, and a bound on a sender that invents a service name for each request.
_KNOWN_SERVICES: Final = 10_000
# Likewise for pairs of a service and a tool. Further ones are counted together.
_COUNTED_TOOLS: Final = 1_000


@final
class Assembler:
    """Collects the summaries of accepted requests into traces."""

    def __init__(self, settings: Settings, parking: Parking | None = None) -> None:
        self.tally = Tally()
        self.parking = parking
        self.crashed_at: i64 = 0
        """A trace that began before this Unix time, in nanoseconds, may have lost spans in a crash."""
        self.open_spans: i64 = 0
        self.settings = settings
        # Both are in the order in which their traces were last added to.
        self._active: dict[bytes, OpenTrace] = {}
        self._waiting = Waiting()
        self._recalling: dict[bytes, OpenTrace] = {}  # they cannot close before their parked part is back
        self._closer = Closer(settings, self.tally, [self._active, self._waiting.traces, self._recalling])
        self._wanted: list[bytes] = []
        self._grown: dict[bytes, OpenTrace] = {}  # since `check_open` was last called
        self._services: set[str] = set()
        self._new_services: list[str] = []

    def configure(self, settings: Settings) -> None:
        """Takes new settings, and keeps the open traces and the tally."""
        self.settings = settings
        self._closer.configure(settings)

    @property
    def severities(self) -> Severities:
        return self._closer.severities

    @property
    def open_traces(self) -> int:
        return len(self._active) + len(self._waiting.traces) + len(self._recalling)

    def is_open(self, trace_id: bytes) -> bool:
        return self._open(trace_id) is not None

    def take_new_services(self) -> list[str]:
        """The services that have sent their first GenAI span since the last call."""
        services = self._new_services
        self._new_services = []
        return services

    def add(self, extraction: Extraction, now: float) -> None:
        self.tally.skipped[NO_IDS] += extraction.without_ids
        self._add_spans(extraction, now)
        self._add_logs(extraction, now)

    def mark_replayed(self, trace_id: bytes) -> None:
        """Says that the hold kept an open trace's spans, so that no crash has cost it any."""
        open_trace = self._open(trace_id)
        if open_trace is not None:
            open_trace.replayed = True

    def reopen(self, trace_id: bytes) -> None:
        """Opens a trace that `suspend` parked."""
        if not self.is_open(trace_id):
            self._recall(OpenTrace(trace_id, None))

    def is_recalling(self) -> bool:
        return len(self._recalling) > 0

    def take_wanted(self) -> list[bytes]:
        """The traces that have opened again since the last call. `resume` must follow for each."""
        wanted = self._wanted
        self._wanted = []
        return wanted

    def resume(self, trace_id: bytes, parked: ParkedTrace | None, now: float) -> None:
        """Gives a trace its parked part, which it may change, or None if that part is lost."""
        open_trace = self._recalling.pop(trace_id, None)
        if open_trace is None:
            return
        new = open_trace.spans
        if parked is not None:
            before, later = open_trace.size(), len(new)
            new = open_trace.resume(parked, self._conversation_traits())
            self.open_spans += open_trace.size() - before
            self.tally.skipped[RESENT] += later - len(new)
        elif open_trace.closed_part is None:
            open_trace.lost_spans = True
        for span in new:
            if span.has(traits.IS_ERROR_RESULT | traits.FAILURE_RESULT):
                self._count_tool_failure(span)
        for span in open_trace.spans:
            if span.has(traits.GENAI):
                self._announce(span.service)
        open_trace.recalling = False
        open_trace.active = True
        open_trace.last_added = now
        self._active[trace_id] = open_trace
        self._note_growth(open_trace)

    def retire(self, parked: ParkedTrace, expired: bool, now: float) -> Report | None:
        """Counts what was left undecided in a trace that leaves the disk: it `expired`, or had no room."""
        if self.is_open(parked.trace_id):
            self.resume(parked.trace_id, parked, now)
            return None
        open_trace = OpenTrace(parked.trace_id, None)
        open_trace.resume(parked, self._conversation_traits())
        return self._closer.retire(open_trace, parked, expired)

    def due(self, now: float) -> bool:
        """Whether `pop_due` has work to do."""
        return (
            (self._excess() > 0 and len(self._active) + len(self._waiting.traces) > 0)
            or _is_due(self._active, now - self._settle())
            or _is_due(self._waiting.traces, now - self.settings.idle_timeout)
        )

    def pop_due(self, now: float, budget: int) -> Closed:
        """Closes traces until about `budget` spans have been looked at. A trace is never split."""
        closed: Closed = {}
        self._closer.now = now
        left: i64 = max(budget, 1)
        # A service whose incomplete traces take most of the memory gives way before any other.
        if self._excess() > 0:
            left = self._relieve(self.settings.max_spans // 2 + 1, left, closed)
        quiet_since = now - self._settle()
        for open_trace in self._oldest(self._active, quiet_since, self._excess(), left):
            left -= open_trace.size() + 1
            del self._active[open_trace.trace_id]
            open_trace.active = False
            if open_trace.is_complete():
                self._close(
                    open_trace,
                    CloseReason.SETTLED if open_trace.last_added <= quiet_since else CloseReason.MEMORY,
                    closed,
                )
            else:
                self._waiting.add(open_trace)
                self._note_growth(open_trace)
        for open_trace in self._oldest(self._waiting.traces, now - self.settings.idle_timeout, 0, left):
            self._waiting.remove(open_trace)
            self._close(open_trace, CloseReason.IDLE, closed)
        if self._excess() > 0 and not self._active:
            self._relieve(0, left, closed)
        return closed

    def check_open(self) -> list[Report]:
        """Reports the runaway agents in traces that stay open, as the root span of one may never come."""
        grown = self._grown
        self._grown = {}
        reports: list[Report] = []
        for open_trace in grown.values():
            if self._open(open_trace.trace_id) is open_trace and open_trace.take_turn():
                suspect = runaway_agent.suspects(open_trace.spans, self.settings.usage)
                report = self._closer.audit_open(open_trace) if suspect else None
                if report is not None and report.counted:
                    reports.append(report)
        return reports

    def _note_growth(self, open_trace: OpenTrace) -> None:
        if self.parking is not None:
            self._grown[open_trace.trace_id] = open_trace

    def pop_early(self, trace_ids: list[bytes]) -> Closed:
        """Closes traces as they stand, so that their spans can leave a hold that is filling up."""
        closed: Closed = {}
        for trace_id in trace_ids:
            open_trace = self._open(trace_id)
            if open_trace is not None and not open_trace.recalling:
                self._dequeue(open_trace)
                self._close(open_trace, CloseReason.HOLD, closed)
        return closed

    def close_all(self) -> list[Report]:
        """The reports of `pop_all`, for a caller that has no use for the other traces."""
        return reports_of(self.pop_all())

    def pop_all(self) -> Closed:
        closed: Closed = {}
        for open_trace in self._queued():
            self._dequeue(open_trace)
            self._close(open_trace, CloseReason.SHUTDOWN, closed)
        return closed

    def suspend(self, held: bool) -> tuple[Closed, list[bytes]]:
        """For a shutdown: closes the complete traces, and parks the others with no verdict. Returns both.

        If their spans stay `held`, a trace that is too large to park is left to the hold's replay.
        """
        closed: Closed = {}
        suspended: list[bytes] = []
        for open_trace in self._queued():
            self._dequeue(open_trace)
            # A continuation needs what is only in memory.
            parks = open_trace.size() <= MAX_SPANS and open_trace.closed_part is None
            done = self._is_unchanged(open_trace) or open_trace.is_complete()
            if self.parking is None or done or not (parks or held):
                self._close(open_trace, CloseReason.SHUTDOWN, closed)
                continue
            self.open_spans -= open_trace.size()
            suspended.append(open_trace.trace_id)
            if parks:
                open_trace.interrupted = self._is_interrupted(open_trace)
                parked = open_trace.parked(open_trace.counted or Counted())
                parked.suspended = True
                self.parking.store(parked)
        return closed, suspended

    def _queued(self) -> list[OpenTrace]:
        return [*self._waiting.traces.values(), *self._active.values()]

    def _dequeue(self, open_trace: OpenTrace) -> None:
        if open_trace.active:
            del self._active[open_trace.trace_id]
        else:
            self._waiting.remove(open_trace)

    def _relieve(self, at_least: int, budget: i64, closed: Closed) -> i64:
        """Closes the oldest waiting traces of the service with the most spans. Returns the budget left."""
        queue = self._waiting.of_largest_service(at_least)
        for open_trace in self._oldest(queue, float("-inf"), self._excess(), budget):
            budget -= open_trace.size() + 1
            self._waiting.remove(open_trace)
            self._close(open_trace, CloseReason.MEMORY, closed)
        return budget

    def _conversation_traits(self) -> i64:
        ignores_dialects = self.settings.profile == HONEYCOMB
        return traits.OWN_CONVERSATION if ignores_dialects else traits.HAS_CONVERSATION | traits.HAS_SESSION

    def _settle(self) -> float:
        return min(self.settings.settle, self.settings.idle_timeout)

    def _excess(self) -> i64:
        return self.open_spans - self.settings.max_spans

    def _add_spans(self, extraction: Extraction, now: float) -> None:
        conversation_traits = self._conversation_traits()
        limit: i64 = self.settings.max_spans + _HEADROOM
        open_trace: OpenTrace | None = None
        announced = ""
        for span, trace_id in zip(extraction.spans, extraction.trace_ids):  # noqa: B905 - quicker compiled
            if open_trace is None or open_trace.trace_id != trace_id:
                open_trace = self._find(trace_id)
                if open_trace.spans:
                    self._note_growth(open_trace)
            if open_trace.knows(span.span_id):
                self.tally.skipped[RESENT] += 1
            elif self._admit(open_trace, now, limit):
                open_trace.append(span, conversation_traits)
                if span.has(traits.IS_ERROR_RESULT | traits.FAILURE_RESULT) and not open_trace.recalling:
                    self._count_tool_failure(span)
                if span.has(traits.GENAI) and span.service != announced:
                    announced = span.service
                    self._announce(announced)

    def _add_logs(self, extraction: Extraction, now: float) -> None:
        for at, log in enumerate(extraction.logs):
            open_trace = self._find(extraction.trace_ids[at])
            if self._admit(open_trace, now, self.settings.max_spans + _HEADROOM):
                if open_trace.logs is None:
                    open_trace.logs = []
                open_trace.logs.append(log)

    def _find(self, trace_id: bytes) -> OpenTrace:
        """The open trace, or a new one that is not queued until something is admitted to it."""
        open_trace = self._open(trace_id)
        return (
            open_trace
            if open_trace is not None
            else OpenTrace(trace_id, self._closer.closed_part_of(trace_id))
        )

    def _open(self, trace_id: bytes) -> OpenTrace | None:
        open_trace = self._active.get(trace_id)
        if open_trace is None:
            open_trace = self._waiting.traces.get(trace_id)
        return open_trace if open_trace is not None or not self._recalling else self._recalling.get(trace_id)

    def _admit(self, open_trace: OpenTrace, now: float, limit: i64) -> bool:
        """Makes room for one more record in the trace, and moves the trace to the end of the queue."""
        if self.open_spans >= limit:
            self.tally.skipped[OVERFLOW] += 1
            open_trace.lost_spans = True
            return False
        self.open_spans += 1
        if (open_trace.active and open_trace.last_added == now) or open_trace.recalling:
            return True
        if open_trace.active or open_trace.size() > 0:
            self._dequeue(open_trace)
        elif self._is_parked(open_trace):
            self._recall(open_trace)
            return True
        open_trace.last_added = now
        open_trace.active = True
        self._active[open_trace.trace_id] = open_trace
        return True

    def _is_parked(self, open_trace: OpenTrace) -> bool:
        parking = self.parking
        if parking is None:
            return False
        if open_trace.closed_part is not None and parking.in_memory(open_trace.trace_id) is not None:
            return True
        return open_trace.trace_id in parking.on_disk

    def _recall(self, open_trace: OpenTrace) -> None:
        open_trace.recalling = True
        self._recalling[open_trace.trace_id] = open_trace
        self._wanted.append(open_trace.trace_id)

    def _announce(self, service: str) -> None:
        if service not in self._services and len(self._services) < _KNOWN_SERVICES:
            self._services.add(service)
            self._new_services.append(service)

    def _count_tool_failure(self, span: SpanSummary) -> None:
        counts = self.tally.tool_failures
        key = (span.service, span.names.tool)
        if key not in counts and len(counts) >= _COUNTED_TOOLS:
            key = (OTHER, OTHER)
        counts[key] = counts.get(key, 0) + 1

    def _oldest(
        self, queue: dict[bytes, OpenTrace], until: float, excess: i64, budget: i64
    ) -> list[OpenTrace]:
        """The traces last added to by `until`, and as many more as it takes to free `excess` spans."""
        oldest: list[OpenTrace] = []
        for open_trace in queue.values():
            if budget <= 0 or (open_trace.last_added > until and excess <= 0):
                break
            oldest.append(open_trace)
            budget -= open_trace.size() + 1
            excess -= open_trace.size()
        return oldest

    def _close(self, open_trace: OpenTrace, reason: CloseReason, closed: Closed) -> None:
        self.open_spans -= open_trace.size()
        self.tally.closed[reason] += 1
        closed[open_trace.trace_id] = None
        if self._is_unchanged(open_trace):
            return
        if self.parking is not None:
            open_trace.interrupted = self._is_interrupted(open_trace)
        closed[open_trace.trace_id] = self._closer.close(open_trace, reason, self.parking)

    def _is_unchanged(self, open_trace: OpenTrace) -> bool:
        """Whether all that has come since the trace last closed had been sent before."""
        counted = open_trace.counted
        if counted is None or open_trace.replayed:  # The hold needs a report for the spans that it kept.
            return open_trace.size() == 0
        return open_trace.size() == counted.records

    def _is_interrupted(self, open_trace: OpenTrace) -> bool:
        if open_trace.interrupted or self.crashed_at == 0 or open_trace.replayed:
            return open_trace.interrupted
        return any(span.start < self.crashed_at for span in open_trace.spans)


def reports_of(closed: Closed) -> list[Report]:
    return [report for report in closed.values() if report is not None]


def _is_due(queue: dict[bytes, OpenTrace], until: float) -> bool:
    for open_trace in queue.values():
        return open_trace.last_added <= until
    return False
