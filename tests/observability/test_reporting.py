import logging

from spanwarden.observability.metrics import Metrics
from spanwarden.observability.reporting import RedactionReporter
from spanwarden.redaction.counts import Counts
from spanwarden.redaction.policy import Policy
from spanwarden.redaction.tally import Tally
from tests.audit.support import Rig, chat
from tests.support.builders import traces
from tests.support.clock import FakeClock


def withholding_lines(caplog, services, keys):
    rig = Rig()
    for number in range(services):
        rig.send(
            traces(chat(None, {f"app.key_{key}": "some text" for key in keys}), service=f"service-{number}")
        )
    with caplog.at_level(logging.INFO, "spanwarden"):
        RedactionReporter(rig.tally, Policy(), Metrics(), FakeClock()).announce()
    return caplog.messages


def test_each_service_gets_its_own_line_and_hint(caplog):
    first, second = withholding_lines(caplog, 2, "a")
    assert 'when: {service: "service-0"}' in first and 'when: {service: "service-1"}' in second


def test_a_fleet_does_not_flood_the_log_yet_every_service_is_named(caplog):
    *lines, summary = withholding_lines(caplog, 100, "abcdefghijklmnopqrst")
    assert len(lines) == 290 and "1,710 more places" in summary
    assert all(f'"service-{number}"' in "".join(lines) for number in range(100))


def test_calls_of_trusted_services_are_counted_from_zero():
    tally, metrics, counts = Tally(), Metrics(), Counts()
    RedactionReporter(tally, Policy(trust=("orders", "stock-*")), metrics, FakeClock())
    counts.trusted_calls["stock-eu"] = 2
    tally.add(counts)
    assert metrics.trusted_calls.snapshot() == {("orders",): 0, ("stock-eu",): 2}
