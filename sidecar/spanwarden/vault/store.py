"""Objects in a folder or a bucket, by their names beneath the vault's path. Every call blocks."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

from spanwarden.config.vault import VaultSection
from spanwarden.observability.log import quoted
from spanwarden.storage.folder import sync_path
from spanwarden.vault.durable import write_files
from spanwarden.vault.errors import StoreError, VaultError, missing_library
from spanwarden.vault.names import INDEX, is_ours

_FILE = "file://"
# Long enough for a full round of uploads, and short enough that a hung store is noticed.
_TIMEOUT = 60
_AT_ONCE = 32
# Staging does the retrying. The library's own retries would only hold up the news that the store is down.
_S3_OPTIONS = {"connect_timeout": 5, "retries": {"total_max_attempts": 1}, "max_pool_connections": _AT_ONCE}
_CONTENT_TYPES = {".json": "application/json", ".jsonl": "application/jsonl"}


def open_store(section: VaultSection) -> "Store":
    """Makes no request."""
    scheme = section.path.partition(":")[0]
    try:
        return Folder(section) if scheme == "file" else Bucket(section, scheme)
    except ImportError as error:
        extra, package = ("s3", "s3fs") if scheme == "s3" else ("gcs", "gcsfs")
        raise missing_library(package, extra) from error


class Store(ABC):
    """Methods raise StoreError."""

    def __init__(self, url: str, root: str) -> None:
        self.url = url
        self.writes = 0
        """How many objects were written."""
        self._root = root

    def write(self, objects: dict[str, bytes]) -> None:
        """Returns once all are durable. No reader ever sees part of an object."""
        with _failures(self.url):
            self._write({self._path(name): data for name, data in objects.items()})
        self.writes += len(objects)

    def read(self, name: str) -> bytes | None:
        return self.read_all([name]).get(name)

    @abstractmethod
    def read_all(self, names: list[str]) -> dict[str, bytes]:
        """Those of the objects that exist."""

    def find(self, folder: str) -> dict[str, float]:
        """Every object of ours beneath the folder, with the Unix time at which it was written."""
        with _failures(self.url):
            found = {path[len(self._root) + 1 :]: at for path, at in self._walk(self._path(folder))}
        return {name: at for name, at in found.items() if is_ours(name)}

    def folders(self, folder: str) -> list[str]:
        with _failures(self.url), suppress(FileNotFoundError):
            paths = self._subfolders(self._path(folder))
            return [f"{folder}/{path.rstrip('/').rpartition('/')[2]}" for path in paths]
        return []

    @abstractmethod
    def remove(self, names: Iterable[str]) -> None:
        """Deletes objects. A bucket may silently refuse some, so list them again where that matters."""

    @abstractmethod
    def _write(self, files: dict[str, bytes]) -> None: ...

    @abstractmethod
    def _walk(self, path: str) -> Iterator[tuple[str, float]]: ...

    @abstractmethod
    def _subfolders(self, path: str) -> list[str]: ...

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"


@contextmanager
def _failures(url: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each backend has exceptions of its own, with no common base.
        raise StoreError(
            f"cannot use the vault at {url}: {quoted(str(error) or type(error).__name__)}"
        ) from None


class Bucket(Store):
    def __init__(self, section: VaultSection, scheme: str) -> None:
        import fsspec  # type: ignore[import-untyped]

        kind = fsspec.get_filesystem_class(scheme)
        options = {"use_listings_cache": False, "skip_instance_cache": True, **section.options}
        if scheme == "s3":
            # Otherwise each read is two requests, and a large pack could change between its parts.
            options.setdefault("max_concurrency", 1)
            options["config_kwargs"] = _S3_OPTIONS | options.get("config_kwargs", {})
        with _failures(section.path):
            self._files = kind(**options)
        self._files.retries = 1
        super().__init__(section.path, section.path.partition("://")[2])
        self._type_option = "ContentType" if scheme == "s3" else "content_type"

    def read_all(self, names: list[str]) -> dict[str, bytes]:
        paths = [self._path(name) for name in names]
        with _failures(self.url):
            results = self._files.cat_ranges(paths, None, None, batch_size=_AT_ONCE, timeout=_TIMEOUT)
            for result in results:
                if isinstance(result, BaseException) and not isinstance(result, FileNotFoundError):
                    raise result
        return {name: data for name, data in zip(names, results, strict=True) if isinstance(data, bytes)}

    def remove(self, names: Iterable[str]) -> None:
        if paths := [self._path(name) for name in names]:
            with _failures(self.url), suppress(FileNotFoundError):
                self._files.rm(paths, timeout=_TIMEOUT)

    def _write(self, files: dict[str, bytes]) -> None:
        by_type: dict[str, dict[str, bytes]] = {}
        for path, data in files.items():
            content_type = _CONTENT_TYPES.get(Path(path).suffix, "application/octet-stream")
            by_type.setdefault(content_type, {})[path] = data
        for content_type, paths in by_type.items():
            options = {self._type_option: content_type}
            self._files.pipe(paths, batch_size=_AT_ONCE, timeout=_TIMEOUT, **options)

    def _walk(self, path: str) -> Iterator[tuple[str, float]]:
        for found, details in self._files.find(path, detail=True, timeout=_TIMEOUT).items():
            if details["type"] != "directory":
                moment = details.get("LastModified") or details["mtime"]
                yield found, moment.timestamp() if isinstance(moment, datetime) else float(moment)

    def _subfolders(self, path: str) -> list[str]:
        return list(self._files.ls(path, detail=False, timeout=_TIMEOUT))


class Folder(Store):
    """A store in a local folder.

    It does without fsspec, whose files are neither synced nor private, and which can list a folder as empty
    if it cannot be read, or if a file in it is renamed meanwhile.
    """

    def __init__(self, section: VaultSection) -> None:
        super().__init__(section.path, os.path.realpath(unquote(section.path.removeprefix(_FILE))))

    def read_all(self, names: list[str]) -> dict[str, bytes]:
        found = {}
        for name in names:
            path = self._path(name)
            if os.path.realpath(path) != path:
                raise VaultError(f"{name} is a link, which could lead out of the vault at {self.url}")
            with _failures(self.url), suppress(FileNotFoundError), open(path, "rb", buffering=0) as file:
                found[name] = file.read()
        return found

    def remove(self, names: Iterable[str]) -> None:
        paths = [Path(self._path(name)) for name in names]
        with _failures(self.url):
            for path in paths:
                path.unlink(missing_ok=True)
            for folder in {path.parent for path in paths}:
                with suppress(OSError):
                    sync_path(folder)
                    if folder.parent.name != INDEX:  # Its folders are few, and others are writing to them.
                        folder.rmdir()

    def _write(self, files: dict[str, bytes]) -> None:
        write_files(files)

    def _walk(self, path: str) -> Iterator[tuple[str, float]]:
        with suppress(FileNotFoundError):
            for entry in list(os.scandir(path)):
                if entry.is_dir(follow_symlinks=False):
                    yield from self._walk(entry.path)
                    continue
                with suppress(FileNotFoundError):
                    yield entry.path, entry.stat(follow_symlinks=False).st_mtime

    def _subfolders(self, path: str) -> list[str]:
        return [entry.path for entry in os.scandir(path) if entry.is_dir()]
