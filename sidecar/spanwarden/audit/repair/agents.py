"""Copies agent names down the tree and, for Honeycomb, names each delegation after its caller."""

from spanwarden.audit import flags, traits
from spanwarden.audit.assemble.trace import Trace
from spanwarden.audit.repair.draft import AGENT_NAME, ATTRIBUTION, Draft
from spanwarden.audit.repair.evidence import WORKFLOW
from spanwarden.audit.repair.inherited import AgentName, Inherited
from spanwarden.audit.rules.agent_name_collision import runs_named_agent
from spanwarden.audit.rules.invoke_attribution_invalid import CALLEE_NAME
from spanwarden.audit.rules.unknown_agent import NO_AGENT_NAME, UNNAMED_AGENT
from spanwarden.audit.summaries import NOWHERE, SpanSummary
from spanwarden.conventions import keys


def repair(draft: Draft, inherited: Inherited) -> list[str]:
    """Sets the missing agent names, and returns each span's name after the repair."""
    spans = draft.trace.spans
    given = [_given_name(draft, span) for span in spans]
    on_calls = _names_on_own_calls(spans, given)
    # Only a span with no name of its own asks where an agent runs.
    processes = _processes_by_agent(draft.trace, given) if "" in given else {}
    names: list[str] = []
    for at, span in enumerate(spans):
        above = inherited.agents.get(span.parent_id)
        from_above = above.name if above is not None and above.reaches(span) else ""
        if span.has(traits.AGENT):
            name = given[at]
            # An agent that carries its caller's name is known by the name on its calls.
            beneath = (on_calls[at] or name) if name != "" and name == from_above else name
        else:
            if given[at] == "" and _runs_only_elsewhere(processes.get(from_above), span):
                from_above = ""
            name = given[at] or from_above or _workflow_name(draft, span)
            beneath = name if span.has(traits.GENAI) else from_above or name
        if beneath != "" and beneath != from_above:
            inherited.agents[span.span_id] = AgentName(beneath, span)
        elif above is not None and (beneath != "" or not span.has(traits.AGENT)):
            inherited.agents[span.span_id] = above
        if name != "" and not span.has(traits.OWN_AGENT) and _needs_name(draft, span):
            draft.set(span, keys.AGENT, name, AGENT_NAME)
        names.append(name)
    if _has_agent_to_attribute(draft):
        _attribute_to_callers(draft, inherited, names)
    return names


def _given_name(draft: Draft, span: SpanSummary) -> str:
    return draft.evidence.full_text(span.names.agent) if span.has(traits.HAS_AGENT) else ""


def _names_on_own_calls(spans: list[SpanSummary], names: list[str]) -> list[str]:
    """By an agent's position, the first name on a call that it makes in its own service."""
    found = [""] * len(spans)
    for at, span in enumerate(spans):
        agent = span.enclosing_agent
        if span.has(traits.CALL) and agent != NOWHERE and spans[agent].service == span.service:
            found[agent] = found[agent] or names[at]
    return found


def _processes_by_agent(trace: Trace, names: list[str]) -> dict[str, set[tuple[str, str]]]:
    """By agent name, the processes in which the trace shows that agent at work."""
    processes: dict[str, set[tuple[str, str]]] = {}
    for at, span in enumerate(trace.spans):
        if runs_named_agent(trace, span):
            processes.setdefault(names[at], set()).add(_process_of(span))
    return processes


def _process_of(span: SpanSummary) -> tuple[str, str]:
    return span.service, span.names.origin.instance


def _runs_only_elsewhere(processes: set[tuple[str, str]] | None, span: SpanSummary) -> bool:
    """Whether the agent runs only in other processes, as when a CLIENT span names a remote agent."""
    return processes is not None and _process_of(span) not in processes


def _workflow_name(draft: Draft, span: SpanSummary) -> str:
    """A workflow's name, to stand in for an agent name under a profile that demands one."""
    if not span.has(traits.GENAI) or span.has(traits.CALL) or not draft.is_violation(NO_AGENT_NAME, span):
        return ""
    name = draft.evidence.workflows.get(span.span_id, "")
    first_word, _, rest = span.names.name.partition(" ")
    return (rest if name == "" and first_word == WORKFLOW else name).strip()


def _needs_name(draft: Draft, span: SpanSummary) -> bool:
    if span.has(traits.AGENT) or span.has_flag(flags.EMPTY_AGENT):
        return draft.is_reported(UNNAMED_AGENT, span)
    return span.has(traits.GENAI) and draft.is_reported(NO_AGENT_NAME, span)


def _has_agent_to_attribute(draft: Draft) -> bool:
    return any(span.has(traits.AGENT) and draft.is_violation(CALLEE_NAME, span) for span in draft.trace.spans)


def _attribute_to_callers(draft: Draft, inherited: Inherited, names: list[str]) -> None:
    """Names each delegating span after its caller, found as INVOKE_ATTRIBUTION_INVALID finds it."""
    spans = draft.trace.spans
    on_calls = _names_on_own_calls(spans, names)
    acting: list[AgentName | None] = []
    for at, span in enumerate(spans):
        caller = acting[span.parent] if span.parent != NOWHERE else inherited.agents.get(span.parent_id)
        must_follow = span.has(traits.AGENT) and names[at] != "" and draft.is_violation(CALLEE_NAME, span)
        if must_follow and caller is not None and caller.name != names[at] and caller.reaches(span):
            names[at] = caller.name
            draft.set(span, keys.AGENT, caller.name, ATTRIBUTION)
            if span.has(traits.HAS_AGENT_ID):  # The callee's id would collide with the caller's.
                draft.set(span, keys.AGENT_ID, None, ATTRIBUTION)
        name = on_calls[at] or (names[at] if span.has(traits.GENAI) else "")
        unchanged = name == "" or (caller is not None and caller.name == name and caller.reaches(span))
        acting.append(caller if unchanged else AgentName(name, span))
