"""The one export path behind both transports: index, audit, redact, deliver."""

import asyncio
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from spanwarden.audit.assembly import Assembler
from spanwarden.audit.report import Report
from spanwarden.config import Config
from spanwarden.config.hold import FILE as HOLD_FILE
from spanwarden.forward.destination import Destination
from spanwarden.forward.outcomes import STORAGE_FAILED, STORAGE_FULL, Refusal, Rejected
from spanwarden.history.traces import History
from spanwarden.lane import CanaryLane, separate
from spanwarden.metrics import Metrics
from spanwarden.otlp.batch import Batch, Node, Section
from spanwarden.otlp.signals import LOGS, METRICS, TRACES, Signal
from spanwarden.redaction.redactor import Redactor
from spanwarden.redaction.tally import Removal
from spanwarden.reporting import AuditReporter, RedactionReporter
from spanwarden.storage.database import exists
from spanwarden.vault.errors import StagingError

if TYPE_CHECKING:
    from spanwarden.hold.service import Hold
    from spanwarden.monitors.service import Monitors
    from spanwarden.vault.service import Vault

# Spans judged between two turns of the event loop: a few milliseconds of work.
_SLICE = 1000


class Pipeline:
    def __init__(self, config: Config, destination: Destination, metrics: Metrics) -> None:
        settings = config.audit.settings()
        self._destination = destination
        self._redactor = Redactor(config.policy())
        self._assembler = Assembler(settings, self._passes)
        self._redactions = RedactionReporter(self._redactor.tally, metrics)
        self.vault: Vault | None = None
        self.monitors: Monitors | None = None
        self._lane = CanaryLane(config, metrics)
        self.history = History(config, metrics)
        # An edge has none. It leaves every count of the audit to the replicas.
        self._verdicts = None if settings.edge else AuditReporter(self._assembler, metrics, self.history.keep)
        metrics.audit_enabled.set(not settings.edge)
        self._hold_path = config.data_path / HOLD_FILE
        self._metrics = metrics
        self.hold: Hold | None = None
        if config.audit.holds or exists(self._hold_path):
            self._open_hold(config)

    def _open_hold(self, config: Config) -> None:
        from spanwarden.hold.service import Hold

        self.hold = Hold(self._hold_path, config, self._assembler, self._destination, self._metrics)

    async def start(self) -> None:
        if self.hold:
            await self.hold.start(self._audit)

    async def send_held(self) -> None:
        """Apart from `tick`, as it waits for the upstream."""
        if self.hold:
            await self.hold.tick()

    async def close_hold(self) -> None:
        if self.hold:
            await self.hold.close()

    def configure(self, config: Config) -> None:
        """Open traces stay open, and are judged by the new settings."""
        policy, settings = config.policy(), config.audit.settings()
        if policy != self._redactor.policy:
            self._redactor = Redactor(policy, self._redactor.tally)
            self._redactions.tally = self._redactor.tally
        self._assembler.configure(replace(settings, edge=self._verdicts is None))
        self._lane.configure(config)
        if self._verdicts:
            self._verdicts.start_new_series()
        self.history.configure(config)
        if self.hold:
            self.hold.configure(config)
        elif config.audit.holds and self._verdicts:
            self._open_hold(config)

    def removals(self) -> list[Removal]:
        return self._redactor.tally.removals()

    async def export(self, signal: Signal, data: bytes, time_left: float | None = None) -> Rejected | None:
        """To return is to acknowledge: the upstream has the clean request, or it is synced to disk.

        Raises MalformedError or Refusal otherwise. No verdict is waited for.
        """
        started = time.monotonic()
        clean, count, from_canary = await self._clean(signal, data)
        if self.vault and time_left is not None:
            time_left = max(time_left - (time.monotonic() - started), 0)
        if not count:
            return None
        # The canary tries every signal. One that the apps do not use must not lie in the spool for ever.
        if count == from_canary and signal is not TRACES and await self._destination.lacks(signal):
            return Rejected(count, f"the upstream has no pipeline for {signal.name}")
        return await self._destination.deliver(signal, clean, count, time_left)

    async def export_results(self, data: bytes) -> Rejected | None:
        """For the monitors' log records, which are redacted but neither audited nor sampled."""
        clean, count = await self._redact(self._redactor.index(LOGS, data))
        return await self._destination.deliver(LOGS, clean, count)

    async def _clean(self, signal: Signal, data: bytes) -> tuple[bytes, int, int]:
        """What to deliver now, its number of records, and how many of those are the canary's.

        The index is larger than the request, and ends here rather than wait for the upstream.
        """
        batch = self._redactor.index(signal, data)
        if parts := separate(batch):
            clean, count, _ = await self._clean(signal, parts[0]) if parts[0] else (b"", 0, 0)
            labelled, from_canary = self._lane.clean(signal, parts[1])
            return clean + labelled, count + from_canary, from_canary
        self._metrics.app_records.add((signal.name,), batch.count)
        requests = self.hold.admit(batch) if self.hold else None
        if signal is not METRICS:
            self._audit(batch)
            if self.monitors:
                self.monitors.collect(batch, time.monotonic())
        clean, count = await self._redact(batch)
        held = self.hold and await self.hold.takes(signal, clean, requests)
        return (b"", 0, 0) if held else (clean, count, 0)

    async def _redact(self, batch: Batch) -> tuple[bytes, int]:
        redactor, now = self._redactor, time.time()
        if self.vault:
            try:
                await self.vault.keep(redactor.collect(batch, now))
            except StagingError as error:
                raise Refusal(STORAGE_FULL if error.full else STORAGE_FAILED, str(error)) from None
        return redactor.redact(batch, now), batch.count

    def _audit(self, batch: Batch) -> None:
        if self._verdicts or self.hold or (self.monitors and self.monitors.active):
            self._assembler.add(batch, time.monotonic())
        else:
            self._assembler.amend(batch)
        if self._verdicts:
            for service in self._assembler.take_new_services():
                self._verdicts.welcome(service)

    def _passes(self, batch: Batch, section: Section, record: Node, row: int) -> bool:
        return self._redactor.passes(batch, section, record, row, time.time())

    async def tick(self) -> None:
        """Does what no sender should wait for. Call it a few times a second."""
        self._redactions.announce()
        while self._assembler.due(now := time.monotonic()):
            self._report(self._assembler.close_due(now, _SLICE))
            await asyncio.sleep(0)

    def close(self) -> None:
        """Judges the open traces as they stand."""
        self._redactions.announce()
        self._report(self._assembler.close_all())

    def _report(self, reports: list[Report]) -> None:
        if self._verdicts:
            for report in reports:
                self._verdicts.report(report)
        self.history.add(reports)
        if self.hold:
            self.hold.note_closed(reports)
        if self.monitors:
            self.monitors.observe(reports, time.monotonic())
