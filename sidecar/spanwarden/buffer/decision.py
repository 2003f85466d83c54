"""Repairs the held spans of closed traces, and decides which go to the quarantine. It does no I/O.

A trace may be larger than the memory, so a `Decision` sees its rows a slice at a time, in up to three passes:
`survey` finds the repairs, `audit` checks the spans as they would be forwarded, and `route` gives the output.
"""

from typing import Final, NamedTuple, final

import orjson

from spanwarden.audit import traits
from spanwarden.audit.assemble.doubts import is_certain
from spanwarden.audit.assemble.parked import ParkedTrace
from spanwarden.audit.assemble.trace import Trace
from spanwarden.audit.findings import Finding
from spanwarden.audit.repair.repairer import FreshAudit, Plan, Repairer, Survey, apply, could_end, may_change
from spanwarden.audit.repair.requests import Request
from spanwarden.audit.report import Report
from spanwarden.audit.rules.every import RULES
from spanwarden.audit.rules.monitor_input_missing import CONTENT_NOT_SENT, NO_INFERENCE_EVENT
from spanwarden.audit.rules.unknown_agent import UNNAMED_AGENT
from spanwarden.audit.settings import Settings
from spanwarden.audit.summaries import SpanSummary
from spanwarden.buffer.queue import HeldTrace
from spanwarden.buffer.rows import QuarantinePart, Row, joined, spans_in
from spanwarden.buffer.split import by_trace
from spanwarden.buffer.verdict import Violations, violations_in
from spanwarden.otlp.signals import TRACES
from spanwarden.otlp.wire.batch import Batch
from spanwarden.otlp.wire.index import index
from spanwarden.otlp.wire.keys import KeyTable

_NEED_LOGS: Final = (NO_INFERENCE_EVENT.name, CONTENT_NOT_SENT.name)
_loads: Final = orjson.loads

_Standing = tuple[Violations, list[Finding]]
"""An audit's violations, and those of them that still stand."""


class _Blame(NamedTuple):
    """Why a trace goes to the quarantine."""

    service: str
    rules: str
    report: str


@final
class Routed:
    """What becomes of some rows."""

    def __init__(self) -> None:
        self.forwarded: list[Row] = []
        self.forwarded_spans = 0
        self.to_quarantine: list[QuarantinePart] = []
        self.repaired_spans = 0


@final
class _Group:
    """Rows of spans that are indexed as one request, and only once."""

    def __init__(self, rows: list[Row], keys: KeyTable) -> None:
        self.rows = rows
        self._keys = keys
        self._batch: Batch | None = None
        self._repaired: tuple[bytes, int] | None = None

    def batch(self) -> Batch:
        if self._batch is None:
            self._batch = index(TRACES, joined(self.rows), self._keys)
        return self._batch

    def repaired(self, plan: Plan) -> tuple[bytes, int]:
        """The request that holds all the rows, and how many of its spans change. With none, it is empty."""
        if not any(row.trace_id in plan for row in self.rows):
            return b"", 0
        if self._repaired is None:
            self._repaired = apply(plan, self.batch())
        return self._repaired


@final
class _Slice:
    """Some rows of spans: those that are surveyed, and the others."""

    def __init__(self, rows: list[Row], surveyed: set[bytes], keys: KeyTable) -> None:
        self.rows = rows
        self.surveyed = _Group([row for row in rows if row.spans and row.trace_id in surveyed], keys)
        self.others = [row for row in rows if row.spans and row.trace_id not in surveyed]
        self.examined: _Group | None = None
        """Those of the others that are read all the same. They are known once there is a plan."""


