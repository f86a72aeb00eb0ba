import contextlib
import os
import pathlib
import secrets

import classified
import cryptsetup
import deduplicated
import dispersed
import passive_mode
import pytest
import rawiscsi
import spread
import tap as tapping
import versioned

import harness

PASSPHRASE = secrets.token_hex(32)


@pytest.fixture
def built():
    """The directory of the shared objects that Meson built for the tests."""
    return pathlib.Path(os.environ['STORM_RELAY_BUILD'], 'tests')


@pytest.fixture
def tgtd(tmp_path):
    with harness.private_network(), harness.Tgtd(tmp_path) as daemon:
        yield daemon


@pytest.fixture
def volume(tgtd):
    return tgtd.add_target('disk')


@pytest.fixture
def relay(volume, tmp_path):
    """A relay with no service."""
    with harness.Relay(volume.url, tmp_path) as running:
        yield running


@pytest.fixture
def attach(tgtd, tmp_path):
    """Start a relay with some arguments, and mount a new ext4 through it.

    The result is the relay and a ``harness.Disk``. The file system is made
    before the relay starts, with the files of the directory *tree*.
    """
    stack = contextlib.ExitStack()

    def start(*arguments, mkfs='-t ext4', mount='defaults', mib=64, tree=None):
        volume = tgtd.add_target('ext4', mib * harness.MIB)
        content = ('-d', tree) if tree else ()
        harness.run('mke2fs', '-qF', *mkfs.split(), *content, volume.path)
        relay = harness.Relay(volume.url, tmp_path, *arguments)
        stack.enter_context(relay)
        disk = stack.enter_context(harness.Disk(relay.url, tmp_path))
        disk.mount(mount)
        return relay, disk

    with stack:
        yield start


@pytest.fixture
def session(relay):
    with rawiscsi.Initiator(relay.url) as initiator:
        yield initiator.login()


@pytest.fixture
def tap(volume):
    with tapping.Tap(volume) as proxy:
        yield proxy


@pytest.fixture
def tapped(tap, tmp_path):
    """Start a relay with some arguments, and tap what it sends from then."""
    stack = contextlib.ExitStack()

    def start(*arguments):
        relay = harness.Relay(tap.url, tmp_path, *arguments)
        stack.enter_context(relay)
        stack.callback(tap.flowing.set)
        tap.requests.clear()
        return relay

    with stack:
        yield start


@pytest.fixture
def log(tmp_path):
    """A ``classified.Log``."""
    return classified.Log(tmp_path / 'classes')


@pytest.fixture
def cipher(tmp_path):
    return passive_mode.cipher(tmp_path)


@pytest.fixture
def key_file(tmp_path):
    path = tmp_path / 'key'
    path.write_text(PASSPHRASE)
    return path


@pytest.fixture
def encrypt(key_file):
    """The arguments that add the encrypt service."""
    return '--service', f'encrypt,key-file={key_file}'


@pytest.fixture(scope='session')
def luks_header(tmp_path_factory):
    """What --format writes with ``key_file``, which is quicker to copy."""
    directory = tmp_path_factory.mktemp('header')
    key = directory / 'key'
    key.write_text(PASSPHRASE)
    with harness.private_network(), harness.Tgtd(directory) as daemon:
        volume = daemon.add_target('disk')
        service = f'encrypt,key-file={key}'
        harness.run_relay('--format', '--service', service, volume.url)
    return volume.path.read_bytes()[: 16 * harness.MIB]


@pytest.fixture
def formatted(luks_header, volume):
    cryptsetup.overwrite(volume.path, 0, luks_header)
    return volume


@pytest.fixture
def refusal():
    """Run a relay that must fail, and return its one line of explanation."""

    def run(*arguments, status=1):
        result = harness.run_relay(*arguments, check=False)
        assert result.returncode == status, result.stderr
        [line] = result.stderr.splitlines()
        assert line.startswith('storm-relay: ')
        return line

    return run


@pytest.fixture
def unformatted(tmp_path):
    """A ``spread.Volume`` of three blank copies, with a state file."""
    with spread.volume(tmp_path) as made:
        yield made


@pytest.fixture
def mirrored(unformatted):
    unformatted.act('--format')
    return unformatted


@pytest.fixture
def witnessed(tmp_path):
    """Like ``mirrored``, with a witness beside each copy instead."""
    with spread.volume(tmp_path, witnessed=True) as made:
        made.act('--format')
        yield made


@pytest.fixture(
    params=[pytest.param('mirrored', marks=pytest.mark.thorough), 'witnessed']
)
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def blank_six(tmp_path):
    """A ``dispersed.Volume`` of six blank members, named a to f."""
    with dispersed.volume(tmp_path) as made:
        yield made


@pytest.fixture
def six(blank_six):
    blank_six.format('parity=2')
    return blank_six


@pytest.fixture
def deduped(tmp_path):
    """A ``deduplicated.Volume`` on one disk, with no other service."""
    with deduplicated.volume(tmp_path) as made:
        made.format()
        yield made


@pytest.fixture
def three(tmp_path):
    """A ``dispersed.Volume`` of three members, with parity=1."""
    with dispersed.volume(tmp_path, 'abc', size=64 * harness.MIB) as made:
        made.format('parity=1')
        yield made


@pytest.fixture(
    params=['disperse', pytest.param('dedup', marks=pytest.mark.thorough)]
)
def versions(request):
    """The ``versioned.Versions`` of a store of each kind, not yet served."""
    name = {'disperse': 'three', 'dedup': 'deduped'}[request.param]
    return versioned.Versions(request.getfixturevalue(name), request.param)
