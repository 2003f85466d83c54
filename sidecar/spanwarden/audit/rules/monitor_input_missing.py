"""Google's online monitors would not find what they need to score the trace.

They read the agent's name, description and conversation id from the `invoke_agent` span, and the content from
each model call's `gen_ai.client.inference.operation.details` event, inline or as a `_ref`. Log records are
joined to spans by trace and span id, so send both signals. Only the `google` profile checks this.

Bad:

    invoke_agent router    gen_ai.agent.name=router
      generate_content gemini-2.5-flash

Good:

    invoke_agent router    gen_ai.agent.name=router  gen_ai.agent.description=...  gen_ai.conversation.id=c-1
      generate_content gemini-2.5-flash
        event gen_ai.client.inference.operation.details    gen_ai.input.messages_ref=gs://...

Reasons:

- `no_agent_span`: The trace has model calls, but no `invoke_agent` span.
- `agent_attribute_missing`: An `invoke_agent` span lacks the name, description or conversation id.
- `no_inference_event`: A model call has no inference event.
- `content_not_sent`: The app never sent one of the four content attributes.
- `content_removed`: The app sent one, but the redaction policy removes it.
- `optional_content_not_sent`: The event has no tool definitions, in a trace that uses no tools.
"""

from typing import Final

from mypy_extensions import i64

from spanwarden.audit import flags, traits
from spanwarden.audit.assemble.trace import Trace
from spanwarden.audit.findings import OFF, Finding, Rule
from spanwarden.audit.summaries import EVENT_CONTENT, SpanSummary
from spanwarden.conventions import keys

RULE: Final = Rule("MONITOR_INPUT_MISSING")
NO_AGENT_SPAN: Final = RULE.reason("no_agent_span", OFF)
AGENT_ATTRIBUTE_MISSING: Final = RULE.reason("agent_attribute_missing", OFF)
NO_INFERENCE_EVENT: Final = RULE.reason("no_inference_event", OFF)
CONTENT_NOT_SENT: Final = RULE.reason("content_not_sent", OFF)
CONTENT_REMOVED: Final = RULE.reason("content_removed", OFF)
OPTIONAL_CONTENT_NOT_SENT: Final = RULE.reason("optional_content_not_sent", OFF)

_CAPTURE: Final = (
    "In the app, set OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and"
    " OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=EVENT_ONLY, and export its logs here too."
)
_NO_AGENT: Final = NO_AGENT_SPAN.explain(
    "The trace has no invoke_agent span.", "Wrap each run in an invoke_agent span."
)
_AGENT_LACKS: Final = AGENT_ATTRIBUTE_MISSING.explain(
    "This invoke_agent span has no {detail}.",
    "Give the agent a name and a description, and run it in a session.",
    missing_attribute=True,
)
_NO_EVENT: Final = NO_INFERENCE_EVENT.explain(
    "The app never sent a gen_ai.client.inference.operation.details event for this call.", _CAPTURE
)
_NOT_SENT: Final = CONTENT_NOT_SENT.explain(
    "The app never sent {detail} in this call's inference event.", _CAPTURE
)
_REMOVED: Final = CONTENT_REMOVED.explain(
    "The app sent {detail} in this call's inference event, but your policy removes it.",
    "Add it to redaction.allow, or have the app upload its content and send references.",
)
_NO_TOOLS: Final = OPTIONAL_CONTENT_NOT_SENT.explain(
    "The app never sent {detail} in this call's inference event; the trace shows no use of tools.",
    "Nothing, if the agent has no tools. Else record their definitions.",
)

_OUTPUT: Final[i64] = 1 << EVENT_CONTENT.index(keys.OUTPUT_MESSAGES)
_TOOLS: Final[i64] = 1 << EVENT_CONTENT.index(keys.TOOL_DEFINITIONS)
_ALL: Final[i64] = (1 << len(EVENT_CONTENT)) - 1


def check(trace: Trace, found: list[Finding]) -> None:
    agents = [span for span in trace.spans if span.has(traits.AGENT) and span.has(traits.LISTED_OPERATION)]
    for span in agents:
        present = {
            keys.AGENT: span.has(traits.OWN_AGENT),
            keys.AGENT_DESCRIPTION: span.has_flag(flags.HAS_DESCRIPTION),
            keys.CONVERSATION: span.has(traits.OWN_CONVERSATION),
        }
        missing = [key for key in present if not present[key]]
        if missing:
            found.append(Finding(_AGENT_LACKS, span, None, ", ".join(missing)))
    if not agents and trace.whole and trace.has(traits.MODEL):
        found.append(Finding(_NO_AGENT, trace.calls[0].top))
    events = _events_by_call(trace)
    for at, call in enumerate(trace.calls):
        if call.has(traits.MODEL) and not call.has(traits.EMBEDDING):
            if at in events:
                _check_event(trace, call.top, events[at][0], events[at][1], found)
            elif trace.whole:
                found.append(Finding(_NO_EVENT, call.top))


def _events_by_call(trace: Trace) -> dict[int, tuple[int, int]]:
    """What the app sent for each call, and what passes the policy."""
    calls = {span.span_id: int(span.call) for span in trace.spans}
    events: dict[int, tuple[int, int]] = {}
    for log in trace.logs or []:
        if log.inference and log.span_id in calls:
            sent, passed = events.get(calls[log.span_id], (0, 0))
            events[calls[log.span_id]] = (sent | log.sent, passed | log.passed)
    return events


def _check_event(trace: Trace, span: SpanSummary, sent: i64, passed: i64, found: list[Finding]) -> None:
    unsent = _ALL & ~sent & ~(_OUTPUT if span.failed else 0)
    optional = 0 if trace.has(traits.TOOL | traits.ASKS_FOR_TOOLS) else unsent & _TOOLS
    for explanation, content in (
        (_NOT_SENT, unsent & ~optional),
        (_REMOVED, sent & ~passed),
        (_NO_TOOLS, optional),
    ):
        if content:
            listed = [key for bit, key in enumerate(EVENT_CONTENT) if content >> bit & 1]
            found.append(Finding(explanation, span, None, ", ".join(listed)))
