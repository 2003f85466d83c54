import sys

import pytest

from tests.stress import flood, kill
from tests.support.collector import collector_binary


def test_kills_under_load_lose_no_acknowledged_span(tmp_path):
    collector_binary()
    result = kill.run(tmp_path, rounds=5, seed=1)
    assert result["acknowledged"] > 0
    assert result["lost"] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("via", ["grpc", "http", "gzip"])
def test_flood_gets_through_in_bounded_memory(tmp_path, via):
    result = flood.run(tmp_path, via, senders=20, megabytes=20)
    assert result["missing"] == 0
    assert result["peak MiB"] < flood.MAX_MEMORY
