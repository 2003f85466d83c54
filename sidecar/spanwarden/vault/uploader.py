"""Makes objects durable: in the store if it answers quickly, else in staging, for a later upload."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from spanwarden.clock import SYSTEM_CLOCK, Clock
from spanwarden.observability.log import Throttle, log
from spanwarden.storage.drain import Drain, Progress
from spanwarden.storage.errors import StorageError
from spanwarden.storage.worker import GroupCommit, Worker
from spanwarden.vault.archive import Archive
from spanwarden.vault.errors import VaultError
from spanwarden.vault.names import Item, is_link
from spanwarden.vault.staging import Staging

T = TypeVar("T")

# Well inside the ten seconds after which exporters give up, with the upstream's turn still to come.
STORE_TIMEOUT = 2.0
_ROUND_OBJECTS = 1024
_ROUND_SIZE = 8 << 20
# Stored names are remembered for as long as senders retry, so that a re-sent batch costs no request.
_MAX_REMEMBERED = 50_000
_REMEMBERED_FOR = 600.0


def in_background(job: Callable[..., T], *arguments: object) -> "asyncio.Future[T]":
    """Runs a call to the store on a daemon thread, so that a hung store does not hold up the exit."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(job(*arguments))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, name="vault", daemon=True).start()
    return asyncio.wrap_future(result)


class Uploader:
    def __init__(self, archive: Archive, staging: Staging, clock: Clock = SYSTEM_CLOCK) -> None:
        self.failures = self.expired = 0
        self._archive = archive
        self._staging = staging
        self._worker = Worker("staging")
        self._commit = GroupCommit(self._worker, self._stage)
        self._writes: set[asyncio.Task[bool]] = set()
        self._turn = asyncio.Lock()
        self._next_write: asyncio.Task[bool] | None = None
        self._queued: dict[int, list[Item]] = {}
        self._clock = clock
        self._drain = Drain(self._try_round, clock)
        self._failing = False
        self._stored: set[str] = set()
        self._stored_since = clock.monotonic()
        self._throttle = Throttle(clock=clock.monotonic)

    async def save(self, items: list[Item]) -> None:
        """Returns once the objects are in the store or in staging. Raises StorageError."""
        items = self._not_stored(items)
        if not items:
            return
        if not self._staging.usage.objects and await self._write_in_time(items):
            return
        # A sender that hangs up must not keep the drain from hearing of what was staged for it.
        await asyncio.shield(self._stage_and_wake(items))

    async def drain(self) -> None:
        """Uploads staged objects until it is cancelled."""
        await self._drain.run()

    async def flush(self) -> None:
        """Waits for the staged objects to be uploaded, unless the store is failing."""
        if self._staging.usage.objects and not self._failing:
            await self._drain.flush()

    async def close(self) -> None:
        for write in self._writes:
            write.cancel()
        await self._worker.run(self._staging.close)
        self._worker.close()

    def report(self, error: VaultError | StorageError) -> None:
        """Counts and logs a failure of the store or of staging."""
        self.failures += 1
        self._failing = True
        if self._throttle.allows(type(error).__name__):
            log.error("%s; content waits in %s", error, self._staging.path)

    async def _write_in_time(self, items: list[Item]) -> bool:
        """The requests that arrive during one write go into the next, and share its object in the index."""
        if self._next_write is None:
            self._next_write = asyncio.create_task(self._write_queued())
            self._writes.add(self._next_write)
            self._next_write.add_done_callback(self._writes.discard)
        write, queued = self._next_write, self._queued
        queued[id(items)] = items
        try:
            await asyncio.wait([write], timeout=STORE_TIMEOUT)
        finally:
            del queued[id(items)]  # Nothing piles up behind a store that hangs.
        return write.done() and write.result()

    async def _write_queued(self) -> bool:
        async with self._turn:
            items = [item for group in self._queued.values() for item in group]
            self._next_write, self._queued = None, {}
            return not items or await self._write(items)

    async def _try_round(self) -> Progress:
        try:
            return await self._upload_oldest()
        except StorageError as error:
            self.report(error)
            return Progress.BLOCKED

    async def _upload_oldest(self) -> Progress:
        if self._writes:
            # What a slow write is still working on need not be sent a second time.
            await asyncio.wait(self._writes)
        items = await self._worker.run(self._staging.oldest, _ROUND_OBJECTS, _ROUND_SIZE)
        if items is None:
            return Progress.EMPTY
        cutoff = self._clock.cutoff(self._archive.section.retention or float("inf"))
        if expired := [item.name for item in items if item.received <= cutoff and not is_link(item.name)]:
            await self._worker.run(self._unstage, expired)
            self.expired += len(expired)
            return Progress.MOVED
        wanted = self._not_stored(items)
        if wanted and not await self._write(wanted):
            return Progress.BLOCKED
        await self._worker.run(self._unstage, [item.name for item in items])
        return Progress.MOVED

    async def _write(self, items: list[Item]) -> bool:
        try:
            await in_background(self._archive.write, items)
        except VaultError as error:
            self.report(error)
            return False
        if self._failing:
            log.info("the vault at %s takes content again", self._archive.store.url)
        self._failing = False
        self._stored.update(item.name for item in items)
        return True

    async def _stage_and_wake(self, items: list[Item]) -> None:
        await self._commit.add(items)
        self._drain.wake()

    def _stage(self, groups: list[list[Item]]) -> None:
        self._staging.put([item for group in groups for item in group], self._archive.section.max_staged)

    def _unstage(self, names: list[str]) -> None:
        self._staging.remove(names)
        if not self._staging.usage.objects:
            with suppress(StorageError):
                self._staging.shrink()

    def _not_stored(self, items: list[Item]) -> list[Item]:
        now = self._clock.monotonic()
        lifetime = min(_REMEMBERED_FOR, (self._archive.section.retention or float("inf")) / 2)
        if len(self._stored) > _MAX_REMEMBERED or now - self._stored_since > lifetime:
            self._stored.clear()
            self._stored_since = now
        return [item for item in items if item.name not in self._stored]
