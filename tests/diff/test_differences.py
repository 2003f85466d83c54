import copy

import pytest

from spanwarden.audit.profiles import PROFILES
from spanwarden.audit.settings import Override, Settings, ToolFailure
from spanwarden.diff.differences import differences
from spanwarden.diff.side import Side
from spanwarden.otlp.signals import TRACES
from spanwarden.pipeline.offline import OfflinePipeline
from spanwarden.pipeline.policy import EffectivePolicy
from spanwarden.redaction.policy import Policy
from tests.support import captures
from tests.support.builders import key_values, plain, span, traces

AGENT = "gen_ai.agent.name"
CALL_ID = "gen_ai.tool.call.id"
SECRET = "Alice Smith owes us 400 dollars"
START, END, SECOND = "start_time_unix_nano", "end_time_unix_nano", 10**9


def run():
    router = span("invoke_agent router", {"gen_ai.operation.name": "invoke_agent", AGENT: "router"}, id=1)
    worker = span(
        "invoke_agent worker", {"gen_ai.operation.name": "invoke_agent", AGENT: "worker"}, id=2, parent=router
    )
    call = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund", CALL_ID: "c1"}
    return [router, worker, span("execute_tool refund", call, id=3, parent=worker)]


def put(target, key, value):
    attributes = {
        name: old for name, old in (plain(target.attributes) | {key: value}).items() if old is not None
    }
    del target.attributes[:]
    target.attributes.extend(key_values(attributes))


def side(requests, settings, before=False):
    result = Side(EffectivePolicy(settings), before=before)
    for request in requests:
        result.add(*request)
    result.finish()
    return result


def sent(*spans, **envelope):
    return [(TRACES, traces(*spans, **envelope).SerializeToString())]


def diff(before, after, settings=Settings()):  # noqa: B008
    return differences(side(before, settings, True), side(after, settings))


def kinds(before, after):
    return [difference.kind for difference in diff(sent(*before), sent(*after))]


def redacted(requests, settings=Settings(), policy=Policy()):  # noqa: B008
    audit = OfflinePipeline(EffectivePolicy(settings, policy))
    return [(signal, audit.redact(audit.add(signal, data))) for signal, data in requests]


def test_order_batching_and_added_attributes_are_no_difference():
    router, worker, tool = run()
    put(tool, AGENT, "worker")
    assert diff(sent(*run()), sent(tool, resource={"k8s.pod.name": "a"}) + sent(worker, router)) == []


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("name", captures.CAPTURES)
def test_redaction_is_no_difference(name, profile):
    settings = Settings(profile=profile, capture_off=("*",))
    requests = list(captures.requests(name))
    assert diff(requests, redacted(requests, settings, Policy(all_records=True)), settings) == []


def test_what_the_policy_does_to_ordinary_spans_and_to_ids_is_no_difference():
    spans = [
        span("answer the question of Alice Smith about her debt", {"user.id": "alice@example.com"}),
        span("GET /users/alice@example.com/orders", {"session.id": SECRET, AGENT: SECRET}),
        span("step", {AGENT: SECRET, "error.type": SECRET}, error=SECRET),
    ]
    clean = redacted(sent(*spans))
    assert SECRET.encode() not in clean[0][1]
    assert diff(sent(*spans), clean) == []


def test_a_failure_that_a_sidecar_read_from_a_result_is_no_change_of_status():
    spans = run()
    put(spans[2], "gen_ai.tool.call.result", '{"status": "declined"}')
    settings = Settings(tool_failures=(ToolFailure("refund", "status", ("declined",)),))
    assert diff(sent(*spans), redacted(sent(*spans), settings), settings) == []


def test_a_lost_parent_also_changes_the_verdict():
    assert kinds(run(), run()[1:]) == ["lost", "verdict_changed"]


def test_an_override_that_makes_advice_a_violation_decides_the_verdict():
    def verdict_with(*overrides):
        root = span("invoke_agent a", {"gen_ai.operation.name": "invoke_agent", AGENT: "a"}, id=1, end=9)
        call = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "t", CALL_ID: "c"}
        failed = span("execute_tool t", call | {"error.type": "E"}, id=2, parent=root, end=1, error="")
        retry = span("execute_tool t", call | {CALL_ID: "d"}, id=3, parent=root, start=2, end=3)
        [verdict] = side(sent(root, failed, retry), Settings(overrides=overrides)).verdicts.values()
        return verdict

    assert verdict_with() == ("CONFORMANT", "")
    promoted = Override("ERROR_PROPAGATION_BROKEN", "violation", "handled")
    assert verdict_with(promoted) == ("ERROR_PROPAGATION_BROKEN", "handled")


