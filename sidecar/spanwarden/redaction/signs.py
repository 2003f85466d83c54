"""Gathers the signs that a service handles prompts, which say whether it can be trusted.

`Activity` is what one service did in one request. `Survey` joins the accepted requests, because a service
that calls an agent shows only in what it has in common with another: a trace, or a host's name.
"""

from itertools import count
from typing import Final, final

from librt.strings import read_i64_le
from librt.vecs import append, vec
from mypy_extensions import i64

from spanwarden.conventions import signs
from spanwarden.conventions.catalogue import ADDRESS, GENAI, SAYS_PROMPTS
from spanwarden.otlp.wire.batch import Batch, Node
from spanwarden.otlp.wire.keys import Key, ValueCache
from spanwarden.otlp.wire.search import find
from spanwarden.otlp.wire.values import read_text

GENAI_RECORDS: Final = "genai_records"
PROMPT_KEYS: Final = "prompt_keys"
MODEL_ADDRESS: Final = "model_address"
AGENT_TRACES: Final = "agent_traces"
AGENT_HOST: Final = "agent_host"

# Recent traces, each overwritten by a later one that has the same low bits.
_TRACE_SLOTS: Final = 1 << 16
_MAX_SERVICES_IN_TRACE: Final = 32
_MAX_HOSTS: Final = 256
_MAX_HOST_LENGTH: Final = 256
# Hosts repeat. One that shows no sign is examined once for each service and request.
_PLAIN: Final = ValueCache(bits=9, max_length=_MAX_HOST_LENGTH)
_numbers: Final = count()


@final
class Activity:
    """One service's part of a request."""

    def __init__(self, service: str) -> None:
        self.service = service
        self.spans: i64 = 0
        self.logs: i64 = 0
        self._number: i64 = next(_numbers)
        self.genai = False
        self.signs: set[str] = set()
        self.hosts: set[str] = set()
        self.agent_traces = vec[i64]()
        """The traces of its GenAI records, and of other records that show a sign."""
        self.other_traces = vec[i64]()

    def record(self, batch: Batch, record: Node, genai: bool) -> None:
        if genai:
            self.genai = True
        elif self.genai:
            return
        trace: i64 = read_i64_le(batch.data, record.trace_id_at + 8) if record.trace_id_at else i64(0)
        if genai or self._shows_sign(batch, record):
            if _is_new(self.agent_traces, trace):
                self.agent_traces = append(self.agent_traces, trace)
        elif _is_new(self.other_traces, trace):
            self.other_traces = append(self.other_traces, trace)

    def metric(self, metric: Node, genai: bool) -> None:
        if genai or metric.traits & GENAI:
            self.genai = True

    def _shows_sign(self, batch: Batch, record: Node) -> bool:
        if record.traits & SAYS_PROMPTS:
            self.signs.add(PROMPT_KEYS)
            return True
        if (record.traits & ADDRESS and self._has_model_address(batch, record)) or (
            record.body >= 0 and self._logs_model_address(batch, record)
        ):
            self.signs.add(MODEL_ADDRESS)
            return True
        return False

    def _has_model_address(self, batch: Batch, record: Node) -> bool:
        for row in range(record.first, record.last):
            key = batch.key(row)
            if key.traits & ADDRESS:
                start, end = batch.value_extent(row)
                if key.name in signs.HOST_KEYS:
                    if self._calls_model(key, batch.data, start, end, False):
                        return True
                elif self._is_model_url(key, batch.data, start, end):
                    return True
        return False

    def _logs_model_address(self, batch: Batch, record: Node) -> bool:
        """HTTP clients log the URLs that they call."""
        start, end = batch.value_extent(record.body)
        has_url = find(batch.data, b"://", start, end) >= 0
        return has_url and self._is_model_url(batch.key(record.body), batch.data, start, end)

    def _is_model_url(self, key: Key, data: bytes, start: i64, end: i64) -> bool:
        if signs.has_model_path(data, start, end):
            return True
        start = find(data, b"://", start, end)
        if start < 0:
            return False
        path = find(data, b"/", start + 3, end)
        return self._calls_model(key, data, start, path if path > start + 3 else end, True)

    def _calls_model(self, key: Key, data: bytes, start: i64, end: i64, in_url: bool) -> bool:
        if _PLAIN.get(key, self._number, data, start, end) is not None:
            return False
        host = signs.host_in(data, start, end) if in_url else read_text(data, start, end)
        self.hosts.add(host)
        if signs.is_model_host(host):
            return True
        _PLAIN.put(key, self._number, data, start, end, b"")
        return False


