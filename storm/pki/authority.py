"""A private certificate authority, kept in a directory."""

import datetime
import pathlib
import ssl
import threading

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509 import oid

from storm.common import files
from storm.pki import tls

FILE = 'authority.pem'
AUTHORITY_LIFETIME = datetime.timedelta(days=20 * 365)
DEFAULT_LIFETIME = datetime.timedelta(days=30)
#: The clocks of two conductors, or of one and a box, may be this far apart.
CLOCK_SKEW = datetime.timedelta(days=1)

_ISSUER = x509.Name.from_rfc4514_string('CN=StorM middle-box authority')


class Authority:
    """Issues identities: a certificate and its private key, as PEM.

    The directory is written once. Each conductor keeps an identity of its
    own in memory, so that sharing the directory and copying it are alike.
    """

    def __init__(
        self,
        directory: pathlib.Path,
        lifetime: datetime.timedelta = DEFAULT_LIFETIME,
    ) -> None:
        own = directory / FILE
        if not own.exists():
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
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
        self.expiry = self._certificate.not_valid_after_utc
        self._lifetime = lifetime
        self._lock = threading.Lock()
        self._renew_conductor()

    def conductor_context(
        self, *, accept_expired: bool = False
    ) -> ssl.SSLContext:
        """Return a context for one call, with a certificate that is fresh."""
        with self._lock:
            if self.is_due(self._conductor_expiry):
                self._renew_conductor()
            return self._lenient if accept_expired else self._strict

    def issue_box(self, box_id: str) -> str:
        """Return an identity that can serve as this box, and call nobody."""
        usage = oid.ExtendedKeyUsageOID.SERVER_AUTH
        return self._issue(tls.box_name(box_id), usage)

    def is_due(self, expiry: datetime.datetime) -> bool:
        """Tell whether to replace a certificate that ends at this time.

        That is so in the last third of the lifetime, and for one that was
        issued to last longer than certificates now do.
        """
        left = expiry - _now()
        return not self._lifetime / 3 < left <= self._lifetime + CLOCK_SKEW

    def _renew_conductor(self) -> None:
        usage = oid.ExtendedKeyUsageOID.CLIENT_AUTH
        identity = self._issue(tls.CONDUCTOR_NAME, usage)
        issued = x509.load_pem_x509_certificate(identity.encode())
        self._strict = tls.conductor_context(self.certificate, identity)
        self._lenient = tls.conductor_context(
            self.certificate, identity, accept_expired=True
        )
        self._conductor_expiry = issued.not_valid_after_utc

    def _issue(self, name: str, usage: x509.ObjectIdentifier) -> str:
        key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name(
            [x509.NameAttribute(oid.NameOID.COMMON_NAME, name)]
        )
        certificate = (
            _template(subject, key, _now() + self._lifetime)
            .issuer_name(self._certificate.subject)
            .add_extension(x509.BasicConstraints(False, None), critical=True)
            .add_extension(x509.ExtendedKeyUsage([usage]), critical=True)
            .add_extension(
                x509.SubjectAlternativeName([x509.DNSName(name)]),
                critical=False,
            )
            .sign(self._key, hashes.SHA256())
        )
        return _identity(certificate, key).decode()


def _now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)


def _new_authority() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _template(_ISSUER, key, _now() + AUTHORITY_LIFETIME)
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
        .not_valid_before(_now() - CLOCK_SKEW)
        .not_valid_after(expiry)
    )


def _identity(
    certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey
) -> bytes:
    pem = serialization.Encoding.PEM
    return certificate.public_bytes(pem) + key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
