"""Deletes by age, from the store alone. Any number of replicas may do so at once."""

from collections.abc import Iterator

from spanwarden.vault.index import Index, Link
from spanwarden.vault.names import ERASED, IDS, INDEX, TRACES, is_partial, owner, trace_of
from spanwarden.vault.store import Store

# A tombstone has to outlast every sender's retries, however short the retention.
_MIN_TOMBSTONE_AGE = 7 * 86400
# A pack is written after its links. One that is still absent after this long is not on its way.
_LONGEST_WRITE = 3600


def expire(store: Store, retention: float, now: float) -> int:
    """Deletes old content, links and tombstones. Returns how many objects with content it deleted.

    A pack is as old as its newest link, since an erasure writes the pack again. Those links go only once
    a sweep has found the pack gone, so that a pack which the store failed to delete can still be erased.
    """
    cutoff, index = now - retention, Index(store)
    old_links = [link for link in index.links() if link.written < cutoff]
    old_files = [name for shard in shards(store, IDS) for name in _older(shard, cutoff)]
    # Content that stays must remain within reach of an erasure by conversation or user. So these two
    # start with all that old links lead to, and lose whatever turns out to be in use.
    empty_traces = {link.target for link in old_links if not link.to_pack}.union(map(trace_of, old_files))
    old_packs = {link.target for link in old_links if link.to_pack}
    for link in index.links() if old_links or old_files else ():
        if link.to_pack and link.written >= cutoff:
            old_packs.discard(link.target)
            empty_traces.discard(link.key)
    deleted, absent_packs = 0, set(old_packs)
    for shard in shards(store, TRACES):
        old = [name for name, written in shard.items() if written < cutoff or owner(name) in old_packs]
        store.remove(old)
        deleted += len(old)
        absent_packs.difference_update(map(owner, shard))
        empty_traces.difference_update(map(owner, shard.keys() - old))

    def leads_nowhere(link: Link) -> bool:
        if link.to_pack:
            return link.target in absent_packs and link.written < min(cutoff, now - _LONGEST_WRITE)
        return link.target in empty_traces and link.written < cutoff

    empty_traces -= {link.key for link in old_links if link.to_pack and not leads_nowhere(link)}
    if any(map(leads_nowhere, old_links)):
        index.drop(leads_nowhere)
    store.remove(name for name in old_files if trace_of(name) in empty_traces)
    store.remove(filter(is_partial, _older(store.find(INDEX), now - _LONGEST_WRITE)))
    store.remove(_older(store.find(ERASED), min(cutoff, now - _MIN_TOMBSTONE_AGE)))
    return deleted


def shards(store: Store, area: str) -> Iterator[dict[str, float]]:
    """The area's objects, one shard at a time."""
    for shard in store.folders(area):
        yield store.find(shard)


def _older(objects: dict[str, float], cutoff: float) -> list[str]:
    return [name for name, written in objects.items() if written < cutoff]
