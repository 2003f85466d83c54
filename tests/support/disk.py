"""What a sidecar keeps in its data directory."""

from spanwarden.console.discovery import ADDRESS_FILE, TOKEN_FILE
from spanwarden.history.traces import FILE as HISTORY_FILE
from spanwarden.pipeline.parked_file import FILE as PARKED_FILE
from spanwarden.report.store import FILE as REPORT_FILE

_NOT_TELEMETRY = (ADDRESS_FILE, TOKEN_FILE, HISTORY_FILE, PARKED_FILE, REPORT_FILE)


def telemetry_on_disk(sidecar):
    """Every byte but those of the console's own files, the audit's summaries and the report's counts."""
    return sidecar.written(but=_NOT_TELEMETRY)
