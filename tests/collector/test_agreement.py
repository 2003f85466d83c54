"""The generated processor, in a real Collector, against the sidecar's redactor."""

import re

import pytest

from spanwarden.collector import keys
from spanwarden.conventions.catalogue import ENTRIES, FREE_TEXT_KEY, METADATA, describe
from spanwarden.conventions.classes import CLASSES
from spanwarden.otlp.messages import REQUESTS
from spanwarden.otlp.signals import SIGNALS
from spanwarden.redaction.policy import Allow, Policy
from spanwarden.redaction.redactor import Redactor
from tests.redaction.support import CHAT, MARKER, C, redact
from tests.redaction.test_properties import random_request
from tests.support import captures
from tests.support.builders import counter, event, log, logs, metrics, plain, point, records, span, traces

POLICIES = {
    "default": Policy(),
    "all records": Policy(all_records=True, keep=("note", "myco.*", "gen_ai.*")),
    "everything": Policy(allow=(Allow(("all",)),)),
    "even classes": Policy(allow=(Allow(CLASSES[::2]),)),
    "odd classes": Policy(allow=tuple(Allow((name,)) for name in CLASSES[1::2])),
    "conditions": Policy(
        keep=("traceloop.association.properties.*",),
        allow=(
            Allow(("tool_arguments", "tool_results"), {"tool": ("lookup_*",), "service": ("*",)}),
            Allow(("gen_ai.output.messages", "llm.*", "span.name"), {"record": ("genai",)}, until=4e9),
            Allow(("error_text", "queries"), {"record": ("other",)}),
            Allow(("log.body",), {"agent": ("router", "worker")}),
            Allow(("all",), {"environment": ("staging",)}),
            Allow(("all",), until=1e9),
        ),
    ),
}
NOW = 2e9
# The Collector cannot mask these, and removes more.
CUT_WHOLE = ("db.statement", "error.stack_trace", "http.url", "url.full", "url.query")
each_policy = pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)


def captured(signal):
    found = [pair for name in captures.CAPTURES for pair in captures.requests(name)]
    return [REQUESTS[signal].FromString(data) for sent, data in found if sent is signal]


def catalogued(signal):
    """Every key in the catalogue, holding content, in each place that has attributes."""
    names = [entry.key.replace("*", "x") for entry in ENTRIES] + ["note", "gen_ai.note", "spanwarden.note", C]
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "lookup_order"}
    everything = dict.fromkeys(names, C)
    if signal.name == "metrics":
        return [metrics(counter("m", point(1, everything, exemplar=everything)), scope_attributes=everything)]
    each = [everything, everything | CHAT, everything | tool]
    each += [{name: C} for name in names if describe(name).treatment != METADATA]
    if signal.name == "logs":
        return [logs(*[log(C, attributes) for attributes in each], resource=everything)]
    in_events = [span(events=[event("gen_ai.choice", everything), event(C)], error=C)]
    return [traces(*[span(C, attributes, error=C) for attributes in each]), traces(*in_events)]


def filled(message):
    """The Collector writes these even where they are empty."""
    for envelope in message.ListFields()[0][1]:
        envelope.resource.SetInParent()
        for by_scope in getattr(envelope, envelope.DESCRIPTOR.fields_by_number[2].name):
            by_scope.scope.SetInParent()
    for record in records(message):
        for name in {"status", "body"} & set(record.DESCRIPTOR.fields_by_name):
            getattr(record, name).SetInParent()
    return message


def assert_unchanged(process, messages):
    for sent, received in zip(messages, process.all(messages), strict=True):
        for before, after in zip(records(filled(sent)), records(filled(received)), strict=True):
            assert after == before
        assert received == sent


@each_policy
@pytest.mark.parametrize("signal", SIGNALS.values(), ids=SIGNALS)
def test_the_sidecars_output_is_left_as_it_is(processor_for, policy, signal):
    clean = [redact(request, Redactor(policy), NOW) for request in captured(signal) + catalogued(signal)]
    assert_unchanged(processor_for(policy), clean)


@each_policy
@pytest.mark.parametrize("signal", SIGNALS.values(), ids=SIGNALS)
def test_it_lets_through_just_the_content_that_the_sidecar_does(processor_for, policy, signal):
    requests = captured(signal) + catalogued(signal)
    for request, received in zip(requests, processor_for(policy).all(requests), strict=True):
        expected = redact(request, Redactor(policy), NOW)
        for ours, theirs in zip(records(expected), records(received), strict=True):
            assert markers(theirs) == markers(ours), f"{ours}\n{theirs}"
        assert markers(received) == markers(expected)


def markers(message):
    data = message.SerializeToString()
    return data.count(MARKER) + data.count(captures.MARKER)


def test_the_captures_keep_the_metadata_and_names_that_the_sidecar_keeps(process):
    requests = captured(SIGNALS["traces"])
    for request, received in zip(requests, process.all(requests), strict=True):
        for ours, theirs in zip(records(redact(request)), records(received), strict=True):
            assert theirs.name == ours.name
            differing = dict.fromkeys(("spanwarden.removed", *CUT_WHOLE))
            assert plain(theirs.attributes) | differing == plain(ours.attributes) | differing


@pytest.mark.parametrize("key", ["", "a", " a", "a ", "a b c", "a b c d", " a b c", "a  b", "é", "a\n"])
def test_both_take_the_same_keys_for_free_text(key):
    expected = describe(key).treatment == FREE_TEXT_KEY
    assert bool(re.fullmatch(keys.FREE_TEXT, key, re.DOTALL)) == expected


def within_reach(message):
    """Takes out what the Collector treats in its own way: links, maps and repeated keys."""
    for field, value in message.ListFields():
        if field.name in ("links", "kvlist_value"):
            message.ClearField(field.name)
        elif field.message_type:
            if field.name == "attributes":
                unique = [type(pair).FromString(pair.SerializeToString()) for pair in value]
                del value[:]
                value.extend({pair.key: pair for pair in unique}.values())
            for part in value if field.is_repeated else [value]:
                within_reach(part)
    return message


@pytest.mark.parametrize("name", ["default", "all records", "even classes"])
def test_random_requests_agree(processor_for, name):
    policy = POLICIES[name]
    process = processor_for(policy)
    requests = [within_reach(random_request(seed)[0]) for seed in range(200)]
    for kind in set(map(type, requests)):
        sent = [request for request in requests if type(request) is kind]
        clean = [redact(request, Redactor(policy)) for request in sent]
        for received, expected in zip(process.all(sent), clean, strict=True):
            assert markers(received) <= markers(expected)
        assert_unchanged(process, clean)
