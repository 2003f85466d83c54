"""Small helpers for tests that run real programs."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import NamedTemporaryFile

import pytest

from tests.support.forks import Fork

ROOT = Path(__file__).parents[2]
_COMMAND_TIMEOUT = 120


def missing(reason):
    """Skips the test on a developer's machine. In CI every tool must be there, so the test fails."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require(program):
    """The path of a program on PATH."""
    return shutil.which(program) or missing(f"{program} is not installed")


def free_port():
    """A port that a server can listen on, and that Linux gives to nobody else for a minute.

    Other workers open ports all the time. A closed connection keeps this one in TIME_WAIT.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def wait_for(condition, what, timeout=20):
    """The first true result of `condition`, for waiting on another process."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return result


def spanwarden(*arguments, stdin=None, env=None, cwd=None):
    """Runs the command line to its end. The result's `stdout` and `stderr` are text.

    It runs in a fork, unless `stdin` or `env` is given.
    """
    if stdin is None and env is None:
        return _run_in_fork(arguments, cwd)
    result = subprocess.run(
        [sys.executable, "-m", "spanwarden", *map(str, arguments)],
        input=stdin or b"",
        capture_output=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=_COMMAND_TIMEOUT,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    return result


def _run_in_fork(arguments, cwd):
    with NamedTemporaryFile() as stdout, NamedTemporaryFile() as stderr:
        process = Fork(arguments, stdout.name, stderr.name, cwd)
        try:
            status = process.wait(_COMMAND_TIMEOUT)
        finally:
            process.kill()
        return subprocess.CompletedProcess(
            process.args, status, stdout.read().decode(), stderr.read().decode()
        )
