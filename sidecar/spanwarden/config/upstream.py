"""The `upstream` section."""

import re
from typing import Annotated, Any, Self
from urllib.parse import SplitResult, unquote, urlsplit

from pydantic import AfterValidator, BeforeValidator, SecretStr, model_validator

from spanwarden.config.errors import ConfigError, InvalidAt
from spanwarden.config.tls import ClientTls
from spanwarden.config.values import Duration, Location, Section, Size, one_of, read_text, setting

GRPC = "grpc"
HTTP = "http"
_HTTP_PORT = 4318


def _check_endpoint(endpoint: str) -> str:
    url = urlsplit(endpoint.strip())
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError("expected a URL such as http://collector:4317, or https:// for TLS")
    if "@" in url.netloc or url.query or url.fragment:
        raise ValueError("the URL cannot hold credentials or a query; put credentials in upstream.headers")
    if not re.fullmatch(r"(\[[^]]+\]|[\w.-]+)(:\d{1,5})?", url.netloc) or url.port == 0:
        raise ValueError("the URL's host or port is not valid")
    return url.geturl()


def _parse_headers(given: Any) -> Any:
    """Text is in the form of OTEL_EXPORTER_OTLP_HEADERS: `name=value,name=value`, percent-encoded."""
    if isinstance(given, dict) and None in given.values():
        raise ValueError("a header has no value; put a space after its colon")
    if not isinstance(given, str):
        return given
    pairs = [pair.partition("=") for pair in given.split(",") if pair.strip()]
    return {name.strip(): unquote(value) for name, _, value in pairs}


def _check_headers(headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
    for number, (name, value) in enumerate(headers.items(), 1):
        # Neither part is quoted: where the separator is missing, the name is the secret.
        if not re.fullmatch(r"[A-Za-z0-9_.-]+", name) or not re.fullmatch(
            r"[ -~]+", value.get_secret_value().strip()
        ):
            raise ValueError(f"header {number} needs a plain name and a value in printable ASCII")
    return headers


class Upstream(Section):
    endpoint: Annotated[str, AfterValidator(_check_endpoint)] | None = setting(
        None, "The Collector's URL; `https` turns TLS on. Over HTTP, `/v1/traces` and so on are appended."
    )
    protocol: Annotated[str, one_of("protocol", (GRPC, HTTP, "http/protobuf"))] | None = setting(
        None, "By default it is HTTP if the URL has port 4318 or a path, and gRPC otherwise."
    )
    compression: Annotated[str, one_of("compression", ("none", "gzip"))] = setting(
        "none", "How requests are compressed."
    )
    max_request_size: Size = setting(
        "4MiB", "Larger requests are split. The default is the limit of the Collector's gRPC receiver."
    )
    timeout: Duration = setting("30s", "The longest wait for an answer. A waiting sender shortens it.", gt=0)
    headers: Annotated[
        dict[str, SecretStr], BeforeValidator(_parse_headers), AfterValidator(_check_headers)
    ] = setting({}, "Headers for every request. In a variable, write `name=value,name=value`.")
    headers_file: Location | None = setting(None, "A file of more headers, one `name: value` a line.")
    tls: ClientTls | None = setting(None, "Certificates for an `https` endpoint.")

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.url and self.tls and self.url.scheme != "https":
            raise InvalidAt("tls", "these certificates would not be used, as the endpoint is not https")
        if self.url and self.protocol == GRPC and self.url.path.strip("/"):
            raise InvalidAt("endpoint", "a gRPC endpoint has no path")
        return self

    @property
    def url(self) -> SplitResult | None:
        return urlsplit(self.endpoint) if self.endpoint else None

    @property
    def port(self) -> int:
        url = self.url
        return 0 if url is None else url.port or (443 if url.scheme == "https" else 80)

    @property
    def speaks_http(self) -> bool:
        if self.protocol or self.url is None:
            return self.protocol != GRPC
        return self.port == _HTTP_PORT or bool(self.url.path.strip("/"))

    @property
    def name(self) -> str:
        return f"{self.endpoint} ({'HTTP' if self.speaks_http else 'gRPC'})"

    def all_headers(self) -> dict[str, str]:
        headers = self.headers | self._headers_in_file()
        return {name.lower(): value.get_secret_value().strip() for name, value in headers.items()}

    def _headers_in_file(self) -> dict[str, SecretStr]:
        if self.headers_file is None:
            return {}
        headers = {}
        for line in read_text(self.headers_file, "upstream.headers_file").splitlines():
            if line.strip() and not line.lstrip().startswith("#"):
                name, *value = re.split("[:=]", line, maxsplit=1)
                headers[name.strip()] = SecretStr("".join(value))
        try:
            return _check_headers(headers)
        except ValueError as error:
            raise ConfigError(f"upstream.headers_file: {self.headers_file}: {error}") from None
