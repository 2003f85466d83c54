import random

import pytest

from spanwarden.audit.profiles import PROFILES
from tests.audit.support import (
    AGENT,
    CONVERSATION,
    MODEL,
    OPERATION,
    Rig,
    agent,
    audit,
    chat,
    digest,
    step,
    tool,
)
from tests.support import captures
from tests.support.builders import span, traces


def random_trace(chance, trace):
    """Spans of every kind, with ties in time, skewed clocks, gaps and cycles."""
    size = chance.choice([1, 3, 8, 20, 70])
    spans = []
    for id in range(1, size + 1):
        odd = chance.random() < 0.02
        parent = chance.randint(1, size + 2) if odd else chance.randint(1, id - 1) if id > 1 else None
        attributes = {
            AGENT: chance.choice(["router"] * 9 + ["worker", None]),
            CONVERSATION: chance.choice(["conv-1"] * 40 + ["conv-2", None]),
            "gen_ai.agent.id": chance.choice([None] * 9 + ["1", "2"]),
        }
        if chance.random() < 0.05:
            attributes[OPERATION] = chance.choice([None, "custom"])
        start = chance.randint(0, 6)
        fields = {"id": id, "trace": trace, "start": start, "end": start + chance.randint(0, 3)}
        fields["failed"] = chance.choice([None] * 6 + ["Boom"])
        call_id = chance.choice([None, "a", *[f"call-{id}"] * 9])
        choices = [
            agent(parent, attributes, **fields),
            chat(parent, attributes, **fields),
            tool(parent, call_id, attributes, **fields),
            step(None, parent, name="GET", **fields),
        ]
        spans.append((chance.choice(["app"] * 30 + ["other"]), chance.choice(choices)))
    return spans


@pytest.mark.parametrize("seed", range(30))
def test_reports_do_not_depend_on_order_batching_or_resending(seed):
    chance = random.Random(seed)
    profile = chance.choice(PROFILES)
    spans = [each for trace in range(1, 7) for each in random_trace(chance, trace)]
    expected = Rig(profile=profile).send(*[traces(each, service=service) for service, each in spans]).finish()
    assert expected

    shuffled = spans + chance.choices(spans, k=len(spans) // 2)
    chance.shuffle(shuffled)
    rig = Rig(profile=profile)
    while shuffled:
        size = chance.randint(1, 30)
        batch, shuffled = shuffled[:size], shuffled[size:]
        rig.send(
            *[
                traces(*[s for at, s in batch if at == service], service=service)
                for service in ("app", "other")
            ]
        )
    assert digest(rig.finish()) == digest(expected)


@pytest.mark.parametrize("seed", range(20))
def test_a_trace_that_is_closed_in_parts_is_counted_once(seed):
    chance = random.Random(seed)
    spans = [each for _, each in random_trace(chance, 1)] + [chat(1)]
    chance.shuffle(spans)
    rig = Rig()
    reports = [
        report for n, each in enumerate(spans * 2) for report in rig.send(each, now=n * 400).at(n * 400 + 300)
    ]
    counted = [(finding.reason, finding.severity) for report in reports for finding in report.counted]
    assert sum(report.first for report in reports) == 1
    assert len(counted) == len(set(counted))


@pytest.mark.parametrize("capture", captures.CAPTURES)
def test_real_frameworks_get_their_verdicts(capture):
    reports = Rig().send(*captures.requests(capture)).finish()
    violated = {each.rule for report in reports for each in report.findings if each.severity == "violation"}
    assert reports and violated == captures.VIOLATIONS.get(capture, set())
    assert "INCOMPLETE" not in {report.verdict for report in reports}
    assert captures.MARKER.decode() not in repr(digest(reports))


@pytest.mark.parametrize("profile", ["otel", "honeycomb"])
@pytest.mark.parametrize("capture", captures.CAPTURES)
def test_redacted_spans_get_the_same_report_as_raw_ones(capture, profile):
    rig = Rig(profile=profile).send(*captures.requests(capture))
    raw, redacted = rig.finish(), Rig(profile=profile).send(*rig.forwarded).finish()
    for report in raw:  # redaction mends these faults
        report.findings[:] = [each for each in report.findings if not each.reason.startswith("free_text_")]
    assert digest(redacted) == digest(raw)


def test_a_call_that_only_its_messages_reveal_is_still_one_after_redaction():
    rig = Rig().send(span("ask", {MODEL: "gpt-4o", "gen_ai.input.messages": "Hello"}))
    assert audit(*rig.forwarded).verdict == rig.finish()[0].verdict == "OPERATION_UNRECOGNIZED"


@pytest.mark.parametrize("capture", ["langfuse", "pydantic-ai", "strands-default", "vercel-ai-json"])
def test_one_scenario_has_the_same_totals_in_every_dialect(capture):
    report = Rig().send(*captures.requests(capture)).finish()[0]
    totals = report.totals()
    assert (totals.agents, totals.model_calls, totals.input_tokens) == (("router", "worker"), 5, 600)
    assert (report.outcome, totals.tool_call_errors) == ("recovered", 1)
