"""Allowlist entries with `mask` or `max_length`."""

import json

import pytest

from spanwarden.redaction.policy import Allow, Policy
from spanwarden.redaction.redactor import Redactor
from tests.collector.test_agreement import assert_unchanged
from tests.redaction.support import CHAT, redact
from tests.support.builders import log, logs, span, traces

SECRET = "4111111111111111"
POLICY = Policy(
    allow=(
        Allow(("input_messages", "output_messages", "error_text")),
        Allow(("input_messages", "error_text"), mask=(r"\b\d{16}\b", "^pin.*$", r"(?i)zoë\s[]a-z]+")),
        Allow(("all",), {"service": ("short",)}, max_length=1500),
    )
)


def everywhere(value, **envelope):
    text = value if isinstance(value, str) else json.dumps(value)
    chat = span("chat", CHAT | {"gen_ai.input.messages": value}, error=text)
    return traces(chat, **envelope), logs(log(value, event_name="gen_ai.user.message"), **envelope)


@pytest.mark.parametrize(
    ("value", "secret"),
    [
        (f"my card is {SECRET}", SECRET),
        (json.dumps([{"content": f"my card:\n{SECRET}"}]), SECRET),
        ([{"content": SECRET}], SECRET),
        (json.dumps({"content": "pin is 9876"}), "9876"),
        (json.dumps({"content": "I am Zoë\nQuist"}), "Quist"),
    ],
    ids=repr,
)
def test_content_passes_only_once_it_is_masked(processor_for, value, secret):
    process = processor_for(POLICY)
    for request in everywhere(value):
        assert secret.encode() not in process(request).SerializeToString()
        masked = redact(request, Redactor(POLICY))
        assert b"[masked]" in masked.SerializeToString()
        assert_unchanged(process, [masked])


def test_content_passes_only_once_it_is_short_enough(processor_for):
    process = processor_for(POLICY)
    for request in everywhere("é" * 1501, service="short"):
        assert "é".encode() not in process(request).SerializeToString()
        assert_unchanged(process, [redact(request, Redactor(POLICY))])


def test_limits_touch_nothing_that_their_entry_does_not_cover(processor_for):
    attributes = CHAT | {"gen_ai.output.messages": SECRET, "gen_ai.agent.description": "x" * 2000}
    requests = [
        traces(span("chat", attributes), service="short"),
        everywhere("é" * 1501)[0],
        everywhere("")[0],
    ]
    assert_unchanged(processor_for(POLICY), requests)
