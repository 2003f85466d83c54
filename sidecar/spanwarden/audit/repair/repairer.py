"""Repairs the traces in a set of redacted requests."""

from collections.abc import Callable
from dataclasses import replace
from typing import Final, final

from mypy_extensions import i64

from spanwarden.audit import profiles, traits
from spanwarden.audit.assemble import stored
from spanwarden.audit.assemble.assembler import Assembler
from spanwarden.audit.assemble.open_trace import OpenTrace
from spanwarden.audit.assemble.parked import ParkedTrace
from spanwarden.audit.assemble.trace import Trace
from spanwarden.audit.extract.extractor import Extraction, Extractor
from spanwarden.audit.findings import Finding
from spanwarden.audit.repair import agents, call_ids, conversations, errors, operations
from spanwarden.audit.repair.draft import (
    AGENT_NAME,
    ATTRIBUTION,
    CALL_ID,
    CONVERSATION,
    OPERATION,
    STATUS,
    Change,
    Draft,
    amend,
    write,
)
from spanwarden.audit.repair.evidence import Evidence
from spanwarden.audit.repair.inherited import InheritedCache
from spanwarden.audit.repair.requests import Request, Requests
from spanwarden.audit.report import Report
from spanwarden.audit.rules.attribute_deprecated import DEPRECATED_NAME
from spanwarden.audit.rules.attribute_invalid import NO_MODEL
from spanwarden.audit.rules.error_propagation_broken import HANDLED
from spanwarden.audit.rules.error_type_invalid import NO_ERROR_TYPE
from spanwarden.audit.rules.every import REASONS
from spanwarden.audit.rules.fragmented_conversation import CONFLICTING_IDS
from spanwarden.audit.rules.monitor_input_missing import AGENT_ATTRIBUTE_MISSING, NO_AGENT_SPAN
from spanwarden.audit.settings import Settings
from spanwarden.audit.severities import Severities
from spanwarden.conventions.catalogue import key_table
from spanwarden.conventions.identity import Identity
from spanwarden.otlp.signals import TRACES
from spanwarden.otlp.wire.amendments import Amendments
from spanwarden.otlp.wire.batch import Batch, Node
from spanwarden.otlp.wire.index import index

_NO_LIMIT: Final = 1 << 60
_NO_EVIDENCE: Final = Evidence()
_CONVERSATIONS: Final[i64] = traits.HAS_CONVERSATION | traits.HAS_SESSION
_REPAIRABLE: Final = frozenset(
    [reason for reason in REASONS if reason.number <= HANDLED.number]
    + [reason for reason in REASONS if reason.rule in (NO_MODEL.rule, DEPRECATED_NAME.rule)]
    + [NO_ERROR_TYPE, NO_AGENT_SPAN, AGENT_ATTRIBUTE_MISSING]
)
_KINDS_BY_RULE: Final = {
    "FRAGMENTED_CONVERSATION": CONVERSATION,
    "UNKNOWN_AGENT": AGENT_NAME,
    "AGENT_NAME_COLLISION": AGENT_NAME | ATTRIBUTION,
    "INVOKE_ATTRIBUTION_INVALID": AGENT_NAME | ATTRIBUTION,
    "OPERATION_UNRECOGNIZED": OPERATION,
    "TOOL_CALL_UNCORRELATED": CALL_ID,
    "ERROR_PROPAGATION_BROKEN": STATUS,
}


def may_change(finding: Finding, conversation: str) -> bool:
    """Whether a repair can end such a finding. If not, it stands, whatever the redacted spans still show."""
    if finding.reason == CONFLICTING_IDS.name and finding.span.has(traits.HAS_LINK):
        return finding.span.rare.linked_conversation in ("", conversation)
    return finding.explanation.reason in _REPAIRABLE


def could_end(last: Change | None, finding: Finding) -> bool:
    """Whether one of a span's changes is of a kind that ends such a finding."""
    kinds = _KINDS_BY_RULE.get(finding.rule, ~0)
    while last is not None:
        if int(last.kind) & kinds:
            return True
        last = last.previous
    return False


@final
class FreshAudit:
    """Audits redacted requests, one at a time, as if no other spans had come or would come."""

    def __init__(self, settings: Settings) -> None:
        self._assembler = Assembler(replace(settings, max_spans=_NO_LIMIT))
        self._extractor = Extractor(settings)

    def add(self, batch: Batch) -> None:
        self._assembler.add(self._extractor.extract(batch), 0.0)

    def add_parked(self, parked: ParkedTrace) -> None:
        """After the requests, adds the trace's spans that they lack."""
        extraction = Extraction()
        extraction.spans = stored.copy_of(parked).spans  # The assembler skips those that it has.
        extraction.trace_ids = [parked.trace_id] * len(extraction.spans)
        self._assembler.add(extraction, 0.0)

    def finish(self) -> list[Report]:
        return self._assembler.close_all()


