"""Telemetry that has bypassed the sidecar, sent to a real Collector with only the generated processor."""

import pytest

from spanwarden.collector.processor import collector_config
from spanwarden.redaction.policy import Allow, Policy
from tests.collector.test_agreement import assert_unchanged
from tests.redaction.support import CHAT, C, leaks, only, redact
from tests.support.builders import counter, event, link, log, logs, metrics, plain, point, span, traces
from tests.support.tools import ROOT, spanwarden

WITHHELD = "[withheld]"
NAN = float("nan")


def surviving(process, attributes):
    return plain(only(process(traces(span("span", attributes)))).attributes)


def test_the_shipped_file_is_current():
    shipped = (ROOT / "collector-config" / "processors.yaml").read_text()
    is_current = shipped == collector_config(Policy())
    assert is_current, "run `make generated`"


def test_the_command_prints_the_processor_for_the_users_policy(tmp_path):
    (tmp_path / "config.yaml").write_text("redaction: {keep: [tenant.id]}")
    result = spanwarden("config", "collector", "--config", tmp_path / "config.yaml")
    is_expected = result.stdout == collector_config(Policy(keep=("tenant.id",)))
    assert is_expected, result.stderr


@pytest.mark.parametrize(
    "value", [C, "12", C.encode(), [C], [1], {"a": [{"b": C}]}, 10**8, -1e12, NAN], ids=repr
)
def test_an_unknown_value_on_a_genai_span_is_withheld(process, value):
    assert surviving(process, CHAT | {"note": value, "n": 3}) == CHAT | {"note": WITHHELD, "n": 3}


@pytest.mark.parametrize("value", [True, None, 0, 10**8 - 1, -0.25, 1e-9])
def test_a_harmless_value_stays(process, value):
    assert surviving(process, CHAT | {"note": value, "list": [C]})["note"] == value


def test_content_beside_nan_is_not_taken_for_an_empty_value(process):
    assert not leaks(process(traces(span("span", CHAT | {"note": {"score": NAN, "text": C}}))))


def test_a_name_or_key_that_is_too_long_is_free_text(process):
    long = "xk9marker" * 29
    request = traces(span(long, CHAT | {long: 1, "model": long}), resource={f"gen_ai.{long}": 1})
    assert not leaks(process(request))


def test_references_that_the_sidecar_leaves_stay(process):
    references = {"spanwarden.content_ref": "file:///vault/a.json", "gen_ai.input.messages_ref": "s3://a/b"}
    assert surviving(process, CHAT | references | {"spanwarden.note": C}) == CHAT | references


def test_a_repeated_key_hides_nothing(process):
    for values in ([1, C], [C, 1], [[C], [C]]):
        assert not leaks(process(traces(span("span", [*CHAT.items(), *(("note", v) for v in values)]))))


def test_the_apps_own_span_keeps_its_attributes(process):
    attributes = {
        "note": C,
        "gen_ai.conversation.id": "c1",
        "cart": {"items": [1, {"name": C}]},
        "raw": b"\0",
    }
    assert surviving(process, attributes) == attributes


@pytest.mark.parametrize(
    "nested",
    [{"error": {"message": C}}, {"a": [{"b": {"gen_ai.input.messages": C}}]}, {"a": {"traceloop.note": C}}],
    ids=str,
)
def test_a_map_that_holds_content_is_withheld_anywhere(process, nested):
    assert not leaks(process(traces(span("span", nested), resource=nested)))
    assert not leaks(process(logs(log(nested))))


def test_a_nested_key_makes_a_genai_record(process):
    assert not leaks(process(logs(log({"gen_ai.system": "openai"}, {"note": C}))))
    assert_unchanged(
        process, [logs(log({"gen_ai.agent.name": "router", "llm": "llm.x", "a": 1}, {"note": C}))]
    )


def test_text_in_a_map_under_a_metadata_key_is_withheld(process):
    assert surviving(process, CHAT | {"gen_ai.usage.raw": {"note": C}})["gen_ai.usage.raw"] == WITHHELD


def test_an_event_makes_its_span_a_genai_record(process):
    events = [event("step", {"note": C}), event("gen_ai.choice")]
    assert not leaks(process(traces(span(C, {"note": C}, events=events))))


@pytest.mark.parametrize(
    "scope", ["ai", "my.LangChain", "Semantic_Kernel", "AzureAI.x", "gen-ai", "MCPServer"]
)
def test_a_librarys_scope_makes_genai_records(process, scope):
    assert not leaks(process(traces(span("span", {"note": C}), scope=scope)))
    assert not leaks(process(logs(log(C, {"logger.name": scope}))))