def test_the_differences_of_many_traces_come_in_the_order_of_arrival():
    spans = [span("step", {CALL_ID: f"{n:0900}"}, id=n, trace=n % 997 + 1) for n in range(1, 5001)]
    found = diff(sent(*spans), sent(*spans[::-2]))
    assert [(each.kind, each.span_id) for each in found] == [
        ("lost", one.span_id.hex()) for one in spans[::2]
    ]


def test_a_lost_trace_is_only_lost():
    assert kinds(run(), []) == ["lost"] * 3


def test_a_span_that_never_went_in_is_added():
    assert kinds(run()[:2], run()) == ["added"]


def test_only_further_copies_are_duplicates():
    twice = [*run(), run()[2]]
    assert (kinds(run(), twice), kinds(twice, twice), kinds(twice, run())) == (["duplicated"], [], [])


def test_the_same_span_id_in_another_trace_is_another_span():
    assert kinds([span(id=1, trace=1)], [span(id=1, trace=2)]) == ["lost", "added"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda spans: setattr(spans[2], "name", "tool"), ["renamed"]),
        (lambda spans: setattr(spans[2], "parent_span_id", spans[0].span_id), ["reparented"]),
        (lambda spans: setattr(spans[0].status, "code", 1), ["status_changed"]),
        (lambda spans: put(spans[2], CALL_ID, None), ["attribute_dropped", "verdict_changed"]),
        (lambda spans: put(spans[2], CALL_ID, "c2"), ["attribute_rewritten"]),
        (lambda spans: put(spans[2], CALL_ID, "[withheld]"), ["attribute_rewritten"]),
        (lambda spans: put(spans[1], AGENT, "helper"), ["attribute_rewritten"]),
        (lambda spans: put(spans[1], AGENT, "router"), ["static_agent_name", "attribute_rewritten"]),
    ],
)
def test_a_change_is_named(change, expected):
    spans = run()
    change(spans)
    assert kinds(run(), spans) == expected


def model_call(usage=(), **fields):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.usage.input_tokens": 1200,
        "llm.token_count.completion": 7,
    }
    attributes |= {"gen_ai.usage.total_tokens": 1207} | dict(usage)
    call = span("chat", {key: value for key, value in attributes.items() if value is not None}, id=1)
    for name, value in ({"kind": 3, START: SECOND + 1234, END: 2 * SECOND + 5678} | fields).items():
        setattr(call, name, value)
    return sent(call)


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (model_call({"gen_ai.usage.total_tokens": None}), ["gen_ai.usage.total_tokens was dropped"]),
        (model_call({"llm.token_count.completion": 0}), ["llm.token_count.completion was 7 and became 0"]),
        (
            model_call({"gen_ai.usage.input_tokens": SECRET}),
            ["gen_ai.usage.input_tokens was given another value"],
        ),
        (model_call(kind=1), ["its kind was CLIENT and became INTERNAL"]),
        (model_call(**{END: SECOND + 1234}), ["its duration became zero"]),
        (model_call(**{END: 3 * SECOND}), ["its duration became longer"]),
        (model_call(**{START: 2 * SECOND, END: 3 * SECOND}), ["its start became later"]),
        (model_call(**{START: SECOND, END: 2 * SECOND}), []),
    ],
)
def test_a_change_of_usage_kind_or_time_is_named(after, expected):
    assert [each.detail for each in diff(model_call(), after) if each.kind != "verdict_changed"] == expected


def test_one_name_put_on_spans_that_had_none_is_static():
    before = [span("a", id=1), span("b", id=2)]
    assert kinds(before, [span("a", {AGENT: "bot"}, id=1), span("b", {AGENT: "bot"}, id=2)]) == [
        "static_agent_name"
    ]


def test_a_changed_service_is_a_rewritten_attribute():
    [difference] = diff(sent(run()[0]), sent(run()[0], service="other"))
    assert difference.detail == 'service.name was "app" and became "other"'


def test_free_text_is_never_shown_whichever_side_has_it():
    talkative = run()
    talkative[0].name = talkative[2].name = SECRET
    put(talkative[0], AGENT, SECRET)
    put(talkative[2], CALL_ID, SECRET)
    put(talkative[2], "error.type", SECRET)
    talkative.append(span(SECRET, id=4))
    renamed = copy.deepcopy(talkative)
    renamed[2].name = f"{SECRET} twice"
    put(renamed[2], "error.type", "Declined")
    for before, after in ((talkative, run()), (run(), talkative), (talkative, renamed)):
        found = diff(sent(*before), sent(*after))
        assert "renamed" in {difference.kind for difference in found}
        assert "Alice" not in repr(found)
