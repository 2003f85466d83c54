"""What is kept of a request while it is delivered, and handed to subscribers once it is accepted."""

from dataclasses import dataclass

from spanwarden.audit.extract.extractor import Extraction
from spanwarden.otlp.signals import Signal
from spanwarden.otlp.wire.batch import Batch
from spanwarden.pipeline.prepare import Preparer
from spanwarden.redaction.counts import Counts


@dataclass(slots=True)
class Part:
    """A whole request or, if it mixes them, the apps' records or the canary's."""

    signal: Signal
    original: bytes
    records: int
    canary: bool
    extraction: Extraction
    counts: Counts
    references: int
    """How many references to the vault were put on its records."""
    preparer: Preparer
    """The one that prepared it. A reload may have replaced it since."""
    index: Batch | None
    text_keys: set[tuple[str, str]]
    """The services and keys under which it has text, for the leak detector."""

    def batch(self) -> Batch:
        """The records before redaction. They are indexed again if the index was not kept."""
        if self.index is None:
            self.index = self.preparer.redactor.index(self.signal, self.original)
        return self.index
