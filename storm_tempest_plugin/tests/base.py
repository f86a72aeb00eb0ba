"""What the API tests and the scenario share."""

from tempest import config
from tempest import test
from tempest.common import waiters
from tempest.lib.common.utils import data_utils
from tempest.lib.common.utils import test_utils

CONF = config.CONF

ENCRYPT = [{'name': 'encrypt'}]


class StormTest(test.BaseTestCase):
    """Each class has a project of its own, and each chain boots a server."""

    credentials = ['primary']

    @classmethod
    def skip_checks(cls):
        super().skip_checks()
        if not CONF.service_available.storm:
            raise cls.skipException('StorM is not available')

    @classmethod
    def setup_clients(cls):
        super().setup_clients()
        cls.member = cls.os_primary.storm_v1.StormClient()
        cls.volumes = cls.os_primary.volumes_client_latest

    @classmethod
    def resource_setup(cls):
        super().resource_setup()
        cls.addClassResourceCleanup(cls.prune_keys)

    @classmethod
    def new_name(cls):
        return data_utils.rand_name('storm', prefix=CONF.resource_name_prefix)

    @classmethod
    def create_chain(cls):
        fields = {'name': cls.new_name(), 'services': ENCRYPT}
        chain = cls.member.call('POST', 'chains', {'chain': fields})
        cls.addClassResourceCleanup(cls.member.remove, f'chains/{chain["id"]}')
        return chain

    @classmethod
    def create_volume(cls, volume_type, client=None):
        client = client or cls.volumes
        volume = client.create_volume(
            name=cls.new_name(),
            size=CONF.volume.volume_size,
            volume_type=volume_type,
        )['volume']
        cls.clean_up_volume(volume['id'], client)
        waiters.wait_for_volume_resource_status(
            client, volume['id'], 'available'
        )
        return volume

    @classmethod
    def clean_up_volume(cls, volume_id, client):
        cls.addClassResourceCleanup(
            client.wait_for_resource_deletion, volume_id
        )
        cls.addClassResourceCleanup(
            test_utils.call_and_ignore_notfound_exc,
            client.delete_volume,
            volume_id,
        )

    @classmethod
    def bind(cls, chain, volume):
        fields = {'chain_id': chain['id'], 'volume': volume['id']}
        binding = cls.member.call('POST', 'bindings', {'binding': fields})
        cls.clean_up_binding(binding['id'])
        return binding

    @classmethod
    def clean_up_binding(cls, binding_id):
        cls.addClassResourceCleanup(
            cls.member.remove, f'bindings/{binding_id}', disposition='abandon'
        )

    @classmethod
    def prune_keys(cls):
        """Run last: with their volumes gone, nothing may need the keys."""
        for key in cls.member.call('GET', 'keys'):
            test_utils.call_and_ignore_notfound_exc(
                cls.member.call, 'DELETE', f'keys/{key["id"]}'
            )

    def assert_refused(self, kind, code, client, *request, **query):
        """Check the status and the permanent code; give the reason."""
        refusal = self.assertRaises(kind, client.call, *request, **query)
        # Tempest unwraps a body that has one member.
        (error,) = refusal.resp_body
        self.assertEqual(code, error['code'], error['detail'])
        return error['detail']


class APITest(StormTest):
    """Has a user of each kind, and needs no network."""

    credentials = ['primary', 'project_reader', 'alt', 'admin']

    @classmethod
    def setup_credentials(cls):
        cls.set_network_resources()
        super().setup_credentials()

    @classmethod
    def setup_clients(cls):
        super().setup_clients()
        cls.reader = cls.os_project_reader.storm_v1.StormClient()
        cls.stranger = cls.os_alt.storm_v1.StormClient()
        cls.admin = cls.os_admin.storm_v1.StormClient()
        cls.project = f'projects/{cls.member.project_id}'

    def set_quotas(self, **limits):
        path = f'{self.project}/quotas'
        self.addCleanup(self.admin.call, 'DELETE', path)
        return self.admin.call('PUT', path, {'quotas': limits})
