"""What Cinder does while StorM's API is down."""

import pytest

from cloudlab import control
from cloudlab import layout
from storm.tests.cloud import users
from storm.tests.cloud.cinder import hosts

DOWN = 'StorM cannot be reached'


def test_outage(alice, kinds, secret, new_volume, back_up, usage):
    real = hosts.real_connection(secret)
    with hosts.Attachment(alice, secret) as disk, hosts.storm_down():
        control.restart('cinder-volume')
        plain = new_volume(kinds.plain, metadata={'storm_raw': 'true'})
        assert alice.cinder.get_volume(secret.id).status == 'in-use'
        assert hosts.real_connection(secret) == real and disk.holds(0x5A)
        with hosts.Attachment(alice, plain) as other:
            other.write(1)

        before = usage()
        hosts.act(alice, secret, 'os-extend', new_size=2)
        assert DOWN in hosts.refusal(alice, secret, 'extend', 'in-use')
        disk.close()
        with pytest.raises(hosts.Refused, match=DOWN):
            hosts.Attachment(alice, secret)
        alice.cinder.delete_volume(secret)
        assert DOWN in hosts.refusal(alice, secret, 'delete')
        assert usage() == before

        # The owner can still get at the stored bytes.
        hosts.restore(alice, back_up(secret), plain)
        alice.wait_for_volume(plain)
        stored = users.backing_file(secret).read_bytes()
        assert users.backing_file(plain).read_bytes() == stored
    users.wait_for(lambda: not hosts.open_splices(alice, secret), 'a sweep')
    assert not hosts.admits(disk.info)
    with hosts.Attachment(alice, secret) as again:
        assert again.holds(0x5A)

    secrets = [each['auth_password'] for each in (real, disk.info, again.info)]
    for log in (*layout.LOGS.glob('cinder-*'), *layout.LOGS.glob('storm-*')):
        text = log.read_text(errors='replace')
        assert not any(secret in text for secret in secrets), log
