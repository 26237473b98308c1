"""Reads the certificates of a private CA."""

import base64
import re
import ssl
from pathlib import Path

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
