"""What differs from one cloud to the next."""

from collections.abc import Mapping
import dataclasses
import ipaddress
import pathlib
from typing import Self

CHECKOUT = pathlib.Path(__file__).resolve().parents[2]


class SetupError(Exception):
    """The cloud is not as a step needs it."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Site:
    auth_url: str
    region: str
    #: The authorities of the cloud's HTTPS, or empty for the system's.
    ca_file: str = ''
    #: The domain of the service users, and the project that they share.
    domain: str = 'Default'
    service_project: str = 'service'
    #: StorM's user and its project. Other names are made from it.
    account: str = 'storm'
    password: str = dataclasses.field(repr=False)
    #: StorM's URL in the catalog.
    endpoint: str
    #: The gateway host, as Neutron knows it.
    host: str
    bridge: str = 'br-int'
    state_dir: str
    storage_network: str = 'storage'
    storage_cidr: str
    #: The chainable type that StorM and Tempest use by default.
    volume_type: str = 'chainable'

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        """Take ``auth_url`` from ``STORM_AUTH_URL``, and so on."""
        return cls(
            **{
                field.name: environment[f'STORM_{field.name.upper()}']
                for field in dataclasses.fields(cls)
            }
        )

    @property
    def cinder_user(self) -> str:
        """The user as which the wrapper in Cinder calls StorM."""
        return f'cinder-{self.account}'

    @property
    def middlebox(self) -> str:
        """The name of the middle-boxes' flavor, and of their image."""
        return f'{self.account}-middlebox'

    @property
    def storage_address(self) -> ipaddress.IPv4Interface:
        """The gateway host's own address on the storage network."""
        network = ipaddress.IPv4Network(self.storage_cidr)
        return ipaddress.IPv4Interface((network[2], network.prefixlen))

    def credentials(self, user: str, project: str) -> dict[str, str]:
        return {
            'auth_url': self.auth_url,
            'username': user,
            'password': self.password,
            'user_domain_name': self.domain,
            'project_name': project,
            'project_domain_name': self.domain,
        }
