"""The `receive` section."""

from typing import Annotated, Self

from pydantic import AfterValidator, SecretStr, model_validator

from spanwarden.config.errors import ConfigError, InvalidAt
from spanwarden.config.tls import ServerTls
from spanwarden.config.values import Duration, Location, Many, Section, Size, read_text, setting


def _check_origin(origin: str) -> str:
    if origin != "*" and "://" not in origin:
        raise ValueError(f"{origin!r} is not an origin; write it like https://app.example.com")
    return origin.lower().rstrip("/")


class Receive(Section):
    guards = ("token", "token_file", "tls")

    max_request_size: Size = setting(
        "64MiB", "The largest request, before and after inflating. The default is the one OTLP recommends."
    )
    max_in_flight: Size = setting(
        "64MiB", "While this many bytes are in progress, requests wait briefly and are then told to retry."
    )
    body_timeout: Duration = setting("10s", "How long a sender may take to send one request's body.", gt=0)
    token: SecretStr | None = setting(None, "Senders must send `Authorization: Bearer` with this token.")
    token_file: Location | None = setting(None, "A file of such tokens, one a line. Any of them is accepted.")
    allowed_origins: Many[Annotated[str, AfterValidator(_check_origin)]] = setting(
        [], "The origins of web pages that may send. `*` matches any text."
    )
    tls: ServerTls | None = setting(None, "With this section, both OTLP listeners speak only TLS.")

    @model_validator(mode="after")
    def _refuse_empty_token(self) -> Self:
        if self.token is not None and not self.token.get_secret_value().strip():
            raise InvalidAt("token", "this cannot be empty")
        return self

    def tokens(self) -> tuple[str, ...]:
        """The accepted tokens. With none, anyone who can reach the port may send."""
        tokens = read_text(self.token_file, "receive.token_file").split() if self.token_file else []
        if self.token_file and not tokens:
            raise ConfigError(f"receive.token_file: {self.token_file} is empty")
        if self.token:
            tokens.append(self.token.get_secret_value().strip())
        return tuple(tokens)
