"""A trace in parts: every capture is cut at every point, and compared with the trace in one piece."""

from collections import Counter
from functools import cache, cached_property

import pytest

from spanwarden.audit.assemble import stored
from spanwarden.audit.assemble.assembler import Assembler, reports_of
from spanwarden.audit.assemble.parked import Parking
from spanwarden.audit.extract.extractor import Extractor
from spanwarden.audit.profiles import PROFILES
from spanwarden.audit.repair.repairer import Repairer
from spanwarden.buffer.decision import Decision
from spanwarden.buffer.queue import HeldTrace
from spanwarden.buffer.rows import Row
from spanwarden.buffer.verdict import Verdict
from spanwarden.config.audit import Audit
from spanwarden.conventions.catalogue import key_table
from spanwarden.observability.metrics import Metrics
from spanwarden.otlp.messages import REQUESTS
from spanwarden.otlp.signals import LOGS, TRACES
from spanwarden.otlp.wire.index import index
from spanwarden.usage.meter import Meter
from tests.audit.support import OPERATION, Rig, agent, chat, digest, tool
from tests.support import captures
from tests.support.builders import log, logs, traces

PAUSE = 3600
AFTER_EVERY_CAPTURE = 1 << 62
KEYS = key_table()


def single_records(signal, data):
    """Each record of a request as a request of its own, with its trace and the time at which it was ready."""
    request = REQUESTS[signal].FromString(data)
    (resources_field, resources), *_ = request.ListFields() or [(None, [])]
    scopes_field, records_field = (
        ("scope_spans", "spans") if signal is TRACES else ("scope_logs", "log_records")
    )
    for resource in resources:
        for scope in getattr(resource, scopes_field):
            for record in getattr(scope, records_field):
                part = {"scope": scope.scope, records_field: [record]}
                single = type(request)(
                    **{resources_field.name: [{"resource": resource.resource, scopes_field: [part]}]}
                )
                time = record.end_time_unix_nano if signal is TRACES else record.observed_time_unix_nano
                yield record.trace_id, time, (signal, single.SerializeToString())


@cache
def traces_of(capture, profile, edge):
    """The clean records of each trace, in the order in which an SDK exports them: as they end."""
    found = {}
    for signal, data in captures.requests(capture):
        if signal is TRACES or (signal is LOGS and profile == "google"):
            for trace_id, time, record in single_records(signal, data):
                found.setdefault(trace_id, []).append((time, record))
    ordered = [[record for _, record in sorted(each, key=lambda pair: pair[0])] for each in found.values()]
    cleaned = [Rig(profile=profile, edge=edge).send(*records).forwarded for records in ordered]
    return [[(index(signal, data, KEYS), data) for signal, data in records] for records in cleaned]


