"""What a rule declares (its reasons and their explanations), and what it reports (findings)."""

import json
import sys
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from spanwarden.audit import flags
from spanwarden.audit.summaries import SpanSummary

VIOLATION: Final = "violation"
ADVICE: Final = "advice"
OFF: Final = "off"
SEVERITIES: Final = (VIOLATION, ADVICE, OFF)

_LIMIT_REPAIR: Final = (
    "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT (128 by default), or stop recording each message as attributes."
)


@final
class Rule:
    """A kind of defect. With `needs`, it is checked only on a trace that has one of those traits."""

    def __init__(self, name: str, needs: i64 = 0) -> None:
        self.name = name
        self.needs = needs
        self.reasons: list[Reason] = []

    def reason(self, name: str, default_severity: str) -> "Reason":
        self.reasons.append(Reason(self.name, name, default_severity))
        return self.reasons[-1]


@final
class Reason:
    """One way to break a rule. Severities, counters and overrides all go by reason."""

    def __init__(self, rule: str, name: str, default_severity: str) -> None:
        self.rule = rule
        self.name = name
        self.default_severity = default_severity
        self.explanations: list[Explanation] = []
        # Its position among all reasons, which `rules/every.py` sets.
        self.number: i64 = 0
        self._last_key = ("", "", "")

    def key(self, severity: str, service: str) -> str:
        """What a trace remembers of a finding that it has counted. All traces share the string."""
        last_severity, last_service, key = self._last_key
        if severity != last_severity or service != last_service:
            key = sys.intern(f"{severity} {self.rule}/{self.name} {service}")
            self._last_key = severity, service, key
        return key

    def explain(self, cause: str, repair: str, missing_attribute: bool = False) -> "Explanation":
        self.explanations.append(Explanation(self, cause, repair, missing_attribute))
        return self.explanations[-1]


@final
class Explanation:
    """The words for one way in which a reason comes about: its cause, and how to repair it.

    The cause is a template over a finding's `span`, `other` and `detail`, filled in only when it is read.
    """

    def __init__(self, reason: Reason, cause: str, repair: str, missing_attribute: bool) -> None:
        self.reason = reason
        self.cause = cause
        self.repair = repair
        self.missing_attribute = missing_attribute


@final
@mypyc_attr(acyclic=True)
class Finding:
    def __init__(
        self, explanation: Explanation, span: SpanSummary, other: SpanSummary | None = None, detail: str = ""
    ) -> None:
        self.explanation = explanation
        self.span = span
        self.other = other
        self.detail = detail
        self.severity = ADVICE  # until a report applies the profile
        self.inferred = False
        """Whether it rests on a guess of the general reader, so that it is advice at most."""

    def resting_on(self, inferred: bool) -> "Finding":
        self.inferred = inferred
        return self

    @property
    def rule(self) -> str:
        return self.explanation.reason.rule

    @property
    def reason(self) -> str:
        return self.explanation.reason.name

    @property
    def span_id(self) -> str:
        return self.span.hex_id

    @property
    def service(self) -> str:
        return self.span.service

    @property
    def dropped_attributes(self) -> bool:
        """Whether the SDK dropped attributes from the span, and that can explain the finding."""
        return self.explanation.missing_attribute and self.span.has_flag(flags.DROPPED_ATTRIBUTES)

    @property
    def cause(self) -> str:
        cause = printable(self.explanation.cause.format(span=self.span, other=self.other, detail=self.detail))
        if self.dropped_attributes:
            return (
                f"{cause} The SDK's attribute limit may have dropped it: dropped_attributes_count is above 0."
            )
        return cause

    @property
    def repair(self) -> str:
        return _LIMIT_REPAIR if self.dropped_attributes else self.explanation.repair

    @property
    def accepted_by(self) -> str:
        """The entry under `audit.severity` that makes this finding advice or, if it is that, turns it off."""
        level, when = ADVICE, f"service: {json.dumps(self.service)}"
        if self.severity == ADVICE:
            level = OFF
            when += f", tool: {json.dumps(self.span.names.tool)}" if self.span.names.tool else ""
        return f"{{rule: {self.rule}, reason: {self.reason}, when: {{{when}}}, level: {level}}}"


def printable(text: str) -> str:
    """The text with control characters spelled out, so that it cannot forge a line or drive a terminal."""
    if text.isprintable():
        return text
    return "".join([char if char.isprintable() else ascii(char)[1:-1] for char in text])
