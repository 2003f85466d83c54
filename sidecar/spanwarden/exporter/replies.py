"""The protobuf messages of OTLP replies, read from the upstream and written to senders.

The protobuf library takes 4 MiB, and a plain success does without it. So it is imported when first needed.
"""

import math
from typing import Any

from spanwarden.exporter.outcomes import Refusal, Rejected

# Standard gRPC clients read a delay from the first trailer; the Python exporter reads only the second.
STATUS_TRAILER = "grpc-status-details-bin"
RETRY_TRAILER = "google.rpc.retryinfo-bin"

# Python exporters drop a batch at once if the hint is longer than what is left of their 10 seconds.
_DEFAULT_DELAY = 1
# The Collector's answer to a request that it took whole.
_EMPTY_PARTIAL_SUCCESS = b"\x0a\x00"


def read_partial_success(body: bytes) -> Rejected | None:
    """Reads an export response. Those of all three signals have the same fields."""
    if body == _EMPTY_PARTIAL_SUCCESS or not _read(reply := _response(), body):
        return None
    partial = reply.partial_success
    if partial.rejected_spans > 0 or partial.error_message:
        return Rejected(max(partial.rejected_spans, 0), partial.error_message)
    return None


def write_partial_success(rejected: Rejected) -> bytes:
    reply = _response()
    reply.partial_success.rejected_spans = rejected.records
    reply.partial_success.error_message = rejected.message
    return bytes(reply.SerializeToString())


def read_status_message(body: bytes) -> str:
    status = _status()
    return str(status.message) if _read(status, body) else ""


def read_delay(status: bytes | None, retry_info: bytes | None) -> float | None:
    """The retry delay in either gRPC trailer, or None if neither has a RetryInfo."""
    message, info = _status(), _retry_info()
    if not _read(message, status or b""):
        return None
    for detail in message.details:
        if detail.Is(info.DESCRIPTOR):
            retry_info = detail.value
    if retry_info is None or not _read(info, retry_info):
        return None
    delay = info.retry_delay
    return float(delay.seconds + delay.nanos / 1e9)


def retry_after(refusal: Refusal) -> int:
    return math.ceil(refusal.delay or _DEFAULT_DELAY)


def write_retry_info(refusal: Refusal) -> bytes:
    return bytes(_retry_info(retry_delay={"seconds": retry_after(refusal)}).SerializeToString())


def write_status(refusal: Refusal) -> bytes:
    status = _status(code=refusal.cause.grpc.value[0], message=refusal.for_sender)
    if refusal.cause.retryable:
        status.details.add().Pack(_retry_info(retry_delay={"seconds": retry_after(refusal)}))
    return bytes(status.SerializeToString())


def _read(message: Any, body: bytes) -> bool:
    """Fills the message from `body`. Returns False if that is damaged."""
    from google.protobuf.message import DecodeError

    try:
        message.ParseFromString(body)
    except DecodeError:
        return False
    return True


def _response() -> Any:
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    return ExportTraceServiceResponse()


def _status(**fields: object) -> Any:
    from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]

    return Status(**fields)


def _retry_info(**fields: object) -> Any:
    from google.rpc.error_details_pb2 import RetryInfo  # type: ignore[import-untyped]

    return RetryInfo(**fields)
