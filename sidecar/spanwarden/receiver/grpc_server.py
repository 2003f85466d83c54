"""Receives OTLP over gRPC."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

import grpc

from spanwarden.config.listen import Address
from spanwarden.config.tls import Certificates
from spanwarden.exporter import outcomes, replies
from spanwarden.exporter.outcomes import Refusal
from spanwarden.otlp.inflate import coding_of, inflate
from spanwarden.otlp.signals import SIGNALS, Signal
from spanwarden.receiver.connections import max_connections
from spanwarden.receiver.receiver import Receiver
from spanwarden.receiver.sockets import cannot_listen, why_not_bound

Context = grpc.aio.ServicerContext[bytes, bytes]


class GrpcListener:
    """Serves OTLP and, beside it, `services`, each of which is a generic gRPC handler."""

    def __init__(self, receiver: Receiver, *services: Any) -> None:
        self._receiver = receiver
        self._certificates: Certificates | None = None
        self._server = grpc.aio.server(
            options=(
                ("grpc.max_receive_message_length", min(receiver.max_request_size, 2**31 - 1)),
                # Otherwise a second server binds the same port without a word, and gets half the traffic.
                ("grpc.so_reuseport", 0),
                # Otherwise the window grows, and gRPC buffers bodies that were not admitted.
                ("grpc.http2.bdp_probe", 0),
                # gRPC's own zlib takes several times as long as `inflate`.
                ("grpc.per_message_decompression", 0),
                # gRPC accepts on its own threads, faster than idle connections can be found and closed.
                ("grpc.max_allowed_incoming_connections", max_connections()),
                # Otherwise a client whose keepalive is more frequent than every few minutes is sent away.
                ("grpc.keepalive_permit_without_calls", 1),
                ("grpc.http2.max_ping_strikes", 0),
            )
        )
        for signal in SIGNALS.values():
            # Declared as a stream, the method gets to choose when the message is read. Clients see no change.
            method: Any = grpc.stream_unary_rpc_method_handler(partial(self._export, signal))
            service = grpc.method_handlers_generic_handler(signal.grpc_service, {"Export": method})
            self._server.add_generic_rpc_handlers([service])
        self._server.add_generic_rpc_handlers(services)

    async def start(self, address: Address) -> Address:
        """Returns the address with the port that was bound."""
        certificates = self._receiver.authenticator.certificates
        try:
            if certificates:
                credentials = grpc.dynamic_ssl_server_credentials(
                    _configuration(certificates), self._new_certificates, certificates.authority is not None
                )
                port = self._server.add_secure_port(str(address), credentials)
            else:
                port = self._server.add_insecure_port(str(address))
        except RuntimeError:
            raise cannot_listen("grpc", address, why_not_bound(address)) from None
        await self._server.start()
        return Address(address.host, port)

    async def stop(self, grace: float) -> None:
        await self._server.stop(grace)

    def _new_certificates(self) -> Any:
        """The certificates if a reload changed them, else None. gRPC calls it before each handshake."""
        certificates = self._receiver.authenticator.certificates
        if certificates is None or certificates is self._certificates:
            return None
        self._certificates = certificates
        return _configuration(certificates)

    async def _export(self, signal: Signal, _messages: AsyncIterator[bytes], context: Context) -> bytes:
        async def export(data: bytes) -> bytes:
            rejected = await self._receiver.pipeline.export(signal, data, context.time_remaining())
            return replies.write_partial_success(rejected) if rejected else b""

        return await receive(self._receiver, context, export)


async def receive(receiver: Receiver, context: Context, handle: Callable[[bytes], Awaitable[bytes]]) -> bytes:
    """Authenticates and admits a call, and gives its first message to `handle`. An error ends the call."""
    try:
        headers: dict[str, Any] = dict(context.invocation_metadata() or ())
        # The Collector's processor names a Spanwarden that sent it the batch.
        sender = headers.get("spanwarden-sender") or headers.get("user-agent", "")
        receiver.authenticator.check(sender, headers.get("origin"), headers.get("authorization", ""))
        async with receiver.limiter.reserve(None) as reservation:
            data = await context.read()
            if not isinstance(data, bytes):
                raise _unreadable(receiver)
            if coding := coding_of(data):  # gRPC does not show whether a message was compressed.
                data = inflate(coding, data, receiver.max_request_size)
            await reservation.has_read(len(data))
            return await handle(data)
    except Exception as error:
        refusal = receiver.refuse(error)
    data = b""  # The error that ends the call keeps this frame alive.
    return await _abort(context, refusal)


def _configuration(certificates: Certificates) -> grpc.ServerCertificateConfiguration:
    assert certificates.key and certificates.chain
    return grpc.ssl_server_certificate_configuration(
        [(certificates.key, certificates.chain)], certificates.authority
    )


def _unreadable(receiver: Receiver) -> Refusal:
    """The refusal for a message that gRPC could not read. gRPC tells only the sender the exact cause."""
    return Refusal(
        outcomes.UNREADABLE,
        f"the gRPC message is missing, cut short, or over {receiver.max_request_size:,} bytes",
    )


async def _abort(context: Context, refusal: Refusal) -> bytes:
    trailers = [(replies.STATUS_TRAILER, replies.write_status(refusal))]
    if refusal.cause.retryable:
        trailers.append((replies.RETRY_TRAILER, replies.write_retry_info(refusal)))
    await context.abort(refusal.cause.grpc, refusal.for_sender, tuple(trailers))
