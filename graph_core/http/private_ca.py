"""Makes HTTPS connections that trust only the certificates of a private CA."""

import ssl
from typing import Any

from requests.adapters import HTTPAdapter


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
