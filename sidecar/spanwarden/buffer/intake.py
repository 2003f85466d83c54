"""Makes the rows that the hold keeps of a request."""

from typing import Final

import orjson

from spanwarden.audit.extract.extractor import Extraction
from spanwarden.audit.repair.plain import MAY_BE_GENAI, is_plain
from spanwarden.audit.repair.repairer import summarised
from spanwarden.audit.repair.requests import Requests, read_requests
from spanwarden.buffer.rows import Row
from spanwarden.buffer.split import by_trace
from spanwarden.conventions.identity import Identity
from spanwarden.otlp.signals import LOGS, TRACES
from spanwarden.otlp.wire.batch import Batch
from spanwarden.otlp.wire.index import MAX_MESSAGES, index
from spanwarden.otlp.wire.keys import KeyTable

ALWAYS_INDEXED: Final = 2 * MAX_MESSAGES
"""A request of this many bytes cannot pass a limit of the index, as a message takes at least two."""

_dumps: Final = orjson.dumps


def span_rows(clean: bytes, extractions: list[Extraction], keys: KeyTable) -> list[Row]:
    """Raises LimitError."""
    rows = _checked(by_trace(TRACES, clean, keys), keys)
    genai = _genai_traces(extractions)
    for row in rows:
        row.ordinary = row.trace_id not in genai
    return rows


def prepare_repair(rows: list[Row], originals: list[Batch], extractions: list[Extraction]) -> None:
    """Notes the plain rows, and keeps the tool calls that models asked for, which redaction has removed."""
    requests: Requests = {}
    not_plain: set[bytes] = set()
    for at, batch in enumerate(originals):
        read_requests(batch, requests)
        _note_not_plain(batch, extractions[at], not_plain)
    for row in rows:
        row.plain = row.trace_id not in not_plain
        asked_for = requests.get(row.trace_id)
        if asked_for is not None:
            row.requests = _dumps(asked_for)


def log_rows(clean: bytes, extractions: list[Extraction], keys: KeyTable) -> list[Row]:
    """Logs are forwarded at once. But where a verdict rests on them, a restart must find a copy."""
    audited = {trace_id for extraction in extractions for trace_id in extraction.trace_ids}
    if not audited:
        return []
    rows = [row for row in by_trace(LOGS, clean, keys) if row.trace_id in audited]
    return _checked(rows, keys)


def _checked(rows: list[Row], keys: KeyTable) -> list[Row]:
    """Refuses now a row that redaction has taken past a limit, and that could never be read again."""
    for row in rows:
        if len(row.data) > ALWAYS_INDEXED:
            index(TRACES if row.spans else LOGS, row.data, keys)
    return rows


def _genai_traces(extractions: list[Extraction]) -> set[bytes]:
    found: set[bytes] = set()
    latest = b""
    for extraction in extractions:
        for at, span in enumerate(extraction.spans):
            if span.has(MAY_BE_GENAI) and extraction.trace_ids[at] is not latest:
                latest = extraction.trace_ids[at]
                found.add(latest)
    return found


def _note_not_plain(batch: Batch, extraction: Extraction, found: set[bytes]) -> None:
    identity = Identity(batch)
    latest = b""
    for at, node in enumerate(summarised(batch, extraction)):
        trace_id = extraction.trace_ids[at]
        if trace_id is not latest and not is_plain(batch, identity, node, extraction.spans[at]):
            latest = trace_id
            found.add(trace_id)
