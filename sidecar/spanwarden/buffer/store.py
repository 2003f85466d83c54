"""The server's access to the hold's SQLite file. Every method blocks, and all are called from one thread."""

import sqlite3
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from isal.isal_zlib import crc32

from spanwarden.buffer.rows import QuarantinePart, Row, size_of, spans_in
from spanwarden.buffer.shares import Shares
from spanwarden.buffer.tables import DROPPED, FORMAT, RELEASED, WAITING
from spanwarden.storage.database import Database

# Rows of the quarantine that one transaction ends or hands out.
_ROUND = 200
_ROUND_SIZE = 8 << 20
# Each statement lets go of the GIL and must win it back, so one inserts many rows. With a few fixed counts,
# the statements stay prepared. An old SQLite takes 999 parameters.
_INSERTS = {
    count: "INSERT INTO held (id, trace_id, spans, requests, data, checksum) VALUES "
    + ", ".join(["(?, ?, ?, ?, ?, ?)"] * count)
    for count in (128, 64, 32, 16, 8, 4, 2, 1)
}
_COLUMNS = "id, CAST(trace_id AS BLOB), CAST(spans AS INTEGER), checksum, requests, CAST(data AS BLOB)"


@dataclass
class Totals:
    spans: int = 0
    size: int = 0

    def add(self, spans: int, size: int) -> None:
        self.spans += spans
        self.size += size


