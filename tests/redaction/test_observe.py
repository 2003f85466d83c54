from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError

from spanwarden.config import Config
from spanwarden.otlp.signals import TRACES
from spanwarden.redaction.policy import Allow, Policy
from spanwarden.redaction.redactor import Redactor
from spanwarden.redaction.tally import Tally
from tests.redaction.support import CHAT, C, leaks, redact, surviving, tally_of
from tests.support import captures
from tests.support.builders import span, traces

OBSERVE = Allow(("all",), {"service": ("app",)}, until=100)
EVERYONE = Allow(("all",))
PROMPT = CHAT | {"gen_ai.input.messages": C}


def test_content_passes_for_those_services_until_the_end():
    assert leaks(redact(traces(span("s", PROMPT)), observe=OBSERVE, now=99))
    assert not leaks(redact(traces(span("s", PROMPT)), observe=OBSERVE, now=100))
    assert not leaks(redact(traces(span("s", PROMPT), service="other"), observe=OBSERVE))


def test_credentials_still_go():
    attributes = {"http.request.header.authorization": "Bearer x", "url.full": "https://u:p@a/?api_key=x&q=1"}
    assert surviving(attributes, observe=OBSERVE) == surviving(attributes, allow=(EVERYONE,))
    assert surviving(attributes, observe=OBSERVE) == {
        "url.full": "https://REDACTED:REDACTED@a/?api_key=REDACTED&q=1"
    }


def test_an_entry_of_the_allowlist_keeps_its_uses_and_limits():
    allow = (Allow(("input_messages",), mask=("xk9marker",)),)
    assert not leaks(redact(traces(span("s", PROMPT)), observe=OBSERVE, allow=allow))
    assert tally_of(traces(span("s", PROMPT)), observe=OBSERVE, allow=allow).uses == [1]


def test_what_passes_is_not_counted_as_taken_out():
    tally = tally_of(traces(span("s", PROMPT)), observe=OBSERVE)
    assert (tally.by_class(), tally.take_new_removals()) == ({}, [])
    assert tally.passed() == {("observe", "app"): 1}


def test_the_audit_knows_that_the_content_goes_on():
    redactor = Redactor(Policy(observe=OBSERVE))
    batch = redactor.index(TRACES, traces(span("s", PROMPT)).SerializeToString())
    assert (len(redactor.passing_rows(batch, 0)), len(redactor.passing_rows(batch, 100))) == (1, 0)


@pytest.mark.parametrize("capture", captures.CAPTURES)
def test_it_forwards_what_all_would_and_counts_and_stores_what_enforcing_would(capture):
    def run(**policy):
        redactor, tally, stored, outputs = Redactor(Policy(**policy)), Tally(), [], []
        for signal, data in captures.requests(capture):
            redaction = redactor.redact(redactor.index(signal, data), 0)
            tally.add(redaction.counts)
            outputs.append(redaction.output())
            stored += [
                (each.attribute, each.content()) for trace in redaction.removed for each in trace.removed
            ]
        rows = [row for row in tally.removals() if row.content_class != "credentials"]
        return outputs, stored, [(row.library, row.key, row.action, row.count, row.shapes) for row in rows]

    outputs, *observed = run(observe=EVERYONE, store=(EVERYONE,))
    assert observed == list(run(store=(EVERYONE,))[1:])
    assert outputs == run(allow=(EVERYONE,))[0]


def observing(days):
    until = datetime.now(UTC).date() + timedelta(days=days)
    return Config.model_validate({"redaction": {"observe": {"services": "app", "until": str(until)}}})


def test_the_end_is_required_and_near():
    with pytest.raises(ValidationError, match="until"):
        Config.model_validate({"redaction": {"observe": {"services": "app"}}})
    with pytest.raises(ValidationError, match="more than 90 days away; the latest day is 2"):
        observing(92)
    (warning,) = observing(90).redaction.warnings(datetime.now(UTC).timestamp())
    assert "all content of app passes until" in warning


def test_a_past_end_only_warns_so_that_a_sidecar_can_still_start():
    (warning,) = observing(-2).redaction.warnings(datetime.now(UTC).timestamp())
    assert "lapsed" in warning


def test_two_entries_cannot_share_a_name():
    with pytest.raises(ValidationError, match="2 entries are named 'a'"):
        Config.model_validate({"redaction": {"allow": [{"name": "a", "content": "all"}] * 2}})
