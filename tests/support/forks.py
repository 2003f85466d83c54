"""Runs `spanwarden` in a process that is forked from one which has already imported the slowest modules.

Importing is most of what a short command or a sidecar costs, and the tests start hundreds of them. A fork has
its own arguments, environment, signals and exit status. It shares its hash seed with the other forks, holds
modules that its command may not need, and skips the interpreter's shutdown. A test of any of those, or of a
variable that is read on import, needs a new interpreter.
"""

import gc
import multiprocessing
import os
import runpy
import subprocess
import sys

PRELOADED = [
    "aiohttp.web",
    "google.protobuf.json_format",
    "jinja2",
    "opentelemetry.sdk.metrics",
    "opentelemetry.sdk.trace",
    "prometheus_client",
    "rich.console",
    "spanwarden.cli.main",
    "spanwarden.config.load",
    "spanwarden.pipeline.offline",
    "uvloop",
]
_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(PRELOADED)


class Fork:
    """A running command, with the methods of Popen that tests use. Its output is appended to two files."""

    def __init__(self, arguments, stdout, stderr, cwd=None):
        self.args = ["spanwarden", *map(str, arguments)]
        setting = (self.args, dict(os.environ), cwd or os.getcwd(), stdout, stderr)
        self._process = _SERVER.Process(target=_run, args=setting, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()


def _run(argv, env, cwd, stdout, stderr):
    gc.freeze()  # A collection would otherwise copy every page that the fork shares.
    for stream, path in ((sys.stdout, stdout), (sys.stderr, stderr)):
        with open(path, "ab") as file:
            os.dup2(file.fileno(), stream.fileno())
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.argv = argv
    runpy.run_module("spanwarden", run_name="__main__")