class Store:
    """Methods raise StorageError if the disk fails."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.held = Totals()
        self.quarantined = Totals()
        self.quarantine_shares = Shares()
        self.oldest: float | None = None
        """Since when the oldest spans have been in quarantine."""
        self.ended: Counter[str] = Counter()
        """Spans that left the quarantine, by how."""
        self.lost = 0
        """Spans that were found damaged."""
        self._file = Database(path, FORMAT, self._recount)

    def put(self, groups: list[list[Row]]) -> None:
        rows = [row for group in groups for row in group]
        values = [
            (row.id, row.trace_id, row.spans, row.requests, row.data, crc32(row.requests, crc32(row.data)))
            for row in rows
        ]

        def insert(db: sqlite3.Connection) -> None:
            at = 0
            for count, statement in _INSERTS.items():
                while at + count <= len(values):
                    db.execute(statement, list(chain.from_iterable(values[at : at + count])))
                    at += count

        size = size_of(rows)
        self._file.require_room(self.held.size + self.quarantined.size + size)
        self._file.transact(insert)
        self.held.add(spans_in(rows), size)

    def entries(self) -> list[list[tuple[int, int]]]:
        """The ids and sizes of each trace's rows in the hold, the oldest trace first."""

        def by_trace(db: sqlite3.Connection) -> list[list[tuple[int, int]]]:
            traces: dict[object, list[tuple[int, int]]] = {}
            for row_id, trace_id, size in db.execute(
                "SELECT id, trace_id, length(data) FROM held ORDER BY id"
            ):
                traces.setdefault(trace_id, []).append((row_id, size or 0))
            return list(traces.values())

        return self._file.transact(by_trace)

    def read(self, ids: list[int]) -> list[Row]:
        """Reads rows of the hold. A damaged one is deleted and counted."""
        return self._intact("held", self._select(f"SELECT {_COLUMNS} FROM held WHERE {_among(ids)}"))

    def in_quarantine(self, trace_ids: list[bytes]) -> set[bytes]:
        query = f"SELECT 1 FROM quarantine WHERE trace_id = ? AND state = {WAITING} LIMIT 1"
        return self._file.transact(
            lambda db: {each for each in trace_ids if db.execute(query, (each,)).fetchone()}
        )

    def finish(self, ids: list[int], to_quarantine: list[QuarantinePart], now: float) -> None:
        """Deletes rows from the hold and adds `to_quarantine`, made from some of them, to the quarantine."""

        def move(db: sqlite3.Connection) -> tuple[float, float]:
            rows = f"FROM held WHERE {_among(ids)}"
            spans, size = db.execute(f"SELECT total(spans), total(length(data)) {rows}").fetchone()
            db.execute(f"DELETE {rows}")
            db.executemany(
                "INSERT INTO quarantine (trace_id, spans, service, rules, report, data, size, checksum,"
                f" since, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, {WAITING})",
                [(*part, len(part.data), crc32(part.data), now) for part in to_quarantine],
            )
            return spans, size

        spans, size = self._file.transact(move)
        self.held.add(-int(spans), -int(size))
        for part in to_quarantine:
            self.quarantined.add(part.spans, len(part.data))
            self.quarantine_shares.add(part.service, len(part.data))

    def released(self) -> list[Row]:
        """Some of the rows that a command has released. They stay until `end`."""
        query = f"SELECT id, size FROM quarantine WHERE state = {RELEASED} ORDER BY since LIMIT {_ROUND}"
        ids, total = [], 0
        for row_id, size in self._select(query):
            if total < _ROUND_SIZE:
                ids.append(row_id)
                total += size
        columns = _COLUMNS.replace("requests", "x''")
        return self._intact(
            "quarantine", self._select(f"SELECT {columns} FROM quarantine WHERE {_among(ids)}")
        )

    def end(self, ids: list[int], how: str) -> None:
        self._end(_among(ids), (), how)

    def sweep(self, expired_before: float) -> bool:
        """Deletes some of what was dropped or has expired, and tells whether there may be more."""
        some = "{} LIMIT ?"
        dropped = self._end(some.format(f"state = {DROPPED}"), (_ROUND,), "dropped")
        expired = self._end(
            some.format(f"state = {WAITING} AND since < ?"), (expired_before, _ROUND), "expired"
        )
        ((self.oldest,),) = self._select(f"SELECT min(since) FROM quarantine WHERE state = {WAITING}")
        return _ROUND in (dropped, expired)

    def close(self) -> None:
        self._file.close()

    def remove_if_empty(self) -> None:
        """With no file, the next start has no hold to open."""
        if self._file.is_open and self.held == self.quarantined == Totals():
            with suppress(OSError):
                self._file.remove()
        self.close()

    def _end(self, condition: str, arguments: tuple[object, ...], how: str) -> int:
        def delete(db: sqlite3.Connection) -> list[Any]:
            query = f"SELECT id, spans, size, service FROM quarantine WHERE {condition}"
            if not db.execute(query, arguments).fetchall():
                return []
            db.execute("BEGIN IMMEDIATE")  # A command must not release a row between here and its deletion.
            rows = db.execute(query, arguments).fetchall()
            db.execute(f"DELETE FROM quarantine WHERE {_among([row[0] for row in rows])}")
            return rows

        gone = self._file.transact(delete)
        for _, spans, size, service in gone:
            self.ended[how] += spans
            self.quarantined.add(-spans, -size)
            self.quarantine_shares.add(service, -size)
        return len(gone)

    def _intact(self, table: str, found: list[Any]) -> list[Row]:
        rows, broken = [], []
        for row_id, trace_id, spans, checksum, requests, data in found:
            if isinstance(requests, bytes) and data and crc32(requests, crc32(data)) == checksum:
                rows.append(Row(row_id, trace_id or b"", spans or 0, requests, data))
            else:
                broken.append(row_id)
        if broken:
            self._select(f"DELETE FROM {table} WHERE {_among(broken)}")
            self._file.transact(self._recount)
        return rows

    def _select(self, statement: str, *arguments: object) -> list[Any]:
        return self._file.transact(lambda db: db.execute(statement, arguments).fetchall())

    def _recount(self, db: sqlite3.Connection) -> None:
        """Spans that were counted and are no longer there were lost to damage."""
        before = self.held.spans + self.quarantined.spans
        self.held, self.quarantined = (
            Totals(*map(int, db.execute(f"SELECT total(spans), total({size}) FROM {table}").fetchone()))
            for table, size in (("held", "length(data)"), ("quarantine", "size"))
        )
        self.lost += max(before - self.held.spans - self.quarantined.spans, 0)
        shares = Shares()
        for service, size in db.execute("SELECT service, total(size) FROM quarantine GROUP BY service"):
            shares.add(service, int(size))
        self.quarantine_shares = shares


def _among(ids: list[int]) -> str:
    """A condition on row ids. They are written out, as a statement takes only so many parameters."""
    return f"id IN ({', '.join(map(str, ids))})"
