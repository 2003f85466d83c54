"""Keeps redacted spans on disk until their trace closes (the hold), and longer if it violates (quarantine).

With repair or quarantine on, `intake.py` splits a request by trace (`split.py`) into rows, which are synced
to SQLite (`store.py`) before the request is acknowledged. They wait for their trace in `queue.py`, which also
keeps a copy of recent rows in memory. When a trace closes, `service.py` gathers its rows, and `decision.py`
repairs them and chooses between forwarding and quarantine. Commands release or drop quarantined traces by
marking their rows (`quarantine.py`), and the server acts on the marks.
"""
