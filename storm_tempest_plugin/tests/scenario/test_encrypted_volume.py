"""A guest's data goes into a chain, gets a new key, and comes out again.

The guest reports on its console, so it needs no network access: any image
will do that runs a user-data script from the config drive.
"""

import base64
import hashlib
import re

from tempest import config
from tempest.common import compute
from tempest.common import waiters
from tempest.lib import decorators
from tempest.lib import exceptions
from tempest.lib.common.utils import data_utils
from tempest.lib.common.utils import test_utils

from storm_tempest_plugin.tests import base

CONF = config.CONF

MIB = 2**20

#: At each attachment the guest writes one more MiB, then sums up all of them.
SCRIPT = """#!/bin/sh
disk=/dev/{device}
for round in 0 1 2; do
    until dd if=$disk of=/dev/null count=1; do sleep 1; done
    yes "{token} $round" | head -c 1048576 |
        dd of=$disk bs=4096 seek=$((round * 256)) conv=fsync
    sum=$(dd if=$disk bs=1048576 count=$((round + 1)) | md5sum)
    echo "storm-round-$round $sum" > /dev/console
    while [ -b $disk ]; do sleep 1; done
done > /dev/null 2>&1 &
"""


class EncryptedVolumeTest(base.StormTest):
    @classmethod
    def skip_checks(cls):
        super().skip_checks()
        features = CONF.compute_feature_enabled
        if not (features.console_output and features.config_drive):
            raise cls.skipException('needs console output and config drives')

    @classmethod
    def setup_clients(cls):
        super().setup_clients()
        cls.servers = cls.os_primary.servers_client
        cls.secrets = cls.os_primary.storm_v1.SecretsClient()

    @decorators.attr(type='slow')
    @decorators.idempotent_id('e399a963-c8b9-4635-b2b9-494083372148')
    def test_import_rotate_and_export(self):
        self.token = data_utils.rand_uuid()
        chain = self.create_chain()
        self.server = self.boot()
        source = self.create_volume(CONF.storm.plain_volume_type)
        self.attach_and_check(source['id'], 0)
        self.detach(source['id'])

        imported = self.convert(
            direction='import',
            chain_id=chain['id'],
            volume=source['id'],
            volume_type=CONF.storm.volume_type,
        )
        bound = imported['volume_id']
        binding = f'bindings/{imported["binding_id"]}'
        self.attach_and_check(bound, 1)
        (splice,) = self.member.call('GET', 'splices', volume_id=bound)
        self.assertEqual('ACTIVE', splice['provisioning_status'])
        self.assert_refused(
            *(exceptions.Conflict, 'storm.volume.attached'),
            *(self.member, 'DELETE', binding),
            disposition='destroy',
        )
        self.rotate(binding)
        self.detach(bound)

        exported = self.convert(
            direction='export',
            volume=bound,
            volume_type=CONF.storm.plain_volume_type,
        )
        self.attach_and_check(exported['plain_volume_id'], 2)
        self.detach(exported['plain_volume_id'])

    def boot(self):
        script = SCRIPT.format(
            device=CONF.compute.volume_device_name, token=self.token
        )
        server, _ = compute.create_test_server(
            self.os_primary,
            tenant_network=self.get_tenant_network(),
            wait_until='ACTIVE',
            config_drive=True,
            user_data=base64.b64encode(script.encode()).decode(),
        )
        self.addCleanup(
            waiters.wait_for_server_termination, self.servers, server['id']
        )
        self.addCleanup(self.servers.delete_server, server['id'])
        return server['id']

    def attach_and_check(self, volume_id, number):
        """See that the volume has what every round so far has written."""
        self.servers.attach_volume(self.server, volumeId=volume_id)
        waiters.wait_for_volume_resource_status(
            self.volumes, volume_id, 'in-use'
        )
        report = re.compile(rf'storm-round-{number} ([0-9a-f]{{32}})')
        test_utils.call_until_true(
            lambda: report.search(self.console()),
            CONF.storm.build_timeout,
            CONF.storm.build_interval,
        )
        expected = hashlib.md5(usedforsecurity=False)
        for each in range(number + 1):
            line = f'{self.token} {each}\n'.encode()
            expected.update((line * (MIB // len(line) + 1))[:MIB])
        console = self.console()
        self.assertEqual(
            [expected.hexdigest()], report.findall(console), console
        )

    def console(self):
        return self.servers.get_console_output(self.server)['output']

    def detach(self, volume_id):
        self.servers.detach_volume(self.server, volume_id)
        waiters.wait_for_volume_resource_status(
            self.volumes, volume_id, 'available'
        )

    def convert(self, **fields):
        fields = {k: value for k, value in fields.items() if value is not None}
        started = self.member.call(
            'POST', 'conversions', {'conversion': fields}
        )
        if fields['direction'] == 'import':
            self.clean_up_volume(started['volume_id'], self.volumes)
            self.clean_up_binding(started['binding_id'])
        else:
            self.clean_up_volume(started['plain_volume_id'], self.volumes)
        path = f'conversions/{started["id"]}'
        self.addCleanup(self.member.remove, path)
        return self.member.wait_until(path, lambda c: c['phase'] == 'done')

    def rotate(self, binding):
        old = self.member.call('GET', binding)['key_ref']
        self.member.call('POST', f'{binding}/rotate', {'rotate': {}})
        new = self.member.wait_until(binding, lambda b: not b['rotation'])
        self.assertNotEqual(old, new['key_ref'])

        kit = self.member.call('GET', f'{binding}/recovery-kit')
        self.assertEqual(new['key_ref'], kit['key_ref'])
        start = base64.b64decode(kit['header']['extents'][0]['data'])
        self.assertEqual(b'LUKS\xba\xbe\x00\x02', start[:8])

        (spent,) = self.member.call('GET', 'keys', volume_id=new['volume_id'])
        self.assertEqual((old, False), (spent['key_ref'], spent['needed']))
        self.member.call('DELETE', f'keys/{spent["id"]}')
        self.assertRaises(exceptions.NotFound, self.secrets.show_secret, old)
