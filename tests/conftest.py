import os

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.collector import start_collector  # noqa: E402, F401
from tests.support.sidecar import start_sidecar  # noqa: E402, F401
from tests.support.sink import sink, start_sink  # noqa: E402, F401


def pytest_configure():
    # A Collector allocates gigabytes as it parses the backstop, and by default spends most of its start on
    # collecting them. A higher value would bring its heap near the shipped memory limit.
    os.environ.setdefault("GOGC", "400")


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    """A developer's own variables must not send a test's telemetry elsewhere or change its result."""
    for name in list(os.environ):
        if name.startswith(("SPANWARDEN_", "OTEL_")):
            monkeypatch.delenv(name)
