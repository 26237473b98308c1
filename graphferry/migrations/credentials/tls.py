"""Reads the trust stores and key stores that a job names, as PEM or PKCS#12."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.serialization import pkcs12
from pydantic import AfterValidator, SecretStr

from graph_core.errors import GraphferryError

_JAVA_MAGIC = (b"\xfe\xed\xfe\xed", b"\xce\xce\xce\xce")
_IS_JAVA = (
    "{0} is a Java key store. Give a PEM file, or convert it: "
    "keytool -importkeystore -srckeystore {0} -destkeystore store.p12 -deststoretype PKCS12"
)


def _not_java(path: str) -> str:
    if path.lower().endswith((".jks", ".jceks")):
        raise ValueError(_IS_JAVA.format(path))
    return path


StorePath = Annotated[str, AfterValidator(_not_java)]


class KeyStore(NamedTuple):
    """A file of certificates, perhaps with a private key, and its password."""

    path: str
    password: SecretStr | None

    def certificates(self) -> str:
        """Gives the certificates as PEM. That of the store's own key comes first."""
        with self._opened() as (data, password):
            if b"-----BEGIN" in data:
                found: list[Any] = x509.load_pem_x509_certificates(data)
            else:
                _, own, others = pkcs12.load_key_and_certificates(data, password)
                found = [own, *others] if own else others
            if not found:
                raise ValueError
        return "".join(one.public_bytes(forms.Encoding.PEM).decode() for one in found)

    def key(self, new_password: bytes) -> str:
        """Gives the private key as PEM, encrypted with `new_password`."""
        with self._opened() as (data, password):
            if b"-----BEGIN" in data:
                key = forms.load_pem_private_key(data, password if b"ENCRYPTED" in data else None)
            elif found := pkcs12.load_key_and_certificates(data, password)[0]:
                key = found
            else:
                raise ValueError
        cipher = forms.BestAvailableEncryption(new_password)
        return key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, cipher).decode()

    @contextmanager
    def _opened(self) -> Iterator[tuple[bytes, bytes | None]]:
        data = Path(self.path).expanduser().read_bytes()
        if data.startswith(_JAVA_MAGIC):
            raise GraphferryError(_IS_JAVA.format(self.path))
        try:
            yield data, self.password.get_secret_value().encode() if self.password else None
        except (ValueError, TypeError):
            raise GraphferryError(
                f"Cannot open {self.path}. Its password is wrong, or it is not PEM or PKCS#12, "
                "or it lacks a certificate or the key."
            ) from None


def passphrase() -> str:
    """Makes a random password, to encrypt a key on its way to a library."""
    return os.urandom(16).hex()


def tls_context(trusted: KeyStore, own: KeyStore) -> ssl.SSLContext:
    """Makes a client's TLS context. With no trust store, it trusts the system's authorities."""
    context = ssl.create_default_context(cadata=trusted.certificates() if trusted.path else None)
    if own.path:
        with TemporaryDirectory() as folder:  # Python takes a key only from a file.
            path, password = Path(folder, "own.pem"), passphrase()
            path.write_text(own.key(password.encode()) + own.certificates())
            context.load_cert_chain(path, password=password)
    return context
