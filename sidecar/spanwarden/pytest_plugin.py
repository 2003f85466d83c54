"""The pytest plugin. pytest loads it in every run, so it imports nothing until its fixture is used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from spanwarden.testing import Telemetry


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("spanwarden_config", "Spanwarden config file for agent_telemetry, from the root directory")
    parser.addini("spanwarden_profile", "audit profile for agent_telemetry: otel, honeycomb or google")


@pytest.fixture
def agent_telemetry(pytestconfig: pytest.Config) -> Iterator["Telemetry"]:
    """The spans and logs that the test records with OpenTelemetry, with Spanwarden's assertions."""
    from spanwarden.testing import capture

    path = pytestconfig.getini("spanwarden_config")
    profile = pytestconfig.getini("spanwarden_profile")
    with capture(config=pytestconfig.rootpath / path if path else None, profile=profile or None) as telemetry:
        yield telemetry
