"""One side of a diff: what is compared of each span, and the verdict of each trace."""

from dataclasses import replace
from typing import NamedTuple

from spanwarden.audit.findings import OFF, VIOLATION
from spanwarden.audit.profiles import severity_under
from spanwarden.audit.report import Report
from spanwarden.audit.rules.capture_not_off import CONTENT_SENT
from spanwarden.audit.rules.error_type_invalid import FREE_TEXT_ERROR_TYPE
from spanwarden.audit.rules.every import REASONS
from spanwarden.audit.rules.span_name_invalid import FREE_TEXT_NAME
from spanwarden.audit.rules.tool_request_unmatched import ID_MISMATCH, NOT_EXECUTED
from spanwarden.audit.settings import Override
from spanwarden.diff.spans import SHARDS, Spans
from spanwarden.otlp.signals import TRACES, Signal
from spanwarden.pipeline.offline import OfflinePipeline
from spanwarden.pipeline.policy import EffectivePolicy

# These reasons rest on content, so redaction alone would change a verdict that they decide.
_WITHOUT_CONTENT = tuple(
    Override(reason.rule, OFF, reason.name)
    for reason in (
        CONTENT_SENT,
        FREE_TEXT_NAME,
        FREE_TEXT_ERROR_TYPE,
        NOT_EXECUTED,
        ID_MISMATCH,
    )
)


class Verdict(NamedTuple):
    name: str
    reason: str
    """The reason of the first violation, if there is one."""


class Side:
    """The spans before or after a pipeline. Those `before` it are also redacted, to see what changes."""

    def __init__(self, policy: EffectivePolicy, *, before: bool) -> None:
        self._before = before
        overrides = _only_violations(policy.audit.profile) + policy.audit.overrides + _WITHOUT_CONTENT
        settings = replace(policy.audit, overrides=overrides)
        self._audit = OfflinePipeline(replace(policy, audit=settings))
        self.packed = Spans()
        self.spans = 0
        """The number of distinct spans, once `finish` has been called."""
        self.verdicts: dict[str, Verdict] = {}
        """By trace id, likewise."""

    def add(self, signal: Signal, data: bytes) -> None:
        """Adds a request. Raises MalformedError."""
        audit = self._audit
        batch = audit.add(signal, data)
        if signal is TRACES:
            self.packed.add(
                batch, audit.redactor.index(TRACES, audit.redact(batch)) if self._before else None
            )

    def finish(self) -> None:
        """Lets go of the audit, so that the other side can use its memory. Nothing can be added after it."""
        reports = self._audit.finish()[::-1]
        del self._audit
        shared: dict[Verdict, Verdict] = {}
        while reports:  # Each report makes room for its verdict.
            report = reports.pop()
            verdict = _verdict(report)
            self.verdicts[report.trace_id] = shared.setdefault(verdict, verdict)
        shards = map(self.packed.shard, range(SHARDS))
        self.spans = sum(len(spans) for traces in shards for spans in traces.values())


def _only_violations(profile: str) -> tuple[Override, ...]:
    """Turns off the profile's lesser findings, which take memory and change no verdict."""
    lesser = [reason for reason in REASONS if severity_under(profile, reason) not in (VIOLATION, OFF)]
    return tuple(Override(reason.rule, OFF, reason.name) for reason in lesser)


def _verdict(report: Report) -> Verdict:
    reasons = (each.reason for each in report.findings if each.severity == VIOLATION)
    return Verdict(report.verdict, next(reasons, ""))
