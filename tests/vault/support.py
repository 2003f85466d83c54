import asyncio
import json
import os
import time
from contextlib import AsyncExitStack, contextmanager, suppress

from spanwarden.config import Config
from spanwarden.config.vault import VaultSection
from spanwarden.observability.metrics import Metrics
from spanwarden.otlp.messages import REQUESTS
from spanwarden.server.settings import LoadedConfig
from spanwarden.server.wiring import Wiring
from spanwarden.vault.archive import Archive
from spanwarden.vault.contents import Contents
from spanwarden.vault.keys import create_key_file, load_keys
from spanwarden.vault.retention import expire
from spanwarden.vault.staging import Staging
from tests.pipeline.support import Recorder
from tests.redaction.support import SIGNAL_OF
from tests.support import captures
from tests.support.builders import plain, records, span, trace_id

SECRET = "the secret is xk9marker"
MARKER = b"xk9marker"
INPUT = "gen_ai.input.messages"
INPUT_REF = INPUT + "_ref"
DAY = 86400


def messages(text=SECRET):
    return json.dumps([{"role": "user", "parts": [{"type": "text", "content": text}]}])


def chat(text=SECRET, attributes=None, **fields):
    return span(
        "chat", {"gen_ai.operation.name": "chat", INPUT: messages(text)} | (attributes or {}), **fields
    )


def settings(folder, **more):
    """The `vault` section for an encrypted folder, or whatever `more` makes of it."""
    section = {"path": str(folder / "store")} | more
    if section.get("encryption") != "none" and "key_file" not in section:
        section["key_file"] = str(folder / "key")
        if not (folder / "key").exists():
            create_key_file(folder / "key")
    return section


def open_archive(section):
    section = VaultSection.model_validate(section)
    return Archive(section, load_keys(section))


def open_contents(section, data_dir):
    return Contents(open_archive(section), Staging(data_dir))


def files(folder, pattern="*"):
    return {path: path.read_bytes() for path in folder.rglob(pattern) if path.is_file()}


def nodes(request):
    """Each span or log record, and each event."""
    return [node for record in records(request) for node in (record, *getattr(record, "events", ()))]


def references(node):
    return {key: value for key, value in plain(node.attributes).items() if key.endswith("_ref")}


def parse(signal, data):
    return REQUESTS[signal].FromString(data)


class Replica(Recorder):
    """A pipeline with a vault, in this process. `clean` has the requests that it delivered."""

    def __init__(self, section, data_dir):
        self.config = Config.model_validate(
            {"vault": section, "data_dir": data_dir, "listen": {"console": "off"}}
        )
        self.clean = []
        self.metrics = Metrics()
        self._parts = Wiring(LoadedConfig(self.config), self, self.metrics)
        self.vault = self._parts.vault
        self._stack = AsyncExitStack()

    async def __aenter__(self):
        await self._parts.start(self._stack)
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    async def deliver(self, signal, data, *_):
        self.clean.append(parse(signal, data))

    async def send(self, request):
        """The references of the first record."""
        await self._parts.pipeline.export(SIGNAL_OF[type(request)], request.SerializeToString())
        return references(nodes(self.clean[-1])[0])

    async def drained(self):
        async with asyncio.timeout(20):
            while self.metrics.vault_staged_objects.snapshot()[()]:
                await asyncio.sleep(0.01)


def send(section, data_dir, *requests):
    """Runs a replica for these requests, and returns the references of the first record of each."""

    async def run():
        async with Replica(section, data_dir) as replica:
            return [await replica.send(request) for request in requests]

    return asyncio.run(run())


@contextmanager
def outage(store):
    """A file stands where the folder should be."""
    store.mkdir(exist_ok=True)
    away = store.rename(store.with_name("away"))
    store.touch()
    yield
    store.unlink()
    away.rename(store)


def drain(section, data_dir):
    async def run():
        async with Replica(section, data_dir) as replica:
            await replica.drained()

    asyncio.run(run())


class Scene:
    """A store, replicas by name, and an operator on a machine of their own."""

    def __init__(self, folder, **more):
        self.folder = folder
        self.store = folder / "store"
        self.section = settings(folder, **more)

    def send(self, request, replica="a"):
        return send(self.section, self.folder / replica, request)[0].get(INPUT_REF)

    def archive(self):
        return open_archive(self.section)

    def contents(self, at="operator"):
        return open_contents(self.section, self.folder / at)

    def erase(self, trace=None, at="operator", **ids):
        names = self.archive().names
        hashed = {names.id(kind, text) for kind, text in ids.items()}
        return self.contents(at).erase(
            {names.trace(trace_id(trace))} if trace else set(), hashed, time.time()
        )

    def stored(self):
        return len(files(self.store / "traces"))

    def age(self, days):
        for path in files(self.store):
            os.utime(path, (0, path.stat().st_mtime - days * DAY))

    def expire(self, days, days_later=0):
        return expire(self.archive().store, days * DAY, time.time() + days_later * DAY)


def assert_all_stored(sent, clean, contents):
    """Every marked value of the request is behind a reference on the same span, log record or event."""
    for before, after in zip(nodes(sent), nodes(clean), strict=True):
        original = plain(before.attributes)
        if getattr(before, "status", None):
            original["status.message"] = before.status.message
        if getattr(before, "body", None):
            original["log.body"] = plain(before.body)
        stored = {}
        for key, reference in references(after).items():
            if key not in original:
                name, value = key.removesuffix("_ref"), _document(contents.get(reference).value)
                stored |= {name: value} if name in original else value
        for name, value in original.items():
            if captures.MARKER.decode() in str(value):
                assert _document(stored[name]) == _document(value), name


def _document(value):
    with suppress(ValueError, TypeError):
        if isinstance(document := json.loads(value), list | dict):
            return document
    return value
