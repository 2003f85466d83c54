"""Counts what became of an assembler's traces and spans."""

from typing import Final, final

from spanwarden.audit.report import CloseReason
from spanwarden.audit.unread import Unread

RESENT: Final = "resent"
NO_IDS: Final = "no_ids"
OVERFLOW: Final = "overflow"

# Reports for these reasons close no trace.
_STILL_COUNTED: Final = (CloseReason.EXPIRED, CloseReason.OPEN)


@final
class Tally:
    """Cumulative counts of closed traces and skipped spans, by reason."""

    def __init__(self) -> None:
        self.closed: dict[CloseReason, int] = {
            reason: 0 for reason in CloseReason if reason not in _STILL_COUNTED
        }
        self.skipped = {RESENT: 0, NO_IDS: 0, OVERFLOW: 0}
        self.forgotten = 0
        """Closed traces of which nothing is remembered any more."""
        self.tool_failures: dict[tuple[str, str], int] = {}
        """Tool spans that were marked as failed, by service and tool."""
        self.unread = Unread()
