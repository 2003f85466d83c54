"""Holds redacted spans on disk until their trace closes, then sends them on or quarantines them.

A row is deleted only after its spans have gone on, so a crash may repeat spans but cannot lose any.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from spanwarden.audit.assemble.assembler import Closed
from spanwarden.audit.extract.extractor import Extraction
from spanwarden.audit.repair.repairer import Repairer
from spanwarden.buffer import intake
from spanwarden.buffer.decision import Decision, Routed
from spanwarden.buffer.metrics import export_metrics
from spanwarden.buffer.queue import HeldTrace, Queue, rows_in_memory, slices
from spanwarden.buffer.rows import Row, joined, spans_in
from spanwarden.buffer.split import services_of
from spanwarden.buffer.store import Store
from spanwarden.clock import Clock
from spanwarden.config import Config
from spanwarden.config.hold import FILE
from spanwarden.conventions.catalogue import key_table
from spanwarden.exporter.interface import Exporter
from spanwarden.exporter.outcomes import STORAGE_FULL, Refusal, not_stored
from spanwarden.observability.faults import Faults
from spanwarden.observability.log import Throttle, log
from spanwarden.observability.metrics import Metrics
from spanwarden.otlp.signals import LOGS, TRACES, Signal
from spanwarden.otlp.wire.batch import Batch
from spanwarden.otlp.wire.index import index
from spanwarden.storage.drain import MAX_BACKOFF, Drain, Progress
from spanwarden.storage.errors import StorageError
from spanwarden.storage.worker import GroupCommit, Worker

# The bytes decided on between two turns of the event loop, and sent on in one request. No row is cut.
_SLICE_SIZE = intake.ALWAYS_INDEXED
_SWEEP_INTERVAL = 0.5
# Spans replayed before the audit may make room: after a trace, or within one that is too large for it.
_REPLAY_SPANS, _REPLAY_SPANS_OF_ONE_TRACE = 1000, 100_000
# When open traces take the first of these parts of the hold, some are closed, down to the second.
_CROWDED, _RELIEVED = 3 / 4, 1 / 2


class _Round:
    """Some closed traces on their way out. After a failure it goes on from where it was."""

    def __init__(self, traces: list[HeldTrace]) -> None:
        self.traces = traces
        self.slices = deque(slices([trace.entries for trace in traces], _SLICE_SIZE))
        """The ids of the rows that have not gone on yet."""
        self.is_sliced = len(self.slices) > 1
        self.rows: list[Row] | None = None
        """The only slice, once it has been gathered."""
        self.decision: Decision | None = None
        self.routed: Routed | None = None
        """What becomes of the first slice."""
        self.sent: list[int] = []
        """Rows that have gone on, but are still in the file."""


class Hold:
    """A request's rows are made by `rows_for`, synced by `write`, and given to their traces by `enqueue`."""

    def __init__(
        self,
        config: Config,
        is_open: Callable[[bytes], bool],
        close_early: Callable[[list[bytes]], None],
        exporter: Exporter,
        metrics: Metrics,
        clock: Clock,
    ) -> None:
        self._close_early = close_early
        self._exporter = exporter
        self._metrics = metrics
        self._clock = clock
        self._faults = Faults(metrics, clock)
        self._store = Store(config.data_path / FILE)
        self._worker = Worker("hold")
        self._commit = GroupCommit(self._worker, self._store.put)
        self._repairer = Repairer(config.audit.settings())
        self._keys = key_table()
        self._throttle = Throttle(clock=clock.monotonic)
        self._queue = Queue(is_open, _SLICE_SIZE)
        self._current: _Round | None = None
        self._sent_from_quarantine: list[int] = []
        self._drain = Drain(self._round, clock)
        self._tasks: list[asyncio.Task[None]] = []
        self._last_id = 0
        self._next_sweep = 0.0
        export_metrics(self._store, metrics, clock)
        metrics.spans_repaired.add((), 0)
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Applies a reload. Held spans stay until their trace closes, and then get these settings."""
        self._config = config
        self._settings = config.audit.settings()
        self._repairer.configure(self._settings)
        self._metrics.hold_capacity.set(config.hold.max_size)
        self._metrics.quarantine_capacity.set(config.quarantine.max_size)

    async def replay(
        self, audit: Callable[[Signal, bytes], None], close_due: Callable[[], Awaitable[None]]
    ) -> None:
        """Hands what an earlier run held to the audit again. Raises UserError if the file is unusable.

        It goes trace by trace, and lets the audit close traces meanwhile, so that there is room for all.
        """
        traces = await self._worker.run(self._store.entries)
        last_rows = {entries[-1][0] for entries in traces}
        self._last_id = max(last_rows, default=0)
        unrelieved = 0
        for ids in slices(traces, _SLICE_SIZE):
            rows = {row.id: row for row in await self._worker.run(self._store.read, ids)}
            for row in filter(None, map(rows.get, ids)):
                signal = TRACES if row.spans else LOGS
                audit(signal, row.data)
                row.service = min(services_of([index(signal, row.data, self._keys)]), default="")
                self.enqueue([row])
                unrelieved += row.spans
                if unrelieved >= (_REPLAY_SPANS if row.id in last_rows else _REPLAY_SPANS_OF_ONE_TRACE):
                    unrelieved = 0
                    await close_due()
        if self._store.held.spans:
            log.info("%d spans that an earlier run held are audited again", self._store.held.spans)

    def start(self) -> None:
        """Starts sending the spans of closed traces, and looking after the quarantine."""
        self._tasks = [
            asyncio.create_task(self._faults.repeat(MAX_BACKOFF, self._drain.run)),
            asyncio.create_task(self._faults.repeat(_SWEEP_INTERVAL, self._drain.wake)),
        ]

    def require_room(self, batches: list[Batch]) -> None:
        """Raises Refusal if the hold or the quarantine is full, and the batches' service has filled it."""
        config, store = self._config, self._store
        hold_cap, quarantine_cap = config.hold.max_size, config.quarantine.max_size
        quarantine_full = config.audit.quarantines and store.quarantined.size >= quarantine_cap
        if not config.audit.holds or not (quarantine_full or self._queue.shares.total >= hold_cap):
            return
        services, problem = services_of(batches), ""
        if self._queue.shares.refuses(services, hold_cap):
            problem = "the spans that wait for a verdict fill the hold (hold.max_size)"
        elif quarantine_full and store.quarantine_shares.refuses(services, quarantine_cap):
            problem = "the quarantine is full (quarantine.max_size); release or drop its traces"
        if problem:
            self._metrics.records.add((TRACES.name, "refused"), sum(batch.count for batch in batches))
            self._warn(f"spans are refused: {problem}")
            raise Refusal(STORAGE_FULL, problem)

    def rows_for(
        self, signal: Signal, clean: bytes, originals: list[Batch], extractions: list[Extraction]
    ) -> list[Row]:
        """What to hold of a request. Raises LimitError."""
        audit, rows = self._config.audit, []
        if audit.holds and signal is TRACES:
            rows = intake.span_rows(clean, extractions, self._keys)
            if audit.repair:
                intake.prepare_repair(rows, originals, extractions)
        elif audit.holds and signal is LOGS:
            rows = intake.log_rows(clean, extractions, self._keys)
        for row in rows:
            row.id = self._last_id = self._last_id + 1
        return rows

    async def write(self, rows: list[Row]) -> None:
        """Returns once the rows are synced to disk. Raises Refusal if the disk fails."""
        try:
            await self._commit.add(rows)
        except StorageError as error:
            self._metrics.records.add((TRACES.name, "refused"), spans_in(rows))
            self._warn(f"spans are refused: {error}")
            raise not_stored(error) from None

    def enqueue(self, rows: list[Row]) -> None:
        """Makes written rows wait for their trace."""
        self._queue.add(rows, self._clock.monotonic())
        self._wake_if_due()

    def on_closed(self, traces: Closed) -> None:
        """Queues the rows of closed traces, to be forwarded or quarantined."""
        self._queue.close(traces, self._config.audit.quarantines)
        self._wake_if_due()

    @property
    def keeps_open_traces(self) -> bool:
        """Whether a shutdown leaves incomplete traces held. Once whole, they may need the quarantine."""
        return self._config.audit.quarantines

    def on_suspended(self, trace_ids: list[bytes]) -> None:
        """Takes the traces that a shutdown leaves open."""
        if not self.keeps_open_traces:
            self.on_closed(dict.fromkeys(trace_ids))

    async def flush(self) -> None:
        await self._drain.flush()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await self._worker.run(self._store.close if self._config.audit.holds else self._store.remove_if_empty)
        self._worker.close()
        if self._store.held.spans:
            log.warning(
                "%d spans are left in %s for the next start", self._store.held.spans, self._store.path
            )

    def _wake_if_due(self) -> None:
        if self._queue.has_closed():
            self._drain.wake()

    async def _round(self) -> Progress:
        try:
            if self._clock.monotonic() >= self._next_sweep and not await self._sweep_quarantine():
                # Less than the interval, so that the next timed wake-up finds the sweep due.
                self._next_sweep = self._clock.monotonic() + _SWEEP_INTERVAL / 2
            self._relieve()
            if self._queue.has_closed() and not self._current:
                self._current = _Round(self._queue.take())
            if self._current:
                await self._send(self._current)
                self._current = None
        except (Refusal, StorageError) as error:
            self._warn(f"held spans cannot go on yet: {error}")
            return Progress.BLOCKED
        more = self._queue.has_closed() or self._clock.monotonic() >= self._next_sweep
        return Progress.MOVED if more else Progress.EMPTY

    def _relieve(self) -> None:
        """Closes the oldest traces of the service whose open traces crowd the hold."""
        cap, taken = self._config.hold.max_size, self._queue.open_shares.total
        if taken >= cap * _CROWDED and not self._queue.has_closed():
            settled_since = self._clock.monotonic() - self._config.audit.settle
            self._close_early(self._queue.oldest_of_largest_service(taken - cap * _RELIEVED, settled_since))

    async def _send(self, current: _Round) -> None:
        decision = current.decision = current.decision or await self._decide(current)
        while current.slices:
            ids = current.slices[0]
            if current.routed is None:
                rows = await self._read(current, ids)
                try:
                    current.routed = decision.route(rows)
                except Exception as error:
                    self._faults.report(error, "some spans stay unrepaired")
                    decision.give_up_repair()
                    current.routed = decision.route(rows)
            routed = current.routed
            if routed.forwarded:
                await self._deliver(routed.forwarded)
                routed.forwarded = []  # A failing disk must not repeat the spans.
            # Forwarded rows stay until the last, so that a restart never finds only the end of a trace.
            if routed.to_quarantine or len(current.slices) == 1:
                done = ids + current.sent if len(current.slices) == 1 else ids
                await self._worker.run(self._store.finish, done, routed.to_quarantine, self._clock.wall())
            else:
                current.sent += ids
            current.slices.popleft()
            current.routed = None
            self._count(routed)
        self._queue.forget(current.traces)

    async def _decide(self, current: _Round) -> Decision:
        if self._config.audit.repair:
            try:
                return await self._examine(current, self._repairer)
            except StorageError:
                raise
            except Exception as error:  # One trace must not block all that wait behind it.
                self._faults.report(error, "some spans stay unrepaired")
        return await self._examine(current, None)

    async def _examine(self, current: _Round, repairer: Repairer | None) -> Decision:
        quarantine = self._settings if self._config.audit.quarantines else None
        decision = Decision(current.traces, repairer, quarantine, self._keys)
        if decision.surveys:
            for ids in current.slices:
                decision.survey(await self._read(current, ids))
            decision.end_survey()
        if decision.audits:
            for ids in current.slices:
                decision.audit(await self._read(current, ids))
        quarantined: set[bytes] = set()
        if quarantine and self._store.quarantined.size:
            trace_ids = [trace.trace_id for trace in current.traces]
            quarantined = await self._worker.run(self._store.in_quarantine, trace_ids)
        decision.conclude(quarantined)
        return decision

    async def _read(self, current: _Round, ids: list[int]) -> list[Row]:
        """The rows of one of the round's slices."""
        if current.is_sliced:
            return await self._worker.run(self._store.read, ids)
        if current.rows is None:
            on_disk = [
                row_id for trace in current.traces if trace.rows is None for row_id, _ in trace.entries
            ]
            read = await self._worker.run(self._store.read, on_disk) if on_disk else []
            current.rows = read + rows_in_memory(current.traces)
        return current.rows

    def _count(self, routed: Routed) -> None:
        metrics = self._metrics
        metrics.spans_repaired.add((), routed.repaired_spans)
        metrics.hold_exits.add(("forwarded",), routed.forwarded_spans)
        for part in routed.to_quarantine:
            metrics.hold_exits.add(("quarantined",), part.spans)
            if part.rules:
                metrics.traces_quarantined.add((part.rules.split()[0], metrics.services.of(part.service)))
                self._warn("traces are in quarantine; `spanwarden quarantine list` shows them")

    async def _sweep_quarantine(self) -> bool:
        """Deletes some dropped and expired traces, and sends some released ones. True if more may wait."""
        more = await self._worker.run(
            self._store.sweep, self._clock.cutoff(self._config.quarantine.retention)
        )
        if not self._sent_from_quarantine:
            rows = await self._worker.run(self._store.released)
            await self._deliver(rows)
            self._sent_from_quarantine = [row.id for row in rows]
        if self._sent_from_quarantine:
            await self._worker.run(self._store.end, self._sent_from_quarantine, "released")
            self._sent_from_quarantine = []
            return True
        return more

    async def _deliver(self, rows: list[Row]) -> None:
        try:
            if spans := spans_in(rows):
                await self._exporter.deliver(TRACES, joined(rows), spans)
        except Refusal as refusal:
            if not refusal.is_permanent:  # Else the exporter has counted and logged them as rejected.
                raise

    def _warn(self, text: str) -> None:
        if self._throttle.allows(text):
            log.warning("%s", text)
