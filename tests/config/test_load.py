import codecs
import json
from datetime import UTC, datetime

import pytest

from spanwarden.audit.settings import Override, ToolFailure
from spanwarden.config import Config, ConfigError, load_config
from spanwarden.config.load import misspelt_variables
from spanwarden.conventions.catalogue import ENTRIES
from spanwarden.redaction.policy import Policy

EXAMPLE = """\
upstream: {endpoint: "http://collector:4317"}
redaction:
  keep: [tenant.id, "myco.*"]  # café
  allow:
    - content: [tool_arguments, gen_ai.output.messages]
      when: {environment: staging, tool: lookup_order}
      until: 2027-03-01
audit:
  settle: 10s
  severity:
    - {rule: TOOL_CALL_UNCORRELATED, reason: no_call_id, when: {service: support}, level: advice}
  tool_failures:
    - {tool: refund, field: status, values: [declined, 402, false]}
"""


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        path = tmp_path / "spanwarden.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config(path, **flags)

    return load


def test_no_file_lets_nothing_through_and_listens_on_loopback():
    config = load_config()
    assert config.redaction.policy() == Policy()
    assert [str(address) for _, address in config.listen] == [
        f"127.0.0.1:{port}" for port in (4317, 4318, 9464, 9465)
    ]


def test_file_becomes_policy_and_settings(load):
    config = load(EXAMPLE)
    (entry,) = config.redaction.policy().allow
    assert entry.content == ("tool_arguments", "gen_ai.output.messages")
    assert entry.when == {"environment": ("staging",), "tool": ("lookup_order",)}
    settings = config.audit.settings()
    assert settings.overrides == (Override("TOOL_CALL_UNCORRELATED", "advice", "no_call_id", ("support",)),)
    assert settings.tool_failures == (ToolFailure("refund", "status", ("declined", 402, False)),)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + EXAMPLE.encode(),
        EXAMPLE.replace("\n", "\r\n").encode(),
        EXAMPLE.encode("utf-16"),
        f"---\n{EXAMPLE}...\n".encode(),
        EXAMPLE.rstrip().encode(),
    ],
    ids=["bom", "crlf", "utf-16", "markers", "no final newline"],
)
def test_file_works_as_editors_save_it(load, saved):
    assert load(saved) == load(EXAMPLE)


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "redaction:\n  allow:\n  # - content: all\n"])
def test_empty_file_or_section_is_the_default(load, text):
    assert load(text) == Config()


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("\nredacton: {}", 2, "did you mean 'redaction'?"),
        ("audit:\n  profile: otel\n  setle: 1s", 3, "did you mean 'settle'?"),
        ("audit:\n  profile: honycomb", 2, "did you mean 'honeycomb'?"),
        (
            "redaction:\n  allow:\n  - content:\n    - all\n    - tool_args",
            5,
            "did you mean 'tool_arguments'?",
        ),
        (
            "redaction:\n  allow:\n  - content: all\n    when: {enviroment: a}",
            4,
            "did you mean 'environment'?",
        ),
        ("redaction:\n  allow:\n  - content: all\n    when: {service: []}", 4, "cannot be empty"),
        ("redaction:\n  allow:\n  - content: all\n    until: 2027-02-30", 4, "is not a date"),
        ("redaction:\n  allow:\n  - when: {tool: a}", 3, "content: this key is required"),
        ("audit:\n  severity:\n  - {rule: unknown_agent, level: off}", 3, "did you mean 'UNKNOWN_AGENT'?"),
        (
            "audit:\n  severity:\n  - {rule: UNKNOWN_AGENT, reason: unnamed, level: off}",
            3,
            "'unnamed_agent'?",
        ),
        ("redaction:\n  allow:\n  - content: all\n    until:", 4, "this has no value"),
        ("redaction:\n  allow:\n  - content: all\n    when:", 4, "this has no value"),
        ("receive:\n  token:", 2, "this has no value"),
        ("audit: {}\nspool: {}\naudit: {}", 3, "'audit' is already set on line 1"),
        ("audit:\n  settle: soon", 2, "is not a duration"),
        ("spool:\n  max_size: lots", 2, "expected a size"),
        ("listen:\n  grpc: 127.0.0.1:99999", 2, "is not an address"),
        ("upstream: http://collector:4317", 1, "expected keys and values"),
        ("upstream:\n  endpoint: collector:4317", 2, "such as http://collector:4317"),
        ("upstream:\n  endpoint: http://c\n  tls: {}", 3, "not https"),
        ("audit:\n\tprofile: otel", 2, "a tab"),
        ("- audit", 1, "expected `key: value`"),
        ("audit: {}\n---\nspool: {}", 2, "single document"),
        ("receive:\n  token: ${env:NO_SUCH_TOKEN}", 2, "NO_SUCH_TOKEN is not set"),
    ],
)
def test_mistake_is_one_line_with_its_place(load, text, line, words):
    with pytest.raises(ConfigError) as caught:
        load(text)
    (message,) = str(caught.value).splitlines()
    assert f"spanwarden.yaml:{line}: " in message
    assert words in message


