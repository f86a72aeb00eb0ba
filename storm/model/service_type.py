"""What StorM knows of a kind of service, its own or a tenant's."""

import dataclasses
import re

from storm.model import errors
from storm.model.service import Service


@dataclasses.dataclass(frozen=True)
class Option:
    """An option a tenant may set.

    ``pattern`` matches a whole value. The API shows it, so it must mean the
    same in ECMA-262.
    """

    name: str
    description: str
    pattern: str = r'[^\x00]*'
    expected: str = 'text'
    #: If there are any, they take the place of ``pattern``.
    choices: tuple[str, ...] = ()
    default: str | None = None
    required: bool = False
    repeatable: bool = False
    #: Whether stored data reads the same whatever its value. Only the options
    #: of a service that formats or transforms can fail to.
    adjustable: bool = False
    #: Whether the service needs plaintext once this option is given.
    needs_plaintext: bool = False

    @property
    def expectation(self) -> str:
        """Complete "must be ..."."""
        return ' or '.join(self.choices) or self.expected

    def admits(self, value: str) -> bool:
        if self.choices:
            return value in self.choices
        return bool(re.fullmatch(self.pattern, value))


#: Every service takes this option. It is StorM's, and no relay sees it.
BOX = Option(
    'box',
    'Whether the service has a middle-box to itself.',
    choices=('own', 'shared'),
    default='shared',
    adjustable=True,
)


@dataclasses.dataclass(frozen=True)
class ServiceType:
    name: str
    description: str
    options: tuple[Option, ...] = ()
    #: Options that name a file or a URL. They are for storm-relay alone: in
    #: a chain they would let a tenant point a box at anything.
    local_options: tuple[str, ...] = ()
    #: Whether this release can run it.
    available: bool = False
    #: Whether it keeps a format of its own on the volume.
    formats: bool = False
    #: Whether it passes on other bytes than it was given.
    transforms: bool = False
    #: Whether it can run in passive mode.
    passive: bool = False
    needs_key: bool = False
    #: Whether it must see data as the VM wrote it.
    needs_plaintext: bool = False
    #: Whether it is StorM's monitor, whatever else may have that name.
    monitors: bool = False
    #: Whether it is StorM's replicate, likewise.
    replicates: bool = False
    #: Whether it is StorM's disperse, likewise.
    disperses: bool = False
    #: Whether it is StorM's cache, or its insight, likewise.
    caches: bool = False
    classifies: bool = False
    #: Whether it does better for knowing the classes of requests.
    uses_classes: bool = False
    #: Whether it keeps a store, and so can keep snapshots and clones.
    stores: bool = False
    #: Whether it writes data to the middle-box's disk.
    keeps_data_in_box: bool = False
    #: Whether it writes to further volumes.
    fans_out: bool = False
    #: Bytes of the volume that its format takes.
    overhead: int = 0
    #: The shared object to load. None for a service that every relay has.
    path: str | None = None
    #: The image that has ``path``. None is StorM's own.
    image: str | None = None

    @property
    def shapes_data(self) -> bool:
        """Whether the volume is unreadable without the service."""
        return self.formats or self.transforms

    def check(self, service: Service) -> None:
        """Refuse options that a tenant cannot give this service."""
        for key, value in service.options:
            with errors.within('options', key):
                option = self._option(key)
            if not option.admits(value):
                raise errors.InvalidService(
                    f'{self.name}: {key} must be {option.expectation}, '
                    f'not {value!r}'
                ).at(*service.place(key, value))
            if not option.repeatable and len(service.values(key)) > 1:
                raise errors.InvalidService(
                    f'{self.name}: {key} can be given only once'
                ).at('options', key)
        for option in self.options:
            if option.required and not service.values(option.name):
                raise errors.InvalidService(
                    f'{self.name}: the option {option.name} is required'
                ).at('options', option.name)

    def imprint(self, service: Service) -> Service:
        """Keep what decides the stored bytes, with the defaults spelt out."""
        options = []
        for option in self.options:
            default = [] if option.default is None else [option.default]
            if not option.adjustable:
                for value in service.values(option.name) or default:
                    options.append((option.name, value))
        return Service(self.name, tuple(sorted(options, key=lambda o: o[0])))

    def _option(self, key: str) -> Option:
        if key in self.local_options:
            raise errors.InvalidService(
                f'{self.name}: {key} names a local file or a URL, so it is '
                'for storm-relay alone; in a chain StorM supplies it'
            )
        options = {option.name: option for option in (*self.options, BOX)}
        if key not in options:
            raise errors.InvalidService(
                f'{self.name} has no option {key!r}; it takes '
                f'{", ".join(options)}'
            )
        return options[key]
