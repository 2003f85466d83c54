"""The ways in which a request can be at fault. No message quotes telemetry, as it may be content."""


class MalformedError(ValueError):
    """The sender's bytes are not OTLP."""


class LimitError(MalformedError):
    """The request is past a stated limit."""

    def __init__(self, limit: str, message: str) -> None:
        super().__init__(message)
        self.limit = limit
