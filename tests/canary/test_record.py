"""To write the schema anew: python -m tests.canary.test_record"""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from spanwarden.audit.settings import Override, Settings
from spanwarden.canary.record import Record, changes, policy_hash, read_record
from spanwarden.canary.render import render_markdown, render_text
from spanwarden.canary.watch import Health
from spanwarden.errors import UserError
from spanwarden.redaction.policy import Allow, Policy
from tests.support.tools import ROOT

SCHEMA = ROOT / "proto" / "acceptance-record.schema.json"


def schema():
    document = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Record.model_json_schema()}
    return json.dumps(document, indent=2) + "\n"


def record(problems=(), release="v1"):
    verdicts = {"verdict_before": "CONFORMANT", "verdict_after": "CONFORMANT"}
    return Record(
        format_version=1,
        release=release,
        time=datetime(2027, 1, 1, tzinfo=UTC),
        passed=not problems,
        versions={"spanwarden": "1", "sdk": "1", "collector": None, "conventions": "1"},
        profile="otel",
        policy_hash="sha256:0",
        protocol="grpc",
        signals=["traces"],
        variants=[
            {"name": "healthy", "passed": not problems, "trace_id": "1", "problems": problems, **verdicts}
        ],
        allowed_content=[],
        notes=[],
        not_proved=[],
    )


def test_the_shipped_schema_is_current():
    assert SCHEMA.read_text() == schema(), __doc__


def test_a_variant_that_began_to_fail_is_a_change():
    assert changes(record(), record([{"kind": "lost", "detail": ""}])) == [
        "Result: PASS -> FAIL",
        "Variant healthy: PASS (CONFORMANT) -> FAIL (CONFORMANT, lost)",
    ]


def test_the_hash_follows_the_policy_and_the_rules_but_not_the_timing():
    plain = policy_hash(Policy(), Settings())
    assert policy_hash(Policy(), Settings(settle=1)) == plain
    assert policy_hash(Policy(allow=(Allow(("all",)),)), Settings()) != plain
    assert policy_hash(Policy(), Settings(overrides=(Override("UNKNOWN_AGENT", "off"),))) != plain


def test_a_release_name_stays_text():
    hostile = record(release="a|b <img> [x](y)\n# z")
    assert r"| Release | a\|b \<img\> \[x\](y)\\n\# z |" in render_markdown(hostile)
    assert "\n# z" not in render_text(hostile.model_copy(update={"changes": changes(record(), hostile)}))


def test_a_record_saved_by_an_editor_is_read(tmp_path):
    path = tmp_path / "record.json"
    path.write_text(record().model_dump_json(indent=2), "utf-8-sig", newline="\r\n")
    assert read_record(path) == record()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format_version": 2}', "format_version 1"),
        ("# Pipeline", "not an acceptance record"),
        ("[]", "object"),
    ],
)
def test_any_other_file_is_refused(tmp_path, text, message):
    path = tmp_path / "record.json"
    path.write_text(text)
    with pytest.raises(UserError, match=message):
        read_record(path)


def test_the_age_runs_from_the_start_and_then_from_the_last_pass():
    clock = SimpleNamespace(now=100)
    health = Health(60, lambda: clock.now)
    ages = []
    for result in (record([{"kind": "lost", "detail": ""}]), record()):
        health.note(result)
        clock.now += 30
        ages.append(health.registry.get_sample_value("spanwarden_canary_last_success_age_seconds"))
    assert ages == [30, 30]


if __name__ == "__main__":
    SCHEMA.write_text(schema())
