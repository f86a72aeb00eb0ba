"""A private certificate authority, kept in a directory."""

import datetime
import pathlib
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509 import oid

from storm.common import files
from storm.pki import tls

LIFETIME = datetime.timedelta(days=20 * 365)
#: A box that has just booted may have its clock in the wrong time zone.
CLOCK_SKEW = datetime.timedelta(days=1)

_ISSUER = x509.Name.from_rfc4514_string('CN=StorM middle-box authority')


class Authority:
    """Issues identities: a certificate and its private key, as PEM."""

    def __init__(self, directory: pathlib.Path) -> None:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        own = directory / 'authority.pem'
        files.create(own, _new_authority())
        pem = own.read_bytes()
        key = serialization.load_pem_private_key(pem, password=None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ValueError(f'{own} does not hold an elliptic curve key')
        self._key = key
        self._certificate = x509.load_pem_x509_certificate(pem)
        #: What both sides trust, as PEM.
        self.certificate = self._certificate.public_bytes(
            serialization.Encoding.PEM
        ).decode()
        self._conductor = directory / 'conductor.pem'
        files.create(
            self._conductor,
            self._issue(
                tls.CONDUCTOR_NAME, oid.ExtendedKeyUsageOID.CLIENT_AUTH
            ),
        )

    def conductor_context(self) -> ssl.SSLContext:
        return tls.conductor_context(self.certificate, self._conductor)

    def issue_box(self, box_id: str) -> str:
        """Return an identity that can serve as this box, and call nobody."""
        usage = oid.ExtendedKeyUsageOID.SERVER_AUTH
        return self._issue(tls.box_name(box_id), usage).decode()

    def _issue(self, name: str, usage: x509.ObjectIdentifier) -> bytes:
        key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name(
            [x509.NameAttribute(oid.NameOID.COMMON_NAME, name)]
        )
        certificate = (
            _template(subject, key, self._certificate.not_valid_after_utc)
            .issuer_name(self._certificate.subject)
            .add_extension(x509.BasicConstraints(False, None), critical=True)
            .add_extension(x509.ExtendedKeyUsage([usage]), critical=True)
            .add_extension(
                x509.SubjectAlternativeName([x509.DNSName(name)]),
                critical=False,
            )
            .sign(self._key, hashes.SHA256())
        )
        return _identity(certificate, key)


def _new_authority() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    expiry = datetime.datetime.now(datetime.UTC) + LIFETIME
    certificate = (
        _template(_ISSUER, key, expiry)
        .issuer_name(_ISSUER)
        .add_extension(x509.BasicConstraints(True, 0), critical=True)
        .sign(key, hashes.SHA256())
    )
    return _identity(certificate, key)


def _template(
    subject: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    expiry: datetime.datetime,
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder(
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
        )
        .not_valid_before(datetime.datetime.now(datetime.UTC) - CLOCK_SKEW)
        .not_valid_after(expiry)
    )


def _identity(
    certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey
) -> bytes:
    pem = serialization.Encoding.PEM
    return certificate.public_bytes(pem) + key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
