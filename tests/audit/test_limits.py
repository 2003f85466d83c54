import gc

from spanwarden.audit.assemble.assembler import Assembler
from spanwarden.audit.assemble.closed_traces import ClosedTrace, ClosedTraces
from spanwarden.audit.assemble.tree import depth_first
from spanwarden.audit.settings import Settings
from tests.audit.support import Rig, agent
from tests.support.builders import span, traces


def test_closed_traces_are_forgotten_oldest_first():
    memory, earlier = ClosedTraces(), ClosedTrace()
    forgotten = sum(memory.put(n.to_bytes(16), earlier) for n in range(60_000))
    assert (forgotten, memory.get((0).to_bytes(16)), memory.get((30_000).to_bytes(16))) == (
        25_000,
        None,
        earlier,
    )


def test_a_trace_that_lost_spans_to_overflow_is_incomplete():
    root = agent()
    rig = Rig(max_spans=1).send(root)
    rig.assembler.open_spans += 200_000
    (report,) = rig.send(span("GET", parent=root)).finish()
    assert (report.verdict, rig.assembler.tally.skipped["overflow"]) == ("INCOMPLETE", 1)


def test_labels_stay_right_when_their_cache_starts_afresh():
    names = [f"agent-{n}" for n in range(17_000)]
    spans = [agent(None, {"gen_ai.agent.name": name}, trace=n + 1) for n, name in enumerate(names)]
    assert [report.runs[0].agent for report in Rig().send(traces(*spans)).finish()] == names


def test_the_tree_walk_is_depth_first_and_cuts_a_cycle_where_it_is_told():
    assert depth_first([-1, 0, 0, 1]) == [(0, -1), (1, 0), (3, 1), (2, 0)]
    assert depth_first([1, 0, -1]) == [(2, -1), (0, -1), (1, 0)]
    assert depth_first([1, 0, -1], cut_at=[1]) == [(2, -1), (1, -1), (0, 1)]


def test_an_assembler_is_freed_without_the_garbage_collector():
    """`diff` turns the collector off, and the hold makes an assembler for each decision."""
    gc.collect()
    gc.disable()
    try:
        Assembler(Settings()).close_all()
        assert gc.collect() == 0
    finally:
        gc.enable()
