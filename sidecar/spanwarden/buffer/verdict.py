"""What the hold keeps of an audit while the trace's spans wait for their turn."""

from collections import Counter
from typing import Final, final

from mypy_extensions import mypyc_attr

from spanwarden.audit.assemble.parked import ParkedTrace
from spanwarden.audit.assemble.trace import Trace
from spanwarden.audit.findings import VIOLATION, Finding
from spanwarden.audit.render.text import headline, tree
from spanwarden.audit.report import Report

# A larger trace is shown by its first violations of each reason, and not as a tree.
_MAX_TREE: Final = 5000
_MAX_LISTED: Final = 20


def violations_in(report: Report) -> list[Finding]:
    return [each for each in report.findings if each.severity == VIOLATION] if report.violated else []


@final
class Violations:
    """Some of a report's violations. It lets go of a large trace, so that the next audit has its memory."""

    def __init__(self, report: Report, findings: list[Finding]) -> None:
        large = len(report.trace.spans) > _MAX_TREE
        self.findings = _first_of_each_reason(findings) if large and not report.parked else findings
        self.service = report.service
        self.conversation = report.trace.conversation
        self._headline = headline(report) if large else ""
        self._report = None if large else report

    def text(self, findings: list[Finding]) -> str:
        """The report for the quarantine. `findings` are those of its own that still stand."""
        if self._report:
            return "\n".join([headline(self._report), *tree(self._report, False)])
        listed = _first_of_each_reason(findings)
        lines = [f">> span {f.span_id}  violation {f.rule} ({f.reason}): {f.cause}" for f in listed]
        return "\n".join([self._headline, *lines])


@final
@mypyc_attr(acyclic=True)
class Verdict:
    """The audit of a trace as it was received."""

    def __init__(self, report: Report, quarantines: bool) -> None:
        violated = quarantines and report.violated
        self.violations = Violations(report, violations_in(report)) if violated else None
        self.parked: ParkedTrace | None = report.parked
        """The whole trace's summaries, if some of its spans came earlier and may have gone on."""
        self.fragment = report.trace.gap or report.continuation or len(report.doubted) > 0
        """Whether a part of the trace is missing, or may be."""
        self.plain: Trace | None = None
        """The audited trace, if a repair can go by it and need not survey the rows."""


def _first_of_each_reason(findings: list[Finding]) -> list[Finding]:
    seen: Counter[object] = Counter()
    first = []
    for finding in findings:
        seen[finding.explanation] += 1
        if seen[finding.explanation] <= _MAX_LISTED:
            first.append(finding)
    return first