@pytest.mark.parametrize("scope", ["mail", "fulfillment", "diagnostics"])
def test_a_scope_that_only_resembles_one_does_not(process, scope):
    assert_unchanged(process, [traces(span(C, {"note": C}), scope=scope)])


def test_a_genai_span_that_needed_redaction_loses_its_links(process):
    links = [link(span(), {"gen_ai.input.messages": C})]
    assert not only(process(traces(span("chat", CHAT | {"note": C}, links=links)))).links


def test_a_clean_span_keeps_its_links(process):
    assert_unchanged(
        process, [redact(traces(span("chat", CHAT | {"note": C}, links=[link(span(), {"a": C})])))]
    )


def test_a_conventional_name_stays_however_many_words_it_has(process):
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "The Customer Support Agent"}
    assert only(process(traces(span(C, agent)))).name == "invoke_agent The Customer Support Agent"


def test_points_that_become_identical_keep_their_total(process):
    points = [point(n, {"traceloop.association.properties.note": f"{C}{n}"}) for n in (2, 3)]
    (merged,) = only(process(metrics(counter("tokens", *points)))).sum.data_points
    assert merged.as_int == 5


SECRET = "xk9marker"
MASKABLE = [
    {"url.full": f"https://me:{SECRET}@shop/a?q={SECRET}&&p=2#{SECRET}"},
    {"url.full": f"data:text/plain,{SECRET}"},
    {"http.target": f"?{SECRET}"},
    {"url.query": f"q={SECRET}&{SECRET}"},
    {"db.query.parameter.0": SECRET},
    {"gen_ai.input.messages_ref": f"https://store/a?signature={SECRET}"},
    {"db.statement": f"SELECT a1 FROM t WHERE b = '{SECRET}' AND c > 1.5 AND d = $1 AND e = :2"},
    {"db.statement": f'SELECT "t"."a" FROM "t" WHERE a = "{SECRET}"', "db.system": "sqlite"},
    {"db.statement": f'SELECT "größe" FROM t WHERE b = $x${SECRET}$x$', "db.system": "postgresql"},
    {"db.statement": f"/* {SECRET} */ UPDATE `t` SET a = ? -- {SECRET}", "db.system": "mysql"},
    {"db.statement": f"COPY a {SECRET}", "db.system": "redis"},
    {"db.statement": f"HSET user {SECRET}"},
    {"db.statement": f'{{"find": "{SECRET}", "name": /{SECRET}/}}'},
    {"exception.stacktrace": f'Traceback:\n  File "a.py", line 1, in <module>\n    f()\nE: {SECRET}'},
    {"exception.stacktrace": f"Error: {SECRET}\n    at async A.b (file:///a.js:1:2)\n    at /b.js:3:4"},
    {"exception.stacktrace": f"a.E: {SECRET}\n\tat a.B.c(B.java:12) ~[x.jar]"},
    {"exception.stacktrace": f"E: {SECRET}\n   at A.B.C(String name) in /src/B.cs:line 4"},
    {"exception.stacktrace": f"panic: {SECRET}\nmain.(*T).run(0xc0)\n\t/src/main.go:9 +0x1d"},
    {"exception.stacktrace": f"a.rb:3:in 'Shop#pay': {SECRET} (E)\n\tfrom a.rb:9:in '<main>'"},
    {"exception.stacktrace": f"#0 /a.php(3): Shop->pay('{SECRET}')"},
]


@pytest.mark.parametrize("attributes", MASKABLE, ids=str)
def test_a_value_stays_only_once_it_is_masked(process, attributes):
    request = traces(span("span", attributes))
    assert not leaks(process(request))
    assert_unchanged(process, [redact(request)])


def test_the_users_text_stays_text(processor_for):
    odd = ["${env:HOME}", "$$", 'a") or true or ("', "it's: #1\\", "a.(b|c)+", "größe\n😀"]
    policy = Policy(
        keep=tuple(odd[:2]),
        allow=(Allow(("input_messages",), {"service": tuple(odd)}), Allow((odd[2],), {odd[3]: (odd[5],)})),
    )
    process = processor_for(policy)
    request = span("chat", {"gen_ai.input.messages": C})
    for service in odd:
        assert leaks(process(traces(request, service=service)))
    for service in ("app", "$", "a.b", "/root"):
        assert not leaks(process(traces(request, service=service)))
    attributes = CHAT | dict.fromkeys(odd[:3], C)
    assert_unchanged(process, [traces(span("chat", attributes), resource={odd[3]: odd[5]})])
