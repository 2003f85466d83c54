"""gRPC hands over compressed messages as they are, and the receiver inflates them."""

import gzip
import zlib

import grpc
import pytest

from spanwarden.otlp.inflate import coding_of
from tests.support.traffic import chats

BODY = chats(3).SerializeToString()


@pytest.mark.parametrize("level", [0, 1, 6, 9])
@pytest.mark.parametrize("window", [9, 12, 15])
def test_every_level_and_window_is_recognised(level, window):
    assert coding_of(zlib.compress(BODY, level, window)) == "deflate"
    assert coding_of(gzip.compress(BODY, level)) == "gzip"


def test_no_plain_request_passes_for_a_compressed_one():
    starts = [b"", *(bytes([0x0A, length]) for length in range(256))]
    assert {coding_of(start) for start in starts} == {None}


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_message_that_inflates_past_the_limit_is_refused_as_too_large(start_sidecar, compression):
    sidecar = start_sidecar(receive={"max_request_size": "1MiB"})
    assert sidecar.send(bytes(8 << 20), "grpc", compression=compression).code == "RESOURCE_EXHAUSTED"
    assert sidecar.metric("spanwarden_requests_refused_total", reason="too_large") == 1


@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_compressed_message_that_is_cut_short_is_refused(start_sidecar, compress):
    assert start_sidecar().send(compress(BODY)[:-3], "grpc").code == "INVALID_ARGUMENT"
