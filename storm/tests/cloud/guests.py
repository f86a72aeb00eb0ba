"""A tenant's server, and its disks as it sees them."""

import contextlib
import json

from cloudlab import shell
from storm.tests.cloud import users


def boot(user, name, **source):
    """Begin to boot a server, by default from the image ``tiny``."""
    sdk = user.sdk
    server = sdk.compute.create_server(
        name=name,
        flavor_id='tiny',
        networks=[{'uuid': sdk.network.find_network('guests').id}],
        config_drive=True,
        **(source or {'image_id': sdk.image.find_image('tiny').id}),
    )
    return Guest(user, server.id)


class Guest:
    def __init__(self, user, server_id):
        self.id = server_id
        self.address = None
        self._user = user
        self._nova = user.nova

    @property
    def server(self):
        return self._nova.get_server(self.id)

    def wait_ready(self):
        """Wait until Nova is done with it, and its shell answers."""
        server = self._wait_for_status('ACTIVE')
        self.address = server.addresses['guests'][0]['addr']
        shell.wait_ready(self.address)
        return self

    def _wait_for_status(self, status):
        def reached():
            server = self.server
            assert server.status != 'ERROR', server.fault
            idle = server.status == status and not server.task_state
            return server if idle else None

        return users.wait_for(reached, f'server {self.id} to be {status}')

    def live_migrate(self, admin):
        """Move it to the other host, with its processor paused meanwhile.

        An emulated guest that runs through a migration can arrive with its
        memory corrupt. Nova makes the same calls for a paused one.
        """
        self._nova.pause_server(self.id)
        self._wait_for_status('PAUSED')
        admin.nova.live_migrate_server(self.id, block_migration='auto')
        self._wait_for_status('PAUSED')
        self._nova.unpause_server(self.id)
        self.wait_ready()

    def delete(self):
        self._nova.delete_server(self.id)
        users.wait_for(
            lambda: not self._nova.find_server(self.id), 'the server to go'
        )

    def run(self, script):
        return shell.run(self.address, script).strip()

    def device(self, volume):
        """Return the path of an attached volume, found by its serial."""
        serial = volume.id[:20]
        found = users.wait_for(
            lambda: self.run(f'grep -l {serial} /sys/block/*/serial || true'),
            f'volume {volume.id} to appear in the guest',
        )
        return '/dev/' + found.split('/')[3]

    def attach(self, volume):
        """Attach a volume, and return its path in the guest."""
        self._nova.create_volume_attachment(self.id, volume=volume.id)

        def settled():
            status = self._user.cinder.get_volume(volume.id).status
            return status if status in ('in-use', 'available') else None

        assert users.wait_for(settled, 'the attach to end') == 'in-use'
        return self.device(volume)

    def detach(self, volume):
        self._nova.delete_volume_attachment(self.id, volume.id)
        self._user.wait_for_volume(volume)

    @contextlib.contextmanager
    def attached(self, volume):
        device = self.attach(volume)
        try:
            yield device
        finally:
            self.detach(volume)

    @contextlib.contextmanager
    def mounted(self, volume, *, blank=False):
        """Give a function that runs a script at the root of its ext4."""
        root = f'/tmp/{volume.id}'
        with self.attached(volume) as device:
            if blank:
                self.run(f'mkfs.ext4 -q -t ext4 -b 4096 {device}')
            self.run(f'mkdir -p {root}; mount -t ext4 {device} {root}')
            try:
                yield lambda script: self.run(f'cd {root}\n{script}')
            finally:
                self.run(f'umount {root}')

    def write(self, device, text, mebibytes=1):
        """Fill the start of a disk with a line, and return its checksum."""
        self.run(
            f'yes {text} | head -c {mebibytes << 20} >/tmp/data\n'
            f'dd if=/tmp/data of={device} bs=1M oflag=direct conv=fsync'
        )
        return self.run('sha256sum </tmp/data').split()[0]

    def checksum(self, device, mebibytes=1):
        """Read the start of a disk, past the guest's cache."""
        return self.run(
            f'dd if={device} bs=1M count={mebibytes} iflag=direct 2>/dev/null'
            ' | sha256sum'
        ).split()[0]

    def size(self, device):
        return int(self.run(f'blockdev --getsize64 {device}'))

    def load(self, device):
        return Load(self, device)


class Load:
    """storm-load, verifying in the guest while a ``with`` block runs.

    The block fails if any I/O did, or any byte came back wrong.
    """

    def __init__(self, guest, device):
        self._guest = guest
        self._device = device
        self._files = '/tmp/' + users.unique('load')
        #: The last report, once the block has ended.
        self.result = None

    def __enter__(self):
        files = self._files
        self._guest.run(
            f'touch {files}.out\n'
            '(storm-load --verify --progress --size 4k:32k --depth 2 '
            '--flush 5 --span 2m --rate 40 --seconds 1800 --patience 300 '
            f'{self._device} >{files}.out & echo $! >{files}.pid\n'
            f'status=0; wait $! || status=$?; echo $status >{files}.status'
            f') >/dev/null 2>{files}.log &'
        )
        self.wait_for_writes()
        return self

    def __exit__(self, *exception):
        files, run = self._files, self._guest.run
        run(f'kill $(cat {files}.pid) || true')
        status = users.wait_for(self._status, 'the load to end')
        self.result = self.report()
        log = run(f'cat {files}.log; rm {files}.*')
        assert status == '0', log
        assert self.result['verified'] > 0

    def report(self):
        """Return the latest whole report, or an empty one."""
        line = self._guest.run(
            f'tail -n 2 {self._files}.out | grep "}}$" | tail -n 1'
        )
        return json.loads(line) if line else {'writes': 0}

    def wait_for_writes(self, count=20):
        """Wait until more writes have completed."""
        goal = self.report()['writes'] + count

        def arrived():
            assert not self._status(), 'the load has ended'
            return self.report()['writes'] >= goal

        users.wait_for(arrived, 'writes to complete')

    def _status(self):
        return self._guest.run(f'cat {self._files}.status 2>/dev/null || true')
