"""A tenant's first day and worst day, through the ``openstack`` commands."""

import contextlib
import hashlib
import json
import random
import re
import signal

import harness
from storm.tests import kits
from storm.tests.system import instance

DATA = random.Random(3).randbytes(48 * harness.MIB)


def digest(data):
    return hashlib.sha256(data).hexdigest()


def read(url, path):
    harness.run('qemu-img', 'convert', '-fraw', '-Oraw', url, path)
    return path.read_bytes()


@contextlib.contextmanager
def stalling(storm, hook, megabytes):
    """Cut the storage off after so much traffic, until the block ends.

    Give a test of whether that has happened.
    """
    nft = ['ip', 'netns', 'exec', storm.namespace('storage'), 'nft']
    harness.run(
        *nft,
        f"""table ip stall {{
            counter dropped {{}}
            chain limit_{hook} {{
                type filter hook {hook} priority raw
                quota over {megabytes} mbytes counter name dropped drop
            }}
        }}""",
    )

    def stalled():
        listing = harness.run(*nft, '--json', 'list counter ip stall dropped')
        return json.loads(listing.stdout)['nftables'][-1]['counter']['packets']

    try:
        yield stalled
    finally:
        harness.run(*nft, 'delete table ip stall')


def test_import_and_export_survive_kills(storm, tmp_path):
    storm.create_volume('old', str(len(DATA)))
    storm.stored_file('old').write_bytes(DATA)
    start = ('binding', 'import', 'vault', 'old', '--name=new', '--wait')

    with (
        stalling(storm, 'input', 24) as stalled,
        storm.start_openstack(tmp_path / 'first', *start) as command,
    ):
        command.wait_until(
            lambda: stalled() and 'copying' in command.output, 'a stall'
        )
        command.signal(signal.SIGINT)
        assert command.wait() == 130
        refusal = storm.standalone('attach', 'new', check=False)
        assert 'iscsi://' not in refusal
        for role in ('relay', 'box-agent', 'daemon'):
            instance.kill(*storm.pids(role))
    (again,) = re.findall(
        'To wait for it: openstack storm (.*)', command.output
    )
    harness.wait_for(lambda: storm.status()['state'] == 'up', 'a new daemon')
    with storm.start_openstack(tmp_path / 'again', *again.split()) as command:
        assert command.wait(300) == 0, command.output

    assert re.search("The copy, volume 'new' .* in the chain", command.output)
    assert re.search("The source, volume 'old' .* is kept", command.output)
    assert digest(storm.stored_file('old').read_bytes()) == digest(DATA)
    instance.assert_encrypted(storm.stored_file('new'), DATA[-32:])
    inside = read(storm.standalone('attach', 'new'), tmp_path / 'inside')
    assert digest(inside) == digest(DATA)
    storm.standalone('detach', 'new')

    # This time the kill comes while it verifies, and the command goes on.
    start = ('binding', 'export', 'new', '--name=out', '--wait')
    with contextlib.ExitStack() as stack:
        with stalling(storm, 'output', 96) as stalled:
            command = stack.enter_context(
                storm.start_openstack(tmp_path / 'export', *start)
            )
            command.wait_until(
                lambda: stalled() and 'verifying' in command.output, 'a stall'
            )
            instance.kill(*storm.pids('relay'))
        assert command.wait(300) == 0, command.output

    outside = read(storm.standalone('attach', 'out'), tmp_path / 'outside')
    assert digest(outside[: len(DATA)]) == digest(DATA)


def opens(volume, passphrase):
    test = ('cryptsetup', 'open', '--test-passphrase', '--key-file=-', volume)
    status = harness.run(*test, input=passphrase, check=False).returncode
    assert status in (0, 2)
    return status == 0


def test_rotation_under_load(storm):
    storm.create_volume('busy', '24M')
    url = storm.bind('vault', 'busy')
    stored, old_file = storm.stored_file('busy'), storm.key_file('busy')
    old = old_file.read_text()

    with harness.Load(
        url, verify=True, depth=8, size='4k:64k', rate=1000
    ) as load:
        load.wait_for_writes()
        storm.openstack('binding', 'rotate', 'busy', '--wait')
        load.wait_for_writes()
        report = load.finish()

    assert report.verified > 0
    assert report.reconnects == 0
    assert opens(stored, storm.key_file('busy').read_text())
    assert not opens(stored, old)
    assert not old_file.exists()


def test_a_kit_recovers_a_volume_without_storm_or_header(storm, tmp_path):
    """This stops StorM, so it comes last."""
    data, source = DATA[: 8 * harness.MIB], tmp_path / 'source'
    source.write_bytes(data)
    storm.create_volume('dear', '24M')
    url = storm.bind('vault', 'dear')
    harness.run('qemu-img', 'convert', '-n', '-fraw', '-Oraw', source, url)
    binding_id = storm.api.bindings.find_by_volume('dear')['id']
    storm.api.bindings.rotate(binding_id)
    storm.api.bindings.wait_rotated(binding_id)
    passphrase = storm.key_file('dear').read_bytes()
    kit, work = tmp_path / 'kit', tmp_path / 'work'

    storm.openstack('binding', 'recovery-kit', 'dear', kit)
    storm.standalone('down')
    with storm.stored_file('dear').open('r+b') as volume:
        volume.write(bytes(16 * harness.MIB))
    kits.follow(
        *(kit, work, 'state directory', 'Prepare', 'Get the passphrase'),
        *('from its file', 'by decrypting'),
    )

    assert digest((work / 'plain.img').read_bytes()) == digest(data)
    assert not any(passphrase in path.read_bytes() for path in kit.iterdir())
