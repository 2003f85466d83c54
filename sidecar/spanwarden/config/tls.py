"""The `tls` sections of `receive` and `upstream`."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import model_validator

from spanwarden.config.errors import ConfigError
from spanwarden.config.values import Location, Section, read_text, setting


@dataclass(frozen=True)
class Certificates:
    """What the files held when they were read: as PEM for gRPC, and as a context for HTTP."""

    authority: bytes | None
    chain: bytes | None
    key: bytes | None = field(repr=False)
    context: ssl.SSLContext = field(compare=False)


class ServerTls(Section):
    guards = ("client_ca_file",)

    cert_file: Location = setting(..., "The certificate chain, in PEM.")
    key_file: Location = setting(..., "Its private key, in PEM, with no passphrase.")
    client_ca_file: Location | None = setting(None, "Senders must show a certificate that this CA signed.")

    def load(self) -> Certificates:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if self.client_ca_file:
            context.verify_mode = ssl.CERT_REQUIRED
        return _load("receive.tls", context, self.client_ca_file, self.cert_file, self.key_file)


class ClientTls(Section):
    ca_file: Location | None = setting(None, "The CA to trust instead of the system's, in PEM.")
    cert_file: Location | None = setting(None, "A client certificate for mutual TLS, in PEM.")
    key_file: Location | None = setting(None, "Its private key, in PEM, with no passphrase.")

    @model_validator(mode="after")
    def _need_both(self) -> Self:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("give both cert_file and key_file, or neither")
        return self

    def load(self) -> Certificates:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if self.ca_file else ssl.create_default_context()
        # Left to itself, gRPC would trust its own bundle and miss a CA that was added to the system's.
        system = ssl.get_default_verify_paths().cafile
        authority = self.ca_file or (Path(system) if system else None)
        return _load("upstream.tls", context, authority, self.cert_file, self.key_file)


def _load(
    section: str, context: ssl.SSLContext, authority: Path | None, chain: Path | None, key: Path | None
) -> Certificates:
    pems = [read_text(path, section).encode() if path else None for path in (authority, chain, key)]
    try:
        if authority:
            context.load_verify_locations(authority)
    except OSError:
        raise ConfigError(f"{section}: {authority} holds no PEM certificate") from None
    try:
        if chain:
            # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(chain, key, password="")
    except OSError:
        raise ConfigError(
            f"{section}: {chain} and {key} are not a PEM certificate and its unencrypted private key"
        ) from None
    return Certificates(pems[0], pems[1], pems[2], context)
