"""iSCSI URLs, in the form that libiscsi and QEMU use."""

import dataclasses
import ipaddress
import re
import socket
from typing import Self

from storm.model import errors

DEFAULT_PORT = 3260
FORM = 'iscsi://[USER[%SECRET]@]HOST[:PORT]/IQN/LUN'

_MAX_LENGTH = 1024
_MAX_LUN = 16383
_MAX_TAG = 65535
_URL = re.compile(
    r"""iscsi://
    (?: (?P<user>[^%\s]+) (?: % (?P<secret>.+) )? @ )?
    (?: \[ (?P<ipv6>[0-9a-f:.]+ (?: % [\w.-]+ )? ) \]
      | (?P<host>\w[\w.-]*) )
    (?: : (?P<port>\d+) )?
    (?: , (?P<tag>\d+) )?
    / (?P<iqn>[a-z0-9._:-]{1,223})
    / (?P<lun>\d+)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def _invalid(cause: str) -> errors.Invalid:
    # The URL is not quoted, since it may hold a secret.
    return errors.Invalid(f'{cause}; the form is {FORM}')


def _host(name: str | None, ipv6: str) -> str:
    if name is None:
        try:
            # Not in lower case: a zone is the name of an interface.
            return str(ipaddress.IPv6Address(ipv6))
        except ValueError:
            raise _invalid('the brackets hold no IPv6 address') from None
    if name.isdigit():
        # The resolver would make some address of it.
        raise _invalid(f'{name} is not an IPv4 address')
    return name.lower()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Url:
    host: str
    port: int = DEFAULT_PORT
    iqn: str
    lun: int
    user: str | None = None
    secret: str | None = dataclasses.field(default=None, repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        text = text.strip()
        if len(text) > _MAX_LENGTH:
            raise _invalid(f'the URL is over {_MAX_LENGTH} characters long')
        if not (text.isprintable() and (match := _URL.fullmatch(text))):
            raise _invalid('that is not an iSCSI URL')
        port, lun = int(match['port'] or DEFAULT_PORT), int(match['lun'])
        if not 0 < port < 65536:
            raise _invalid(f'there is no port {port}')
        # Discovery lists a portal with its group's tag, which no login needs.
        if int(match['tag'] or 0) > _MAX_TAG:
            raise _invalid(f'the highest portal group tag is {_MAX_TAG}')
        if lun > _MAX_LUN:
            raise _invalid(f'the highest LUN is {_MAX_LUN}')
        return cls(
            host=_host(match['host'], match['ipv6']),
            port=port,
            iqn=match['iqn'],
            lun=lun,
            user=match['user'],
            secret=match['secret'],
        )

    def addresses(self) -> set[str]:
        """Look the host up. A name that is unknown stands for itself."""
        try:
            found = socket.getaddrinfo(self.host, self.port)
        except (socket.gaierror, UnicodeError):
            return {self.host}
        return {str(address[0]) for *_, address in found}

    def is_same_lun(self, other: 'Url') -> bool:
        """Say whether two URLs spell one LUN on one portal."""
        return (
            self.iqn.lower() == other.iqn.lower()
            and (self.port, self.lun) == (other.port, other.lun)
            and not self.addresses().isdisjoint(other.addresses())
        )

    def __str__(self) -> str:
        """The URL without its secret."""
        return self._format(self.user)

    def with_secret(self) -> str:
        if self.secret is None:
            return str(self)
        return self._format(f'{self.user}%{self.secret}')

    def suits_libiscsi(self) -> bool:
        """Tell whether it parses there: the form has no way of quoting."""
        return set(f'{self.user}{self.secret}').isdisjoint('/@%?')

    def _format(self, account: str | None) -> str:
        login = f'{account}@' if account else ''
        host = f'[{self.host}]' if ':' in self.host else self.host
        return f'iscsi://{login}{host}:{self.port}/{self.iqn}/{self.lun}'