@final
class Decision:
    """Applies `audit.repair` and `audit.on_violation` to some closed traces.

    A trace has no verdict if it has no GenAI span, or if its spans were sent before or skipped by the audit.
    `quarantine` has the audit's settings if violating traces are to be kept back.
    """

    def __init__(
        self, traces: list[HeldTrace], repairer: Repairer | None, quarantine: Settings | None, keys: KeyTable
    ) -> None:
        self._traces = {trace.trace_id: trace for trace in traces}
        self._examined = {trace.trace_id for trace in traces if _needs_a_look(trace, repairer is not None)}
        self.surveys = repairer is not None and len(self._examined) > 0
        self.audits = quarantine is not None and len(self._examined) > 0
        self._quarantines = quarantine is not None
        self._repairer = repairer
        self._keys = keys
        self._survey = Survey()
        self._survey.plain = _plain_traces(traces)
        self._surveyed = self._examined - {trace.trace_id for trace in self._survey.plain}
        self._audit = FreshAudit(quarantine) if quarantine is not None and self.audits else None
        self._requests: dict[bytes, list[bytes]] = {}
        self._plan: Plan = {}
        self._gone_on: dict[bytes, set[int]] = {}  # the ids of spans that are not among the rows
        self._kept_back: dict[bytes, _Blame] = {}
        self._latest = _Slice([], self._surveyed, keys)  # Most decisions have only one.

    def survey(self, rows: list[Row]) -> None:
        surveyed = self._slice(rows).surveyed
        if self._repairer is not None and surveyed.rows:
            self._repairer.survey(surveyed.batch(), self._survey)
        for row in rows:
            if row.requests:
                self._requests.setdefault(row.trace_id, []).append(row.requests)

    def end_survey(self) -> None:
        if self._repairer is not None:
            for parked in self._parked():
                self._gone_on[parked.trace_id] = self._survey.add_parked(parked)
            self._plan = self._repairer.plan(self._survey, self._requests_of)
            self._survey, self._requests = Survey(), {}
            if not self.audits:  # A plain trace that needs no change is never read.
                self._examined = self._surveyed.union(self._plan)

    def audit(self, rows: list[Row]) -> None:
        if self._audit is not None:
            for group in self._groups(rows):
                data, changed = group.repaired(self._plan)
                self._audit.add(index(TRACES, data, self._keys) if changed else group.batch())

    def conclude(self, quarantined: set[bytes]) -> None:
        """Late spans of a trace that is `quarantined` already join it there."""
        if not self._quarantines:
            return
        found = self._fresh_violations()
        for trace in self._traces.values():
            first = None if trace.verdict is None else trace.verdict.violations
            if first is not None:
                findings = first.findings
                if self._repairer is not None:
                    # A fresh audit sees no content, logs or other traces, so findings about those stand.
                    findings = [each for each in findings if not may_change(each, first.conversation)]
                if findings:
                    found.setdefault(trace.trace_id, []).append((first, findings))
        self._kept_back = {trace_id: _Blame("", "", "") for trace_id in quarantined}
        self._kept_back.update({trace_id: _blame(standing) for trace_id, standing in found.items()})

    def route(self, rows: list[Row]) -> Routed:
        routed = Routed()
        outputs = [row for row in rows if row.spans and row.trace_id not in self._examined]
        for group in self._groups(rows):
            data, changed = group.repaired(self._plan)
            routed.repaired_spans += changed
            if not changed:
                outputs += group.rows
            elif self._kept_back:
                outputs += by_trace(TRACES, data, self._keys)
            else:
                outputs.append(Row(0, b"", spans_in(group.rows), b"", data))
        kept: dict[bytes, list[Row]] = {}
        for row in outputs:
            if row.trace_id in self._kept_back:
                kept.setdefault(row.trace_id, []).append(row)
            else:
                routed.forwarded.append(row)
                routed.forwarded_spans += row.spans
        for trace_id, parts in kept.items():
            blame = self._kept_back[trace_id]
            service = blame.service or self._traces[trace_id].service
            part = QuarantinePart(
                trace_id, spans_in(parts), service, blame.rules, blame.report, joined(parts)
            )
            routed.to_quarantine.append(part)
            self._kept_back[trace_id] = _Blame(service, "", "")  # Further slices merely join it.
        return routed

    def give_up_repair(self) -> None:
        """Lets the remaining rows go on as they came."""
        self._plan = {}

    def _fresh_violations(self) -> dict[bytes, list[_Standing]]:
        found: dict[bytes, list[_Standing]] = {}
        if self._audit is not None:
            for parked in self._parked() if self.surveys else []:
                self._audit.add_parked(parked)
            for report in self._audit.finish():
                findings = self._still_there(report) if report.violated else []
                if findings:
                    violations = Violations(report, findings)
                    found[report.trace.trace_id] = [(violations, violations.findings)]
        return found

    def _still_there(self, fresh: Report) -> list[Finding]:
        """The violations in a fresh audit that hold for the whole trace, as far as anyone can tell."""
        trace = fresh.trace
        violations = [each for each in violations_in(fresh) if each.reason not in _NEED_LOGS]
        verdict = self._traces[trace.trace_id].verdict
        if verdict is None or verdict.fragment:
            return [each for each in violations if is_certain(each, trace) and not _may_inherit(each)]
        if verdict.parked is None:
            return violations
        # The spans that have gone on are audited as they came, so what repair would end there must not count.
        gone_on = self._gone_on[trace.trace_id]
        missed = {each: last for each, last in self._plan.get(trace.trace_id, {}).items() if each in gone_on}
        first = verdict.violations.findings if verdict.violations else []
        known = {(each.reason, each.span.span_id) for each in first}
        return [
            each
            for each in violations
            if (each.reason, each.span.span_id) in known
            and not any(could_end(missed.get(span.span_id), each) for span in _involved(each, trace))
        ]

    def _parked(self) -> list[ParkedTrace]:
        verdicts = [trace.verdict for trace in self._traces.values()]
        return [verdict.parked for verdict in verdicts if verdict is not None and verdict.parked is not None]

    def _requests_of(self, trace_id: bytes) -> list[Request]:
        return [tuple(each) for text in self._requests.get(trace_id, []) for each in _loads(text)]

    def _groups(self, rows: list[Row]) -> list[_Group]:
        """The rows of the examined traces."""
        current = self._slice(rows)
        if current.examined is None:
            examined = [row for row in current.others if row.trace_id in self._examined]
            current.examined = _Group(examined, self._keys)
        return [group for group in (current.surveyed, current.examined) if group.rows]

    def _slice(self, rows: list[Row]) -> _Slice:
        if rows is not self._latest.rows:
            self._latest = _Slice(rows, self._surveyed, self._keys)
        return self._latest


