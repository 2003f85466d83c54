"""Gives each tool call a unique id: the dialect's, else the model's, else one made from its span id."""

from collections.abc import Callable

from spanwarden.audit import traits
from spanwarden.audit.assemble.calls import Call
from spanwarden.audit.repair.draft import CALL_ID, Draft
from spanwarden.audit.repair.requests import Request, digest
from spanwarden.audit.rules.tool_call_uncorrelated import NO_CALL_ID, SHARED_CALL_ID
from spanwarden.conventions import keys


def repair(draft: Draft, requests_of: Callable[[bytes], list[Request]], ignores_dialects: bool) -> None:
    """Sets the missing and shared call ids. With `ignores_dialects`, an MCP request id is not enough."""
    trace = draft.trace
    if _all_have_their_own(trace.calls):
        return
    asked = _by_call(draft, requests_of(trace.trace_id))
    calls_by_id: dict[str, Call] = {}
    # By agent and tool, the ids that a model has asked for and that no span has.
    unanswered: dict[tuple[int, int], dict[str, None]] = {}
    new_ids: dict[int, str] = {}
    for at, call in enumerate(trace.calls):
        agent = int(call.top.enclosing_agent)
        for _, call_id, tool in asked.get(at, []):
            unanswered.setdefault((agent, tool), {})[call_id] = None
        if not call.has(traits.TOOL):
            continue
        call_id = call.call_id
        if _needs_new_id(draft, call, calls_by_id.get(call_id), ignores_dialects):
            # With two requests for one tool, nothing tells which of them this call answers.
            candidates = list(unanswered.pop((agent, digest(call.tool)), {}))
            known = len(candidates) == 1 and candidates[0] not in calls_by_id
            call_id = new_ids[at] = candidates[0] if known else f"span_{call.top.hex_id}"
        elif call_id != "" and not call.has(traits.OWN_CALL_ID) and draft.is_reported(NO_CALL_ID, call.top):
            new_ids[at] = draft.evidence.full_text(call_id)
        if call_id != "":
            calls_by_id[call_id] = call
    for span in trace.spans if new_ids else []:
        carries_id = span.has(traits.TOOL) and (span.call_id != "" or span is trace.calls[span.call].top)
        if carries_id and span.call in new_ids:
            draft.set(span, keys.CALL_ID, new_ids[span.call], CALL_ID)


def _all_have_their_own(calls: list[Call]) -> bool:
    """Whether each tool call has a different id, under the conventions' own key."""
    seen: set[str] = set()
    for call in calls:
        if call.has(traits.TOOL):
            if call.call_id == "" or call.call_id in seen or not call.has(traits.OWN_CALL_ID):
                return False
            seen.add(call.call_id)
    return True


def _by_call(draft: Draft, requests: list[Request]) -> dict[int, list[Request]]:
    """By the position of the model call, its requests whose ids no span has."""
    asked: dict[int, list[Request]] = {}
    if requests:
        used = {call.call_id for call in draft.trace.calls}
        models = {int(span.span_id): int(span.call) for span in draft.trace.spans if span.has(traits.MODEL)}
        for request in requests:
            if request[0] in models and request[1] not in used:
                asked.setdefault(models[request[0]], []).append(request)
    return asked


def _needs_new_id(draft: Draft, call: Call, same_id_call: Call | None, ignores_dialects: bool) -> bool:
    if call.call_id == "":
        return draft.is_reported(NO_CALL_ID, call.top) and (
            ignores_dialects or not call.has(traits.HAS_CALL_ID)
        )
    if same_id_call is None:
        return False
    # A retry may reuse an id, and across a gap two spans may be one call.
    related = same_id_call.has(traits.FAILED | traits.PAUSED | traits.ORPHAN) or call.has(traits.ORPHAN)
    return not (related and same_id_call.tool == call.tool) and draft.is_reported(SHARED_CALL_ID, call.top)
