"""What can be asked of a project that has no chain, and so boots nothing."""

from tempest.lib import decorators
from tempest.lib import exceptions
from tempest.lib.common.utils import data_utils

from storm_tempest_plugin.tests import base


class EmptyProjectTest(base.APITest):
    @decorators.attr(type='smoke')
    @decorators.idempotent_id('bf8cacae-0f74-4e1c-b873-8a55be45bf38')
    def test_encrypt_is_offered(self):
        kinds = self.reader.call('GET', 'service-types')
        available = [kind['name'] for kind in kinds if kind['available']]
        self.assertIn('encrypt', available)

    @decorators.idempotent_id('b07ecdc5-f64c-4c23-8cfa-af5498f0dd6c')
    def test_version_1_0_is_still_served(self):
        self.assertEmpty(self.member.call('GET', 'chains', version='1.0'))

    @decorators.attr(type='negative')
    @decorators.idempotent_id('a818db97-03c3-4fd9-bd43-1b2c46f650e5')
    def test_an_unknown_version_is_refused(self):
        self.assert_refused(
            *(exceptions.NotAcceptable, 'storm.unknown_version'),
            *(self.member, 'GET', 'chains'),
            version='1.999',
        )

    @decorators.attr(type='negative')
    @decorators.idempotent_id('d15a523a-eb6e-4283-8f8f-361fdb144b06')
    def test_a_bad_token_is_refused(self):
        provider = self.member.auth_provider
        _, access = provider.get_auth()
        provider.set_alt_auth_data('headers', ('not-a-token', access))
        self.assertRaises(
            exceptions.Unauthorized, self.member.call, 'GET', 'chains'
        )

    @decorators.attr(type='negative')
    @decorators.idempotent_id('8082048d-397c-4d8b-87eb-c9d2b6f99c36')
    def test_bad_chains_are_refused(self):
        key_file = {'name': 'encrypt', 'options': {'key-file': 'key'}}
        for code, fields in (
            ('storm.invalid', {}),
            ('storm.invalid', {'name': 'n' * 256}),
            ('storm.invalid', {'name': 'a', 'colour': 'red'}),
            ('storm.service.invalid', {'name': 'a', 'services': [key_file]}),
        ):
            self.assert_refused(
                *(exceptions.BadRequest, code),
                *(self.member, 'POST', 'chains', {'chain': fields}),
            )
        self.assertEmpty(self.member.call('GET', 'chains'))

    @decorators.attr(type='negative')
    @decorators.idempotent_id('02d41650-4327-48c8-8081-ef682ddd5bdf')
    def test_what_does_not_exist_is_not_found(self):
        for kind in ('chains', 'bindings', 'conversions', 'keys'):
            for method in ('GET', 'DELETE'):
                self.assert_refused(
                    *(exceptions.NotFound, 'storm.not_found'),
                    *(self.member, method, f'{kind}/{data_utils.rand_uuid()}'),
                )

    @decorators.idempotent_id('17cbd7d8-5cfe-435b-bac7-4a54173e4f50')
    def test_an_admin_sets_and_resets_quotas(self):
        path = f'{self.project}/quotas'
        defaults = self.reader.call('GET', path)
        self.set_quotas(chains=0)

        self.assertEqual(
            {**defaults, 'chains': {'limit': 0, 'used': 0}},
            self.reader.call('GET', path),
        )
        self.assert_refused(
            *(exceptions.Conflict, 'storm.limit_reached'),
            *(self.member, 'POST', 'chains', {'chain': {'name': 'a'}}),
        )
        self.admin.call('DELETE', path)
        self.assertEqual(defaults, self.reader.call('GET', path))

    @decorators.attr(type='negative')
    @decorators.idempotent_id('280ea393-5e5a-49cd-b47f-82ddeaef66a3')
    def test_a_member_cannot_lift_a_quota(self):
        path = f'{self.project}/quotas'
        for request in (
            ('PUT', path, {'quotas': {'chains': -1}}),
            ('DELETE', path),
        ):
            self.assert_refused(
                exceptions.Forbidden, 'storm.forbidden', self.member, *request
            )

    @decorators.idempotent_id('981f8777-5668-4456-8519-e10b2fd8a24f')
    def test_a_member_requires_binding(self):
        path = f'{self.project}/settings'
        off, on = ({'settings': {'require_binding': b}} for b in (False, True))
        self.addCleanup(self.member.call, 'PATCH', path, off)

        self.member.call('PATCH', path, on)

        self.assertTrue(self.reader.call('GET', path)['require_binding'])
        theirs = self.stranger.call('GET', 'projects/current/settings')
        self.assertFalse(theirs['require_binding'])

    @decorators.idempotent_id('d0627858-ddb2-407c-83ab-12c419b47ce7')
    def test_older_versions_lack_the_newer_fields(self):
        kind = self.reader.call('GET', 'service-types/encrypt')
        older = self.reader.call('GET', 'service-types/encrypt', version='1.1')
        self.assertEqual((True, None), (kind['transforms'], kind['plugin']))
        self.assertNotIn('transforms', older)

    @decorators.attr(type='negative')
    @decorators.idempotent_id('167590b6-a124-4364-b7f2-2219ff08a286')
    def test_bad_service_types_are_refused(self):
        good = {'name': 'mine', 'plugin': '/usr/lib/mine.so'}
        no_image = {'image': data_utils.rand_uuid()}
        for kind, code, client, fields in (
            (exceptions.Forbidden, 'forbidden', self.reader, {}),
            (exceptions.BadRequest, 'invalid', self.member, {'name': 'a,b'}),
            (exceptions.BadRequest, 'invalid', self.member, {'plugin': 'a'}),
            (exceptions.NotFound, 'not_found', self.member, no_image),
            (
                exceptions.Conflict,
                'duplicate',
                self.member,
                {'name': 'encrypt'},
            ),
        ):
            self.assert_refused(
                *(kind, f'storm.{code}', client, 'POST', 'service-types'),
                {'service_type': good | fields},
            )
        self.set_quotas(service_types=0)
        self.assert_refused(
            *(exceptions.Conflict, 'storm.limit_reached', self.member),
            *('POST', 'service-types', {'service_type': good}),
        )
        kinds = self.reader.call('GET', 'service-types')
        self.assertEmpty([kind for kind in kinds if kind['plugin']])

    @decorators.attr(type='negative')
    @decorators.idempotent_id('e785168c-7f99-408e-8094-1d3b6b48342b')
    def test_only_a_projects_own_type_can_be_deleted(self):
        for kind, code, name in (
            (exceptions.BadRequest, 'storm.invalid', 'encrypt'),
            (exceptions.NotFound, 'storm.not_found', 'mine'),
        ):
            self.assert_refused(
                kind, code, self.member, 'DELETE', f'service-types/{name}'
            )

    @decorators.attr(type='negative')
    @decorators.idempotent_id('09ff1cc5-a9c2-447f-b7c3-0d920cae230f')
    def test_encrypt_needs_an_active_chain(self):
        for mode in ('forward', 'passive'):
            fields = {'name': 'a', 'mode': mode, 'services': base.ENCRYPT}
            self.assert_refused(
                *(exceptions.BadRequest, 'storm.service.invalid'),
                *(self.member, 'POST', 'chains', {'chain': fields}),
            )

    @decorators.attr(type='negative')
    @decorators.idempotent_id('8b989dfa-f57c-495a-ab51-9a624cdfd310')
    def test_a_box_that_does_not_exist_has_no_log(self):
        self.assert_refused(
            *(exceptions.NotFound, 'storm.not_found', self.member),
            *('GET', f'middleboxes/{data_utils.rand_uuid()}/log'),
        )

    @decorators.idempotent_id('0b6f4d0e-6a53-4d57-9a57-2f3d6b1c8e41')
    def test_the_stores_are_offered(self):
        for name in 'dedup', 'disperse':
            kind = self.reader.call('GET', f'service-types/{name}')
            self.assertTrue(kind['available'])

    @decorators.attr(type='negative')
    @decorators.idempotent_id('c2a9e7b4-1f08-4c6d-b3e5-7d94a05f62c3')
    def test_a_store_that_cannot_work_is_refused(self):
        dedup, disperse = {'name': 'dedup'}, {'name': 'disperse'}
        narrow = disperse | {'options': {'members': '2', 'parity': '2'}}
        for code, services in (
            ('storm.service.invalid', [narrow]),
            ('storm.service.order', [*base.ENCRYPT, dedup]),
            ('storm.service.order', [disperse, *base.ENCRYPT]),
        ):
            self.assert_refused(
                *(exceptions.BadRequest, code, self.member, 'POST', 'chains'),
                {'chain': {'name': 'a', 'services': services}},
            )
