"""Traces for a sidecar that holds them."""

import json

from tests.audit.support import CONVERSATION, agent, chat, tool
from tests.support.builders import plain
from tests.support.tools import spanwarden

SECRET = "the card is 4111 1111"
NEVER = "1h"
REPAIR = {"repair": True}
QUARANTINE = {"on_violation": "quarantine"}


def healthy(trace=1):
    root = agent(trace=trace)
    return [root, chat(root, {"gen_ai.input.messages": SECRET}), tool(root)]


def fragmented(trace=2):
    """Repair can end its violation."""
    root = agent(trace=trace)
    return [root, chat(root, {CONVERSATION: "conv-2", "gen_ai.input.messages": SECRET})]


def nameless(trace=3):
    """Repair cannot end its violation."""
    return [agent(None, {"gen_ai.agent.name": None}, trace=trace)]


def ids(spans):
    return sorted(span.span_id for span in spans)


def values(spans, key):
    return [plain(span.attributes).get(key) for span in spans]


def quarantine(sidecar, *arguments):
    return spanwarden("quarantine", *arguments, "--config", sidecar.config_file)


def listed(sidecar):
    return json.loads(quarantine(sidecar, "list", "--format", "json").stdout)["traces"]
