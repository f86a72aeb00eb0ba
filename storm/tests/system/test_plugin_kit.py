"""A recovery kit reads data that a plugin wrote, with no StorM running."""

import random

import harness
from storm.osc import instructions
from storm.tests import kits
from storm.tests.system import instance


def test_the_commands_read_through_the_plugin(tmp_path):
    relay, plugin = instance.CHECKOUT / 'relay', tmp_path / "it's, mine.so"
    harness.run(
        *('cc', '-shared', '-fPIC', '-I', relay / 'include', '-o', plugin),
        *(relay / 'examples/stream-cipher.c', '-lgcrypt'),
    )
    key = tmp_path / 'key'
    first, second = tmp_path / 'first.img', tmp_path / 'second.img'
    key.write_text('secret')
    first.write_bytes(random.Random(1).randbytes(harness.MIB))
    service = {'name': str(plugin), 'options': {'key-file': [str(key)]}}
    kit = {
        'volume': {'id': 'id', 'name': 'disk'},
        'stored_through': [{**service, 'image': None}],
    }
    text = instructions.compose(kit, None, tmp_path, 'state')
    (tmp_path / 'README.txt').write_text(text)

    def read(target, directory):
        url = {'url': target.url}
        kits.follow(tmp_path, directory, 'its plugins', corrections=url)
        return directory / 'plain.img'

    with (
        harness.private_network(),
        harness.Tgtd(tmp_path) as tgtd,
    ):
        # Applied twice, a stream cipher gives back what it was given.
        once = read(tgtd.add_target('first', None), tmp_path / 'once')
        once.rename(second)
        twice = read(tgtd.add_target('second', None), tmp_path / 'twice')
    assert second.read_bytes() != first.read_bytes() == twice.read_bytes()
