"""The `redaction` section."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from spanwarden.config.errors import InvalidAt, nearest, unknown
from spanwarden.config.pseudonymize import Pseudonymize
from spanwarden.config.values import Many, Section, Text, one_of, setting
from spanwarden.conventions.catalogue import CONTENT, RECORD_CONTENT, UNLISTED, describe
from spanwarden.conventions.classes import ALL, CLASSES
from spanwarden.redaction.detect.kinds import KINDS
from spanwarden.redaction.limits import MIN_LENGTH
from spanwarden.redaction.masks import MASKED, compile_mask
from spanwarden.redaction.messages import check_template
from spanwarden.redaction.policy import (
    KEY_PREFIX,
    RECORD_CONDITIONS,
    SEVERITIES,
    SEVERITY_SYNONYMS,
    Allow,
    Policy,
)

_CONDITIONS = ("service", "environment", *RECORD_CONDITIONS)
_RECORDS = ("genai", "other")
_MAX_OBSERVED_DAYS = 90
_MAX_NAME_LENGTH = 128


def _check_content(name: str) -> str:
    """A bare word that is in no catalogue is far more often a misspelt class than an app's own key."""
    classes = (*CLASSES, ALL)
    is_key = "." in name or "*" in name or name.startswith(KEY_PREFIX) or describe(name).treatment != UNLISTED
    if name in classes or is_key:
        return name.removeprefix(KEY_PREFIX)
    raise ValueError(f"{unknown('class', name, classes)} (for an attribute key, write {KEY_PREFIX}{name})")


