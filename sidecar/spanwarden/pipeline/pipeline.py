"""A request's whole way through a server: prepare, store or forward, commit."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from spanwarden.clock import Clock
from spanwarden.exporter.interface import Deliver, Exporter
from spanwarden.exporter.outcomes import Rejected, not_stored
from spanwarden.leaks.texts import text_keys
from spanwarden.observability.faults import Faults
from spanwarden.otlp.signals import LOGS, TRACES, Signal
from spanwarden.pipeline.auditor import Auditor
from spanwarden.pipeline.large import LARGE_REQUEST, work_on
from spanwarden.pipeline.part import Part
from spanwarden.pipeline.policy import EffectivePolicy
from spanwarden.pipeline.prepare import Prepared, Preparer
from spanwarden.redaction.redactor import Redaction
from spanwarden.redaction.tally import Tally
from spanwarden.storage.errors import StorageError

if TYPE_CHECKING:
    from spanwarden.buffer.rows import Row
    from spanwarden.buffer.service import Hold
    from spanwarden.vault.service import Vault

# An index is larger than its request, so it does not wait for a slow upstream. For a subscriber that
# `reads_records`, it is kept while the requests in flight are smaller than this, to save indexing twice.
_MAX_INDEXED_BYTES = 8 << 20


class _Request(NamedTuple):
    """A prepared request that has not been delivered yet."""

    signal: Signal
    parts: list[Part]
    clean: bytes
    rows: "list[Row]"
    """What to write to the hold: spans that wait for their verdict, or a copy of log records."""
    deliver: Deliver | None


def _prepare_parts(
    preparer: Preparer, signal: Signal, data: bytes, now: float
) -> list[tuple[Prepared, bool, bytes | None]]:
    """Each part, whether it is the canary's, and its output unless that must first refer to the vault.

    It is one job, because each change of thread costs a large request some percent.
    """
    parts = [(preparer.prepare(batch, now), canary) for batch, canary in preparer.split(signal, data)]
    return [
        (each, canary, None if each.redaction.removed else each.redaction.output()) for each, canary in parts
    ]


class Pipeline:
    """`hold` returns the hold, if there is one: a reload can switch it on."""

    def __init__(
        self,
        policy: EffectivePolicy,
        *,
        vault: "Vault | None",
        hold: "Callable[[], Hold | None]",
        exporter: Exporter,
        auditor: Auditor,
        tally: Tally,
        on_accepted: Sequence[Callable[[Part], None]],
        reads_records: Callable[[], bool],
        faults: Faults,
        clock: Clock,
    ) -> None:
        self._preparer = Preparer(policy)
        # A preparer keeps state while it works, so the thread for large requests has its own.
        self._large_preparer = Preparer(policy, self._preparer)
        self._vault = vault
        self._hold = hold
        self._exporter = exporter
        self._auditor = auditor
        self._tally = tally
        self._on_accepted = on_accepted
        self._reads_records = reads_records
        self._faults = faults
        self._clock = clock
        self._bytes_in_flight = 0

    def configure(self, policy: EffectivePolicy) -> None:
        """Requests in flight stay redacted by the policy under which they arrived."""
        self._preparer = Preparer(policy, self._preparer)
        self._large_preparer = Preparer(policy, self._preparer)
        self._tally.configure(policy.redaction.allow)

    async def export(
        self, signal: Signal, data: bytes, time_left: float | None = None, deliver: Deliver | None = None
    ) -> Rejected | None:
        """To return is to acknowledge: the upstream has the clean request, or it is synced to disk.

        Otherwise it raises MalformedError or Refusal, and nothing was audited or counted as accepted.
        With `deliver`, the clean request goes there and not to the exporter, unless its spans are held.
        """
        started = self._clock.monotonic()
        self._bytes_in_flight += len(data)
        try:
            request = await self._prepare(signal, data, deliver)
            if time_left is not None:
                time_left = max(time_left - (self._clock.monotonic() - started), 0)
            if request.rows and (hold := self._hold()):
                # A write cannot be called back, so its commit must follow even if the sender hangs up.
                return await asyncio.shield(self._hold_and_commit(hold, request, time_left))
            return await self._forward_and_commit(request, time_left)
        finally:
            self._bytes_in_flight -= len(data)

    async def export_results(self, data: bytes) -> Rejected | None:
        """Sends the monitors' log records, which are redacted but neither audited nor sampled."""
        redactor = self._preparer.redactor
        batch = redactor.index(LOGS, data)
        redaction = redactor.redact(batch, self._clock.wall())
        references = await self._store_removed(redaction)
        rejected = await self._exporter.deliver(LOGS, redaction.output(), batch.count)
        self._tally.add(redaction.counts)
        if self._vault:
            self._vault.count_references(references)
        return rejected

    def replay(self, signal: Signal, clean: bytes) -> None:
        """Audits records that an earlier run accepted and left in the hold."""
        for batch, canary in self._preparer.split(signal, clean):
            self._auditor.replay(self._preparer.extract(batch, self._clock.wall()), canary)

    async def _prepare(self, signal: Signal, data: bytes, deliver: Deliver | None) -> _Request:
        preparer, now = self._preparer, self._clock.wall()
        size = len(data)
        working = preparer if size < LARGE_REQUEST else self._large_preparer
        prepared = await work_on(size, _prepare_parts, working, signal, data, now)
        batches = [batch for (batch, _, _), _, _ in prepared]
        if signal is TRACES and (hold := self._hold()):
            hold.require_room(batches)
        keep_index = self._bytes_in_flight <= _MAX_INDEXED_BYTES and self._reads_records()
        parts, outputs = [], []
        for (batch, extraction, redaction), canary, output in prepared:
            references = await self._store_removed(redaction)
            outputs.append(await work_on(size, redaction.output) if output is None else output)
            index = batch if keep_index else None
            counts, keys = redaction.counts, text_keys(batch)
            parts.append(
                Part(
                    signal,
                    batch.data,
                    batch.count,
                    canary,
                    extraction,
                    counts,
                    references,
                    preparer,
                    index,
                    keys,
                )
            )
        clean, rows = b"".join(outputs), []
        if hold := self._hold():
            extractions = [part.extraction for part in parts]
            rows = hold.rows_for(signal, clean, batches, extractions)
        return _Request(signal, parts, clean, rows, deliver)

    async def _store_removed(self, redaction: Redaction) -> int:
        """Saves removed content and refers to it. A retry finds the objects there, and makes no more."""
        if not (self._vault and redaction.removed):
            return 0
        try:
            references = await self._vault.save(redaction.removed)
        except StorageError as error:
            raise not_stored(error) from None
        for removed, reference in references:
            redaction.refer(removed, reference)
        return len(references)

    async def _hold_and_commit(
        self, hold: "Hold", request: _Request, time_left: float | None
    ) -> Rejected | None:
        await hold.write(request.rows)
        try:
            if request.signal is LOGS:
                return await self._forward_and_commit(request, time_left)
            self._commit(request)
            return None
        finally:
            # Nothing is awaited between the commit and this, so no trace can close without its rows.
            hold.enqueue(request.rows)

    async def _forward_and_commit(self, request: _Request, time_left: float | None) -> Rejected | None:
        try:
            rejected = await self._forward(request, time_left)
        except asyncio.CancelledError:
            self._commit(request)  # The sender hung up, but the records may have left, so they are audited.
            raise
        self._commit(request)
        return rejected

    async def _forward(self, request: _Request, time_left: float | None) -> Rejected | None:
        signal, records = request.signal, sum(part.records for part in request.parts)
        if not records:
            return None
        if request.deliver:
            await request.deliver(signal, request.clean, records)
            return None
        # The canary tries every signal. One that the apps do not use must not lie in the spool for ever.
        if signal is not TRACES and request.parts[0].canary and await self._exporter.lacks(signal):
            return Rejected(records, f"the upstream has no pipeline for {signal.name}")
        return await self._exporter.deliver(signal, request.clean, records, time_left)

    def _commit(self, request: _Request) -> None:
        """The only step that changes the audit, the counts or the monitors."""
        for part in request.parts:
            self._preparer.commit(part.extraction)
            self._auditor.add(part.extraction, part.canary)
            if not part.canary:
                self._tally.add(part.counts)
            if self._vault:
                self._vault.count_references(part.references)
            for subscriber in self._on_accepted:
                try:
                    subscriber(part)
                except Exception as error:  # The request is delivered, so a bug must not refuse it.
                    self._faults.report(error)
