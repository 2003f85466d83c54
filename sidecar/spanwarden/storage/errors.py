"""How every store in the data directory reports that the disk failed it."""

import errno
import sqlite3
from pathlib import Path

from spanwarden.errors import UserError


class StorageError(UserError):
    """`full` tells a lack of room, which passes, from any other failure."""

    def __init__(self, message: str, *, full: bool = False) -> None:
        super().__init__(message)
        self.full = full


def failure(path: Path, error: sqlite3.Error | OSError) -> StorageError:
    if isinstance(error, OSError):
        cause, full = error.strerror or str(error), error.errno in (errno.ENOSPC, errno.EDQUOT)
    else:
        cause, full = str(error), getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL
    return StorageError(f"cannot use {path}: {cause}", full=full)
