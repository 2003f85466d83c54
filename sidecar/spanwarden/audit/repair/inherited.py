"""The conversation id and agent names that a repaired trace passes on to spans that arrive late."""

from collections import OrderedDict
from typing import Final, final

from mypy_extensions import mypyc_attr

from spanwarden.audit.summaries import SpanSummary

# About 20 MiB.
_MAX_SPANS: Final = 200_000


@final
@mypyc_attr(acyclic=True)
class AgentName:
    """An agent's name, and the process in which the name may be handed down."""

    def __init__(self, name: str, span: SpanSummary) -> None:
        self.name = name
        self._origin = span.names.origin

    def reaches(self, span: SpanSummary) -> bool:
        """Whether the span may inherit the name. In another process it would be a guess and a collision."""
        origin, own = span.names.origin, self._origin
        return origin is own or (origin.service == own.service and origin.instance == own.instance)


@final
@mypyc_attr(acyclic=True)
class Inherited:
    def __init__(self) -> None:
        self.conversation = ""
        self.agents: dict[int, AgentName] = {}
        """By span id, the agent whose work lies beneath that span."""


@final
class InheritedCache:
    """The `Inherited` values of the most recently repaired traces."""

    def __init__(self) -> None:
        self._known: OrderedDict[bytes, Inherited] = OrderedDict()
        self._size = 0

    def take(self, trace_id: bytes) -> Inherited:
        inherited = self._known.pop(trace_id, None)
        if inherited is None:
            return Inherited()
        self._size -= _size_of(inherited)
        return inherited

    def put(self, trace_id: bytes, inherited: Inherited) -> None:
        self._known[trace_id] = inherited
        self._size += _size_of(inherited)
        while self._size > _MAX_SPANS:
            self._size -= _size_of(self._known.popitem(False)[1])


def _size_of(inherited: Inherited) -> int:
    """Its memory, counted in spans. An empty one takes about as much as four."""
    return len(inherited.agents) + 4
