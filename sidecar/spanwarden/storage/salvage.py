"""Copies what can still be read out of a damaged SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

_PAGE_COUNT = slice(28, 32)
# A damaged page hides the rows beneath it, and the only way past them is to try each row id in turn.
_MAX_ROWS_SKIPPED = 20_000
_MAX_ROW_ID = 2**63 - 1


def salvage(source: Path, connection: sqlite3.Connection) -> int:
    """`connection` is to a file of the same format. Returns how many rows it gained."""
    tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
    if not _has_schema(source):
        _borrow_first_page(source, connection)
    with closing(_connect_leniently(source)) as old, connection:
        before = connection.total_changes
        for table in tables:
            columns = ["rowid", *(row[1] for row in connection.execute(f"PRAGMA table_info({table})"))]
            names, marks = ", ".join(columns), ", ".join("?" * len(columns))
            rows = _readable_rows(old, f"SELECT {names} FROM {table}")
            connection.executemany(f"INSERT OR IGNORE INTO {table} ({names}) VALUES ({marks})", rows)
        return connection.total_changes - before


def _connect_leniently(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path)
    with suppress(sqlite3.DatabaseError):
        # With this, SQLite also reads a file that is shorter than its header says.
        connection.execute("PRAGMA writable_schema = ON")
    return connection


def _has_schema(path: Path) -> bool:
    with closing(_connect_leniently(path)) as connection, suppress(sqlite3.DatabaseError):
        return bool(connection.execute("SELECT * FROM sqlite_schema").fetchall())
    return False


def _borrow_first_page(source: Path, connection: sqlite3.Connection) -> None:
    """The first page holds only the header and the schema, which all files of one format share."""
    page = bytearray(connection.serialize()[: connection.execute("PRAGMA page_size").fetchone()[0]])
    page[_PAGE_COUNT] = bytes(4)  # SQLite then takes the count from the file's size.
    with source.open("r+b") as file:
        file.write(page)


def _readable_rows(connection: sqlite3.Connection, select: str) -> Iterator[tuple[object, ...]]:
    """Walks from both ends, so that a long damaged stretch hides nothing behind it. Rows may repeat."""
    for at, step, clause in ((0, 1, ">= ? ORDER BY rowid"), (_MAX_ROW_ID, -1, "<= ? ORDER BY rowid DESC")):
        skipped = 0
        while skipped < _MAX_ROWS_SKIPPED:
            try:
                row = connection.execute(f"{select} WHERE rowid {clause} LIMIT 1", (at,)).fetchone()
            except sqlite3.DatabaseError:
                row = ()
            if row is None:
                return
            if row and (row[0] - at) * step >= 0 and 0 <= row[0] < _MAX_ROW_ID:
                yield row
                at, skipped = row[0] + step, 0
            else:
                at, skipped = at + step, skipped + 1