class Replica:
    """An assembler and a hold's decisions, with a dictionary for a disk. A trace is encoded when read."""

    def __init__(self, audit, disk=None):
        self.audit = audit
        self.disk = {} if disk is None else disk
        self.parking = Parking()
        self.parking.on_disk = set(self.disk)
        self.settings = audit.settings()
        self.assembler = Assembler(self.settings, self.parking)
        self.extractor = Extractor(self.settings)
        self.repairer = Repairer(self.settings) if audit.repair else None
        self.reports, self.held, self.quarantined = [], [], []
        self.now = 0.0

    def send(self, records):
        for batch, data in records:
            extraction = self.extractor.extract(batch, set())
            self.assembler.add(extraction, self.now)
            if extraction.spans:
                self.held.append(Row(id(batch), extraction.trace_ids[0], 1, b"", data))
        for trace_id in self.assembler.take_wanted():
            parked = self.parking.in_memory(trace_id)
            parked = stored.copy_of(parked) if parked else self._read(trace_id)
            self.assembler.resume(trace_id, parked, self.now)
        return self

    def pause(self):
        self.now += PAUSE
        while self.assembler.due(self.now):
            self._on_closed(self.assembler.pop_due(self.now, 1000))
        self._write(self.parking.take_unwritten())
        return self

    def restarted(self):
        self._on_closed(self.assembler.suspend(self.audit.quarantines)[0])
        self._write(self.parking.recent(1000) + self.parking.take_unwritten())
        following = Replica(self.audit, self.disk)
        following.reports, following.held, following.quarantined = self.reports, self.held, self.quarantined
        for trace_id, parked in self.disk.items():
            if parked.suspended:
                following.assembler.reopen(trace_id)
        return following.send([])

    def expire(self):
        for trace_id, parked in self.disk.items():
            if parked.undecided:
                self.reports.append(self.assembler.retire(self._read(trace_id), True, self.now))
        return self

    def _write(self, traces):
        self.disk.update({parked.trace_id: parked for parked in traces})

    def _read(self, trace_id):
        written = self.disk[trace_id]
        parked = stored.decode(trace_id, stored.encode(written), stored.BITS)
        assert (parked.suspended, parked.undecided) == (written.suspended, written.undecided)
        return parked

    def _on_closed(self, closed):
        self.reports += reports_of(closed)
        if closed and self.held and self.audit.quarantines:
            ((trace_id, report),) = closed.items()
            trace = HeldTrace(trace_id, "", 0.0)
            trace.ordinary, trace.verdict = False, report and Verdict(report, True)
            decision = Decision([trace], self.repairer, self.settings, KEYS)
            if decision.surveys:
                decision.survey(self.held)
                decision.end_survey()
            decision.audit(self.held)
            decision.conclude(set())
            self.quarantined.append(bool(decision.route(self.held).to_quarantine))
            self.held = []

    @cached_property
    def outcome(self):
        """All that a cut must not change, once nothing more is sent."""
        usage = self.usage() if self.audit.profile == "otel" else None
        return digest(self.reports[-1:]), self.violations(), self.counted(), usage

    def counted(self):
        """All that subscribers have added up."""
        counts = Counter()
        for report in self.reports:
            counts["traces"] += report.first
            counts["spans"] += sum(map(report.is_new, report.trace.spans)) * report.has_new_spans
            counts.update((run.span.hex_id, run.agent, run.outcome) for run in report.counted_runs)
            counts.update((finding.severity, finding.reason) for finding in report.counted)
        return +counts

    def usage(self):
        """The usage counters' sums. Labels may differ, as a call is counted before its agent's span comes."""
        metrics = Metrics()
        Meter(metrics, (), False, "").add(self.reports)
        families = (metrics.tokens, metrics.cost, metrics.model_calls, metrics.tool_calls, metrics.usage_runs)
        return [round(sum(family.snapshot().values()), 9) for family in families]

    def violations(self):
        return {
            each.reason for report in self.reports for each in report.findings if each.severity == "violation"
        }


def cuts(capture, audit, edge=False):
    """Each cut of each trace, with the replica that got the trace in one piece."""
    for records in traces_of(capture, audit.profile, edge):
        whole = Replica(audit).send(records).pause().expire()
        for at in range(1, len(records) if whole.reports else 0):
            yield records[:at], records[at:], whole


@pytest.mark.parametrize("interruption", ["pause", "restarted"])
@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("capture", captures.CAPTURES)
def test_a_pause_or_a_restart_changes_nothing_that_is_counted(capture, profile, interruption):
    audit = Audit(profile=profile)
    for before, after, whole in cuts(capture, audit):
        replica = getattr(Replica(audit).send(before), interruption)()
        assert replica.send(after).pause().expire().outcome == whole.outcome, len(before)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("capture", captures.CAPTURES)
def test_a_crash_gives_no_false_violation(capture, profile):
    audit = Audit(profile=profile)
    for before, after, whole in cuts(capture, audit):
        replica = Replica(audit)
        replica.assembler.crashed_at = AFTER_EVERY_CAPTURE
        assert replica.send(after).pause().expire().violations() <= whole.violations(), len(before)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("capture", captures.CAPTURES)
