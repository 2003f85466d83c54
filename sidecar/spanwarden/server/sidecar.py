"""Runs a sidecar, from its first listener to its last log line."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Protocol

from spanwarden import __version__
from spanwarden.build import build_kind
from spanwarden.config import Config
from spanwarden.config.listen import Address
from spanwarden.console import api
from spanwarden.console.app import Console
from spanwarden.errors import UserError
from spanwarden.exporter.files import FileExporter
from spanwarden.exporter.outcomes import CAUSES, Refusal
from spanwarden.history.traces import FLUSH_INTERVAL
from spanwarden.observability.faults import Faults
from spanwarden.observability.log import log
from spanwarden.observability.metrics import Metrics
from spanwarden.otlp.signals import SIGNALS
from spanwarden.receiver.connections import close_idle_connections, raise_descriptor_limit
from spanwarden.receiver.grpc_server import GrpcListener
from spanwarden.receiver.http_server import http_listener
from spanwarden.receiver.memory_limiter import SWEEP_INTERVAL, return_free_memory
from spanwarden.receiver.processor_service import ProcessorService
from spanwarden.receiver.receiver import Receiver
from spanwarden.receiver.sockets import HttpListener
from spanwarden.report import recorder
from spanwarden.server import process
from spanwarden.server.reload import POLL_INTERVAL, Reloader
from spanwarden.server.status import Status
from spanwarden.server.wiring import Wiring, exporter_for
from spanwarden.storage.database import require_sqlite
from spanwarden.storage.folder import serving_lock

_TICK_INTERVAL = 0.05
# Under load, the memory that was returned is soon taken again, which costs some milliseconds.
_RETURN_INTERVAL = 10
# Time for the answers to the last requests to leave.
_LAST_ANSWERS = 0.5


class Listener(Protocol):
    async def start(self, address: Address) -> Address: ...

    async def stop(self, grace: float) -> None: ...


async def serve(load: Callable[[], Config], path: Path | None) -> None:
    """Runs until SIGTERM or SIGINT. `load` reads the configuration, whose file is at `path`."""
    raise_descriptor_limit()
    require_sqlite()
    metrics = Metrics()
    reloader = Reloader(load, path, metrics)
    with serving_lock(reloader.loaded.config.data_path):
        await Sidecar(reloader, metrics).run()


class Sidecar:
    def __init__(self, reloader: Reloader, metrics: Metrics) -> None:
        loaded = reloader.loaded
        self._config = config = loaded.config
        self._reloader = reloader
        self._metrics = metrics
        self._parts = parts = Wiring(loaded, exporter_for(loaded, metrics), metrics)
        self._receiver = Receiver(config.receive, loaded.authenticator, parts.pipeline, metrics)
        self._status = Status(metrics)
        self._console = Console(config, parts.history, metrics, parts.recorder)
        api.install(self._console.app, parts.monitors.open)
        self._receivers: list[Listener] = []
        self._stop_requests = asyncio.Semaphore(0)
        self._faults = Faults(metrics)
        self._start_metrics()

    async def run(self) -> None:
        loop, parts = asyncio.get_running_loop(), self._parts
        loop.set_exception_handler(self._on_stray_error)
        loop.add_signal_handler(signal.SIGHUP, self._reload)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._stop_requests.release)
        async with AsyncExitStack() as stack:
            await parts.start(stack)
            addresses = await self._listen(stack)
            await parts.recorder.start()
            stack.callback(self._console.close)
            self._console.open(addresses)
            for interval, job in (
                (_TICK_INTERVAL, parts.auditor.close_due),
                (SWEEP_INTERVAL, parts.redactions.announce),
                (_TICK_INTERVAL, parts.monitors.tick),
                (SWEEP_INTERVAL, self._receiver.limiter.sweep),
                (_TICK_INTERVAL, close_idle_connections),
                (FLUSH_INTERVAL, parts.history.flush),
                (recorder.TICK_INTERVAL, parts.recorder.tick),
                (recorder.TICK_INTERVAL, parts.recorder.publish),
                (POLL_INTERVAL, self._reload_if_changed),
                (_RETURN_INTERVAL, return_free_memory),
            ):
                stack.callback(asyncio.create_task(self._faults.repeat(interval, job)).cancel)
            process.settle()
            self._announce(addresses)
            await self._stop_requests.acquire()
            await self._shut_down()
        log.info("stopped")

    async def _listen(self, stack: AsyncExitStack) -> dict[str, Address]:
        """Opens the listeners. The probes are bound last, so they answer only once every listener does."""
        listen = self._config.listen
        processor = ProcessorService(
            self._receiver, self._parts.pipeline, lambda: self._reloader.loaded.config, self._metrics
        )
        table: list[tuple[str, Address | None, Callable[[], Listener]]] = [
            ("grpc", listen.grpc, lambda: GrpcListener(self._receiver, processor.handler())),
            ("http", listen.http, lambda: http_listener(self._receiver)),
            ("console", listen.console, lambda: HttpListener("console", self._console.app)),
            ("metrics", listen.metrics, lambda: HttpListener("metrics", self._status.handle)),
        ]
        addresses = {}
        for name, address, build in table:
            if address:
                listener = build()
                addresses[name] = await listener.start(address)
                stack.push_async_callback(listener.stop, 0)
                if name in ("grpc", "http"):
                    self._receivers.append(listener)
        return addresses

    async def _shut_down(self) -> None:
        """Delivers what it can within the grace, or until a second signal. The rest stays on disk."""
        grace = self._reloader.loaded.config.shutdown_grace
        log.info("stopping, within %g seconds", grace)
        self._status.stopping = True
        work = asyncio.create_task(self._finish())
        hurry = asyncio.create_task(self._stop_requests.acquire())
        await asyncio.wait([work, hurry], timeout=grace, return_when=asyncio.FIRST_COMPLETED)
        work.cancel()
        hurry.cancel()
        self._parts.redactions.announce()

    async def _finish(self) -> None:
        await self._receiver.limiter.close()
        await asyncio.gather(*(receiver.stop(_LAST_ANSWERS) for receiver in self._receivers))
        await self._parts.flush()
        await self._parts.recorder.publish(last_chance=True)

    def _reload_if_changed(self) -> None:
        if self._reloader.has_changed():
            self._reload()

    def _reload(self) -> None:
        if loaded := self._reloader.reload():
            self._parts.configure(loaded)
            self._console.configure(loaded.config)
            self._receiver.configure(loaded.config.receive, loaded.authenticator)

    def _on_stray_error(self, _loop: object, context: dict[str, Any]) -> None:
        """Replaces asyncio's handler, which could print content. A peer that hangs up is no fault."""
        error = context.get("exception")
        if isinstance(error, Exception) and not isinstance(error, OSError | Refusal | UserError):
            self._faults.report(error)

    def _start_metrics(self) -> None:
        metrics, forwards = self._metrics, self._config.upstream.endpoint is not None
        metrics.build.set(1, (__version__, build_kind()))
        metrics.upstream_configured.set(forwards)
        metrics.audit_enabled.set(self._config.audit.enabled)
        for name in SIGNALS:
            metrics.app_records.add((name,), 0)
            metrics.canary_records.add((name,), 0)
            for outcome in (
                ("forwarded", "spooled", "refused", "rejected") if forwards else ("written", "refused")
            ):
                metrics.records.add((name, outcome), 0)
            for cause in CAUSES:
                if forwards and cause.reason.startswith("upstream_"):
                    metrics.upstream_failures.add((name, cause.reason), 0)

    def _announce(self, addresses: dict[str, Address]) -> None:
        config, exporter = self._config, self._parts.exporter
        for warning in self._reloader.loaded.warnings:
            log.warning(warning)
        if build_kind() != "compiled":
            log.warning("running interpreted, about twenty times slower than a compiled installation")
        if isinstance(exporter, FileExporter):
            log.warning("no upstream is set, so clean telemetry goes to files in %s", exporter.folder)
        else:
            spool = f"the spool is in {config.data_path}" if config.spool.enabled else "the spool is off"
            log.info("forwarding to %s; %s", config.upstream.name, spool)
        if not config.audit.enabled:
            log.info("audit.enabled is false, so verdicts are left to the replicas behind this edge")
        listeners = " ".join(f"{name}={address}" for name, address in addresses.items())
        log.info("spanwarden %s is ready, with profile %s: %s", __version__, config.audit.profile, listeners)
