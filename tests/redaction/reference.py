"""The default policy, written plainly on protobuf objects, to hold the byte walk against."""

from spanwarden.conventions import catalogue
from spanwarden.conventions.catalogue import describe
from spanwarden.conventions.names import is_error_text, is_free_text, is_genai_file, is_genai_name
from spanwarden.redaction.stacks import keep_frames
from spanwarden.redaction.statements import mask_statement
from spanwarden.redaction.urls import mask_query, mask_reference, mask_url
from tests.support.builders import any_value, key_values, plain

MASKS = {
    catalogue.URL: mask_url,
    catalogue.URL_QUERY: mask_query,
    catalogue.STATEMENT: lambda text: mask_statement(text, ""),
    catalogue.STACK_TRACE: lambda text: keep_frames(text, ""),
    catalogue.REFERENCE: mask_reference,
}
GONE = object()


def redact(request):
    request = type(request).FromString(request.SerializeToString())
    for by_resource in request.ListFields()[0][1]:
        clean_pairs(by_resource.resource.attributes, False)
        for by_scope in getattr(by_resource, "scope_spans", None) or getattr(by_resource, "scope_logs", ()):
            clean_pairs(by_scope.scope.attributes, False)
            for span in getattr(by_scope, "spans", ()):
                clean_span(span, is_genai_name(by_scope.scope.name))
            for log in getattr(by_scope, "log_records", ()):
                clean_log(log, is_genai_name(by_scope.scope.name))
    return request


def clean_span(span, genai):
    parts = [span, *span.events, *span.links]
    genai = genai or any(is_genai_name(event.name) for event in span.events)
    genai = genai or any(marks_genai(part.attributes) for part in parts)
    removed = 0
    if genai and is_free_text(span.name):
        span.name = "chat" if "gen_ai.operation.name" in plain(span.attributes) else "_OTHER"
        removed += 1
    for event in span.events:
        if genai and is_free_text(event.name):
            event.name = "_OTHER"
            removed += 1
    if span.status.message:
        span.status.message = ""
        removed += 1
    count(span, removed + sum(clean_pairs(part.attributes, genai) for part in parts))


def clean_log(log, genai):
    keys = [*keys_in(log.attributes), *keys_below(log.body)]
    genai = genai or is_genai_name(log.event_name) or marks_genai(log.attributes)
    genai = genai or any(key.traits & catalogue.GENAI for key in keys)
    removed = 0
    if genai and is_free_text(log.event_name):
        log.event_name = "_OTHER"
        removed += 1
    if not genai and not any(key.traits & catalogue.EXCEPTION for key in keys):
        removed += clean_maps(log.body, False)
    elif plain(log.body) not in (None, "[withheld]"):
        log.body.string_value = "[withheld]"
        removed += 1
    count(log, removed + clean_pairs(log.attributes, genai))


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


def clean_pairs(pairs, genai):
    removed = 0
    for at in reversed(range(len(pairs))):
        key, value = describe(pairs[at].key), plain(pairs[at].value)
        guarded = genai or bool(key.traits & catalogue.GENAI)
        outcome = judge(key, value, guarded)
        if outcome is GONE:
            del pairs[at]
        elif outcome != value:
            pairs[at].value.CopyFrom(any_value(outcome))
        else:
            removed += clean_maps(pairs[at].value, guarded)
            continue
        removed += 1
    return removed


def clean_maps(value, genai):
    inside = sum(clean_maps(item, genai) for item in value.array_value.values)
    return inside + clean_pairs(value.kvlist_value.values, genai)


def judge(key, value, guarded):
    treatment = key.treatment
    harmless = value is None or (isinstance(value, int | float) and abs(value) < 10**8)
    if treatment == catalogue.CONTENT or (treatment == catalogue.OWN and not harmless):
        return GONE
    if treatment == catalogue.PARAMETER:
        return "REDACTED"
    if treatment in MASKS:
        if not isinstance(value, str):
            return GONE
        return (MASKS[treatment](value) or GONE) if value else value
    if treatment == catalogue.METADATA or not guarded:
        return value
    if treatment == catalogue.FREE_TEXT_KEY:
        return GONE
    is_name = isinstance(value, str) and not is_free_text(value)
    if treatment == catalogue.CODE:
        is_name = is_name and not (key.name.endswith(".type") and is_error_text(value))
        return value if harmless or is_name else "_OTHER"
    if treatment == catalogue.LABEL:
        return value if harmless or is_name else "[withheld]"
    return value if harmless and treatment != catalogue.RECORD_CONTENT else "[withheld]"
