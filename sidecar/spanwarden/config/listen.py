"""The `listen` section."""

import re
from typing import Annotated, NamedTuple

from pydantic import PlainValidator, WithJsonSchema

from spanwarden.config.values import Section, setting

_EVERY_HOST = ("0.0.0.0", "::")


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def is_reached_by(self, host: str, port: int) -> bool:
        """Whether that is plainly this address. Names are not looked up."""
        mine, other = ("127.0.0.1" if name == "localhost" else name for name in (self.host, host))
        local = other in ("127.0.0.1", *_EVERY_HOST)
        return port == self.port and (other == mine or (local and mine in _EVERY_HOST))


def parse_address(value: object) -> Address | None:
    if isinstance(value, Address):
        return value
    if value is False or value in ("off", "false"):
        return None
    match = re.fullmatch(r"(?:(?:\[([0-9a-fA-F:.]+)\]|([\w.-]*)):)?(\d{1,5})", str(value))
    if not match or int(match[3]) > 65535:
        raise ValueError(f"{str(value)!r} is not an address; write HOST:PORT, such as 127.0.0.1:4317, or off")
    ipv6, host, port = match.groups()
    return Address(ipv6 or ("127.0.0.1" if host is None else host or "0.0.0.0"), int(port))


Listener = Annotated[
    Address | None,
    PlainValidator(parse_address),
    WithJsonSchema({"type": ["string", "integer", "boolean"], "format": "address"}),
]


class Listen(Section):
    grpc: Listener = setting("127.0.0.1:4317", "OTLP over gRPC.")
    http: Listener = setting("127.0.0.1:4318", "OTLP over HTTP.")
    metrics: Listener = setting("127.0.0.1:9464", "`/metrics`, `/healthz` and `/readyz`.")
    console: Listener = setting("127.0.0.1:9465", "The console.")
