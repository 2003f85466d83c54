"""Objects that wait in the data directory for the store. Content is exactly as it will be stored."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

from spanwarden.observability.log import log
from spanwarden.storage.database import Database, Format, exists
from spanwarden.storage.drain import first_round
from spanwarden.storage.errors import StorageError
from spanwarden.vault.errors import VaultError
from spanwarden.vault.names import Item, is_ours

T = TypeVar("T")

FILE_NAME = "vault.db"
_SIZE = "length({0}name) + length({0}data)"
# A journal that persists would keep erased content.
FORMAT = Format(
    "vault staging file",
    2,
    f"""
    CREATE TABLE IF NOT EXISTS objects (id INTEGER PRIMARY KEY, name TEXT UNIQUE, received REAL, data BLOB);
    CREATE TABLE IF NOT EXISTS state (id INTEGER PRIMARY KEY, vault TEXT, salt BLOB, objects INT, bytes INT);
    INSERT OR IGNORE INTO state VALUES (1, '', x'', 0, 0);
    CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON objects BEGIN
        UPDATE state SET objects = objects + 1, bytes = bytes + {_SIZE.format("new.")}; END;
    CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON objects BEGIN
        UPDATE state SET objects = objects - 1, bytes = bytes - ({_SIZE.format("old.")}); END""",
    journal="TRUNCATE",
    # Version 2 may hold packs, which a reader of version 1 would delete as damaged.
    migrations={1: lambda _: None},
)
# "0" is the character after "/".
_BENEATH = "FROM objects WHERE name > ?1 || '/' AND name < ?1 || '0'"
_ROWS = (
    "SELECT id, CAST(ifnull(name, '') AS BLOB), CAST(ifnull(data, '') AS BLOB),"
    " CAST(ifnull(received, 0) AS REAL) FROM objects ORDER BY id"
)
_USAGE = "SELECT objects, bytes, (SELECT received FROM objects ORDER BY id LIMIT 1) FROM state"


class Usage(NamedTuple):
    """How much waits in staging, and when the oldest object was received."""

    objects: int = 0
    size: int = 0
    oldest: float | None = None


class Staging:
    """Methods block, and raise StorageError. Threads may share it, and commands may use the server's file."""

    def __init__(self, data_dir: Path, *, serving: bool = False) -> None:
        self.path = data_dir / FILE_NAME
        self.usage = Usage()
        """What was staged when the last method returned."""
        self._file = Database(
            self.path, FORMAT, lambda db: db.execute("PRAGMA secure_delete = ON"), recovers=serving
        )
        self._lock = threading.Lock()

    def exists(self) -> bool:
        return exists(self.path)

    def claim(self, vault: str) -> bytes:
        """Ties the file to one vault, as its objects are of no use to another. Returns the salt for names."""

        def claim(db: sqlite3.Connection) -> bytes:
            earlier, salt, objects = db.execute("SELECT vault, salt, objects FROM state").fetchone()
            if objects and earlier not in ("", vault):
                raise VaultError(
                    f"{self.path} holds content that waits for another vault.path, key or encryption "
                    f"({earlier}); run with those until it is uploaded, or delete the file to give it up"
                )
            if earlier != vault:  # A restart must not need to write, as the disk may be full.
                salt = salt or os.urandom(32)
                db.execute("UPDATE state SET vault = ?, salt = ?", (vault, salt))
            return bytes(salt)

        return self._transact(claim)

    def keep_salt(self, salt: bytes) -> None:
        self._transact(lambda db: db.execute("UPDATE state SET salt = ?", (salt,)))

    def put(self, items: list[Item], max_size: int) -> None:
        """Adds objects, and returns once they are synced. One that is already there stays as it is."""

        def insert(db: sqlite3.Connection) -> None:
            added = db.executemany(
                "INSERT OR IGNORE INTO objects (name, data, received) VALUES (?, ?, ?)", items
            )
            (size,) = db.execute("SELECT bytes FROM state").fetchone()
            if added.rowcount:
                if size > max_size:
                    raise StorageError("the vault's staging is full (vault.max_staged)", full=True)
                self._file.require_room(size)

        self._transact(insert)

    def oldest(self, max_objects: int, max_size: int) -> list[Item] | None:
        """The oldest objects, or None if there are none. One with a damaged name is deleted instead."""

        def read(db: sqlite3.Connection) -> list[Item] | None:
            with closing(db.execute(_ROWS)) as rows:
                chosen = first_round(rows, lambda row: len(row[2]), max_objects, max_size)
            items = {row_id: Item(name.decode(errors="replace"), *rest) for row_id, name, *rest in chosen}
            if broken := [(row_id,) for row_id, item in items.items() if not is_ours(item.name)]:
                db.executemany("DELETE FROM objects WHERE id = ?", broken)
                log.error("%d objects in %s were damaged, and are lost", len(broken), self.path)
            return [item for item in items.values() if is_ours(item.name)] if chosen else None

        return self._transact(read)

    def read(self, name: str) -> bytes | None:
        row = self._transact(
            lambda db: db.execute("SELECT data FROM objects WHERE name = ?", (name,)).fetchone()
        )
        return row[0] if row else None

    def find(self, folder: str) -> list[str]:
        return self._transact(
            lambda db: [name for (name,) in db.execute(f"SELECT name {_BENEATH}", (folder,))]
        )

    def remove(self, names: Iterable[str]) -> None:
        rows = [(name,) for name in names]
        self._transact(lambda db: db.executemany("DELETE FROM objects WHERE name = ?", rows))

    def replace(self, name: str, old: bytes, new: bytes) -> None:
        """Changes an object in its place in the queue, if it still holds `old`. An empty one is deleted."""

        def replace(db: sqlite3.Connection) -> None:
            row = db.execute("SELECT id, received FROM objects WHERE name = ?", (name,)).fetchone()
            if (
                db.execute("DELETE FROM objects WHERE name = ? AND data = ?", (name, old)).rowcount
                and row
                and new
            ):
                db.execute(
                    "INSERT INTO objects (id, received, name, data) VALUES (?, ?, ?, ?)", (*row, name, new)
                )

        self._transact(replace)

    def shrink(self) -> None:
        """Returns the space of deleted objects to the file system."""
        self._transact(lambda db: db.execute("VACUUM"))

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def _transact(self, job: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            result = self._file.transact(job)
            self.usage = Usage(*self._file.transact(lambda db: db.execute(_USAGE).fetchone()))
            return result
