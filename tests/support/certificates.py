"""Throwaway certificates for 127.0.0.1, made with the openssl program."""

import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

import grpc

from tests.support.tools import require


@dataclass
class Identity:
    cert: Path
    key: Path

    @property
    def files(self):
        return {"cert_file": str(self.cert), "key_file": str(self.key)}


def _make(folder, name, *arguments):
    identity = Identity(folder / f"{name}.crt", folder / f"{name}.key")
    command = [require("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += [
        "-nodes",
        "-days",
        "2",
        "-subj",
        f"/CN={name}",
        "-out",
        identity.cert,
        "-keyout",
        identity.key,
    ]
    subprocess.run([*command, *arguments], check=True, capture_output=True)
    return identity


class Authority:
    def __init__(self, folder, name="ca"):
        self._folder = folder
        self._own = _make(folder, name, "-addext", "keyUsage=keyCertSign")
        self.cert = self._own.cert

    def issue(self, name):
        extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
        return _make(self._folder, name, "-CA", self.cert, "-CAkey", self._own.key, *extensions)

    def client(self, via, identity=None):
        """The `tls` argument of Sidecar.send, for a sender that trusts this authority."""
        if via == "grpc":
            pair = (identity.key.read_bytes(), identity.cert.read_bytes()) if identity else ()
            return grpc.ssl_channel_credentials(self.cert.read_bytes(), *pair)
        context = ssl.create_default_context(cafile=self.cert)
        if identity:
            context.load_cert_chain(identity.cert, identity.key)
        return context
