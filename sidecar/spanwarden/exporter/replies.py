"""The protobuf messages of OTLP replies, read from the upstream and written to senders."""

import math

from google.protobuf.any_pb2 import Any
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo  # type: ignore[import-untyped]
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from spanwarden.exporter.outcomes import Refusal, Rejected

# Standard gRPC clients read a delay from the first trailer; the Python exporter reads only the second.
STATUS_TRAILER = "grpc-status-details-bin"
RETRY_TRAILER = "google.rpc.retryinfo-bin"

# Python exporters drop a batch at once if the hint is longer than what is left of their 10 seconds.
_DEFAULT_DELAY = 1


def read_partial_success(body: bytes) -> Rejected | None:
    """Reads an export response. Those of all three signals have the same fields."""
    try:
        partial = ExportTraceServiceResponse.FromString(body).partial_success
    except DecodeError:
        return None
    if partial.rejected_spans > 0 or partial.error_message:
        return Rejected(max(partial.rejected_spans, 0), partial.error_message)
    return None


def write_partial_success(rejected: Rejected) -> bytes:
    reply = ExportTraceServiceResponse()
    reply.partial_success.rejected_spans = rejected.records
    reply.partial_success.error_message = rejected.message
    return reply.SerializeToString()


def read_status_message(body: bytes) -> str:
    try:
        return str(Status.FromString(body).message)
    except DecodeError:
        return ""


def read_delay(status: bytes | None, retry_info: bytes | None) -> float | None:
    """The retry delay in either gRPC trailer, or None if neither has a RetryInfo."""
    try:
        for detail in Status.FromString(status or b"").details:
            if detail.Is(RetryInfo.DESCRIPTOR):
                retry_info = detail.value
        if retry_info is None:
            return None
        delay = RetryInfo.FromString(retry_info).retry_delay
    except DecodeError:
        return None
    return float(delay.seconds + delay.nanos / 1e9)


def retry_after(refusal: Refusal) -> int:
    return math.ceil(refusal.delay or _DEFAULT_DELAY)


def write_retry_info(refusal: Refusal) -> bytes:
    return bytes(RetryInfo(retry_delay={"seconds": retry_after(refusal)}).SerializeToString())


def write_status(refusal: Refusal) -> bytes:
    status = Status(code=refusal.cause.grpc.value[0], message=refusal.for_sender)
    if refusal.cause.retryable:
        type_url = f"type.googleapis.com/{RetryInfo.DESCRIPTOR.full_name}"
        status.details.append(Any(type_url=type_url, value=write_retry_info(refusal)))
    return bytes(status.SerializeToString())
