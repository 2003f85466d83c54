"""Opens a SQLite file: private, versioned, synced at each commit, and rebuilt if it is damaged."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from spanwarden.errors import UserError
from spanwarden.log import log
from spanwarden.storage.folder import make_file, sync_folder

_MENDING = ".mending"
_PAGE_COUNT = slice(28, 32)
# A damaged page hides the rows beneath it, and the only way past them is to try each row id in turn.
_MAX_ROWS_SKIPPED = 20_000
_MAX_ROW_ID = 2**63 - 1


@dataclass(frozen=True)
class Format:
    name: str
    version: int
    schema: str
    """The statements that create it. Tables must have row ids."""
    journal: str = "PERSIST"
    """A persistent journal keeps its space, so rows can still be deleted on a full disk, unlike with WAL."""


def is_damage(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or "unsupported file format" in str(error)


def connect(path: Path, form: Format) -> sqlite3.Connection:
    """Any process may call this while the server runs. Use the connection from one thread at a time."""
    make_file(path)
    connection = sqlite3.connect(path, timeout=10, check_same_thread=False)
    try:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version not in (0, form.version):
            raise UserError(
                f"{path} is a {form.name} of format version {version}, and this Spanwarden reads only "
                f"version {form.version}; run the release that wrote it, or move the file away"
            )
        connection.executescript(
            f"PRAGMA journal_mode = {form.journal}; PRAGMA journal_size_limit = 1048576;"
            "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
        )
        if version == 0:
            connection.executescript(f"BEGIN; {form.schema}; PRAGMA user_version = {form.version}; COMMIT;")
    except BaseException:
        connection.close()
        raise
    return connection


def connect_and_mend(path: Path, form: Format, *, damaged: bool = False) -> tuple[sqlite3.Connection, bool]:
    """For the server alone; also returns whether it mended. Set `damaged` after an error that `is_damage`.

    The readable rows of a damaged file move to a new one, and the old file stays beside it. If that is cut
    short, the next call takes it up again.
    """
    source = path.with_suffix(_MENDING)
    if damaged:
        path.replace(source)
    try:
        connection = connect(path, form)
    except sqlite3.DatabaseError as error:
        if damaged or not is_damage(error):
            raise
        return connect_and_mend(path, form, damaged=True)
    if not source.exists():
        return connection, False
    try:
        rows = _salvage(source, connection)
        kept = source.replace(path.with_suffix(".damaged"))
        sync_folder(path.parent)
    except BaseException:
        connection.close()
        raise
    log.error("%s was damaged; %d readable rows were saved, and the old file is now %s", path, rows, kept)
    return connection, True


def exists(path: Path) -> bool:
    return path.exists() or path.with_suffix(_MENDING).exists()


def remove(path: Path) -> None:
    """Deletes a database that nobody has open."""
    for suffix in ("-journal", "-wal", "-shm", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)


def _salvage(source: Path, connection: sqlite3.Connection) -> int:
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
