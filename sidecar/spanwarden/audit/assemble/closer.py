"""Audits a trace that closes, parks its summaries, and remembers that it has closed."""

from typing import final

from spanwarden.audit import traits
from spanwarden.audit.assemble import doubts, stored
from spanwarden.audit.assemble.closed_traces import ClosedTrace, ClosedTraces
from spanwarden.audit.assemble.open_trace import OpenTrace
from spanwarden.audit.assemble.parked import MAX_SPANS, Counted, ParkedTrace, Parking
from spanwarden.audit.assemble.tally import Tally
from spanwarden.audit.assemble.trace import Trace
from spanwarden.audit.findings import VIOLATION, Finding
from spanwarden.audit.profiles import HONEYCOMB
from spanwarden.audit.report import CloseReason, Report
from spanwarden.audit.rules import runaway_agent
from spanwarden.audit.rules.every import run_checks
from spanwarden.audit.settings import Settings
from spanwarden.audit.severities import Severities


@final
class Closer:
    """`queues` are those of the open traces, to which a closing trace may link."""

    def __init__(self, settings: Settings, tally: Tally, queues: list[dict[bytes, OpenTrace]]) -> None:
        self.severities = Severities(settings)
        self.now = 0.0
        self._settings = settings
        self._tally = tally
        self._queues = queues
        self._streaks = doubts.Streaks()
        # Kept separately, so that a flood of ordinary traces cannot push out the audited ones.
        self._audited = ClosedTraces()
        self._ordinary = ClosedTraces()

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self.severities = Severities(settings)

    def close(self, open_trace: OpenTrace, reason: CloseReason, parking: Parking | None) -> Report | None:
        """The trace's report, or None if it has no GenAI span."""
        open_trace.ids = None  # The audit of a large trace needs the memory.
        parked: ParkedTrace | None = None
        if parking is not None and open_trace.closed_part is None:
            parked = open_trace.parked(open_trace.counted or Counted())
        report: Report | None = None
        goes_on = True
        if open_trace.spans:
            earlier = open_trace.earlier_ids()
            trace = self._trace_of(open_trace)
            self._tally.unread.add(trace, earlier)
            closed_part = open_trace.closed_part if open_trace.closed_part is not None else ClosedTrace()
            goes_on = (
                trace.gap or trace.has(traits.PAUSED) or open_trace.resumed or reason == CloseReason.HOLD
            )
            if trace.has(traits.GENAI) or closed_part.audited:
                report = self._audit(open_trace, trace, closed_part, parked, reason, parking is not None)
                goes_on = goes_on or len(report.doubted) > 0
            self._remember(open_trace, trace, closed_part)
        if parking is not None and parked is not None:
            parked.counted.records = int(parked.size())
            parked.counted.closed_spans = len(parked.spans)
            if goes_on:
                parking.store(parked)
            else:
                parking.keep(parked)
        return report

    def retire(self, open_trace: OpenTrace, parked: ParkedTrace, expired: bool) -> Report:
        """Counts what was left undecided in `parked`, whose spans `open_trace` has taken."""
        trace = self._trace_of(open_trace)
        report = Report(trace, ClosedTrace(), CloseReason.EXPIRED)
        report.follow(parked.counted, parked.spans)
        report.resumed = True
        findings = run_checks(self.severities.checks, trace)
        # Behind an edge, the missing part may have gone to another replica.
        if not expired or parked.interrupted or doubts.behind_edge(trace):
            findings = self._without_doubted(findings, report, parked.interrupted)
        report.add(findings, self.severities)
        return report

    def audit_open(self, open_trace: OpenTrace) -> Report:
        """Checks a copy of a trace that stays open for a runaway agent."""
        counted = open_trace.counted = open_trace.counted or Counted()
        copy = OpenTrace(open_trace.trace_id, open_trace.closed_part)
        copy.spans = stored.copy_of(open_trace.parked(counted)).spans
        report = Report(self._trace_of(copy), open_trace.closed_part or ClosedTrace(), CloseReason.OPEN)
        report.follow(counted, [])
        report.count_only_findings()
        report.note_reasons_in(counted)
        report.add(run_checks([(runaway_agent.RULE, runaway_agent.check)], report.trace), self.severities)
        return report

    def closed_part_of(self, trace_id: bytes) -> ClosedTrace | None:
        closed_part = self._audited.get(trace_id)
        return closed_part if closed_part is not None else self._ordinary.get(trace_id)

    def _trace_of(self, open_trace: OpenTrace) -> Trace:
        trace = Trace(
            open_trace.trace_id,
            open_trace.spans,
            open_trace.logs,
            open_trace.closed_part,
            self._settings.profile == HONEYCOMB,
            open_trace.lost_spans,
        )
        trace.usage_settings = self._settings.usage
        if trace.has(traits.HAS_LINK):
            self._follow_links(trace)
        return trace

    def _remember(self, open_trace: OpenTrace, trace: Trace, closed_part: ClosedTrace) -> None:
        closed_part.mixed = closed_part.mixed or open_trace.mixed
        closed_part.conversation = trace.conversation
        closed_part.from_session = trace.conversation_trait == traits.HAS_SESSION
        closed_part.remember(trace.spans)
        closed_traces = self._audited if closed_part.audited else self._ordinary
        self._tally.forgotten += closed_traces.put(open_trace.trace_id, closed_part)

    def _audit(
        self,
        open_trace: OpenTrace,
        trace: Trace,
        closed_part: ClosedTrace,
        parked: ParkedTrace | None,
        reason: CloseReason,
        may_go_on: bool,
    ) -> Report:
        report = Report(trace, closed_part, reason)
        if open_trace.counted is not None:
            report.follow(open_trace.counted, parked.spans if parked is not None else [])
        findings = run_checks(self.severities.checks, trace)
        if may_go_on:
            findings = self._without_doubted(findings, report, open_trace.interrupted)
        report.add(findings, self.severities)
        if parked is not None:
            report.resumed = open_trace.resumed
            report.parked = parked if open_trace.resumed else None
            _note_counted(report, parked)
        closed_part.audited = True
        closed_part.reasons = report.reasons
        closed_part.run_counted = closed_part.run_counted or len(report.runs) > 0
        closed_part.pending_outcome = "" if closed_part.run_counted else report.outcome
        return report

    def _without_doubted(self, findings: list[Finding], report: Report, interrupted: bool) -> list[Finding]:
        """Moves the findings that a missing part could take back to the report's `doubted`."""
        trace = report.trace
        violations = [each for each in findings if report.severity_of(each, self.severities) == VIOLATION]
        if violations and interrupted:
            report.doubted = [each for each in violations if not doubts.is_certain(each, trace)]
        elif violations:
            settled = report.closed_by in (CloseReason.SETTLED, CloseReason.IDLE)
            doubted = doubts.at_borders(violations, trace, settled)
            if doubted:
                service = doubted[0].service
                if settled and self._streaks.extend(service, self.now, self._settings.idle_timeout):
                    return findings
                report.doubted = doubted
        if trace.gap and trace.has(traits.FAILED):
            report.doubted = report.doubted + [each for each in findings if doubts.is_undecided(each)]
        if not report.doubted:
            if not trace.gap:
                self._streaks.end(trace)
            return findings
        held_back = set(report.doubted)
        return [each for each in findings if each not in held_back]

    def _follow_links(self, trace: Trace) -> None:
        from_session = trace.conversation_trait == traits.HAS_SESSION
        for span in trace.spans:
            if span.has(traits.HAS_LINK) and span.rare.linked_conversation == "":
                span.rare.linked_conversation = self._conversation_of(span.rare.linked_trace, from_session)

    def _conversation_of(self, trace_id: bytes, from_session: bool) -> str:
        """A linked trace's conversation id. Empty if it has several, or only one of the other kind."""
        known: OpenTrace | ClosedTrace | None = self.closed_part_of(trace_id)
        for queue in self._queues:
            if trace_id in queue and queue[trace_id].conversation != "":
                known = queue[trace_id]
        if known is None or known.mixed or known.from_session != from_session:
            return ""
        return known.conversation


def _note_counted(report: Report, parked: ParkedTrace) -> None:
    """Notes what the report counts. A missing span may change a run, or enclose it, so such a run waits."""
    parked.undecided = len(report.doubted) > 0
    if report.counted_runs and _may_change(report) and parked.size() <= MAX_SPANS:
        report.counted_runs = []
        parked.undecided = True
    counted = parked.counted
    counted.audited = True
    report.note_reasons_in(counted)
    counted.spans = len(parked.spans)
    counted.runs = counted.runs + [int(run.span.span_id) for run in report.counted_runs]


def _may_change(report: Report) -> bool:
    """Whether the trace has a gap, other than a caller that has sent nothing in `idle_timeout`."""
    trace = report.trace
    return trace.gap and not (report.closed_by == CloseReason.IDLE and doubts.lacks_only_a_caller(trace))
