"""What redaction took out, by library and key. The tally holds no values, so this page can show none."""

import json

from aiohttp import web

from spanwarden.console.app import CONSOLE
from spanwarden.console.pages.common import respond
from spanwarden.conventions import catalogue
from spanwarden.redaction.tally import Removal

_ACTIONS = {
    catalogue.UNLISTED: "withheld",
    catalogue.LABEL: "withheld",
    catalogue.RECORD_CONTENT: "withheld",
    catalogue.CODE: "replaced",
    catalogue.STACK_TRACE: "masked",
    catalogue.URL: "masked",
    catalogue.URL_QUERY: "masked",
    catalogue.STATEMENT: "masked",
    catalogue.PARAMETER: "masked",
}


def _action(removal: Removal) -> str:
    if removal.key in ("span.name", "event.name"):
        return "replaced"
    return _ACTIONS.get(catalogue.describe(removal.key).treatment, "removed")


async def redaction(request: web.Request) -> web.Response:
    console = request.app[CONSOLE]
    libraries: dict[str, list[tuple[Removal, str]]] = {}
    for removal in sorted(console.removals(), key=lambda removal: -removal.count):
        action = _action(removal)
        libraries.setdefault(removal.library, []).append((removal, action))
    uses = console.metrics.allow_uses.snapshot()
    allowed = [
        (json.dumps(entry.model_dump(mode="json", exclude_unset=True)), uses.get((str(number),), 0))
        for number, entry in enumerate(console.config.redaction.allow)
    ]
    return await respond(request, "redaction.html", libraries=libraries, allowed=allowed)