def test_a_change_of_replicas_gives_no_false_violation(capture, profile):
    audit = Audit(profile=profile)
    for before, after, whole in cuts(capture, audit, edge=True):
        for part in (before, after):
            found = Replica(audit).send(part).pause().expire().violations()
            assert found <= whole.violations(), (len(before), part is before)


@pytest.mark.parametrize("interruption", ["pause", "restarted"])
@pytest.mark.parametrize(("profile", "repair"), [("otel", False), ("otel", True), ("honeycomb", True)])
@pytest.mark.parametrize("capture", captures.CAPTURES)
def test_the_spans_not_yet_forwarded_get_the_decision_on_the_whole(capture, profile, repair, interruption):
    audit = Audit(profile=profile, repair=repair, on_violation="quarantine")
    for before, after, whole in cuts(capture, audit):
        replica = getattr(Replica(audit).send(before), interruption)().send(after).pause()
        assert any(replica.quarantined) == any(whole.quarantined), (len(before), replica.quarantined)


def through_an_edge(profile, *requests):
    rig = Rig(profile=profile, edge=True).send(*requests)
    return [(index(signal, data, KEYS), data) for signal, data in rig.forwarded]


def mcp_call_that_only_the_server_names(trace=1):
    mcp = {"mcp.method.name": "tools/call", "jsonrpc.request.id": "1"}
    root = agent(trace=trace)
    client = tool(root, attributes=mcp | {OPERATION: None}, kind=3, name="tools/call")
    server = tool(client, attributes=mcp | {"gen_ai.agent.name": None}, kind=2, flags=0x300)
    return "honeycomb", [traces(client, root)], [traces(server, service="orders")]


def agent_and_event(trace=1):
    root = agent(None, {"gen_ai.agent.description": "Routes"}, trace=trace)
    keys = ("input.messages", "output.messages", "system_instructions", "tool.definitions")
    references = {f"gen_ai.{key}_ref": "gs://bucket/1" for key in keys}
    name = "gen_ai.client.inference.operation.details"
    return root, lambda model: logs(log(None, references, span=model, event_name=name))


def model_call_in_another_process():
    root, event = agent_and_event()
    model = chat(root, {"gen_ai.agent.name": None}, flags=0x300)
    return "google", [traces(root)], [event(model), traces(model, service="gateway")]


def event_after_its_span():
    root, event = agent_and_event()
    model = chat(root)
    return "google", [traces(model, root)], [event(model)]


@pytest.mark.parametrize(
    "case", [mcp_call_that_only_the_server_names, model_call_in_another_process, event_after_its_span]
)
def test_a_cut_that_leaves_no_gap_gives_no_false_violation(case):
    profile, one, other = case()
    audit, records = Audit(profile=profile), through_an_edge(profile, *one, *other)
    parts = records[: len(one)], records[len(one) :]
    assert Replica(audit).send(records).pause().violations() == set()
    alone = [Replica(audit).send(part).pause() for part in parts]
    assert [replica.violations() for replica in alone] == [set(), set()]
    assert "INCOMPLETE" in [report.verdict for replica in alone for report in replica.reports]
    for first, second in (parts, parts[::-1]):
        replica = Replica(audit).send(first).pause().send(second).pause().expire()
        assert (replica.violations(), replica.reports[-1].verdict) == (set(), "CONFORMANT")


def test_a_violation_that_a_service_shows_in_every_trace_is_believed():
    replica = Replica(Audit(profile="google"))
    for trace in range(1, 13):
        root, _ = agent_and_event(trace)
        replica.send(through_an_edge("google", traces(chat(root), root))).pause()
    assert [report.verdict for report in replica.reports] == ["INCOMPLETE"] * 10 + [
        "MONITOR_INPUT_MISSING"
    ] * 2
