"""The vault of a running server: it saves removed content, and runs the upload and retention jobs."""

import asyncio
from itertools import chain
from pathlib import Path

from spanwarden.clock import Clock
from spanwarden.config.vault import VaultSection
from spanwarden.conventions.catalogue import REFERENCE_SUFFIX, describe
from spanwarden.conventions.classes import COUNTED_CLASSES
from spanwarden.observability.faults import Faults
from spanwarden.observability.log import log
from spanwarden.observability.metrics import Metrics
from spanwarden.redaction.allowlist import AllowRule
from spanwarden.redaction.removed import RemovedContent, TraceContent
from spanwarden.vault.archive import Archive
from spanwarden.vault.contents import Contents
from spanwarden.vault.errors import StoreError, VaultError
from spanwarden.vault.formats import to_json, write_encrypted, write_plain
from spanwarden.vault.keys import Keys
from spanwarden.vault.names import IDS, Item, folder
from spanwarden.vault.retention import expire
from spanwarden.vault.staging import Staging
from spanwarden.vault.uploader import STORE_TIMEOUT, Uploader, in_background

# A sweep lists the whole store, so it runs only often enough that content outstays its retention by 4%.
_SWEEPS_PER_RETENTION = 24
_LONGEST_SWEEP_INTERVAL = 6 * 3600
_PAUSE_AFTER_FAULT = 60
# More content than this would hold up other senders. For less, changing threads costs more than it is worth.
_LARGE = 3 << 19