def _is_new(traces: vec[i64], trace: i64) -> bool:
    return trace != 0 and (len(traces) == 0 or traces[len(traces) - 1] != trace)


@final
class Service:
    """What is known of one service. The counts are those since they were last taken."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.spans: i64 = 0
        self.logs: i64 = 0
        self.signs: set[str] = set()
        self.hosts: set[str] = set()
        """The first labels of the hosts that it calls. They stay in memory."""
        self.reported_signs = 0
        self.alone: list[Service] = [self]


_WITH_AGENT: Final[list[Service]] = []
"""Stands for the services of a trace in which a record shows a sign."""


@final
class Survey:
    def __init__(self) -> None:
        self.services: dict[str, Service] = {}
        self._traces = vec[i64]()
        self._members: list[list[Service]] = []

    def add(self, name: str, activity: Activity) -> None:
        if len(self._members) == 0:  # An idle sidecar is spared this megabyte.
            self._traces = vec[i64]([0] * _TRACE_SLOTS)
            self._members = [_WITH_AGENT] * _TRACE_SLOTS
        service = self.services.get(name)
        if service is None:
            service = self.services[name] = Service(name)
        service.spans += activity.spans
        service.logs += activity.logs
        if activity.genai:
            service.signs.add(GENAI_RECORDS)
        for trace in activity.agent_traces:
            self._mark(trace)
        if GENAI_RECORDS not in service.signs:
            service.signs.update(activity.signs)
            for host in activity.hosts:
                if len(service.hosts) < _MAX_HOSTS:
                    service.hosts.add(host[:_MAX_HOST_LENGTH].partition(".")[0].partition(":")[0].lower())
            for trace in activity.other_traces:
                self._join(trace, service)

    def take_changed(self) -> list[Service]:
        """The services that have counts, or a sign that they did not have at the last call."""
        changed = [s for s in self.services.values() if s.spans or s.logs or len(s.signs) > s.reported_signs]
        for service in changed:
            service.reported_signs = len(service.signs)
        return changed

    def match_hosts(self) -> None:
        """Marks each service that calls a host which is named like a service with a sign of its own."""
        own = {GENAI_RECORDS, PROMPT_KEYS, MODEL_ADDRESS}
        agents = {name.lower() for name, service in self.services.items() if service.signs & own}
        for name, service in self.services.items():
            if (service.hosts & agents) - {name.lower()}:
                service.signs.add(AGENT_HOST)

    def _mark(self, trace: i64) -> None:
        slot = _slot(trace)
        if self._traces[slot] == trace:
            for service in self._members[slot]:
                service.signs.add(AGENT_TRACES)
        self._traces[slot] = trace
        self._members[slot] = _WITH_AGENT

    def _join(self, trace: i64, service: Service) -> None:
        slot = _slot(trace)
        members = self._members[slot]
        if self._traces[slot] != trace:
            self._traces[slot] = trace
            self._members[slot] = service.alone
        elif members is _WITH_AGENT:
            service.signs.add(AGENT_TRACES)
        elif service not in members and len(members) < _MAX_SERVICES_IN_TRACE:
            self._members[slot] = [*members, service]


def _slot(trace: i64) -> i64:
    return (trace ^ trace >> 16 ^ trace >> 32 ^ trace >> 48) & _TRACE_SLOTS - 1
