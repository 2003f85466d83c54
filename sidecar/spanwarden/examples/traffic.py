"""Endless example traffic, for a console that has something to show."""

import random
from collections.abc import Iterator

from opentelemetry.sdk.trace import ReadableSpan

from spanwarden.examples.conversations import CONVERSATION_ID, EXAMPLES, VALID, Conversation, with_content
from spanwarden.examples.steps import record

MONITOR = {"name": "example", "sample_percent": 100, "every": "15s", "metrics": ["tool_success"]}

_BROKEN_SHARE = 0.12
_DECLINED_SHARE = 0.25


def turns() -> Iterator[list[ReadableSpan]]:
    """The spans of one trace after another, in conversations of one to three turns."""
    while True:
        parts = [_turn() for _ in range(random.randint(1, 3))]
        for part in parts:
            for step in part.root.walk():
                if step.attributes.get(CONVERSATION_ID) == part.id:
                    step.attributes[CONVERSATION_ID] = parts[0].id
            yield record(part.root)


def _turn() -> Conversation:
    if random.random() < _BROKEN_SHARE:
        return random.choice([example for example in EXAMPLES if example is not VALID]).build()
    return with_content() if random.random() < _DECLINED_SHARE else VALID.build()