@pytest.mark.parametrize(
    "text",
    [
        'receive: {token: "hunter2}',
        "receive: {token: [hunter2]}",
        "receive: {token:hunter2}",
        "receive: {token: *hunter2}",
        "receive: {token: !hunter2 }",
        "upstream: {endpoint: 'https://me:hunter2@collector'}",
        "upstream: {endpoint: 'me:hunter2@collector'}",
        "upstream: {headers: Bearer hunter2}",
        'upstream: {headers: {key: "hunter2\\nx"}}',
        "upstream: {headers: {key:hunter2}}",
    ],
)
def test_error_does_not_quote_a_secret(load, text):
    with pytest.raises(ConfigError) as caught:
        load(text)
    assert "hunter2" not in str(caught.value)


def test_config_does_not_show_its_secrets(load):
    config = load("receive: {token: hunter2}\nupstream: {headers: {key: hunter2}}")
    assert "hunter2" not in repr(config)


@pytest.mark.parametrize("level", ["off", "'off'", "false"])
def test_off_is_a_level(load, level):
    config = load(f"audit: {{severity: [{{rule: UNKNOWN_AGENT, level: {level}}}]}}")
    assert config.audit.severity[0].level == "off"


def test_condition_values_are_the_text_that_was_written(load):
    config = load("redaction: {allow: {content: all, when: {a.b: [1.10, no, 007, 12:30, 5, true]}}}")
    assert config.redaction.allow[0].when == {"a.b": ("1.10", "no", "007", "12:30", "5", "true")}


@pytest.mark.parametrize(
    ("until", "lapses"),
    [
        ("2027-03-01", datetime(2027, 3, 2, tzinfo=UTC)),
        ("'2027-03-01'", datetime(2027, 3, 2, tzinfo=UTC)),
        ("2027-03-01T18:00:00+02:00", datetime(2027, 3, 1, 16, tzinfo=UTC)),
        ("2027-03-01 18:00", datetime(2027, 3, 1, 18, tzinfo=UTC)),
    ],
)
def test_until_includes_its_day_and_is_in_utc(load, until, lapses):
    (entry,) = load(f"redaction:\n  allow:\n  - content: all\n    until: {until}").redaction.policy().allow
    assert entry.until == pytest.approx(lapses.timestamp(), abs=0.001)


def test_key_without_a_dot_can_be_allowed(load):
    assert load("redaction: {allow: {content: 'key:my_note'}}").redaction.allow[0].content == ("my_note",)


@pytest.mark.parametrize(("text", "seconds"), [("2", 2), ("0.5", 0.5), ("250ms", 0.25), ("1h30m", 5400)])
def test_durations(load, text, seconds):
    assert load(f"audit: {{settle: {text}}}").audit.settle == seconds


def test_anchors_and_merges(load):
    config = load(
        "redaction:\n  allow:\n  - &a {content: memory, when: {tool: t}}\n  - {<<: *a, content: queries}"
    )
    assert config.redaction.allow[1].when == {"tool": ("t",)}
    assert config.redaction.allow[1].content == ("queries",)


