"""A random word that stands for content, and tells where it was put."""

import json
import secrets
from typing import Any

from spanwarden.examples.steps import Step


class Marker:
    def __init__(self) -> None:
        self._word = f"marker{secrets.token_hex(8)}x"
        self.places: list[str] = []

    def word(self, place: str) -> str:
        if place not in self.places:
            self.places.append(place)
        return f"{self._word}{self.places.index(place):02}"

    def text(self, place: str) -> str:
        """A sentence, which no rule mistakes for a name."""
        return f"{self.word(place)}, and that stands for content"

    def attributes(self, holder: str, *keys: str) -> dict[str, Any]:
        return {key: _shaped(key, self.text(f"{holder} {key}")) for key in keys}

    def found_in(self, data: bytes) -> set[str]:
        """The places whose word is anywhere in a request, also if the pipeline has moved it."""
        if self._word.encode() not in data:
            return set()
        return {place for place in self.places if self.word(place).encode() in data}


def _shaped(key: str, text: str) -> str:
    if key in ("gen_ai.input.messages", "gen_ai.output.messages"):
        role = "user" if "input" in key else "assistant"
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])
    return text


MESSAGE_KEYS = (
    "gen_ai.input.messages",
    "gen_ai.output.messages",
    "gen_ai.system_instructions",
    "gen_ai.tool.definitions",
)
# One key of each widespread dialect, and of each class that the keys above and the tool's leave out.
_MODEL_KEYS = (
    *MESSAGE_KEYS,
    "gen_ai.prompt.0.content",
    "gen_ai.retrieval.query.text",
    "gen_ai.memory.records",
    "gen_ai.evaluation.explanation",
    "llm.input_messages.0.message.content",
    "input.value",
    "traceloop.entity.input",
    "langfuse.observation.input",
    "mlflow.spanInputs",
    "ai.prompt",
    "gcp.vertex.agent.llm_request",
)
_TOOL_KEYS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.call.result",
    "mcp.request.argument.note",
    "http.request.body",
    "http.request.header.authorization",
)


def hide_in_model_call(step: Step, marker: Marker) -> None:
    step.attributes |= marker.attributes("span attribute", *_MODEL_KEYS) | {
        "canary.note": marker.text("an unknown span attribute"),
        "canary.list": [marker.text("a list")],
        "canary.map": {"items": [{"note": marker.text("a nested map")}]},
        "canary.bytes": marker.text("a bytes value").encode(),
        marker.text("an attribute key"): True,
    }
    step.events["gen_ai.user.message"] = marker.attributes("event attribute", "content")
    step.events[marker.text("an event name")] = None
    step.link = marker.attributes("link attribute", "gen_ai.input.messages")


def hide_in_tool_call(step: Step, marker: Marker) -> None:
    step.name = marker.text("a span name")
    step.attributes |= marker.attributes("span attribute", *_TOOL_KEYS) | {
        "url.full": f"https://canary.invalid/search?q={marker.word('a URL query')}",
        "db.query.text": f"SELECT 1 FROM notes WHERE note = '{marker.word('a database statement')}'",
    }
    step.fail(marker.text("error.type"), marker.text("a status message"))
    frame = '  File "canary.py", line 1, in look_up'
    step.events["exception"] = {
        "exception.type": "CanaryError",
        "exception.message": marker.text("an exception message"),
        "exception.stacktrace": f"Traceback:\n{frame}\nCanaryError: {marker.text('a stack trace')}",
    }
