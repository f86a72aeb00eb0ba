"""The services that StorM brings, and those that one project can use."""

from collections.abc import Iterable, Iterator

from storm.model import dispersal
from storm.model import errors
from storm.model import monitoring
from storm.model.service_type import Option
from storm.model.service_type import ServiceType

MAX_PASSPHRASE_BYTES = 8192
#: Random bytes in a passphrase that StorM makes. It is written in hex.
KEY_BYTES = 32


def _count(name: str, description: str) -> Option:
    return Option(name, description, '[1-9][0-9]?', 'a number from 1 to 99')


def _size(name: str, description: str) -> Option:
    pattern = '[1-9][0-9]{0,18}[KMGT]?'
    expected = 'a size such as 512M'
    return Option(name, description, pattern, expected, adjustable=True)


def _timeout(noun: str) -> Option:
    return Option(
        'timeout',
        f'Seconds after which a {noun} that hangs is dropped (default 10).',
        '[1-9][0-9]{0,2}',
        'a number of seconds from 1 to 999',
        adjustable=True,
    )


def _paths(name: str, description: str) -> Option:
    return Option(
        name,
        description,
        r'[^\x00-\x08\x0a-\x1f\x7f]+',
        r'a path or a glob, with \xHH for a control character',
        repeatable=True,
        needs_plaintext=True,
    )


_REBUILD_RATE = Option(
    'rebuild-rate',
    'Bytes a second that a rebuild or a verification may read (default 64M).',
    '[1-9][0-9]{0,3}M|[1-9][0-9]{0,2}G',
    'a rate from 1M to 999G, such as 200M',
    adjustable=True,
)
_STORE_SIZE = _size(
    'size',
    'The size that the guest sees, which can only rise (default: that of the '
    'bound volume, or what fits if that is less).',
)
_STORE_LOCAL = 'check', 'salvage', 'version'

