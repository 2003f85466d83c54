"""Small helpers for tests that run real programs."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def missing(reason):
    """Skips the test on a developer's machine. In CI every tool must be there, so the test fails."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require(program):
    """The path of a program on PATH."""
    return shutil.which(program) or missing(f"{program} is not installed")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(condition, what, timeout=20):
    """The first true result of `condition`, for waiting on another process."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return result


def spanwarden(*arguments, stdin=b"", env=None, cwd=None):
    """Runs the command line to its end. The result's `stdout` and `stderr` are text."""
    result = subprocess.run(
        [sys.executable, "-m", "spanwarden", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=120,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    return result
