"""Certificates for TLS on loopback: a self-signed one for both ends, or a private CA's."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12

STORE_PASSWORD = "changeit"


def mutual_tls(address="127.0.0.1"):
    """Writes store.pem and store.p12, and gives a server's context that demands them."""
    key, now, day = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC), timedelta(1)
    name = x509.Name.from_rfc4514_string("CN=ferry")
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = draft.add_extension(names, False).sign(key, hashes.SHA256())
    pem, locked = serialization.Encoding.PEM, serialization.BestAvailableEncryption(b"changeit")
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, locked)
    Path("store.pem").write_bytes(private + signed.public_bytes(pem))
    Path("store.p12").write_bytes(
        pkcs12.serialize_key_and_certificates(b"", key, signed, [], locked)
    )
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="store.pem")
    context.load_cert_chain("store.pem", password=STORE_PASSWORD)
    context.verify_mode = ssl.CERT_REQUIRED
    return context


def private_ca(name="ca", *, address="127.0.0.1", days=1):
    """Writes NAME.pem, and NAME-server.pem with a key and a certificate that the CA has signed."""
    now, pem = datetime.now(UTC), serialization.Encoding.PEM
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer, subject = (x509.Name.from_rfc4514_string(f"CN={n}") for n in (name, "server"))

    def signed(holder, its_key, until, *extensions):
        draft = x509.CertificateBuilder(
            issuer, holder, its_key.public_key(), 1, now - timedelta(9), now + timedelta(until)
        )
        for extension in extensions:
            draft = draft.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return draft.sign(ca_key, hashes.SHA256()).public_bytes(pem)

    known_as = x509.SubjectKeyIdentifier.from_public_key(ca_key.public_key())
    signs = x509.KeyUsage(*[False] * 5, True, True, False, False)
    ca = signed(issuer, ca_key, 9, x509.BasicConstraints(True, None), known_as, signs)
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
    signer = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(known_as)
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    files = Path(f"{name}.pem").resolve(), Path(f"{name}-server.pem").resolve()
    files[0].write_bytes(ca)
    files[1].write_bytes(private + signed(subject, key, days, names, signer))
    return files
