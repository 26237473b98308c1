"""Reads the certificates of a private CA, and makes HTTPS connections that trust only those."""

import base64
import re
import ssl
from pathlib import Path
from typing import Any

from requests.adapters import HTTPAdapter

from graph_core.config import files
from graph_core.errors import ConfigError

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----")
_DER_SEQUENCE = b"\x30\x82"


def read_certificates(given: str | Path) -> str:
    """Returns, as PEM, the certificates in a PEM or DER file, or in PEM text.

    Anything else in it, such as a private key, is left behind.
    """
    is_text = "-----BEGIN" in str(given)
    name = "ca_file" if is_text else f"ca_file {given}"
    try:
        content = str(given).encode() if is_text else _bytes_of(Path(given).expanduser(), name)
        if content.startswith(_DER_SEQUENCE):
            found = [content]
        else:
            found = list(map(base64.b64decode, _CERTIFICATE.findall(files.decode(content, name))))
        pem = "".join(map(ssl.DER_cert_to_PEM_cert, found))
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ValueError, ssl.SSLError, files.FileError):
        raise ConfigError(
            f"{name} holds no valid certificate. Give that of the server's CA, as PEM or DER."
        ) from None
    return pem


def _bytes_of(path: Path, name: str) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(files.MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read {name}: {error.strerror}.") from None


class PrivateCaAdapter(HTTPAdapter):
    """Verifies servers against certificates in memory. requests itself takes only a file."""

    def __init__(self, pem: str, **options: Any) -> None:
        self._context = ssl.create_default_context(cadata=pem)
        self._context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # It need not be a root.
        super().__init__(**options)

    def build_connection_pool_key_attributes(self, request: Any, *_: Any, **__: Any) -> Any:
        host, _pool = super().build_connection_pool_key_attributes(request, True)
        return host, {"ssl_context": self._context}

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """Does nothing, where requests would add the public CAs."""
