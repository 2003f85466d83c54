"""Works out everything about a request that needs no I/O and changes no state."""

from typing import NamedTuple

from spanwarden.audit.extract.extractor import Extraction, Extractor
from spanwarden.otlp.signals import Signal
from spanwarden.otlp.wire.amendments import Amendments
from spanwarden.otlp.wire.batch import Batch
from spanwarden.pipeline.canary import split_canary
from spanwarden.pipeline.policy import EffectivePolicy
from spanwarden.redaction.redactor import Redaction, Redactor
from spanwarden.usage.labels import LabelReader


class Prepared(NamedTuple):
    """A request's index, its summaries for the audit, and its redaction."""

    batch: Batch
    extraction: Extraction
    redaction: Redaction


class Preparer:
    """A policy, ready to be applied. After a reload, an edge keeps the child counts of the `previous` one."""

    def __init__(self, policy: EffectivePolicy, previous: "Preparer | None" = None) -> None:
        self.policy = policy
        self.redactor = Redactor(policy.redaction)
        self._extractor = Extractor(policy.audit, self.redactor.templates.reduce)
        keys = () if policy.audit.edge else policy.audit.usage.labels
        self._labels = LabelReader(keys, policy.redaction) if keys else None
        if previous:
            self._extractor.children = previous._extractor.children

    def split(self, signal: Signal, data: bytes) -> list[tuple[Batch, bool]]:
        """Indexes a request, and says of each part whether it is the canary's. Raises MalformedError."""
        batch = self.redactor.index(signal, data)
        if parts := split_canary(batch):
            labelled = zip(parts, (False, True), strict=True)
            return [(self.redactor.index(signal, part), canary) for part, canary in labelled if part]
        return [(batch, False)]

    def extract(self, batch: Batch, now: float) -> Extraction:
        passing = self.redactor.passing_rows(batch, now) if self._extractor.for_monitors else None
        extraction = self._extractor.extract(batch, passing)
        if self._labels and extraction.spans:
            self._labels.read(batch, extraction)
        return extraction

    def prepare(self, batch: Batch, now: float) -> Prepared:
        extraction = self.extract(batch, now)
        # Amendments point into the index, which the extraction outlives.
        amendments, extraction.amendments = extraction.amendments, Amendments()
        return Prepared(batch, extraction, self.redactor.redact(batch, now, amendments))

    def commit(self, extraction: Extraction) -> None:
        """Adds an accepted request to an edge's counts of children."""
        self._extractor.commit(extraction)
