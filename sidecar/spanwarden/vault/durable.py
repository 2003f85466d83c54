"""Writes many private files so that they survive a power cut, and none is ever seen in part."""

import os
import secrets
import threading
from contextlib import suppress

from spanwarden.storage.folder import open_private, sync_path
from spanwarden.vault.names import PARTIAL

# Syncs that wait side by side share the disk's flushes, which are most of the cost.
_SYNCS_AT_ONCE = 16
_SYNCS_A_THREAD = 4


def write_files(files: dict[str, bytes]) -> None:
    """Writes the files, and makes their folders. Raises OSError."""
    suffix = f".{secrets.token_hex(4)}{PARTIAL}"
    folders: set[str] = set()
    partial_files: list[str] = []
    try:
        for path, data in files.items():
            _make_folders(os.path.dirname(path), folders)
            if data:
                partial_files.append(path + suffix)
                with open(partial_files[-1], "wb", opener=open_private) as file:
                    file.write(data)
            else:
                os.close(open_private(path, os.O_WRONLY | os.O_CREAT))
                os.utime(path)
        _sync_all(partial_files)
        for partial_file in partial_files:
            os.replace(partial_file, partial_file.removesuffix(suffix))
    except OSError:
        for partial_file in partial_files:
            with suppress(OSError):
                os.unlink(partial_file)
        raise
    _sync_all(list(folders))


def _make_folders(path: str, changed: set[str]) -> None:
    """Adds to `changed` each folder whose list of names has to be synced."""
    if path not in changed and not os.path.isdir(path):
        _make_folders(os.path.dirname(path), changed)
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)
    changed.add(path)


def _sync_all(paths: list[str]) -> None:
    """Syncs paths concurrently, on daemon threads so that a hung network disk does not hold up the exit."""
    errors: list[OSError] = []

    def sync(share: list[str]) -> None:
        try:
            for path in share:
                sync_path(path)
        except OSError as error:
            errors.append(error)

    shares = min(len(paths) // _SYNCS_A_THREAD + 1, _SYNCS_AT_ONCE)
    threads = [threading.Thread(target=sync, args=[paths[n::shares]], daemon=True) for n in range(1, shares)]
    for thread in threads:
        thread.start()
    sync(paths[::shares])
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
