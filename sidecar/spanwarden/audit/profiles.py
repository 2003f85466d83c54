"""The rules in their order, their reasons, and the severity that each profile gives each reason."""

from typing import Final, final

VIOLATION: Final = "violation"
ADVICE: Final = "advice"
OFF: Final = "off"
SEVERITIES: Final = (VIOLATION, ADVICE, OFF)

OTEL: Final = "otel"
HONEYCOMB: Final = "honeycomb"
GOOGLE: Final = "google"
PROFILES: Final = (OTEL, HONEYCOMB, GOOGLE)

CONFORMANT: Final = "CONFORMANT"
INCOMPLETE: Final = "INCOMPLETE"

REASONS: Final[list["Reason"]] = []
"""Every reason, in the order that decides a verdict."""
RULES: Final[dict[str, tuple[str, ...]]] = {}
"""The names of each rule's reasons, in the same order."""


@final
class Reason:
    """One way to break a rule: a row of the profile table."""

    def __init__(self, number: int, rule: str, name: str, severities: tuple[str, str, str]) -> None:
        self.number = number
        self.rule = rule
        self.name = name
        self.severity: dict[str, str] = dict(zip(PROFILES, severities, strict=True))


def _row(rule: str, name: str, otel: str, honeycomb: str, google: str) -> Reason:
    reason = Reason(len(REASONS), rule, name, (otel, honeycomb, google))
    REASONS.append(reason)
    RULES[rule] = (*RULES.get(rule, ()), name)
    return reason


_V: Final = VIOLATION
_A: Final = ADVICE

CONFLICTING_IDS: Final = _row("FRAGMENTED_CONVERSATION", "conflicting_ids", _V, _V, _V)
NO_CONVERSATION_ID: Final = _row("FRAGMENTED_CONVERSATION", "no_conversation_id", _A, _V, _A)
UNNAMED_AGENT: Final = _row("UNKNOWN_AGENT", "unnamed_agent", _V, _V, _V)
NO_AGENT_NAME: Final = _row("UNKNOWN_AGENT", "no_agent_name", _A, _V, _A)
TWO_SERVICES: Final = _row("AGENT_NAME_COLLISION", "two_services", _V, _V, _V)
TWO_INSTANCES: Final = _row("AGENT_NAME_COLLISION", "two_instances", _A, _V, _A)
CALLEE_NAME: Final = _row("INVOKE_ATTRIBUTION_INVALID", "callee_name", _A, _V, _A)
UNRECOGNIZED_CALL: Final = _row("OPERATION_UNRECOGNIZED", "unrecognized_call", _V, _V, _V)
CUSTOM_OPERATION: Final = _row("OPERATION_UNRECOGNIZED", "custom_operation", _A, _V, _A)
NOT_IN_HONEYCOMB: Final = _row("OPERATION_UNRECOGNIZED", "not_in_honeycomb", OFF, _V, OFF)
NO_CALL_ID: Final = _row("TOOL_CALL_UNCORRELATED", "no_call_id", _V, _V, _V)
SHARED_CALL_ID: Final = _row("TOOL_CALL_UNCORRELATED", "shared_call_id", _V, _V, _V)
NO_CALL_ID_IN_DIALECT: Final = _row("TOOL_CALL_UNCORRELATED", "no_call_id_in_dialect", _A, _V, _A)
UNHANDLED: Final = _row("ERROR_PROPAGATION_BROKEN", "unhandled", _V, _V, _V)
HANDLED: Final = _row("ERROR_PROPAGATION_BROKEN", "handled", _A, _V, _A)

IS_ERROR: Final = _row("TOOL_FAILURE_HIDDEN", "is_error", _A, _A, _A)
FAILURE_VALUE: Final = _row("TOOL_FAILURE_HIDDEN", "failure_value", _A, _A, _A)
PARENT_CYCLE: Final = _row("TRACE_SHAPE_INVALID", "parent_cycle", _V, _A, _V)
ENDS_BEFORE_START: Final = _row("TRACE_SHAPE_INVALID", "ends_before_start", _V, _A, _V)
TOOL_INSIDE_MODEL_CALL: Final = _row("TRACE_SHAPE_INVALID", "tool_inside_model_call", _A, _A, _A)
DETACHED_CALL: Final = _row("TRACE_SHAPE_INVALID", "detached_call", _A, _A, _A)
REMOTE_AGENT_NOT_CLIENT: Final = _row("TRACE_SHAPE_INVALID", "remote_agent_not_client", _A, _A, _A)
REPEATED_AFTER_TIMEOUT: Final = _row("SIDE_EFFECT_UNCERTAIN", "repeated_after_timeout", _V, _A, _V)
CONTENT_SENT: Final = _row("CAPTURE_NOT_OFF", "content_sent", _V, _A, _V)
NOT_EXECUTED: Final = _row("TOOL_REQUEST_UNMATCHED", "not_executed", _A, _A, _A)
ID_MISMATCH: Final = _row("TOOL_REQUEST_UNMATCHED", "id_mismatch", _A, _A, _A)
NO_ERROR_TYPE: Final = _row("ERROR_TYPE_INVALID", "no_error_type", _A, _A, _A)
FREE_TEXT_ERROR_TYPE: Final = _row("ERROR_TYPE_INVALID", "free_text_error_type", _A, _A, _A)
FREE_TEXT_NAME: Final = _row("SPAN_NAME_INVALID", "free_text_name", _A, _A, _A)
NO_PROVIDER: Final = _row("ATTRIBUTE_INVALID", "no_provider", _A, _A, _A)
NO_MODEL: Final = _row("ATTRIBUTE_INVALID", "no_model", _A, _A, _A)
NO_TOOL_NAME: Final = _row("ATTRIBUTE_INVALID", "no_tool_name", _A, _A, _A)
TOKENS_NOT_INTEGER: Final = _row("ATTRIBUTE_INVALID", "tokens_not_integer", _A, _A, _A)
PROVIDER_ON_TOOL: Final = _row("ATTRIBUTE_INVALID", "provider_on_tool", _A, _A, _A)
DEPRECATED_NAME: Final = _row("ATTRIBUTE_DEPRECATED", "deprecated_name", _A, _A, _A)
TWO_INSTRUMENTATIONS: Final = _row("CALL_RECORDED_TWICE", "two_instrumentations", _A, _A, _A)
NO_AGENT_SPAN: Final = _row("MONITOR_INPUT_MISSING", "no_agent_span", OFF, OFF, _V)
AGENT_ATTRIBUTE_MISSING: Final = _row("MONITOR_INPUT_MISSING", "agent_attribute_missing", OFF, OFF, _V)
NO_INFERENCE_EVENT: Final = _row("MONITOR_INPUT_MISSING", "no_inference_event", OFF, OFF, _V)
CONTENT_NOT_SENT: Final = _row("MONITOR_INPUT_MISSING", "content_not_sent", OFF, OFF, _V)
CONTENT_REMOVED: Final = _row("MONITOR_INPUT_MISSING", "content_removed", OFF, OFF, _V)
OPTIONAL_CONTENT_NOT_SENT: Final = _row("MONITOR_INPUT_MISSING", "optional_content_not_sent", OFF, OFF, _A)

VERDICTS: Final = (*RULES, INCOMPLETE, CONFORMANT)
"""From the worst to the best."""
