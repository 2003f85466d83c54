"""The acceptance record. proto/acceptance-record.schema.json is generated from these classes."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError

from spanwarden.audit.settings import Settings
from spanwarden.errors import UserError
from spanwarden.redaction.policy import Policy

NOT_PROVED = (
    "Delivery of every span: only the canary's own were followed.",
    "Sampling: which real traces are kept.",
    "Progress: that an agent is not stuck or looping.",
    "Side effects: that a tool did its work, and did it once.",
    "Outcomes: that users got what they asked for.",
    "Correct answers: no model was called, and nothing was graded.",
)


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Problem(_Part):
    kind: str
    """A kind of difference, or `not_sent`, `nothing_arrived`, `signal_lost` or `content_leaked`."""
    detail: str


class VariantResult(_Part):
    name: str
    passed: bool
    trace_id: str
    verdict_before: str
    verdict_after: str
    """`none` if no GenAI span came out."""
    problems: list[Problem]


class Versions(_Part):
    spanwarden: str
    sdk: str
    """The OpenTelemetry Python SDK that sent the canary."""
    collector: str | None
    """As given, or as the Collector told the canary's endpoint. Null if neither."""
    conventions: str
    """The OpenTelemetry semantic conventions that the audit follows."""


class Record(_Part):
    """What one run of `spanwarden canary` found. It holds no content."""

    model_config = ConfigDict(title="Spanwarden acceptance record")

    format_version: Literal[1]
    release: str | None
    time: AwareDatetime
    passed: bool
    versions: Versions
    profile: str
    policy_hash: str
    """SHA-256 of the redaction policy and of the audit's rule settings."""
    protocol: str
    signals: list[str]
    """The signals that came out whole. The marker was followed through no others."""
    variants: list[VariantResult]
    allowed_content: list[str]
    """The places whose marker came out because the policy allows it."""
    notes: list[str]
    not_proved: list[str]
    """What a pass does not prove."""
    changes: list[str] | None = None
    """What differs from an earlier record. Null if none was given."""


def policy_hash(policy: Policy, settings: Settings) -> str:
    """A hash of the policy and the rule settings. Comments, layout and other settings do not change it."""
    entries = {name: getattr(settings, name) for name in ("overrides", "tool_failures", "side_effects")}
    rule_settings: dict[str, object] = {name: list(map(asdict, each)) for name, each in entries.items()}
    rule_settings["capture_off"] = settings.capture_off
    return (
        "sha256:"
        + hashlib.sha256(json.dumps([asdict(policy), rule_settings], sort_keys=True).encode()).hexdigest()
    )


def read_record(path: Path) -> Record:
    try:
        return Record.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        problem = error.errors()[0]
    if problem["loc"] == ("format_version",) and problem["type"] == "literal_error":
        raise UserError(f"{path}: this Spanwarden reads only acceptance records of format_version 1")
    place = ".".join(map(str, problem["loc"]))
    raise UserError(
        f"{path} is not an acceptance record in JSON: {place}{': ' * bool(place)}{problem['msg']}"
    )


def facts(record: Record) -> dict[str, str]:
    """What describes the pipeline, under the names that people read."""
    return {
        "Release": record.release or "not given",
        "Spanwarden": record.versions.spanwarden,
        "SDK": record.versions.sdk,
        "Collector": record.versions.collector or "not known",
        "Conventions": record.versions.conventions,
        "Profile": record.profile,
        "Hash of policy and rules": record.policy_hash,
        "Protocol": record.protocol,
        "Signals": ", ".join(record.signals) or "none",
        "Allowed content": ", ".join(record.allowed_content) or "none",
        "Result": result(record.passed),
    }


def result(passed: bool) -> str:
    return "PASS" if passed else "FAIL"


def changes(earlier: Record, record: Record) -> list[str]:
    old, new = (facts(each) | dict(_variant_facts(each)) for each in (earlier, record))
    return [
        f"{name}: {old.get(name, 'not run')} -> {new.get(name, 'not run')}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def _variant_facts(record: Record) -> Iterator[tuple[str, str]]:
    for variant in record.variants:
        kinds = dict.fromkeys(problem.kind for problem in variant.problems)
        summary = ", ".join([variant.verdict_after, *kinds])
        yield f"Variant {variant.name}", f"{result(variant.passed)} ({summary})"