def _needs_a_look(trace: HeldTrace, repairs: bool) -> bool:
    """Whether a trace's spans must be read: to repair them, or for want of a verdict."""
    return not trace.ordinary if trace.verdict is None else repairs


def _plain_traces(traces: list[HeldTrace]) -> list[Trace]:
    verdicts = [trace.verdict for trace in traces]
    return [verdict.plain for verdict in verdicts if verdict is not None and verdict.plain is not None]


def _may_inherit(finding: Finding) -> bool:
    """Whether it is an empty agent name, which repair would replace with that of a missing ancestor."""
    return finding.reason == UNNAMED_AGENT.name and not finding.span.has(traits.AGENT)


def _involved(finding: Finding, trace: Trace) -> list[SpanSummary]:
    """The spans whose repair could end the finding: its own, and the others that record the same call."""
    spans = [finding.span] if finding.other is None else [finding.span, finding.other]
    return spans + [trace.calls[span.call].top for span in spans if span.has(traits.CALL)]


def _blame(found: list[_Standing]) -> _Blame:
    shown: list[str] = []
    seen: set[tuple[str, str]] = set()
    violated: set[str] = set()
    for violations, findings in found:
        keys = {(each.reason, each.span_id) for each in findings}
        if not seen.issuperset(keys):
            seen |= keys
            shown.append(violations.text(findings))
        violated.update([each.rule for each in findings])
    rules = " ".join([rule for rule in RULES if rule in violated])
    return _Blame(found[0][0].service, rules, "\n\n".join(shown))
