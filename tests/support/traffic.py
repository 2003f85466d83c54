"""Small agent traffic for tests of the running server."""

from tests.support.builders import span, traces

CONTENT = "zq7 my card is 4111"
ALLOW_ALL = {"allow": [{"content": ["all"]}]}


def chat(id=None, size=0, **fields):
    """A model call with a prompt of at least `size` bytes."""
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "small",
        "gen_ai.conversation.id": "c1",
        "gen_ai.input.messages": CONTENT + "x" * size,
    }
    return span("chat small", attributes, id=id, **fields)


def chats(count, size=0, first=1):
    """A request whose spans have the ids from `first` on."""
    return traces(*(chat(id, size, trace=id) for id in range(first, first + count)))


def ids(spans):
    return sorted(int.from_bytes(each.span_id) for each in spans)


def unnamed_agent(trace=1, **envelope):
    """A request with a whole trace that breaks UNKNOWN_AGENT."""
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": "c1"}
    return traces(span("invoke_agent", attributes, trace=trace), **envelope)
