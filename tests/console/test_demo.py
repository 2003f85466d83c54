import signal
import subprocess
import sys

import pytest

from spanwarden.examples.conversations import EXAMPLES
from tests.support.sidecar import request


def test_demo_serve_fills_a_console_and_cleans_up_when_stopped(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with subprocess.Popen(
        [sys.executable, "-m", "spanwarden", "demo", "--serve"], stdout=subprocess.PIPE
    ) as demo:
        try:
            url = demo.stdout.readline().split()[-1].decode()
            overview = request(f"{url}/", "GET").body.decode()
            monitors = request(f"{url}/monitors", "GET").body.decode()
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(30) == 0
    assert all(example.verdicts["otel"].lower() in overview.lower() for example in EXAMPLES)
    assert "tool_success" in monitors
    assert not list(tmp_path.iterdir())
    with pytest.raises(ConnectionError):
        request(f"{url}/", "GET")
