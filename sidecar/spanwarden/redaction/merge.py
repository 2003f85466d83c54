"""Merges metric points that redaction has made identical, so that their totals stay right."""

from collections import Counter
from collections.abc import Callable
from typing import Any, Final

from spanwarden.otlp.messages import REQUESTS
from spanwarden.otlp.signals import METRICS


def merge_points(data: bytes, names: set[str]) -> bytes:
    """Looks only at the metrics with these names."""
    request = REQUESTS[METRICS].FromString(data)
    for by_resource in request.resource_metrics:
        for by_scope in by_resource.scope_metrics:
            for metric in by_scope.metrics:
                kind = metric.WhichOneof("data")
                if kind and metric.name in names:
                    _merge_metric(getattr(metric, kind).data_points, _MERGERS[kind])
    merged: bytes = request.SerializeToString()
    return merged


def _merge_metric(points: Any, merge: Callable[[Any, Any], None]) -> None:
    series: dict[tuple[object, ...], Any] = {}
    for point in points:
        attributes = sorted([attribute.SerializeToString() for attribute in point.attributes])
        shape = (*getattr(point, "explicit_bounds", ()), len(getattr(point, "bucket_counts", ())))
        first = series.setdefault((point.time_unix_nano, point.flags, shape, *attributes), point)
        if first is not point:
            first.start_time_unix_nano = min(first.start_time_unix_nano, point.start_time_unix_nano)
            if hasattr(point, "exemplars"):
                first.exemplars.extend(point.exemplars)
            merge(first, point)
    if len(series) < len(points):
        kept = [type(point).FromString(point.SerializeToString()) for point in series.values()]
        del points[:]
        points.extend(kept)


def _add_numbers(first: Any, other: Any) -> None:
    total = first.as_int + other.as_int
    if first.HasField("as_double") or other.HasField("as_double") or abs(total) >> 63:
        first.as_double = total + first.as_double + other.as_double
    else:
        first.as_int = total


def _take_last(first: Any, other: Any) -> None:
    """A gauge's values cannot be added. An SDK that drops an attribute keeps the last one too."""
    field = other.WhichOneof("value")
    if field:
        setattr(first, field, getattr(other, field))


def _add_counts(first: int, other: int) -> int:
    return min(first + other, (1 << 64) - 1)


def _add_summaries(first: Any, other: Any) -> None:
    first.count = _add_counts(first.count, other.count)
    first.sum += other.sum
    del first.quantile_values[:]


def _add_totals(first: Any, other: Any) -> None:
    for field, combine in (("sum", sum), ("min", min), ("max", max)):
        known = [getattr(point, field) for point in (first, other) if point.HasField(field)]
        if known:
            setattr(first, field, combine(known))
    first.count = _add_counts(first.count, other.count)


def _add_histograms(first: Any, other: Any) -> None:
    _add_totals(first, other)
    for at, count in enumerate(other.bucket_counts):
        first.bucket_counts[at] = _add_counts(first.bucket_counts[at], count)


# The SDKs' default number of buckets. A wider range is brought down to a coarser scale.
_MAX_BUCKETS: Final = 160


def _add_exponential_histograms(first: Any, other: Any) -> None:
    _add_totals(first, other)
    first.zero_count = _add_counts(first.zero_count, other.zero_count)
    first.zero_threshold = max(first.zero_threshold, other.zero_threshold)
    scale = min(first.scale, other.scale)
    while True:
        sides = [_buckets(first, other, side, scale) for side in ("positive", "negative")]
        if all(not side or max(side) - min(side) < _MAX_BUCKETS for side in sides):
            break
        scale -= 1
    first.scale = max(scale, -(1 << 31))
    for buckets, side in zip((first.positive, first.negative), sides, strict=True):
        if side:
            buckets.offset = min(side)
            buckets.bucket_counts[:] = [_add_counts(side[at], 0) for at in range(min(side), max(side) + 1)]


def _buckets(first: Any, other: Any, side: str, scale: int) -> Counter[int]:
    counts: Counter[int] = Counter()
    for point in (first, other):
        buckets = getattr(point, side)
        for at, count in enumerate(buckets.bucket_counts, buckets.offset):
            counts[min(at, (1 << 31) - 1) >> point.scale - scale] += count
    return counts


_MERGERS: Final[dict[str, Callable[[Any, Any], None]]] = {
    "sum": _add_numbers,
    "gauge": _take_last,
    "summary": _add_summaries,
    "histogram": _add_histograms,
    "exponential_histogram": _add_exponential_histograms,
}
