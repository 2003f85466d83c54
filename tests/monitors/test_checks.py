import pytest

from tests.monitors.support import agent, calls, chat, check_spans, says, turn


@pytest.mark.parametrize(
    ("call", "value"),
    [
        (calls(), 1),
        (calls(arguments='{"order": 7}'), 1),
        (calls("invented"), 0),
        (calls(arguments={"order": "seven"}), 0),
        (calls(arguments={"other": 1}), 0),
        (calls(arguments='{"order": '), 0),
        ({"type": "tool_call", "name": "lookup"}, 0),
    ],
)
def test_a_call_must_name_a_declared_tool_and_fit_its_schema(call, value):
    assert check_spans("tool_call_validity", chat(call)) == value


def test_validity_is_a_share_of_the_calls():
    assert check_spans("tool_call_validity", chat(calls(), calls("invented"), calls(), calls())) == 0.75


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "OBJECT", "properties": {"order": {"type": "INTEGER", "enum": None}}}, 1),
        ({"type": "OBJECT", "properties": {"order": {"type": "STRING", "nullable": True}}}, 0),
        ({"$defs": {"id": {"maximum": 5}}, "properties": {"order": {"$ref": "#/$defs/id"}}}, 0),
        ({"properties": {"order": {"items": [{"type": "string"}]}}}, 1),
        ({"required": "order"}, "bad_schema"),
        ({"$ref": "#"}, "bad_schema"),
        (None, 1),
    ],
)
def test_schemas_are_read_as_providers_write_them(schema, value):
    assert check_spans("tool_call_validity", chat(calls(), schema=schema)) == value


def test_a_reference_out_of_the_schema_is_never_followed(judge, tmp_path):
    connections = []
    judge.verify_request = lambda *peer: connections.append(peer)
    (tmp_path / "schema.json").write_text("{}")
    for target in (judge.section()["base_url"], (tmp_path / "schema.json").as_uri()):
        assert check_spans("tool_call_validity", chat(calls(), schema={"$ref": target})) == "bad_schema"
    assert connections == []


def test_success_is_the_share_of_tools_that_did_not_fail():
    assert check_spans("tool_success", *turn(1), *turn(2, error="down")) == 0.5


def test_success_is_unknown_without_tool_spans():
    assert check_spans("tool_success", chat(calls())) == "no_tool_spans"


def test_a_repeat_is_identical_whatever_the_order_of_its_arguments():
    asked = [calls(arguments={"a": 1, "b": 2}), calls(arguments='{"b": 2, "a": 1}'), calls(), calls("other")]
    assert check_spans("tool_call_uniqueness", chat(*asked)) == 0.75


def test_the_same_call_by_another_agent_or_in_another_turn_is_no_repeat():
    router = agent()
    worker = agent("worker", parent=router)
    spans = [router, worker, chat(calls(), parent=router), chat(calls(), parent=worker), *turn(2)]
    assert check_spans("tool_call_uniqueness", *spans) == 1


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        (chat(says("Done.")), 1),
        (chat(says("It has"), finish="length"), 0),
        (chat(says("It has"), finish="FinishReason.MAX_TOKENS"), 0),
        (chat(says(" \n")), 0),
        (chat(), 0),
        (chat(error="HTTP 400"), 0),
        (chat(calls(), finish="tool_call"), "no_answer"),
    ],
)
def test_an_answer_must_be_neither_truncated_nor_empty(answer, value):
    assert check_spans("answer_completeness", answer) == value


def test_only_the_final_answer_counts():
    root = agent(end=5)
    spans = [
        root,
        chat(says("It"), finish="length", parent=root, end=1),
        chat(says("Done."), parent=root, start=2),
    ]
    assert check_spans("answer_completeness", *spans) == 1
