"""What the other tests take for granted about their helpers."""

import socket
import subprocess
import sys

from tests.support.forks import PRELOADED
from tests.support.tools import free_port, spanwarden


def test_the_preloaded_modules_exist_and_leave_grpc_to_be_imported_after_its_settings():
    script = f"import sys, {', '.join(PRELOADED)}; print('grpc' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_a_fork_has_the_folder_and_variables_of_its_test_and_answers_like_a_new_interpreter(
    tmp_path, monkeypatch
):
    (tmp_path / "f.yaml").write_text("audit: {profile: '${PROFILE}'}")
    for profile, status in (("otel", 0), ("größe", 2)):
        monkeypatch.setenv("PROFILE", profile)
        forked, new = (spanwarden("config", "check", "f.yaml", cwd=tmp_path, env=env) for env in (None, {}))
        assert forked.returncode == new.returncode == status
        assert (forked.stdout, forked.stderr) == (new.stdout, new.stderr)


def test_a_server_can_listen_on_a_free_port():
    address = ("127.0.0.1", free_port())
    with socket.create_server(address) as server, socket.create_connection(address) as client:
        assert server.accept()[1] == client.getsockname()
