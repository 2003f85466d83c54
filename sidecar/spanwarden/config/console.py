"""The `console` section."""

import re
from typing import Annotated
from urllib.parse import quote

from pydantic import AfterValidator, SecretStr

from spanwarden.config.errors import unknown
from spanwarden.config.values import Many, Section, setting

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_PLACEHOLDERS = ("trace_id", "span_id", "conversation_id", "service", "start", "end", "start_ms", "end_ms")


def _check_host(host: str) -> str:
    if not re.fullmatch(r"[\w.*-]+", host):
        raise ValueError(f"{host!r} is not a host name; write it like spanwarden.example.com, with no port")
    return host.lower()


def _check_token(token: SecretStr) -> SecretStr:
    if not token.get_secret_value().strip():
        raise ValueError("this cannot be empty")
    return token


def _check_link(link: str) -> str:
    if not re.match(r"https?://[^/?#{}]+[/?#]", link):
        raise ValueError(f"{link!r} is not a link; write it like http://localhost:16686/trace/{{trace_id}}")
    for name in _PLACEHOLDER.findall(link):
        if name not in _PLACEHOLDERS:
            raise ValueError(unknown("placeholder", name, _PLACEHOLDERS))
    return link


class Console(Section):
    guards = ("token",)

    hosts: Many[Annotated[str, AfterValidator(_check_host)]] = setting(
        [],
        "The names by which the console may be reached, besides `localhost` and IP addresses. `*` matches "
        "any text. With any name here, reading needs a token.",
    )
    token: Annotated[SecretStr, AfterValidator(_check_token)] | None = setting(
        None, "A token that can read but not change. If it is set, reading needs a token on loopback too."
    )
    trace_url: Annotated[str, AfterValidator(_check_link)] | None = setting(
        None,
        "A link to a trace in your backend. It may hold `{trace_id}`, `{span_id}`, `{conversation_id}`, "
        "`{service}`, `{start}` and `{end}` (Unix seconds), and `{start_ms}` and `{end_ms}`.",
    )

    def link(self, **values: object) -> str | None:
        """`trace_url`, filled in."""
        if self.trace_url is None:
            return None
        return _PLACEHOLDER.sub(lambda match: quote(str(values[match[1]]), safe=""), self.trace_url)
