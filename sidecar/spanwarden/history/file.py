"""A SQLite file of the history, used from one thread of its own."""

import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from spanwarden.errors import UserError
from spanwarden.storage import database
from spanwarden.storage.worker import Worker

T = TypeVar("T")


class Unavailable(UserError):
    """The history cannot be used now. The message says why."""


class HistoryFile:
    """It is opened, or created, by the first job."""

    def __init__(self, path: Path, form: database.Format) -> None:
        self.path = path
        self._form = form
        self._worker = Worker(path.stem)
        self._connection: sqlite3.Connection | None = None
        self._damaged = False

    def run(self, job: Callable[..., T], *values: object) -> Awaitable[T]:
        """Calls `job` with the connection and the values. Raises Unavailable."""
        return self._worker.run(self._use, job, *values)

    async def close(self) -> None:
        await self._worker.run(self._disconnect)
        self._worker.close()

    def _use(self, job: Callable[..., T], *values: object) -> T:
        """A file that turns out to be damaged is mended, and the job tried once more."""
        while True:
            mending = self._damaged
            try:
                return job(self._connection or self._connect(), *values)
            except (sqlite3.Error, OSError) as error:
                self._disconnect()
                self._damaged = not mending and isinstance(error, sqlite3.Error) and database.is_damage(error)
                if not self._damaged:
                    cause = error.strerror if isinstance(error, OSError) else error
                    raise Unavailable(f"cannot use the history in {self.path}: {cause}") from None
            except UserError as error:
                raise Unavailable(str(error)) from None

    def _connect(self) -> sqlite3.Connection:
        damaged, self._damaged = self._damaged, False
        self._connection, _ = database.connect_and_mend(self.path, self._form, damaged=damaged)
        # A power cut may cost the last seconds of history, which is not worth a sync each second.
        self._connection.execute("PRAGMA synchronous = NORMAL")
        return self._connection

    def _disconnect(self) -> None:
        if self._connection:
            with suppress(sqlite3.Error):
                self._connection.close()
            self._connection = None
