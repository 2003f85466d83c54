"""The user's allowlist as OTTL conditions and key patterns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from spanwarden.collector import identity, keys
from spanwarden.collector.limits import over_limits
from spanwarden.collector.ottl import Script, any_key, any_of, either, matches, text, whole
from spanwarden.conventions import catalogue, facts
from spanwarden.conventions.catalogue import CLASS_BY_EVENT, CLASS_BY_OPERATION
from spanwarden.conventions.classes import ALL, CLASSES, CREDENTIALS
from spanwarden.conventions.identity import KINDS, UNKNOWN_SERVICE
from spanwarden.conventions.patterns import Patterns
from spanwarden.redaction.policy import Allow

_RESOURCE = "resource.attributes"


@dataclass(frozen=True)
class Place:
    """Where a map of attributes is, and the OTTL that tells about its record."""

    attributes: str
    record: str
    """The attributes of the record: for a span event, those of its span."""
    genai: str = ""
    """The condition for a GenAI record. Empty outside spans and log records."""
    event_name: str = '""'


@dataclass(frozen=True)
class Permit:
    """Where `condition` holds, the keys that match pass, but for those that `unless` matches."""

    condition: str
    keys: str
    unless: str = ""
    over_limits: str = ""
    """The pattern for values that must not pass, by this permit or another."""


class Allowlist:
    def __init__(self, script: Script, place: Place, entries: tuple[Allow, ...]) -> None:
        """Adds the statements that find which entries fit the record."""
        self._script = script
        self._place = place
        self._read: dict[int, str] = {}
        self._entries = [
            (entry, script.flag(f"allow {number}", " and ".join(self._conditions(entry))))
            for number, entry in enumerate(entries)
        ]
        self.permits = [
            replace(permit, over_limits=over_limits(entry)) if entry.limited else permit
            for entry, fits in self._entries
            for permit in self._permits(entry, fits)
        ]

    def lets_field(self, key: str, value: str, content_class: str = ALL, by_event: bool = False) -> str:
        """The condition under which a field that is no attribute, such as `span.name`, passes."""
        covering = []
        for entry, fits in self._entries:
            if {ALL, content_class} & set(entry.content) or Patterns(_named_keys(entry)).match(key):
                covering.append((entry, fits))
            elif by_event and (fits_event := self._fits_event(entry, fits)):
                covering.append((entry, fits_event))
        within_limits = [
            f"not ({fits} and {matches(value, whole(over_limits(entry)))})"
            for entry, fits in covering
            if entry.limited
        ]
        return f"({' and '.join([any_of(fits for _, fits in covering), *within_limits])})"

    def _conditions(self, entry: Allow) -> Iterator[str]:
        if entry.until is not None:
            yield f"UnixMilli(Now()) < {int(entry.until * 1000)}"
        for name, values in entry.when.items():
            if name == "record":
                genai = self._place.genai or "false"
                kinds = {"genai": genai, "other": f"not ({genai})"}
                yield any_of(condition for kind, condition in kinds.items() if Patterns(values).match(kind))
            else:
                value = self._value(name)
                scalar = f'not (IsMap({value}) or IsList({value})) and {value} != ""'
                yield f"{scalar} and {matches(value, whole(any_key(values)))}"

    def _value(self, name: str) -> str:
        sources = {
            "service": (_RESOURCE, facts.SERVICE),
            "environment": (_RESOURCE, facts.ENVIRONMENT),
            "agent": (self._place.record, facts.AGENT),
            "tool": (self._place.record, facts.TOOL),
        }
        if name not in sources:
            return f"{_RESOURCE}[{text(name)}]"
        value = self._fact(name, *sources[name])
        if name == "service":
            self._script.let(name, text(UNKNOWN_SERVICE), f'{value} == ""')
        return value

    def _fact(self, name: str, attributes: str, fact: int) -> str:
        if fact not in self._read:
            self._read[fact] = (
                identity.read_operation(self._script, attributes)
                if fact == facts.OPERATION
                else identity.read_text(self._script, name, attributes, fact)
            )
        return self._read[fact]

    def _permits(self, entry: Allow, fits: str) -> Iterator[Permit]:
        if named := _named_keys(entry):
            yield Permit(fits, any_key(named))
        if ALL in entry.content:
            yield Permit(fits, ".*", keys.pattern(keys.where(lambda key: key.content_class == CREDENTIALS)))
            return
        if in_class := keys.where(lambda key: key.content_class in entry.content):
            yield Permit(fits, keys.pattern(in_class))
        for kind in sorted(set(KINDS.values())):
            by_kind = [key for key, table in CLASS_BY_OPERATION.items() if table.get(kind) in entry.content]
            if by_kind:
                operation = self._fact("operation", self._place.record, facts.OPERATION)
                operations = either(name for name, found in KINDS.items() if found == kind)
                yield Permit(f"{fits} and {matches(operation, whole(operations))}", keys.pattern(by_kind))
        if by_event := self._fits_event(entry, fits):
            yield Permit(
                by_event, keys.pattern(keys.where(lambda key: bool(key.traits & catalogue.BY_EVENT)))
            )

    def _fits_event(self, entry: Allow, fits: str) -> str:
        events = [event for event, content_class in CLASS_BY_EVENT.items() if content_class in entry.content]
        if not events:
            return ""
        name = self._place.event_name
        unread = facts.EVENT not in self._read
        event = self._fact("event", self._place.attributes, facts.EVENT)
        if unread:
            self._script.let("event", name, f'{name} != ""')
        return f"({fits} and {matches(event, whole(any_key(events)))})"


def _named_keys(entry: Allow) -> list[str]:
    return [name for name in entry.content if name != ALL and name not in CLASSES]
