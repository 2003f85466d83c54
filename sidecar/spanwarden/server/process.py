"""Settings of the whole process. Apply them before gRPC is imported and starts its threads."""

import ctypes
import gc
import logging
import os
import platform
import signal
import sys
import time

from spanwarden.observability.log import log

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8


def prepare() -> None:
    gc.disable()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # Until the server handles it, it would end the process.
    # gRPC's own lines repeat ours, and can quote a peer.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    if platform.libc_ver()[0] == "glibc":
        # By default each large body is mapped afresh, and its page faults cost as much as the redaction.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        mallopt(_M_ARENA_MAX, 1)
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)


def settle() -> None:
    """Tunes the garbage collector once everything is loaded, so that it skips all that and runs rarely."""
    gc.freeze()
    # Open and parked traces are many and form no cycles. Their usual ebb and flow stays below this.
    gc.set_threshold(50_000, 10, 100)
    gc.enable()
    # The event loop gives up the GIL at each system call, and a busy worker thread then keeps it this long.
    sys.setswitchinterval(0.001)


class _OneLine(logging.Formatter):
    """Escapes control characters, so that no text can start a line of its own or steer the terminal."""

    converter = staticmethod(time.gmtime)

    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record)
        return line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
