"""Receives OTLP over HTTP, in protobuf and JSON."""

import ssl

import orjson
from aiohttp import web
from aiohttp.http import HttpProcessingError

from spanwarden.config.tls import Certificates
from spanwarden.exporter import outcomes, replies
from spanwarden.exporter.http_client import PROTOBUF
from spanwarden.exporter.outcomes import Refusal, Rejected
from spanwarden.otlp.inflate import CODINGS, inflate
from spanwarden.otlp.signals import SIGNALS, Signal
from spanwarden.pipeline.large import work_on
from spanwarden.receiver.receiver import Receiver
from spanwarden.receiver.sockets import HttpListener

JSON = "application/json"

_PATHS = {signal.http_path: signal for signal in SIGNALS.values()}
_PLAIN = ("", "identity", "none")
# Longer than the 90 seconds after which Go's client drops an idle connection, so that it closes first.
_KEEP_ALIVE = 120


def http_listener(receiver: Receiver) -> HttpListener:
    certificates = receiver.authenticator.certificates
    tls = _reloadable_tls(certificates, receiver) if certificates else None
    handler = _Handler(receiver)
    # aiohttp's own inflating accepts a cut-off stream, and spends seconds on a bomb.
    return HttpListener("http", handler.handle, tls, auto_decompress=False, keepalive_timeout=_KEEP_ALIVE)


def _reloadable_tls(certificates: Certificates, receiver: Receiver) -> ssl.SSLContext:
    """A TLS context that gives each new connection the certificates of the latest reload."""

    def use_latest(connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _first: object) -> None:
        connection.context = (receiver.authenticator.certificates or certificates).context

    certificates.context.sni_callback = use_latest
    return certificates.context


class _Handler:
    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver

    async def handle(self, request: web.BaseRequest) -> web.Response:
        headers = request.headers
        origin = headers.get("Origin")
        media_type = headers.get("Content-Type", "").partition(";")[0].strip().lower()
        authenticator = self._receiver.authenticator
        try:
            if origin is not None and request.method == "OPTIONS":
                authenticator.check_origin(origin)
                response = _preflight(request)
            else:
                authenticator.check(headers.get("User-Agent", ""), origin, headers.get("Authorization", ""))
                signal = _route(request, media_type)
                response = _success(signal, await self._export(request, signal, media_type), media_type)
        except Exception as error:
            response = _failure(self._receiver.refuse(error), media_type)
        if origin is not None and authenticator.allows_origin(origin):
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers["Access-Control-Allow-Credentials"] = "true"
            response.headers["Access-Control-Expose-Headers"] = "Retry-After"
            response.headers["Vary"] = "Origin"
        return response

    async def _export(self, request: web.BaseRequest, signal: Signal, media_type: str) -> Rejected | None:
        receiver = self._receiver
        coding = request.headers.get("Content-Encoding", "").strip().lower()
        compressed = coding not in _PLAIN
        if compressed and coding not in CODINGS:
            raise Refusal(outcomes.UNSUPPORTED, f"the content coding is not one of {', '.join(CODINGS)}")
        length = request.content_length
        if length and length > receiver.max_request_size:
            raise receiver.too_large()
        async with receiver.limiter.reserve(None if compressed else length) as reservation:
            data = await self._read(request)
            if compressed:
                data = inflate(coding, data, receiver.max_request_size)
            if media_type == JSON:
                from spanwarden.otlp.json.decoder import from_json

                data = await work_on(len(data), from_json, signal, data)
            await reservation.has_read(len(data))
            return await receiver.pipeline.export(signal, data)

    async def _read(self, request: web.BaseRequest) -> bytes:
        content = request.content
        chunks, size = [], 0
        try:
            if request.headers.get("Expect", "").lower() == "100-continue":
                await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
                request.writer.output_size = 0
            while not content.at_eof():
                chunks.append(await content.readany())
                size += len(chunks[-1])
                if size > self._receiver.max_request_size:
                    raise self._receiver.too_large()
        except (OSError, HttpProcessingError, web.RequestPayloadError):
            raise Refusal(outcomes.UNREADABLE, "the request's body is cut short or badly framed") from None
        return b"".join(chunks)


def _route(request: web.BaseRequest, media_type: str) -> Signal:
    signal = _PATHS.get(request.path)
    if signal is None:
        raise Refusal(outcomes.NO_SUCH_PATH, f"the path is not one of {', '.join(_PATHS)}")
    if request.method != "POST":
        raise Refusal(outcomes.WRONG_METHOD, "OTLP is sent with POST")
    if media_type not in (PROTOBUF, JSON):
        raise Refusal(outcomes.UNSUPPORTED, f"the content type is neither {PROTOBUF} nor {JSON}")
    return signal


def _preflight(request: web.BaseRequest) -> web.Response:
    headers = {
        "Access-Control-Allow-Methods": "POST",
        "Access-Control-Allow-Headers": request.headers.get("Access-Control-Request-Headers", "content-type"),
        "Access-Control-Allow-Private-Network": "true",
        "Access-Control-Max-Age": "600",
    }
    return web.Response(status=204, headers=headers)


def _success(signal: Signal, rejected: Rejected | None, media_type: str) -> web.Response:
    if rejected is None:
        body = b"{}" if media_type == JSON else b""
    elif media_type == JSON:
        partial = {signal.rejected_key: str(rejected.records), "errorMessage": rejected.message}
        body = orjson.dumps({"partialSuccess": partial})
    else:
        body = replies.write_partial_success(rejected)
    return web.Response(body=body, content_type=media_type)


def _failure(refusal: Refusal, media_type: str) -> web.Response:
    """An error response with a google.rpc.Status: in protobuf if the request was, else in JSON."""
    cause = refusal.cause
    if media_type == PROTOBUF:
        body = replies.write_status(refusal)
    else:
        body, media_type = orjson.dumps({"code": cause.grpc.value[0], "message": refusal.for_sender}), JSON
    response = web.Response(status=cause.http, body=body, content_type=media_type)
    if cause.retryable:
        response.headers["Retry-After"] = str(replies.retry_after(refusal))
    if cause.http == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if cause is outcomes.WRONG_METHOD:
        response.headers["Allow"] = "POST"
    if cause in (outcomes.STALLED, outcomes.UNREADABLE):
        response.force_close()
    return response