class Vault:
    def __init__(
        self, section: VaultSection, keys: Keys | None, data_dir: Path, metrics: Metrics, clock: Clock
    ) -> None:
        self._archive = archive = Archive(section, keys)
        self._staging = staging = Staging(data_dir, serving=True)
        self._contents = Contents(archive, staging)
        self._uploader = uploader = Uploader(archive, staging, clock)
        self._metrics = metrics
        self._clock = clock
        self._last_sweep = float("-inf")
        self._tasks: list[asyncio.Task[None]] = []
        metrics.vault_references.add((), 0)
        metrics.vault_expired.set_callback(lambda: [((), uploader.expired)])
        metrics.vault_writes.set_callback(lambda: [((), archive.store.writes)])
        metrics.vault_failures.set_callback(lambda: [((), uploader.failures)])
        metrics.vault_staged_objects.set_callback(lambda: [((), staging.usage.objects)])
        metrics.vault_staged_bytes.set_callback(lambda: [((), staging.usage.size)])
        metrics.vault_staging_capacity.set_callback(lambda: [((), archive.section.max_staged)])
        metrics.vault_staged_age.set_callback(lambda: [((), clock.age(staging.usage.oldest))])

    async def start(self) -> None:
        """Raises VaultError for a wrong key or version. A store that is down does not stop the start."""
        archive, names = self._archive, self._archive.names
        identity = f"{archive.store.url}, {archive.section.encryption}, key {names.fingerprint[:16]}"
        names.salt = self._staging.claim(identity)
        try:
            salt = await asyncio.wait_for(in_background(lambda: archive.check(create=True)), STORE_TIMEOUT)
            if salt and salt != names.salt:
                # Replicas that share a salt give re-sent content the same name.
                names.salt = salt
                self._staging.keep_salt(salt)
        except StoreError as error:
            self._uploader.report(error)
        except TimeoutError:
            log.warning("the vault at %s is slow to answer", archive.store.url)
        faults = Faults(self._metrics, self._clock)
        self._tasks = [
            asyncio.create_task(faults.repeat(_PAUSE_AFTER_FAULT, self._uploader.drain)),
            asyncio.create_task(faults.repeat(1, self._sweep_if_due)),
            asyncio.create_task(faults.repeat(1, self._compact_if_due)),
        ]
        how = "encrypted" if archive.section.encrypted else "not encrypted"
        log.info("removed content goes to the vault at %s, %s", archive.store.url, how)

    def configure(self, section: VaultSection, keys: Keys | None) -> None:
        """Applies a reload. The first key names the objects, so it must stay."""
        archive = self._archive
        archive.section = section
        if keys and archive.keys and keys.naming == archive.keys.naming:
            archive.keys = keys
        elif keys and archive.keys:
            log.error("the first key in %s has changed, so the old keys stay in use; put it back", keys.path)

    async def put(self, trace_id: bytes, span_id: str, key: str, value: object) -> str | None:
        """Stores a value that came in no request. None unless `vault.store` takes its key on no condition."""
        described = describe(key)
        entries = [
            AllowRule(0, entry.allow())
            for entry in self._archive.section.store
            if not (entry.when or entry.until)
        ]
        if not any(entry.covers(described, described.content) for entry in entries):
            return None
        content = TraceContent(trace_id)
        content.removed.append(
            RemovedContent(None, span_id, key + REFERENCE_SUFFIX, COUNTED_CLASSES[described.content])
        )
        content.removed[0].add(key, value)
        ((_, reference),) = await self.save([content])
        self.count_references(1)
        return reference

    def holds(self, reference: str) -> bool:
        return self._contents.locate(reference) is not None

    async def read(self, reference: str) -> object:
        """Raises VaultError."""
        return (await in_background(self._contents.get, reference)).value

    async def flush(self) -> None:
        await self._uploader.flush()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await self._uploader.close()
        if waiting := self._staging.usage.objects:
            log.warning("%d objects stay in %s until the next start", waiting, self._staging.path)

    async def save(self, contents: list[TraceContent]) -> list[tuple[RemovedContent, str]]:
        """Returns a reference for each removed value once all are durable. Raises StorageError."""
        now = self._clock.wall()
        if sum(content.size for content in contents) < _LARGE:
            items, references = self._prepare(contents, now)
        else:
            items, references = await asyncio.to_thread(self._prepare, contents, now)
        await self._uploader.save(items)
        return references

    def count_references(self, references: int) -> None:
        """Counts references on accepted records. Those of a refused request went nowhere."""
        self._metrics.vault_references.add((), references)

    def _prepare(
        self, contents: list[TraceContent], now: float
    ) -> tuple[list[Item], list[tuple[RemovedContent, str]]]:
        archive, names, section = self._archive, self._archive.names, self._archive.section
        items: list[Item] = []
        by_trace: dict[str, list[RemovedContent]] = {}
        for content in contents:
            trace = names.trace(content.trace_id) if content.trace_id else self._name_without_trace(content)
            link = names.link(trace, content.trace_id) if content.ids else b""
            items += [Item(f"{folder(IDS, names.id(*pair))}/{trace}", link, now) for pair in content.ids]
            if content.removed:
                by_trace.setdefault(trace, []).extend(content.removed)
        written = (
            write_encrypted(by_trace, names, archive.keys)
            if section.encrypted and archive.keys
            else write_plain(by_trace, names, section.format)
        )
        # The links come first, so that no content leaves staging ahead of them.
        items += [Item(name, data, now) for name, data in written.objects.items()]
        urls = [f"{archive.store.url}/{path}" for path in written.paths]
        return items, list(zip(chain(*by_trace.values()), urls, strict=True))

    def _name_without_trace(self, content: TraceContent) -> str:
        """Names records that have no trace id by their content, so that a retry gets the same name."""
        records = [
            (removed.node.end_time if removed.node else 0, removed.content()) for removed in content.removed
        ]
        return self._archive.names.stem("no trace", to_json([sorted(content.ids), records]))

    async def _compact_if_due(self) -> None:
        try:
            if self._archive.index.may_be_full:
                await in_background(self._archive.index.compact)
        except VaultError as error:
            self._uploader.failures += 1
            log.error("the vault's index could not be compacted: %s", error)

    async def _sweep_if_due(self) -> None:
        retention, now = self._archive.section.retention, self._clock.monotonic()
        if not retention or now - self._last_sweep < min(
            retention / _SWEEPS_PER_RETENTION, _LONGEST_SWEEP_INTERVAL
        ):
            return
        wall = self._clock.wall()
        if not self._clock.may_expire(retention):
            return
        self._last_sweep = now
        try:
            await in_background(self._archive.check)
            expired = await in_background(expire, self._archive.store, retention, wall)
            self._metrics.vault_expired.add((), expired)
        except VaultError as error:
            self._uploader.failures += 1
            log.error("old content could not be deleted: %s", error)