def test_flags_override_variables_which_override_the_file(load, monkeypatch):
    text = "audit: {profile: google, settle: 1s}"
    monkeypatch.setenv("SPANWARDEN_PROFILE", "honeycomb")
    assert load(text).audit.profile == "honeycomb"
    assert load(text, profile="otel").audit.profile == "otel"
    assert load(text, profile="otel").audit.settle == 1


def test_variables_give_lists_headers_and_nested_keys(monkeypatch):
    monkeypatch.setenv("SPANWARDEN_REDACTION_KEEP", "a.b, c.*")
    monkeypatch.setenv("SPANWARDEN_UPSTREAM_HEADERS", "Authorization=Basic%20YQ==,x-team=t")
    monkeypatch.setenv("SPANWARDEN_UPSTREAM_TLS_CA_FILE", "/ca.pem")
    monkeypatch.setenv("SPANWARDEN_SPOOL_ENABLED", "off")
    config = load_config()
    assert config.redaction.keep == ("a.b", "c.*")
    assert config.upstream.all_headers() == {"authorization": "Basic YQ==", "x-team": "t"}
    assert str(config.upstream.tls.ca_file) == "/ca.pem"
    assert not config.spool.enabled


def test_mistake_in_a_flag_or_variable_names_it(monkeypatch):
    monkeypatch.setenv("SPANWARDEN_AUDIT_SETTLE", "soon")
    with pytest.raises(ConfigError, match=r"(?s)^--grpc: .*\nSPANWARDEN_AUDIT_SETTLE: "):
        load_config(grpc="nowhere")


def test_misspelt_variable_is_named_but_those_of_kubernetes_are_not(monkeypatch):
    for name in ("UPSTRAM", "PORT", "SERVICE_HOST", "SERVICE_PORT_GRPC", "PORT_4317_TCP"):
        monkeypatch.setenv(f"SPANWARDEN_{name}", "x")
    assert list(misspelt_variables()) == [
        "SPANWARDEN_UPSTRAM sets nothing; did you mean SPANWARDEN_UPSTREAM?"
    ]


def test_file_can_name_variables(load, monkeypatch):
    monkeypatch.setenv("KEY", "k")
    config = load("upstream:\n  headers:\n    a: Bearer ${env:KEY}\n    b: ${NONE:-d}\n    c: $${KEY}")
    assert config.upstream.all_headers() == {"a": "Bearer k", "b": "d", "c": "${KEY}"}


def test_relative_path_starts_beside_the_file(load, tmp_path):
    (tmp_path / "headers").write_bytes(
        codecs.BOM_UTF8 + b"# keys\r\nAuthorization: Basic YQ==\r\n\r\nb=c:d\r\n"
    )
    headers = load("upstream: {headers_file: headers}").upstream.all_headers()
    assert headers == {"authorization": "Basic YQ==", "b": "c:d"}


@pytest.mark.parametrize(
    ("endpoint", "http"),
    [("http://c:4317", False), ("https://c", False), ("http://c:4318", True), ("https://c/otlp", True)],
)
def test_protocol_follows_the_endpoint(endpoint, http):
    assert load_config(upstream=endpoint).upstream.speaks_http is http


@pytest.mark.parametrize("grpc", [None, "0.0.0.0:4317", ":4317", "localhost:4317"])
def test_own_listener_is_no_upstream(grpc):
    with pytest.raises(ConfigError, match="own listener"):
        load_config(upstream="http://localhost:4317", grpc=grpc).refuse_loop()


def test_every_catalogued_key_can_be_allowed_by_its_name(load):
    keys = tuple(entry.key for entry in ENTRIES)
    assert load(json.dumps({"redaction": {"allow": {"content": keys}}})).redaction.allow[0].content == keys


@pytest.mark.parametrize(
    ("line", "cause"),
    [("  profile:\u00a0otel", "no-break space"), ("```", "Markdown fence")],
)
def test_what_pasting_brings_along_is_named(tmp_path, line, cause):
    path = tmp_path / "c.yaml"
    path.write_text(f"audit:\n{line}\n", encoding="utf-8")
    with pytest.raises(ConfigError, match=f"c.yaml:2: .*{cause}"):
        load_config(path)
