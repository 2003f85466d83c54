import gzip
import random
import tracemalloc
import zlib

import pytest

from spanwarden.otlp.errors import LimitError, MalformedError
from spanwarden.otlp.inflate import inflate, zstd

COMPRESS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstd.compress}
DATA = random.Random(0).randbytes(500) * 5000

each_coding = pytest.mark.parametrize("coding", COMPRESS)


@each_coding
def test_the_limit_is_exact(coding):
    body = COMPRESS[coding](DATA)
    assert inflate(coding, body, len(DATA)) == DATA
    with pytest.raises(LimitError):
        inflate(coding, body, len(DATA) - 1)


@pytest.mark.parametrize("coding", ["gzip", "zstd"])
def test_several_members_are_read_whole(coding):
    assert inflate(coding, b"".join(map(COMPRESS[coding], [b"one", b"", b"two"])), 100) == b"onetwo"


@each_coding
@pytest.mark.parametrize("kept", [1, 12, 300, -1])
def test_cut_data_is_refused(coding, kept):
    with pytest.raises(MalformedError, match="cut short"):
        inflate(coding, COMPRESS[coding](DATA)[:kept], len(DATA))


@each_coding
def test_data_after_the_end_is_refused(coding):
    with pytest.raises(MalformedError):
        inflate(coding, COMPRESS[coding](b"one") + b"and much more", 100)


@each_coding
def test_a_bomb_takes_little_memory(coding):
    body = COMPRESS[coding](bytes(30 << 20))
    tracemalloc.start()
    with pytest.raises(LimitError):
        inflate(coding, body, 1 << 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 << 20


def test_a_flood_of_empty_zstd_frames_is_refused():
    with pytest.raises(LimitError, match="frames"):
        inflate("zstd", zstd.compress(b"") * 20_000, 100)
