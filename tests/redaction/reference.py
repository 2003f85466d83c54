"""The walk over a request, written plainly on protobuf objects, to hold the byte walk against."""

from spanwarden.conventions import catalogue
from spanwarden.conventions.catalogue import describe, key_table
from spanwarden.conventions.identity import Identity
from spanwarden.conventions.names import is_free_text, is_genai_file, is_genai_name
from spanwarden.otlp.signals import TRACES
from spanwarden.otlp.wire.index import index
from spanwarden.otlp.wire.keys import ValueCache
from spanwarden.redaction.defaults import GUARDED, REMOVE, SHORT, Defaults
from spanwarden.redaction.messages import Templates
from spanwarden.redaction.secrets import mask_secrets
from tests.support.builders import key_values, plain, span, traces

KEYS = key_table()
TEMPLATES = Templates()


def redact(request):
    request = type(request).FromString(request.SerializeToString())
    for by_resource in request.ListFields()[0][1]:
        clean_pairs(by_resource.resource.attributes, SHORT)
        for by_scope in getattr(by_resource, "scope_spans", None) or getattr(by_resource, "scope_logs", ()):
            clean_pairs(by_scope.scope.attributes, SHORT)
            for each in getattr(by_scope, "spans", ()):
                clean_span(each)
            for log in getattr(by_scope, "log_records", ()):
                clean_log(log, is_genai_name(by_scope.scope.name))
    return request


def clean_span(record):
    removed = 0
    if is_free_text(record.name):
        record.name = "chat" if "gen_ai.operation.name" in plain(record.attributes) else "_OTHER"
        removed += 1
    for event in record.events:
        if is_free_text(event.name):
            event.name = "_OTHER"
            removed += 1
    if record.status.message:
        record.status.message = ""
        removed += 1
    parts = [record, *record.events, *record.links]
    count(record, removed + sum(clean_pairs(part.attributes, GUARDED) for part in parts))


def clean_log(log, genai):
    genai = genai or is_genai_name(log.event_name) or marks_genai(log.attributes)
    event = log.event_name or plain(log.attributes).get("event.name")
    is_message = genai and isinstance(event, str) and is_genai_name(event)
    removed = 0
    if is_free_text(log.event_name):
        log.event_name = "_OTHER"
        removed += 1
    if plain(log.body) not in (None, "[withheld]"):
        log.body.string_value = (
            "" if is_message else TEMPLATES.reduce(log.body.string_value)
        ) or "[withheld]"
        removed += 1
    count(log, removed + clean_pairs(log.attributes, GUARDED))


def count(record, removed):
    if removed:
        record.attributes.extend(key_values({"spanwarden.removed": removed}))


def keys_in(pairs):
    for pair in pairs:
        yield describe(pair.key)
        if describe(pair.key).treatment != catalogue.CONTENT:
            yield from keys_below(pair.value)


def keys_below(value):
    yield from keys_in(value.kvlist_value.values)
    for item in value.array_value.values:
        yield from keys_below(item)


def marks_genai(pairs):
    named = any(
        describe(p.key).traits & catalogue.NAMING and is_genai_name(p.value.string_value) for p in pairs
    )
    named = named or any(
        describe(p.key).traits & catalogue.SOURCE_FILE and is_genai_file(p.value.string_value) for p in pairs
    )
    return named or any(key.traits & catalogue.GENAI for key in keys_in(pairs))


def clean_pairs(pairs, guard):
    removed = 0
    for at in reversed(range(len(pairs))):
        key, value = describe(pairs[at].key), pairs[at].value
        inner = GUARDED if key.traits & catalogue.GENAI else guard
        outcome = by_default(pairs[at], inner)
        if outcome == REMOVE:
            del pairs[at]
            removed += 1
        elif outcome is not None and type(value).FromString(outcome) != value:
            value.ParseFromString(outcome)
            removed += 1
        elif outcome is None and key.treatment < catalogue.CONTENT:
            removed += clean_inside(value, inner)
    return removed


def clean_inside(value, guard):
    if value.string_value != (masked := mask_secrets(value.string_value)):
        value.string_value = masked
        return 1
    inside = sum(clean_inside(item, guard) for item in value.array_value.values)
    return inside + clean_pairs(value.kvlist_value.values, guard)


def by_default(pair, guard):
    """The policy's word on one value, which the other tests check."""
    alone = span()
    alone.attributes.append(pair)
    batch = index(TRACES, traces(alone).SerializeToString(), KEYS)
    (node,) = batch.sections[0].records
    defaults = Defaults(batch, Identity(batch), TEMPLATES, ValueCache(bits=1, max_length=0))
    return defaults.outcome(node, batch.key(node.first), *batch.value_extent(node.first), guard)