SERVICE_TYPES = (
    ServiceType(
        'encrypt',
        'Encrypts the volume as LUKS2, with AES-256-XTS.',
        options=(
            Option(
                'sector-size',
                'Bytes in a cipher sector, fixed when a volume is formatted '
                '(default 512).',
                choices=('512', '4096'),
                default='512',
            ),
            Option(
                'discard',
                'Pass discards to the storage, which shows it what is unused '
                '(default off).',
                choices=('on', 'off'),
                default='off',
                adjustable=True,
            ),
        ),
        local_options=('key-file',),
        available=True,
        formats=True,
        transforms=True,
        needs_key=True,
        overhead=16 * 1024 * 1024,
    ),
    ServiceType(
        'monitor',
        'Reports access to files, and guards against ransomware.',
        options=(
            _paths('watch', 'Files whose use is reported.'),
            _paths('alert', 'Files whose change raises an alert.'),
            Option('rules', 'The text of a rule file.', r'[\s\S]*'),
            Option(
                'ransomware',
                'What is done about ransomware (default alert).',
                choices=tuple(each.value for each in monitoring.Response),
                default=monitoring.Response.ALERT.value,
            ),
            Option(
                'snapshot-every',
                'Time between snapshots while all is well (default '
                f'{monitoring.DEFAULT_EVERY} with ransomware=snapshot or '
                'hold, else off).',
                'off|[1-9][0-9]{0,4}[smhd]',
                'off, or a time such as 30m, 6h or 1d',
            ),
            _count(
                'snapshot-keep',
                'Scheduled snapshots to keep of a volume (default '
                f'{monitoring.DEFAULT_KEEP}).',
            ),
        ),
        local_options=('state', 'held'),
        available=True,
        needs_plaintext=True,
        monitors=True,
    ),
    ServiceType(
        'replicate',
        'Keeps copies of the volume.',
        options=(
            Option(
                'copies',
                'Number of copies, the original included (default 2).',
                choices=('2', '3'),
                default='2',
            ),
            _paths('only', 'Copy only these files.'),
            _timeout('copy'),
            _REBUILD_RATE,
        ),
        local_options=('name', 'replica', 'retire', 'state', 'witness'),
        available=True,
        replicates=True,
        fans_out=True,
    ),
    ServiceType(
        'cache',
        "Keeps the blocks that matter most on the middle-box's own disk.",
        options=(
            _size(
                'size',
                "The most that each volume's cache takes (default 1G). It "
                "gets less if the box's disk is short.",
            ),
            Option(
                'policy',
                'Keep blocks by their class, or by their last use alone '
                '(default insight).',
                choices=('insight', 'lru'),
                default='insight',
            ),
            Option(
                'shares',
                "Percent for a store's map, base images and active data "
                '(default 25:50:25).',
                '[0-9]{1,3}:[0-9]{1,3}:[0-9]{1,3}',
                'three percentages, such as 25:50:25',
            ),
            Option(
                'prefetch',
                'How far to read ahead of sequential reads (default 1M).',
                '0|[1-9][0-9]{0,6}[KM]?',
                '0, or a size such as 256K',
            ),
            Option(
                'write',
                'Whether a write ends on the volume, or in a log on a further '
                'volume of 1 GiB (default through).',
                choices=('through', 'back'),
                default='through',
            ),
        ),
        local_options=('adopt-log', 'file', 'log', 'volume'),
        available=True,
        caches=True,
        uses_classes=True,
        keeps_data_in_box=True,
    ),
    ServiceType(
        'dedup',
        'Stores equal blocks once, and keeps snapshots and clones.',
        options=(
            _STORE_SIZE,
            _size(
                'index-memory',
                'Memory for the index, from 64K (default 16M, and 64M more '
                'for each TiB stored).',
            ),
        ),
        local_options=_STORE_LOCAL,
        available=True,
        formats=True,
        transforms=True,
        needs_plaintext=True,
        uses_classes=True,
        stores=True,
    ),
    ServiceType(
        'disperse',
        'Scatters the volume over several, with parity, and keeps snapshots '
        'and clones. Scattering is not encryption: for secrecy, put encrypt '
        'before it.',
        options=(
            Option(
                'members',
                'Number of member volumes, the bound one included (default '
                f'{dispersal.DEFAULT_MEMBERS}).',
                '[2-9]|1[0-6]',
                f'a number from 2 to {dispersal.MAX_MEMBERS}',
                default=str(dispersal.DEFAULT_MEMBERS),
                adjustable=True,
            ),
            Option(
                'parity',
                'Members that may be lost, which must be fewer than half '
                f'(default {dispersal.DEFAULT_PARITY}).',
                choices=tuple(map(str, range(dispersal.MAX_PARITY + 1))),
                default=str(dispersal.DEFAULT_PARITY),
            ),
            Option(
                'block-size',
                'The blocks that are scattered (default 4K).',
                choices=('4K', '8K'),
                default='4K',
            ),
            _STORE_SIZE,
            _timeout('member'),
            _REBUILD_RATE,
        ),
        local_options=('member', 'name', 'retire', *_STORE_LOCAL),
        available=True,
        formats=True,
        transforms=True,
        disperses=True,
        stores=True,
        fans_out=True,
    ),
    ServiceType(
        'insight',
        'Gives each request a class, and measures how long data lives. A '
        'chain with cache or dedup has it unasked.',
        options=(
            Option(
                'source',
                'Read classes from the file system, or give none (default '
                'view).',
                choices=('view', 'off'),
                default='view',
            ),
            Option(
                'class',
                'A class for the content of some files, whatever their size.',
                r'(?:[12]?[0-9]|3[0-2]):[^\x00-\x08\x0a-\x1f\x7f]+',
                'a number from 0 to 32, a colon and a path or a glob, such as '
                '0:/var/log',
                repeatable=True,
            ),
        ),
        local_options=('indexing', 'memory', 'tap'),
        available=True,
        needs_plaintext=True,
        classifies=True,
    ),
)


class Catalogue:
    """The built-in types, and a project's own, by name."""

    def __init__(self, own: Iterable[ServiceType] = ()) -> None:
        # A project's type keeps its name if a later release builds one in.
        self._by_name = {kind.name: kind for kind in (*SERVICE_TYPES, *own)}

    def __iter__(self) -> Iterator[ServiceType]:
        return iter(self._by_name.values())

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def __getitem__(self, name: str) -> ServiceType:
        if name not in self:
            usable = sorted(kind.name for kind in self if kind.available)
            raise errors.NotFound(
                f'there is no service type {name!r}; use {", ".join(usable)}, '
                'or register a plugin with "service type create"'
            )
        return self._by_name[name]


BUILT_IN = Catalogue()
