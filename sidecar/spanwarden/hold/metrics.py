"""Shows a hold's state in the metrics."""

import time

from spanwarden.hold.store import Store
from spanwarden.metrics import Metrics


def follow(store: Store, metrics: Metrics) -> None:
    metrics.hold_spans.follow(lambda: [((), store.held.spans)])
    metrics.hold_bytes.follow(lambda: [((), store.held.size)])
    metrics.hold_exits.follow(lambda: [(("forwarded",), 0), (("quarantined",), 0), (("lost",), store.lost)])
    metrics.quarantine_spans.follow(lambda: [((), store.quarantined.spans)])
    metrics.quarantine_bytes.follow(lambda: [((), store.quarantined.size)])
    metrics.quarantine_age.follow(lambda: [((), time.time() - store.oldest if store.oldest else 0)])
    metrics.quarantine_exits.follow(
        lambda: [((how,), store.ended[how]) for how in ("released", "dropped", "expired")]
    )