def _check_conditions(conditions: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    for name, values in conditions.items():
        if name not in _CONDITIONS and "." not in name and nearest(name, _CONDITIONS, cutoff=0.8):
            raise InvalidAt(name, unknown("condition", name, _CONDITIONS))
        if not values:
            raise InvalidAt(name, "this cannot be empty")
        for value in values:
            if name == "record" and value not in _RECORDS:
                raise InvalidAt(name, unknown("kind of record", value, _RECORDS))
    if "severity" in conditions:
        return conditions | {"severity": tuple(map(_severity, conditions["severity"]))}
    return conditions


def _severity(word: str) -> str:
    severity = SEVERITY_SYNONYMS.get(word.lower(), word.lower())
    if severity not in SEVERITIES:
        raise InvalidAt("severity", unknown("severity", word, SEVERITIES))
    return severity


def _check_message(template: str) -> str:
    check_template(template)
    return template


def _check_mask(pattern: str) -> str:
    try:
        compile_mask(pattern)
    except ValueError as error:
        raise ValueError(
            f"this is not an RE2 pattern ({error}); RE2 has no look-around and no back-references"
        ) from None
    return pattern


def _parse_until(value: object) -> datetime:
    text = str(value)
    try:
        if len(text) <= len("YYYY-MM-DD"):
            return datetime.combine(date.fromisoformat(text), time.max, UTC)
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            f"{text!r} is not a date; write it like 2027-03-01 or 2027-03-01T18:00:00Z"
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Until = Annotated[datetime, BeforeValidator(_parse_until), WithJsonSchema({"type": "string"})]


class ContentEntry(Section):
    guards: ClassVar[tuple[str, ...]] = ("when", "until")

    content: Many[Annotated[Text, AfterValidator(_check_content)]] = setting(
        ...,
        f"Classes ({', '.join(f'`{name}`' for name in (*CLASSES, ALL))}) and attribute keys, in which `*` "
        f"matches any text. Write an app's own key that has no dot as `{KEY_PREFIX}NAME`.",
        min_length=1,
    )
    when: Annotated[dict[str, Many[Text]], AfterValidator(_check_conditions)] = setting(
        {},
        "Conditions that must all hold, each by any of its values: `service`, `environment`, `agent`, "
        "`tool`, `record` (`genai` or `other`), a log record's `logger` and `severity`, or any resource "
        "attribute.",
    )
    until: Until | None = setting(None, "The entry's last day, in UTC, or the exact time at which it lapses.")

    def allow(self) -> Allow:
        return Allow(self.content, self.when, self.until.timestamp() if self.until else None)


class AllowEntry(ContentEntry):
    guards = (*ContentEntry.guards, "detect", "mask", "max_length")

    name: Annotated[Text, Field(max_length=_MAX_NAME_LENGTH)] | None = setting(
        None, "What the report and `spanwarden_allow_uses_total` call the entry."
    )
    detect: Many[Annotated[str, one_of("kind", (*KINDS, ALL))]] = setting(
        [], "Kinds of personal data and secrets. Each match becomes its kind's name, such as `[email]`."
    )
    mask: Many[Annotated[Text, AfterValidator(_check_mask)]] = setting(
        [], f"RE2 patterns. Each match in what the entry lets through becomes `{MASKED}`."
    )
    max_length: int | None = setting(
        None, "The most characters that a value keeps. JSON is cut so that it stays valid.", ge=MIN_LENGTH
    )

    def allow(self) -> Allow:
        kinds = KINDS if ALL in self.detect else self.detect
        return replace(
            super().allow(), detect=kinds, mask=self.mask, max_length=self.max_length, name=self.name or ""
        )


def _check_names(entries: tuple[AllowEntry, ...]) -> tuple[AllowEntry, ...]:
    for name, count in Counter(entry.name for entry in entries if entry.name).items():
        if count > 1:
            raise ValueError(f"{count} entries are named {name!r}; give each its own name")
    return entries


def _check_soon(until: datetime) -> datetime:
    latest = datetime.now(UTC).date() + timedelta(days=_MAX_OBSERVED_DAYS)
    if until > datetime.combine(latest, time.max, UTC):
        raise ValueError(f"this is more than {_MAX_OBSERVED_DAYS} days away; the latest day is {latest}")
    return until


class Observe(Section):
    services: Many[Text] = setting(..., "Their names, in which `*` matches any text.", min_length=1)
    until: Annotated[Until, AfterValidator(_check_soon)] = setting(
        ..., f"The last day in UTC, or the exact time of the end. At most {_MAX_OBSERVED_DAYS} days away."
    )

    def allow(self) -> Allow:
        return Allow((ALL,), {"service": self.services}, self.until.timestamp())


class Redaction(Section):
    guards = ("pseudonymize",)

    keep: Many[Text] = setting(
        [],
        "The app's own metadata keys, in which `*` matches any text, or single fields of a map or of JSON "
        "text, such as `metadata.tenant`. It never overrides a content key.",
    )
    allow: Annotated[Many[AllowEntry], AfterValidator(_check_names)] = setting(
        [], "The content that may pass."
    )
    observe: Observe | None = setting(
        None, "Services whose content passes for now, while the report records what would be taken out."
    )
    pseudonymize: Pseudonymize | None = setting(None, "Ids that are replaced with keyed hashes, everywhere.")
    trust: Many[Text] = setting(
        [],
        "Services that never see a prompt, in which `*` matches any text. Their ordinary records pass, but "
        "for secrets. A service that calls an agent does see prompts.",
    )
    messages: Many[Annotated[Text, AfterValidator(_check_message)]] = setting(
        [], "Templates of log and error messages, such as `order * shipped`. Only their fixed words pass."
    )
    records: Annotated[str, one_of("value", ("genai", "all"))] = setting(
        "all", "With `genai`, the bodies, names and unknown keys of ordinary spans and log records pass."
    )

    def warnings(self, now: float) -> Iterator[str]:
        """Entries that are valid but do nothing, or that let all content pass."""
        if self.observe:
            services, until = (
                ", ".join(self.observe.services),
                f"{self.observe.until.astimezone(UTC):%F %R} UTC",
            )
            if self.observe.until.timestamp() > now:
                yield f"redaction.observe is on: all content of {services} passes until {until}"
            else:
                yield f"redaction.observe lapsed on {until}, so the policy is enforced for {services}"
        for key in self.keep:
            if "*" not in key and describe(key).treatment in (CONTENT, RECORD_CONTENT):
                yield f"redaction.keep does not keep {key}, which is content; name it in redaction.allow"
        for number, entry in enumerate(self.allow):
            if entry.until and entry.until.timestamp() < now:
                yield f"redaction.allow[{number}] lapsed on {entry.until:%Y-%m-%d} and allows nothing"

    def policy(self) -> Policy:
        entries = tuple(entry.allow() for entry in self.allow)
        observe = self.observe.allow() if self.observe else None
        policy = Policy(self.keep, entries, self.records == "all", self.trust, self.messages, observe=observe)
        if ids := self.pseudonymize:
            return replace(policy, pseudonymize=ids.keys, pseudonym_secret=ids.secret)
        return policy
