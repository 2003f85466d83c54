"""The result of auditing one trace."""

from enum import StrEnum
from typing import final

from mypy_extensions import i64, mypyc_attr

from spanwarden.audit import traits
from spanwarden.audit.assemble.closed_traces import ClosedTrace
from spanwarden.audit.assemble.outcomes import (
    OK,
    Run,
    find_runs,
    first_genai_span,
    outcome_without_agent,
    worse,
)
from spanwarden.audit.assemble.parked import Counted, ParkedTrace
from spanwarden.audit.assemble.trace import Trace
from spanwarden.audit.findings import ADVICE, OFF, VIOLATION, Finding
from spanwarden.audit.rules.every import CONFORMANT, INCOMPLETE, REASONS
from spanwarden.audit.severities import Severities
from spanwarden.audit.summaries import SpanSummary
from spanwarden.audit.usage.sums import Sums


class CloseReason(StrEnum):
    SETTLED = "settled"
    IDLE = "idle"
    MEMORY = "memory"
    SHUTDOWN = "shutdown"
    HOLD = "hold"
    EXPIRED = "expired"
    """A parked trace has stopped waiting. Its report has no new span."""
    OPEN = "open"
    """The trace stays open. Its report has no new span, and only a finding that cannot wait."""


@final
@mypyc_attr(acyclic=True)
class Totals:
    """A trace in numbers. A call that several spans record counts once, and so do its tokens."""

    def __init__(self, trace: Trace) -> None:
        self.start: i64 = trace.spans[0].start
        """Unix time in nanoseconds, like `end`."""
        self.end: i64 = self.start
        for span in trace.spans:
            if span.start != 0 and (span.start < self.start or self.start == 0):  # 0 is "not recorded"
                self.start = span.start
            self.end = max(self.end, max(span.start, span.end))
        if self.start == 0:
            self.start = self.end
        self.model_calls = self.model_call_errors = self.tool_calls = self.tool_call_errors = 0
        for call in trace.calls:
            if call.has(traits.MODEL):
                self.model_calls += 1
                self.model_call_errors += int(call.top.failed)
            if call.has(traits.TOOL):
                self.tool_calls += 1
                self.tool_call_errors += int(call.top.failed)
        used = Sums().add(trace)
        self.input_tokens = used.input_tokens
        self.output_tokens = used.output_tokens
        self.cost_usd = used.cost_usd
        self.unpriced_calls = used.unpriced_calls
        self._trace = trace

    @property
    def agents(self) -> tuple[str, ...]:
        return tuple({span.names.agent: None for span in self._trace.spans if span.has(traits.HAS_AGENT)})

    @property
    def duration(self) -> float:
        """In seconds."""
        return int(self.end - self.start) / 1e9


@final
@mypyc_attr(acyclic=True)
class Report:
    def __init__(self, trace: Trace, closed_part: ClosedTrace, closed_by: CloseReason) -> None:
        self.trace = trace
        self.closed_by = closed_by
        self.first = not closed_part.audited
        """False if the trace has been counted already."""
        self.continuation = closed_part.audited
        """Whether an earlier report had spans that this one lacks, because they were no longer parked."""
        self.resumed = False
        """Whether the trace includes a part that was parked. `is_new` tells the spans apart."""
        self.parked: ParkedTrace | None = None
        """If it is `resumed`, its summaries as they were read."""
        self.runs: list[Run] = find_runs(trace, closed_part)
        self.counted_runs = self.runs
        """The runs whose outcome is final, and that have not been counted yet."""
        self.doubted: list[Finding] = []
        """Findings that a missing part could take back. They are not among the findings."""
        self.findings: list[Finding] = []
        """In the order of the rules."""
        self.counted: list[Finding] = []
        """Each service's first finding of each reason that has not been counted for this trace yet."""
        self.reasons = closed_part.reasons
        """The severity, reason and service of each finding that this or an earlier report has counted."""
        self._first_violated = len(REASONS)
        self._old: set[int] | None = None
        self._notes: Counted | None = None

    def follow(self, counted: Counted, arrived: list[SpanSummary]) -> None:
        """Leaves out what earlier reports counted. `arrived` are the spans in the order of their arrival."""
        self.first = self.first and not counted.audited
        if counted.reasons:
            self.reasons = tuple({*self.reasons, *counted.reasons})
        if counted.spans:
            self._old = {span.span_id for span in arrived[: counted.spans]}
        if counted.runs:
            # A run with no span of its own is the whole trace, whichever span is now its top.
            runs = [run for run in self.runs if run.span.has(traits.AGENT | traits.WORKFLOW)]
            self.counted_runs = [run for run in runs if run.span.span_id not in counted.runs]

    def count_only_findings(self) -> None:
        """Leaves the trace, its spans and its runs to a later report."""
        self.first = False
        self.resumed = not self.continuation
        self.counted_runs = []
        self._old = {span.span_id for span in self.trace.spans}

    def is_new(self, span: SpanSummary) -> bool:
        """Whether this is the one report of the trace in which a subscriber should count the span."""
        return self._old is None or span.span_id not in self._old

    @property
    def is_news(self) -> bool:
        """False if the trace has merely stopped waiting, with the verdict that it had."""
        return self.closed_by != CloseReason.EXPIRED or len(self.counted) > 0

    @property
    def has_new_spans(self) -> bool:
        return self._old is None or len(self._old) < len(self.trace.spans)

    def note_reasons_in(self, counted: Counted) -> None:
        """Keeps `counted` up to date, as a subscriber may add findings that compare the trace with others."""
        self._notes = counted
        counted.reasons = self.reasons

    def severity_of(self, finding: Finding, severities: Severities) -> str:
        severity = severities.of_finding(finding)
        if severity == VIOLATION and finding.inferred and not self.trace.ignores_dialects:
            return ADVICE
        return severity

    def add(self, findings: list[Finding], severities: Severities) -> None:
        if not findings:
            return
        known = set(self.reasons)
        for finding in findings:
            reason = finding.explanation.reason
            severity = self.severity_of(finding, severities)
            if severity == OFF:
                continue
            finding.severity = severity
            repeats = len(self.findings) > 0 and _counts_alike(self.findings[-1], finding)
            self.findings.append(finding)
            if repeats:
                continue
            if severity == VIOLATION:
                self._first_violated = min(self._first_violated, reason.number)
            key = reason.key(severity, finding.service)
            if key not in known:
                known.add(key)
                self.counted.append(finding)
        self.reasons = tuple(known)
        if self._notes is not None:
            self.note_reasons_in(self._notes)

    @property
    def violated(self) -> bool:
        return self._first_violated < len(REASONS)

    @property
    def verdict(self) -> str:
        if self.violated:
            return REASONS[self._first_violated].rule
        return INCOMPLETE if self.trace.gap or self.doubted else CONFORMANT

    @property
    def trace_id(self) -> str:
        return self.trace.trace_id.hex()

    @property
    def conversation_id(self) -> str | None:
        return self.trace.conversation or None

    @property
    def service(self) -> str:
        """The service of the outermost GenAI span."""
        return first_genai_span(self.trace).service

    @property
    def outcome(self) -> str:
        if not self.runs:
            return outcome_without_agent(self.trace)
        outcome = OK
        for run in self.runs:
            outcome = worse(outcome, run.outcome)
        return outcome

    def totals(self) -> Totals:
        return Totals(self.trace)


def _counts_alike(one: Finding, other: Finding) -> bool:
    same_reason = one.explanation.reason is other.explanation.reason
    return same_reason and one.severity == other.severity and one.service == other.service
