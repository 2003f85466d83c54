"""Applies a policy to a whole request."""

from typing import final

from spanwarden.conventions.catalogue import CONTENT, content_in_scope, key_table
from spanwarden.conventions.patterns import Patterns
from spanwarden.otlp.signals import LOGS, METRICS, Signal
from spanwarden.otlp.wire.amendments import Amendments
from spanwarden.otlp.wire.batch import Batch
from spanwarden.otlp.wire.index import index
from spanwarden.otlp.wire.keys import ValueCache
from spanwarden.otlp.wire.patch import Patch
from spanwarden.otlp.wire.values import encode_attribute, encode_value
from spanwarden.redaction.allowlist import AllowRule, fitting
from spanwarden.redaction.counts import FIRST_ENTRY, OBSERVE, OPENINGS, Counts
from spanwarden.redaction.decisions import Decisions
from spanwarden.redaction.fields import KeptKeys
from spanwarden.redaction.merge import merge_points
from spanwarden.redaction.messages import Templates
from spanwarden.redaction.policy import Policy
from spanwarden.redaction.pseudonyms import Pseudonyms
from spanwarden.redaction.removed import ContentRecorder, RemovedContent, TraceContent
from spanwarden.redaction.walk import Walk


@final
class Redaction:
    """What redaction made of one request. Nothing in it has been counted, stored or sent."""

    def __init__(
        self, patch: Patch, edited_metrics: set[str], counts: Counts, removed: list[TraceContent]
    ) -> None:
        self.counts = counts
        self.removed = removed
        """What was taken out of spans and log records, as far as `Policy.store` asks for it."""
        self._edited_metrics = edited_metrics
        self._patch = patch

    def refer(self, removed: RemovedContent, reference: str) -> None:
        """Puts the reference under which some of `removed` is stored on the record that lost it."""
        if removed.node is not None and removed.place is not None:
            field = removed.node.layout.attributes_field
            removed.place.insert(encode_attribute(field, removed.attribute.encode(), encode_value(reference)))

    def output(self) -> bytes:
        """The clean request."""
        clean = self._patch.apply()
        return merge_points(clean, self._edited_metrics) if self._edited_metrics else clean


@final
class Redactor:
    """A policy, ready to be applied. Its results never depend on the requests that it saw before."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._keys = key_table(
            forwards_content=bool(policy.allow or policy.store or policy.trust or policy.observe)
        )
        self._pseudonyms: Pseudonyms | None = None
        if policy.pseudonymize:
            self._pseudonyms = Pseudonyms(
                policy.pseudonymize, policy.pseudonym_secret, policy.keep, self._keys
            )
            self._keys = self._pseudonyms.keys
        self._keep = KeptKeys(policy.keep, self._keys)
        self._cache = ValueCache(bits=11, max_length=2048)
        self._trust = Patterns(policy.trust)
        self.templates = Templates(policy.messages)
        self._entries = [AllowRule(number, allow) for number, allow in enumerate(policy.allow, FIRST_ENTRY)]
        if policy.observe is not None:
            self._entries.append(AllowRule(OBSERVE, policy.observe))
        self._openings = (*OPENINGS, *[allow.label for allow in policy.allow])
        self._storing = [AllowRule(number, allow) for number, allow in enumerate(policy.store)]

    def index(self, signal: Signal, data: bytes) -> Batch:
        """The batch already has pseudonyms in place of ids. Raises MalformedError."""
        batch = index(signal, data, self._keys)
        return batch if self._pseudonyms is None else self._pseudonyms.apply(batch)

    def redact(self, batch: Batch, now: float, amendments: Amendments | None = None) -> Redaction:
        """`batch` must come from `self.index`. `amendments` are written into the clean records."""
        decisions = Decisions(batch, self._keys, self._keep, self.templates, self._cache)
        decisions.counts.openings = self._openings
        if self._pseudonyms is not None:
            decisions.counts.pseudonyms = self._pseudonyms.known
        walk = Walk(batch, decisions, amendments or Amendments(), self.policy.all_records)
        if self._storing and batch.signal is not METRICS:
            walk.recorder = ContentRecorder(batch, self._keys, self._storing, self.policy.store_ordinary)
        walk.request(self._entries, self._trust, now)
        removed = [] if walk.recorder is None else walk.recorder.contents()
        return Redaction(walk.patch, walk.edited_metrics, decisions.counts, removed)

    def passing_rows(self, batch: Batch, now: float) -> set[int]:
        """The rows of GenAI records' content that goes on, inline or by reference."""
        rows: set[int] = set()
        decisions = Decisions(batch, self._keys, self._keep, self.templates, self._cache)
        rules = self._entries + self._storing
        for section in batch.sections:
            decisions.rules = fitting(rules, batch, decisions.identity, section.resource, now)
            decisions.place.library = section.scope.name
            in_scope = content_in_scope(section.scope.name) or {}
            for record in section.records if decisions.rules else []:
                decisions.place.turn_to(record, True, batch.signal is LOGS)
                decisions.node = record
                for row in range(record.first, record.last):
                    key = in_scope.get(batch.key(row).name, batch.key(row))
                    if key.treatment == CONTENT and decisions.permit(key, decisions.class_of(key)):
                        rows.add(row)
        return rows
