import json

import pytest

from spanwarden.audit.settings import ToolFailure
from tests.audit.support import (
    RESULT,
    TOOL,
    Rig,
    agent,
    chat,
    digest,
    reasons,
    tool,
)
from tests.support.builders import event, plain

DECLINED = (ToolFailure("ref*", "status", ("declined", "failed")),)
TEXT = '{"status": "declined", "who": "Dana"}'
LANGCHAIN = {"content": TEXT, "type": "tool", "tool_call_id": "a", "status": "success"}


def run(attributes, failures=DECLINED, **fields):
    root = agent()
    rig = Rig(tool_failures=failures).send(root, tool(root, "a", attributes, **fields), chat(root, start=5))
    return rig, rig.finish()[0]


@pytest.mark.parametrize(
    "attributes",
    [
        {RESULT: TEXT},
        {RESULT: json.dumps(TEXT)},
        {RESULT: {"status": "declined"}},
        {RESULT: "{'status': 'declined', 'ok': False, 'amount': -5, 'at': datetime.date(2027, 1, 1)}"},
        {RESULT: "Refund(status=<Status.DECLINED: 'declined'>, who='Dana')"},
        {RESULT: "status='declined' who='Dana W'"},
        {RESULT: json.dumps([{"text": TEXT}])},
        {RESULT: json.dumps({"content": [{"type": "text", "text": TEXT}], "isError": False})},
        {RESULT: json.dumps({"type": "json", "value": {"status": "failed"}})},
        {"output.value": json.dumps({"type": "tool", "data": LANGCHAIN})},
        {"traceloop.entity.output": json.dumps({"output": {"lc": 1, "kwargs": LANGCHAIN}, "kwargs": {}})},
        {"gen_ai.completion": json.dumps({"output": LANGCHAIN}).encode()},
        {"gcp.vertex.agent.tool_response": '{"result": {"status": "declined"}}'},
        *[{key: TEXT} for key in ("ai.toolCall.result", "langfuse.observation.output", "mlflow.spanOutputs")],
        *[{key: TEXT} for key in ("tool_response", "gen_ai.output.messages")],
    ],
)
def test_a_declined_result_fails_its_span_in_every_form(attributes):
    rig, report = run(attributes)
    forwarded = rig.forwarded_spans()[1]
    assert (forwarded.status.code, plain(forwarded.attributes)["error.type"]) == (2, "tool_error")
    assert (report.verdict, report.outcome) == ("CONFORMANT", "recovered")
    assert "failure_value" in reasons(report)
    assert b"declined" not in rig.forwarded[0][1]


def test_a_result_in_a_span_event():
    _, report = run({}, events=[event("gen_ai.choice", {"message": json.dumps([{"text": TEXT}])})])
    assert "failure_value" in reasons(report)


@pytest.mark.parametrize(
    "attributes",
    [
        {RESULT: '{"status": "ok", "note": "declined"}'},
        {RESULT: '{"status": "ok", "content": {"status": "declined"}}'},
        {RESULT: '{"id": 1, "data": {"status": "declined"}}'},
        {RESULT: '[{"id": 1, "status": "declined"}]'},
        {RESULT: '{"status": "decl'},
        {RESULT: "[" * 100_000},
        {RESULT: "{'a': " + "-" * 100_000 + "1}"},
        {RESULT: '{"type": [], "status": {}}'},
        {RESULT: TEXT, TOOL: "lookup"},
        {RESULT: '{"isError": false}'},
        {RESULT: "The docs say to check isError: true"},
        {"gen_ai.tool.call.arguments": TEXT},
    ],
    ids=lambda attributes: str(attributes)[:70],
)
def test_other_results_stay_green(attributes):
    rig, report = run(attributes)
    assert (report.findings, rig.forwarded_spans()[1].status.code) == ([], 0)


@pytest.mark.parametrize(
    ("field", "wanted", "result", "fails"),
    [
        ("payment.state", "void", '{"payment": {"state": "void"}}', True),
        ("items.0.code", 402, '{"items": [{"code": "402"}]}', True),
        ("ok", False, '{"ok": false}', True),
        ("ok", False, '{"ok": 0}', False),
        ("", "DECLINED", "DECLINED", True),
    ],
)
def test_paths_and_values(field, wanted, result, fails):
    _, report = run({RESULT: result}, (ToolFailure("refund", field, (wanted,)),))
    assert ("failure_value" in reasons(report)) == fails


@pytest.mark.parametrize(
    "result",
    [
        '{"content": [], "isError": true}',
        {"isError": True},
        "meta=None content=[TextContent(type='text', text='No')] isError=True",
        "CallToolResult(content=[], is_error=True)",
    ],
)
def test_is_error_needs_no_config(result):
    rig, report = run({RESULT: result}, ())
    assert "is_error" in reasons(report)
    assert RESULT not in plain(rig.forwarded_spans()[1].attributes)


def test_a_failure_is_counted_once_however_often_it_is_sent():
    call = tool(None, "a", {RESULT: TEXT})
    rig = Rig(tool_failures=DECLINED).send(call).send(call)
    assert rig.assembler.tally.tool_failures == {("app", "refund"): 1}
    assert [each.status.code for each in rig.forwarded_spans()] == [2, 2]


def test_the_apps_own_error_type_stays():
    rig, _ = run({RESULT: TEXT}, failed="CardDeclined")
    assert plain(rig.forwarded_spans()[1].attributes)["error.type"] == "CardDeclined"


def test_a_second_tier_agrees_and_changes_nothing():
    rig, report = run({RESULT: TEXT})
    second = Rig().send(*rig.forwarded)
    assert (digest(second.finish()), second.forwarded) == (digest([report]), rig.forwarded)
