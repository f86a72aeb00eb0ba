"""openstack storm binding recovery-kit"""

from collections.abc import Mapping
import contextlib
import os
import pathlib

from osc_lib import exceptions

from storm import client
from storm import model
from storm.common import files
from storm.osc import arguments
from storm.osc import base
from storm.osc import header
from storm.osc import instructions

_INSTRUCTIONS_FILE = 'README.txt'
_DEFAULT_STATE = '/var/lib/storm/standalone'


class WriteRecoveryKit(base.Show):
    """Save what is needed to read a volume with no StorM running

    That is its key's reference, a backup of its header, the names of its
    copies or members, and the commands. The passphrase stays in the key store.
    No file is overwritten.
    """

    examples = ('binding recovery-kit data ~/kits/data',)

    def add_arguments(self, parser: base.Parser) -> None:
        arguments.add_volume(parser)
        parser.add_argument(
            'directory',
            metavar='<directory>',
            help='Where to write the kit; it is made if it is missing',
        )

    def fetch(self, args: base.Arguments) -> client.Document:
        bindings = self.storm.bindings
        kit = bindings.recovery_kit(self.find.binding(args.volume)['id'])
        directory = pathlib.Path(args.directory).expanduser().absolute()
        contents = self._contents(kit, directory)
        try:
            _write(directory, contents)
        except OSError as error:
            where = os.fspath(error.filename or directory)
            raise exceptions.CommandError(
                f'no kit was written: {where!r}: {error.strerror}'
            ) from None
        if kit['other_key_ref']:
            self.tell(
                'The passphrase is being changed. Make another kit once that '
                'is done.'
            )
        return {
            'volume_id': kit['volume']['id'],
            'key_ref': kit['key_ref'],
            'files': [str(directory / name) for name in contents],
        }

    def _contents(
        self, kit: client.Document, directory: pathlib.Path
    ) -> dict[str, bytes]:
        contents, backup, state = {}, None, None
        if kit.get('store') and not kit['volume']['size']:
            raise exceptions.CommandError(
                'this volume has not been served yet; try again once its '
                'binding is ACTIVE'
            )
        if any(service['name'] == 'encrypt' for service in kit['services']):
            backup = _header(kit)
            contents[instructions.HEADER_FILE] = backup.image
        if kit['key_store'] != 'barbican':
            state = os.environ.get('OS_STORM_STATE') or _DEFAULT_STATE
        text = instructions.compose(kit, backup, directory, state)
        return {**contents, _INSTRUCTIONS_FILE: text.encode()}


def _header(kit: client.Document) -> header.Backup:
    if kit['header'] is None:
        raise exceptions.CommandError(
            "StorM has no backup of this volume's header yet; try again once "
            'its binding is ACTIVE'
        )
    try:
        return header.Backup.from_extents(kit['header'])
    except header.Damaged as error:
        raise exceptions.CommandError(
            "StorM's backup of this volume's header is damaged: "
            + model.printable(str(error))
        ) from None


def _write(directory: pathlib.Path, contents: Mapping[str, bytes]) -> None:
    """Write all of the files or none, durably, for their owner alone."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with contextlib.ExitStack() as undo:
        for name, data in contents.items():
            # Not files.create: a kit may go to a stick that has no links.
            with open(directory / name, 'xb', opener=_private) as file:
                undo.callback(os.unlink, file.name)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        files.sync_directory(directory)
        undo.pop_all()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
