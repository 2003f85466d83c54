"""Metrics as plain numbers in dicts, which cost a request next to nothing."""

from collections.abc import Callable, Iterable

Labels = tuple[str, ...]

OVERFLOW = "_other"
MAX_LABEL_LENGTH = 128
# A service has about 60 series. This many keep a scrape near 15,000 series and 2 MB.
MAX_LABEL_VALUES = 250


class Family:
    def __init__(self, name: str, kind: str, description: str, labels: Labels) -> None:
        self.name = name
        self.kind = kind
        self.description = description
        self.labels = labels
        self.values: dict[Labels, float] = {}
        self._read: Callable[[], Iterable[tuple[Labels, float]]] = tuple

    def add(self, labels: Labels = (), amount: float = 1) -> None:
        """An amount of 0 creates the series, so that `increase()` sees its first event."""
        self.values[labels] = self.values.get(labels, 0) + amount

    def set(self, value: float, labels: Labels = ()) -> None:
        self.values[labels] = value

    def follow(self, read: Callable[[], Iterable[tuple[Labels, float]]]) -> None:
        """Adds values that another part keeps. `read` is called at each scrape; equal labels are summed."""
        self._read = read

    def snapshot(self) -> dict[Labels, float]:
        values = dict(self.values)
        for labels, value in self._read():
            values[labels] = values.get(labels, 0) + value
        return values


class LabelValues:
    """Caps the number and length of the values that a label takes from telemetry."""

    def __init__(self) -> None:
        self._known: set[Labels] = set()

    def of(self, text: str, within: str = "") -> str:
        """`within` is the value of a label that this one subdivides; the cap is then on their pairs."""
        text = text[:MAX_LABEL_LENGTH]
        if (within, text) not in self._known:
            if len(self._known) >= MAX_LABEL_VALUES:
                return OVERFLOW
            self._known.add((within, text))
        return text