@final
class Survey:
    """The first of two passes over the requests to repair. It keeps none of their bytes."""

    def __init__(self) -> None:
        self.traces: dict[bytes, tuple[OpenTrace, Evidence]] = {}
        self.plain: list[Trace] = []
        """Traces that need no pass, because their audit has assembled them and all their spans are plain."""

    def add(self, batch: Batch, extraction: Extraction) -> None:
        identity = Identity(batch)
        nodes = summarised(batch, extraction)
        at = 0
        while at < len(nodes):
            trace_id = extraction.trace_ids[at]
            trace, evidence = self._trace(trace_id)
            while at < len(nodes) and extraction.trace_ids[at] is trace_id:
                span = extraction.spans[at]
                evidence.read(batch, identity, nodes[at], span)
                if trace.knows(span.span_id):  # A span that came twice is summarised by its first record.
                    evidence.undescribed.add(span.span_id)
                else:
                    trace.append(span, _CONVERSATIONS)
                at += 1

    def add_parked(self, parked: ParkedTrace) -> set[int]:
        """After the requests, adds the trace's spans that they lack. Returns the ids of those."""
        trace, evidence = self._trace(parked.trace_id)
        added: set[int] = set()
        for span in stored.copy_of(parked).spans:
            if not trace.knows(span.span_id):
                trace.append(span, _CONVERSATIONS)
                added.add(span.span_id)
        evidence.undescribed.update(added)
        return added

    def _trace(self, trace_id: bytes) -> tuple[OpenTrace, Evidence]:
        if trace_id not in self.traces:
            self.traces[trace_id] = (OpenTrace(trace_id, None), Evidence())
        return self.traces[trace_id]


def summarised(batch: Batch, extraction: Extraction) -> list[Node]:
    """The record of each summary. Spans with no ids have none."""
    nodes = [node for section in batch.sections for node in section.records]
    if extraction.without_ids:
        return [node for node in nodes if node.span_id != 0 and any(batch.trace_id(node))]
    return nodes


Plan = dict[bytes, dict[int, Change]]
"""The changes to make, by trace id and span id."""


def apply(plan: Plan, batch: Batch) -> tuple[bytes, int]:
    """The second pass. Returns the request repaired, and how many of its spans have changed."""
    amendments = Amendments()
    identity = Identity(batch)
    for section in batch.sections:
        for node in section.records:
            changes = plan.get(batch.trace_id(node))
            if changes is not None and node.span_id in changes:
                amend(batch, identity, node, changes[node.span_id], amendments)
    return write(batch, amendments), amendments.count()


@final
class Repairer:
    """Repairs traces. It audits the spans anew, so that a file, a retry and a restart give one result."""

    def __init__(self, settings: Settings) -> None:
        self.repaired_spans = 0
        """By `repair`."""
        self._keys = key_table()
        self._extractor = Extractor(Settings())  # The default profile sees what every dialect says.
        self._inherited = InheritedCache()
        self._settings = settings
        self._severities = Severities(settings)

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self._severities = Severities(settings)

    def repair(self, clean: list[bytes], requests: Requests) -> list[bytes]:
        """Returns the requests repaired, in order. They must hold every span so far of their traces."""
        batches = [index(TRACES, data, self._keys) for data in clean]
        survey = Survey()
        for batch in batches:
            self.survey(batch, survey)
        plan = self.plan(survey, lambda trace_id: requests.get(trace_id, []))
        repaired = [apply(plan, batch) for batch in batches]
        self.repaired_spans += sum([count for _, count in repaired])
        return [data for data, _ in repaired]

    def survey(self, batch: Batch, survey: Survey) -> None:
        survey.add(batch, self._extractor.extract(batch))

    def plan(self, survey: Survey, requests_of: Callable[[bytes], list[Request]]) -> Plan:
        """Uses the survey up. A trace that needs no change is not in the plan."""
        plan: Plan = {}
        for trace in survey.plain:
            self._repair_trace(Draft(trace, _NO_EVIDENCE, self._severities), requests_of, plan)
        for open_trace, evidence in survey.traces.values():
            open_trace.ids = None  # The repair of a large trace needs the memory.
            trace = Trace(open_trace.trace_id, open_trace.spans, None, None, False, False)
            if trace.has(traits.GENAI):
                self._repair_trace(Draft(trace, evidence, self._severities), requests_of, plan)
        return plan

    def _repair_trace(self, draft: Draft, requests_of: Callable[[bytes], list[Request]], plan: Plan) -> None:
        trace = draft.trace
        inherited = self._inherited.take(trace.trace_id)
        conversations.repair(draft, inherited)
        operations.repair(draft, agents.repair(draft, inherited))
        if trace.has(traits.TOOL):
            call_ids.repair(draft, requests_of, self._settings.profile == profiles.HONEYCOMB)
        if trace.has(traits.FAILED):
            errors.repair(draft)
        self._inherited.put(trace.trace_id, inherited)
        if draft.changes:
            plan[trace.trace_id] = draft.changes
