"""Records what a release leaves on disk, as archives that the tests beside it open with today's code.

    python -m tests.upgrade.record NAME FOLDER

FOLDER holds the release's `spanwarden` package. Each archive has a data directory, a vault and its test key.
A release's archives are recorded once and never changed.
"""

import shutil
import sys
import tarfile
from pathlib import Path

from tests.support.builders import counter, log, logs, metrics, point, span, traces
from tests.support.sidecar import Sidecar
from tests.support.sink import UNAVAILABLE, Sink
from tests.support.tools import spanwarden

RECORDED_IN = Path("/tmp/spanwarden-release")
VAULTS = {"encrypted": {"path": "store", "key_file": "key"}, "plain": {"path": "store", "encryption": "none"}}
# The traces, each named for where its spans are when the release is killed. HELD's content is still staged.
SPOOLED, ERASED, QUARANTINED, HELD = range(1, 5)
AUDIT = {"repair": True, "on_violation": "quarantine"}


def prompt(trace):
    return f'[{{"role":"user","parts":[{{"type":"text","content":"Where is order {trace}?"}}]}}]'


def agent_run(trace):
    """An agent, a model call and a tool call. The agent of QUARANTINED has no name, which is a violation."""
    named = {} if trace == QUARANTINED else {"gen_ai.agent.name": "router"}
    shared = {"gen_ai.conversation.id": f"c{trace}", "user.id": f"user{trace}", **named}
    model = {"gen_ai.request.model": "small", "gen_ai.input.messages": prompt(trace)}
    tool = {"gen_ai.tool.name": "lookup", "gen_ai.tool.call.id": "a"}
    root = span("invoke_agent", {"gen_ai.operation.name": "invoke_agent", **shared}, trace=trace, id=1)
    return traces(
        root,
        span("chat small", {"gen_ai.operation.name": "chat", **shared, **model}, parent=root, id=2),
        span(
            "execute_tool lookup",
            {"gen_ai.operation.name": "execute_tool", **shared, **tool},
            parent=root,
            id=3,
        ),
        service="shop",
    )


def record(vault, release, sink):
    def run(*arguments):
        result = spanwarden(*arguments, env=env, cwd=RECORDED_IN)
        assert result.returncode == 0, result.stderr

    env, store = {"PYTHONPATH": str(release)}, RECORDED_IN / "store"
    config = {"upstream": sink.upstream("grpc"), "vault": vault, "audit": AUDIT}
    sidecar = Sidecar(RECORDED_IN, config, env=env)
    here = ("--config", sidecar.config_file)
    if "key_file" in vault:
        run("content", "keygen", "key")
    try:
        sidecar.start()
        run("monitor", "create", "tools", "--metric", "tool_success", "--sample-percent", "100", *here)
        requests = [*map(agent_run, (SPOOLED, ERASED, QUARANTINED)), logs(log("started"))]
        for request in (*requests, metrics(counter("calls", point()))):
            assert sidecar.send(request).ok
        sidecar.wait_for_metric("spanwarden_hold_exits_total", 9)
        run("monitor", "run", "tools", *here)
        run("monitor", "pause", "tools", *here)
        run("content", "erase", "--trace", f"{ERASED:032x}", *here)
        sidecar.wait_for_metric("spanwarden_history_traces_total", 3, outcome="kept")
        sidecar.reload(config | {"audit": AUDIT | {"settle": "1h"}})
        away = store.rename(RECORDED_IN / "away")
        store.touch()  # A file in the folder's place is an outage of the store.
        assert sidecar.send(agent_run(HELD)).ok
    finally:
        sidecar.kill()
    store.unlink()
    away.rename(store)


def anonymous(member):
    """Leaves out the files that name this machine, its user or its ports."""
    if Path(member.name).name in ("admin-token", "console-address", "vault-access.log"):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(name, release):
    sink = Sink()
    sink.answer = UNAVAILABLE
    for kind, vault in VAULTS.items():
        RECORDED_IN.mkdir()
        try:
            record(vault, Path(release).absolute(), sink)
            with tarfile.open(Path(__file__).with_name(f"{name}-{kind}.tar.gz"), "w:gz") as archive:
                for part in ("data", "store", "key") if "key_file" in vault else ("data", "store"):
                    archive.add(RECORDED_IN / part, part, filter=anonymous)
        finally:
            shutil.rmtree(RECORDED_IN)
    sink.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
