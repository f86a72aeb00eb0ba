"""Roles, isolation and refusals, on one chain that carries one volume.

None of this needs the middle-box to have booted, so nothing waits for it.
"""

from tempest import config
from tempest.lib import decorators
from tempest.lib import exceptions

from storm_tempest_plugin.tests import base

CONF = config.CONF

FORBIDDEN = (exceptions.Forbidden, 'storm.forbidden')
NOT_FOUND = (exceptions.NotFound, 'storm.not_found')
LISTS = ('chains', 'bindings', 'middleboxes', 'events', 'conversions', 'keys')


class ChainTest(base.APITest):
    @classmethod
    def resource_setup(cls):
        super().resource_setup()
        cls.volume = cls.create_volume(CONF.storm.volume_type)
        cls.spare = cls.create_volume(CONF.storm.volume_type)
        cls.plain = cls.create_volume(CONF.storm.plain_volume_type)
        cls.theirs = cls.create_volume(
            CONF.storm.volume_type, cls.os_alt.volumes_client_latest
        )
        cls.chain = cls.create_chain()
        cls.binding = cls.bind(cls.chain, cls.volume)
        cls.chain_path = f'chains/{cls.chain["id"]}'
        cls.binding_path = f'bindings/{cls.binding["id"]}'

    def binding_of(self, volume):
        fields = {'chain_id': self.chain['id'], 'volume': volume['id']}
        return 'POST', 'bindings', {'binding': fields}

    def import_of(self, volume):
        fields = {
            'direction': 'import',
            'chain_id': self.chain['id'],
            'volume': volume['id'],
            'volume_type': CONF.storm.volume_type,
        }
        return 'POST', 'conversions', {'conversion': fields}

    def requests_of_members(self):
        settings = {'settings': {'require_binding': True}}
        return [
            ('PATCH', self.chain_path, {'chain': {'name': 'taken'}}),
            ('DELETE', self.chain_path),
            self.binding_of(self.spare),
            self.import_of(self.plain),
            ('DELETE', f'{self.binding_path}?disposition=destroy'),
            ('POST', f'{self.binding_path}/rotate', {'rotate': {}}),
            ('GET', f'{self.binding_path}/recovery-kit'),
            ('PATCH', f'{self.project}/settings', settings),
        ]

    def assert_nothing_changed(self):
        (chain,) = self.member.call('GET', 'chains')
        (binding,) = self.member.call('GET', 'bindings')
        self.assertEqual(self.chain['name'], chain['name'])
        self.assertEqual(self.binding['key_ref'], binding['key_ref'])
        self.assertFalse(chain['deleting'] or binding['deleting'])
        self.assertIsNone(binding['rotation'])
        self.assertEqual(3, len(self.volumes.list_volumes()['volumes']))

    @decorators.idempotent_id('4181116b-b85a-46c2-bb26-adcf679f54a8')
    def test_a_reader_sees_the_project(self):
        (chain,) = self.reader.call('GET', 'chains')
        self.assertEqual(self.chain['id'], chain['id'])
        binding = self.reader.call('GET', self.binding_path)
        self.assertEqual(self.volume['id'], binding['volume_id'])

    @decorators.attr(type='negative')
    @decorators.idempotent_id('dc6c493b-4cda-43ab-bd5a-9d3e64a5d0c3')
    def test_a_reader_changes_nothing(self):
        new_chain = ('POST', 'chains', {'chain': {'name': 'new'}})
        for request in [new_chain, *self.requests_of_members()]:
            self.assert_refused(*FORBIDDEN, self.reader, *request)
        self.assert_nothing_changed()

    @decorators.attr(type='negative')
    @decorators.idempotent_id('58a93755-ad0a-4a97-83d9-ca265dcb41ff')
    def test_a_member_cannot_speak_for_cinder(self):
        volume_id, project_id = self.volume['id'], self.member.project_id
        splice = {'volume_id': volume_id, 'host': 'mine'}
        copy = {
            'volume_id': self.spare['id'],
            'volume_name': '',
            'project_id': project_id,
            'source_volume_id': volume_id,
        }
        for request in (
            ('POST', 'splices', {'splice': splice}),
            ('POST', 'copies', {'copy': copy}),
            ('POST', f'{self.binding_path}/rescan'),
            ('GET', f'volumes/{volume_id}/admission?project_id={project_id}'),
        ):
            self.assert_refused(*FORBIDDEN, self.member, *request)

    @decorators.attr(type='negative')
    @decorators.idempotent_id('89e43a69-c267-4077-8d72-e299a5ba14e5')
    def test_another_project_sees_nothing(self):
        for kind in LISTS:
            self.assertEmpty(self.stranger.call('GET', kind))
            self.assert_refused(
                *FORBIDDEN, self.stranger, 'GET', kind, all_projects='true'
            )
        for path in (
            self.chain_path,
            self.binding_path,
            f'{self.project}/settings',
            f'{self.project}/quotas',
        ):
            self.assert_refused(*NOT_FOUND, self.stranger, 'GET', path)

    @decorators.attr(type='negative')
    @decorators.idempotent_id('0fd99e76-879f-49e1-87ac-3160a24fd631')
    def test_another_project_changes_nothing(self):
        ours_by_default = (
            *('PATCH', 'projects/current/settings'),
            {'settings': {'default_chain_id': self.chain['id']}},
        )
        for request in (
            *self.requests_of_members(),
            self.binding_of(self.theirs),
            ours_by_default,
        ):
            self.assert_refused(*NOT_FOUND, self.stranger, *request)
        self.assert_nothing_changed()

    @decorators.attr(type='negative')
    @decorators.idempotent_id('3f4e6dfc-c928-4ed1-bc47-9e350f40645f')
    def test_the_volume_of_another_project_is_out_of_reach(self):
        for request in (self.binding_of, self.import_of):
            self.assert_refused(*NOT_FOUND, self.member, *request(self.theirs))
        self.assert_nothing_changed()

    @decorators.idempotent_id('69da29d5-ccf8-4fa3-8104-29ae2c0add74')
    def test_an_admin_lists_every_project(self):
        chains = self.admin.call(
            'GET', 'chains', all_projects='true', name=self.chain['name']
        )
        self.assertEqual([self.chain['id']], [each['id'] for each in chains])

    @decorators.idempotent_id('676ba0c5-5ae1-43f2-87d4-cb3bc16e57fd')
    def test_the_key_belongs_to_the_tenant(self):
        key_ref = self.binding['key_ref']
        ours, theirs = (
            manager.storm_v1.SecretsClient()
            for manager in (self.os_primary, self.os_alt)
        )
        self.assertEqual(ours.user_id, ours.show_secret(key_ref)['creator_id'])
        self.assertRaises(exceptions.Forbidden, theirs.show_secret, key_ref)

    @decorators.attr(type='negative')
    @decorators.idempotent_id('7c7cd857-43b8-4f80-b080-3f848341d499')
    def test_quotas_count_what_exists(self):
        quotas = self.set_quotas(chains=1, bindings=1)
        full = {'limit': 1, 'used': 1}
        self.assertEqual((full, full), (quotas['chains'], quotas['bindings']))
        for request in (
            ('POST', 'chains', {'chain': {'name': 'second'}}),
            self.binding_of(self.spare),
            self.import_of(self.plain),
        ):
            self.assert_refused(
                *(exceptions.Conflict, 'storm.limit_reached'),
                *(self.member, *request),
            )
        self.assert_nothing_changed()

    @decorators.attr(type='negative')
    @decorators.idempotent_id('a512e85f-b85d-4898-9aee-696e1c8e6324')
    def test_conflicts_are_refused(self):
        same_name = {'chain': {'name': self.chain['name']}}
        bare = {'chain': {'services': []}}
        for code, request in (
            ('storm.duplicate', ('POST', 'chains', same_name)),
            ('storm.chain.in_use', ('DELETE', self.chain_path)),
            ('storm.chain.data_unreadable', ('PATCH', self.chain_path, bare)),
            ('storm.volume.bound', self.binding_of(self.volume)),
            ('storm.volume.bound', self.import_of(self.volume)),
        ):
            self.assert_refused(
                exceptions.Conflict, code, self.member, *request
            )
        self.assert_nothing_changed()

    @decorators.attr(type='negative')
    @decorators.idempotent_id('49c84294-fd02-407b-b0e6-8508b3ee6515')
    def test_only_a_chainable_volume_is_bound(self):
        reason = self.assert_refused(
            *(exceptions.Conflict, 'storm.conflict'),
            *(self.member, *self.binding_of(self.plain)),
        )
        self.assertIn('chainable', reason)

    @decorators.idempotent_id('6ce06a48-5e6c-402a-9984-16d4a0eb6ec4')
    def test_a_member_sets_a_default_chain(self):
        path = f'{self.project}/settings'
        for chain_id in (self.chain['id'], None):
            settings = {'settings': {'default_chain_id': chain_id}}
            self.member.call('PATCH', path, settings)
            shown = self.reader.call('GET', path)
            self.assertEqual(chain_id, shown['default_chain_id'])

    @decorators.attr(type='negative')
    @decorators.idempotent_id('5e81c3f7-92ad-4b10-8c46-e0b7a3d91f28')
    def test_a_volume_with_no_store_has_no_members_or_snapshots(self):
        path = f'{self.binding_path}/dispersal'
        self.assertIsNone(self.reader.call('GET', path, version='1.6'))
        self.assert_refused(
            *NOT_FOUND, self.stranger, 'GET', path, version='1.6'
        )
        snapshot = {'snapshot': {'binding_id': self.binding['id']}}
        for refusal, client in (
            (FORBIDDEN, self.reader),
            (NOT_FOUND, self.stranger),
            ((exceptions.BadRequest, 'storm.invalid'), self.member),
        ):
            self.assert_refused(
                *refusal, client, 'POST', 'snapshots', snapshot, version='1.6'
            )
