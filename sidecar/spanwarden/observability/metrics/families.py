"""Metrics as plain numbers in dicts, which cost a request next to nothing."""

from collections.abc import Callable, Iterable
from typing import Final, final

Labels = tuple[str, ...]

OVERFLOW: Final = "_other"
MAX_LABEL_LENGTH: Final = 128
# A service has about 60 series. This many keep a scrape near 15,000 series and 2 MB.
MAX_LABEL_VALUES: Final = 250


class Family:
    """One metric, with a value for each combination of its labels."""

    def __init__(self, name: str, kind: str, description: str, labels: Labels) -> None:
        self.name = name
        self.kind = kind
        self.description = description
        self.labels = labels
        self.values: dict[Labels, float] = {}
        self._read: Callable[[], Iterable[tuple[Labels, float]]] = tuple

    def add(self, labels: Labels = (), amount: float = 1) -> None:
        """Adds to a series. An amount of 0 creates it, so that `increase()` sees its first event."""
        self.values[labels] = self.values.get(labels, 0) + amount

    def set(self, value: float, labels: Labels = ()) -> None:
        self.values[labels] = value

    def set_callback(self, read: Callable[[], Iterable[tuple[Labels, float]]]) -> None:
        """Adds values that another part keeps. `read` is called at each scrape; equal labels are summed."""
        self._read = read

    def series(self, labels: Labels) -> tuple[str, dict[str, str]]:
        """The name and the labels under which a value is exposed."""
        return self.name, dict(zip(self.labels, labels, strict=True))

    def snapshot(self) -> dict[Labels, float]:
        values = dict(self.values)
        for labels, value in self._read():
            values[labels] = values.get(labels, 0) + value
        return values


class Histogram(Family):
    """A histogram, whose values have one more label: a bucket's upper bound, `sum` or `count`."""

    def __init__(self, name: str, description: str, labels: Labels, bounds: tuple[float, ...]) -> None:
        super().__init__(name, "histogram", description, labels)
        self.bounds = bounds
        self._bounds = {str(bound): bound for bound in bounds} | {"+Inf": float("inf")}

    def start(self, labels: Labels) -> None:
        for part in (*self._bounds, "sum", "count"):
            self.add((*labels, part), 0)

    def observe(self, labels: Labels, value: float) -> None:
        for name, bound in self._bounds.items():
            self.add((*labels, name), value <= bound)
        self.add((*labels, "sum"), value)
        self.add((*labels, "count"))

    def series(self, labels: Labels) -> tuple[str, dict[str, str]]:
        name, named = super().series(labels[:-1])
        if labels[-1] in self._bounds:
            return f"{name}_bucket", named | {"le": labels[-1]}
        return f"{name}_{labels[-1]}", named


@final
class LabelValues:
    """Caps the number and length of the values that a label takes from telemetry."""

    def __init__(self) -> None:
        self._known: dict[str, set[str]] = {}
        self._count = 0

    def of(self, text: str, within: str = "") -> str:
        """The label value for a text, or OVERFLOW. With `within`, another label's value, pairs are capped."""
        if len(text) > MAX_LABEL_LENGTH:
            text = text[:MAX_LABEL_LENGTH]
        known = self._known.get(within)
        if known is None or text not in known:
            if self._count >= MAX_LABEL_VALUES:
                return OVERFLOW
            self._count += 1
            self._known.setdefault(within, set()).add(text)
        return text
