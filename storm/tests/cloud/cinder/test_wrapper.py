"""What the lab's one back end cannot show. These need Cinder, but no lab."""

from concurrent import futures
from unittest import mock

from cinder import context
from cinder import exception
from cinder import objects
import eventlet
from os_brick.initiator.connectors import iscsi
from oslo_concurrency import lockutils
from oslo_config import cfg
import oslo_messaging
from oslo_messaging._drivers import common
import pytest

objects.register_all()

from cinder.volume import configuration  # noqa: E402
from cinder.volume import driver as cinder_driver  # noqa: E402

from storm.cinder import admissions  # noqa: E402
from storm.cinder import claims  # noqa: E402
from storm.cinder import copies  # noqa: E402
from storm.cinder import currency  # noqa: E402
from storm.cinder import driver  # noqa: E402
from storm.cinder import errors  # noqa: E402
from storm.cinder import patience  # noqa: E402
from storm.cinder import permits  # noqa: E402
from storm.cinder import protocol  # noqa: E402
from storm.cinder import reads  # noqa: E402
from storm.cinder import records  # noqa: E402
from storm.cinder import refusals  # noqa: E402
from storm.cinder import splices  # noqa: E402
from storm.cinder import stores  # noqa: E402
from storm.cinder import volume_manager  # noqa: E402
from storm.client import errors as client_errors  # noqa: E402

CLAIM = records.Claim('binding', 'iqn.relay')
VOLUME = {'id': 'volume'}


class Array(cinder_driver.VolumeDriver):
    """Keeps its own targets, and notes what it is asked."""

    protocol = 'iscsi'

    def __init__(self, **options):
        super().__init__(**options)
        self.calls = []

    def create_export(self, context, volume, connector):
        return None

    def initialize_connection(self, volume, connector):
        self.calls.append('initialize')
        return {'driver_volume_type': self.protocol, 'data': {}}

    def terminate_connection(self, volume, connector, **options):
        self.calls.append(('terminate', connector))

    def remove_export(self, context, volume):
        self.calls.append('remove')


class Factory:
    def __new__(cls, **options):
        return Array(**options)


@pytest.fixture
def wrap(cleanup):
    def override(name, value, group=None):
        cfg.CONF.set_override(name, value, group)
        cleanup.callback(cfg.CONF.clear_override, name, group)

    def build(real, manager='storm.cinder.volume_manager.VolumeManager'):
        section = configuration.Configuration(
            driver.options.BACKEND_OPTS, 'backend'
        )
        override('volume_manager', manager)
        override('storm_wrapped_driver', real, 'backend')
        return driver.Driver(configuration=section)

    return build


@pytest.fixture
def array(wrap, monkeypatch):
    """Wrapped, with every volume claimed."""
    monkeypatch.setattr(records, 'claim_on', lambda volume_id: CLAIM)
    return wrap(f'{__name__}.Factory')


def test_cinders_own_manager_stops_the_back_end(wrap):
    with pytest.raises(
        exception.VolumeDriverException, match='volume_manager'
    ):
        wrap(f'{__name__}.Array', 'cinder.volume.manager.VolumeManager')


@pytest.mark.parametrize('real', [None, 'storm.cinder.driver.Driver'])
def test_a_real_driver_is_needed(wrap, real):
    with pytest.raises(exception.VolumeDriverException, match='storm_wrapped'):
        wrap(real)


def test_lvm_keeps_its_name_and_features(wrap):
    lvm = wrap('cinder.volume.drivers.lvm.LVMVolumeDriver')
    assert isinstance(lvm, driver.Wrapper)
    assert type(lvm).__name__ == 'LVMVolumeDriver'
    assert not lvm.supports_replication_feature('v2.1')


def test_nothing_reaches_a_claimed_volume_without_a_permit(array):
    for call in (
        lambda: array.create_export(None, VOLUME, {}),
        lambda: array.initialize_connection(VOLUME, {}),
        lambda: array.create_cloned_volume({'id': 'clone'}, VOLUME),
        # How a driver copies an image, by calling itself.
        lambda: array._attach_volume(None, VOLUME, {}),
    ):
        with pytest.raises(exception.CinderException, match='its chain'):
            call()
    assert array.terminate_connection(VOLUME, None, force=True) is True
    with permits.raw():
        array.remove_export(None, VOLUME)
    assert array.calls == []


def test_a_permit_stays_with_its_request():
    with permits.raw(), futures.ThreadPoolExecutor() as threads:
        assert permits.current()
        assert threads.submit(permits.current).result() is None
        assert eventlet.spawn(permits.current).wait() is None
    assert permits.current() is None


def test_only_cinder_itself_makes_its_own_context():
    admin = context.RequestContext('user', 'project', is_admin=True)
    assert not permits.is_own(admin.elevated())
    sent = permits.own_context(admin).to_dict()
    assert permits.is_own(context.RequestContext.from_dict(sent))


@pytest.fixture
def volume(monkeypatch):
    """An idle, chainable volume, without a database."""
    volume = mock.MagicMock(
        status='available',
        project_id='red',
        migration_status=None,
        encryption_key_id=None,
        provider_auth='CHAP made by-the-array',
    )
    monkeypatch.setattr(records, 'volume', lambda volume_id: volume)
    monkeypatch.setattr(records, 'is_attached', lambda volume_id: False)
    monkeypatch.setattr(records, 'is_chainable_type', lambda type_id: True)
    monkeypatch.setattr(records, 'locked', mock.MagicMock())
    monkeypatch.setattr(records, 'membership', lambda volume_id: None)
    monkeypatch.setattr(records, 'has_members', lambda volume: False)
    monkeypatch.setattr(records, 'handles', lambda volume: [])
    monkeypatch.setattr(records, 'store_role', lambda volume_id: None)
    monkeypatch.setattr(records, 'set_store_role', mock.Mock())
    return volume


@pytest.fixture
def storm():
    link = mock.Mock()
    link.admission.return_value = {
        'binding': {
            'id': CLAIM.binding_id,
            'project_id': 'red',
            'format_state': 'formatted',
        },
        'initiator_name': CLAIM.initiator,
        'connected': False,
    }
    return link


@pytest.fixture
def held(array, monkeypatch):
    """The volume's claims, from none to its present one."""
    held = [None]
    monkeypatch.setattr(records, 'claim_on', lambda volume_id: held[-1])
    monkeypatch.setattr(records, 'set_claim', lambda _, new: held.append(new))
    return held


def test_a_refused_claim_is_undone(array, volume, storm, held):
    array.protocol = 'fibre_channel'
    with pytest.raises(errors.Refusal, match='speaks fibre_channel'):
        claims.Claims(array, storm).claim('volume', CLAIM.binding_id)
    unmap = [('terminate', None), 'remove']
    assert array.calls == [*unmap, 'initialize', *unmap]
    assert held[-2:] == [CLAIM, None]
    assert volume.provider_auth == 'CHAP made by-the-array'


def test_a_claim_for_a_binding_that_has_just_gone_is_undone(
    array, volume, storm, held, monkeypatch
):
    monkeypatch.setattr(claims.protocol, 'export', lambda kind, data: {})
    gone = client_errors.NotFound('there is no such binding', 404)
    storm.api.bindings.set_export.side_effect = gone
    with pytest.raises(client_errors.NotFound):
        claims.Claims(array, storm).claim('volume', CLAIM.binding_id)
    assert held[-2:] == [CLAIM, None]


@pytest.mark.parametrize('source', ['snapshot', 'backup'])
def test_no_copy_ends_a_claim_that_storm_has_forgotten(
    array, volume, storm, source, monkeypatch
):
    monkeypatch.setattr(patience, 'Patience', mock.Mock())
    unknown = {'binding': None, 'has_keys': False, 'has_earlier_keys': False}
    storm.admission.return_value = unknown
    storm.api.volumes.admission.return_value = unknown
    with pytest.raises(errors.Refusal, match='--adopt'):
        copies.prepare(storm, None, volume, volume.id, source)


def test_a_spent_key_does_not_follow_a_volume_to_another_project(
    volume, storm, held, monkeypatch
):
    monkeypatch.setattr(refusals, '_set_property', mock.Mock())
    manager = object.__new__(volume_manager.VolumeManager)
    manager._wrapped, manager._storm = True, storm
    storm.admission.return_value = {
        'binding': None,
        'conversion_id': None,
        'has_keys': False,
        'has_earlier_keys': True,
    }
    with pytest.raises(oslo_messaging.ExpectedException) as raised:
        manager.accept_transfer(None, 'volume', 'bob', 'blue')
    assert 'key prune' in str(raised.value.exc_info[1])


@pytest.mark.parametrize(
    ('state', 'error'),
    [
        ({'status': 'restoring-backup'}, errors.Busy),
        ({'status': 'awaiting-transfer'}, errors.Busy),
        ({'migration_status': 'migrating'}, errors.Busy),
        ({'migration_status': 'target:other'}, errors.Busy),
        ({'status': 'error_restoring'}, errors.Refusal),
        ({'project_id': 'blue'}, errors.Refusal),
        ({'encryption_key_id': 'key'}, errors.Refusal),
    ],
)
def test_what_cannot_be_claimed(
    array, volume, storm, monkeypatch, state, error
):
    monkeypatch.setattr(records, 'claim_on', lambda volume_id: None)
    volume.configure_mock(**state)
    with pytest.raises(errors.Refusal) as raised:
        claims.Claims(array, storm).claim('volume', CLAIM.binding_id)
    assert raised.type is error and array.calls == []


def test_a_bound_volume_does_not_migrate(array, volume, storm, monkeypatch):
    monkeypatch.setattr(refusals, '_set_property', mock.Mock())
    manager = object.__new__(volume_manager.VolumeManager)
    manager._wrapped, manager._storm = True, storm
    volume.configure_mock(status='maintenance', previous_status='available')
    with pytest.raises(exception.InvalidVolume, match='in a chain'):
        manager.migrate_volume(None, volume=volume, host={'host': 'other'})
    assert (volume.status, volume.migration_status) == ('available', 'error')


@pytest.fixture
def turned_away(volume, storm, held, monkeypatch):
    """The binding of a bind that lost its race with an attach."""
    monkeypatch.setattr(refusals, '_set_property', mock.Mock())
    monkeypatch.setattr(patience, 'Patience', mock.Mock())
    admission = storm.admission.return_value
    admission.update(
        conversion_id=None,
        converting=False,
        default_chain_id=None,
        require_binding=False,
    )
    admission['binding'].update(
        volume_id='volume',
        format_state='refused',
        provisioning_status='ERROR',
        status_reason=f'{errors.ATTACHED}. To try again, remove the volume',
        reopening=False,
        deleting=False,
    )
    volume.is_migration_target.return_value = False
    return admission


def attach(storm, volume):
    return splices.Splices(storm).attach(
        None, volume, mock.Mock(), {'host': 'other'}, lambda: 'direct'
    )


def test_a_bind_that_came_too_late_is_in_no_servers_way(
    volume, storm, turned_away
):
    assert attach(storm, volume) == 'direct'
    storm.api.bindings.delete.assert_called_once_with(CLAIM.binding_id)
    assert errors.ATTACHED in refusals._set_property.call_args.args[1]

    # Nor while no conductor removes it.
    turned_away['binding'].update(deleting=True, status_reason=None)
    assert attach(storm, volume) == 'direct'
    turned_away['require_binding'] = True
    with pytest.raises(errors.Refusal, match='requires'):
        attach(storm, volume)


@pytest.mark.parametrize('sign', ['reason', 'claim', 'connected', 'format'])
def test_no_other_binding_is_passed_over(
    volume, storm, held, turned_away, sign
):
    binding = turned_away['binding']
    match sign:
        case 'reason':
            binding['status_reason'] = 'the volume is not blank'
        case 'claim':
            held.append(CLAIM)
        case 'connected':
            turned_away['connected'] = True
        case 'format':
            binding['format_state'] = 'formatted'
    assert admissions.ask(storm, volume)['binding'] == binding
    with pytest.raises(errors.Refusal, match='in ERROR'):
        attach(storm, volume)
    storm.api.bindings.delete.assert_not_called()


def test_a_copy_is_announced_and_then_waits_out_a_rotation(volume, storm):
    def admission(rotation):
        binding = {'id': 'binding', 'rotation': rotation}
        return {'binding': binding, 'converting': False}

    # The rotation was recorded just before the announcement.
    answers = [None, 'adding', 'removing', None]
    storm.admission.side_effect = map(admission, answers)
    reads.prepare(storm, volume, storm.limit)
    assert [call[0].rpartition('.')[2] for call in storm.mock_calls] == [
        *('admission', 'announce_read'),
        *('admission', 'wait') * 2,
        'admission',
    ]


def test_a_copy_is_made_while_storm_is_away(volume, storm):
    storm.admission.side_effect = client_errors.Unreachable('away')
    reads.prepare(storm, volume, storm.limit)
    storm.limit.wait.assert_not_called()


@pytest.mark.parametrize('chainable', [False, True])
def test_a_snapshot_is_judged_by_its_own_day(
    volume, storm, held, monkeypatch, chainable
):
    monkeypatch.setattr(patience, 'Patience', mock.Mock())
    monkeypatch.setattr(records, 'is_chainable', lambda volume: chainable)
    monkeypatch.setattr(records, 'was_chainable', lambda volume_id: True)
    storm.admission.return_value = {'binding': None}
    storm.api.volumes.admission = lambda volume_id, project_id, taken_at: {
        'binding': None,
        'has_keys': False,
        'has_earlier_keys': taken_at == 'before',
    }
    announce = storm.on_behalf.return_value.volumes.announce_copy
    copies.prepare(storm, None, volume, 'source', 'snapshot', 'after')
    announce.assert_not_called()
    if chainable:
        copies.prepare(storm, None, volume, 'source', 'snapshot', 'before')
        assert announce.call_args.kwargs['taken_at'] == 'before'
    else:
        with pytest.raises(errors.Refusal, match='chainable type'):
            copies.prepare(storm, None, volume, 'source', 'snapshot', 'before')


def test_with_no_chap_a_splice_admits_one_address(volume, storm):
    storm.admission.return_value['needs_initiator_address'] = True
    api = storm.api.splices
    api.create.return_value = {
        'id': 'splice',
        'provisioning_status': 'ACTIVE',
        'status_reason': None,
    }
    api.connection.return_value = dict.fromkeys(
        ['portal', 'target_iqn', 'target_lun', 'chap_name', 'chap_secret']
    )
    open_splice = splices.Splices(storm)._open
    with pytest.raises(errors.Refusal, match='address'):
        open_splice(volume, {'host': 'one'}, None)
    info = open_splice(volume, {'host': 'one', 'ip': '192.0.2.7'}, None)
    api.create.assert_called_once_with(volume.id, 'one', '192.0.2.7')
    assert not any(key.startswith('auth') for key in info['data'])


def test_a_refusal_crosses_the_bus_with_no_traceback():
    wrapped = refusals.for_caller(exception.InvalidVolume(reason='because'))
    sent = common.serialize_remote_exception(wrapped.exc_info)
    arrived = common.deserialize_remote_exception(sent, ['cinder.exception'])
    assert isinstance(arrived, exception.InvalidVolume)
    assert 'because' in str(arrived) and 'Traceback' not in str(arrived)


def test_waits_end_before_the_rpc_does(monkeypatch):
    monkeypatch.setattr(patience, 'cfg', mock.Mock())
    patience.cfg.CONF.rpc_response_timeout = 60
    now = [0.0]
    clock = mock.Mock(monotonic=lambda: sum(now), sleep=now.append)
    monkeypatch.setattr(patience, 'time', clock)
    limit = patience.Patience()
    with pytest.raises(errors.Busy, match='after 40 s, it is slow'):
        while True:
            limit.wait('it is slow')
    assert sum(now) == pytest.approx(40)


@pytest.mark.parametrize('multipath', [False, True])
def test_os_brick_logs_in_to_the_splice_alone(multipath, tmp_path):
    """The real connector, with a script in place of iscsiadm and sysfs."""
    way = {
        'portal': '192.0.2.1:4001',
        'target_iqn': 'iqn.2010-10.org.openstack:volume',
        'target_lun': 1,
        'chap_name': 'name',
        'chap_secret': 'secret',
    }
    commands = []

    def execute(*command, **options):
        commands.append(' '.join(command))
        if commands[-1] == 'iscsiadm -m session':
            if any(each.endswith('--login') for each in commands):
                return f'tcp: [1] {way["portal"]},1 {way["target_iqn"]}', ''
        return '', ''

    lockutils.set_defaults(str(tmp_path))
    brick = iscsi.ISCSIConnector(
        None, execute=execute, use_multipath=multipath
    )
    brick._linuxscsi = scsi = mock.MagicMock()
    scsi.lun_for_addressing = lambda lun, mode: lun
    scsi.device_name_by_hctl.return_value = 'sdx'
    scsi.find_sysfs_multipath_dm.return_value = 'dm-1'
    with mock.patch.object(brick, 'check_multipath'):
        info = splices.connection_info('volume', way)
        device = brick.connect_volume(info['data'])

    assert device['path'] == ('/dev/dm-1' if multipath else '/dev/sdx')
    scsi.get_hctl.assert_called_with('1', way['target_lun'])
    node = f'iscsiadm -m node -T {way["target_iqn"]} -p {way["portal"]}'
    assert f'{node} --login' in commands
    assert any(each.endswith('auth.password -v secret') for each in commands)
    others = {each for each in commands if not each.startswith(node)}
    assert others == {'iscsiadm -m session'}


def test_a_replicated_volume_is_judged_by_a_fresh_report(
    array, volume, storm, monkeypatch
):
    monkeypatch.setattr(records, 'has_members', lambda volume: True)
    volume.metadata = {currency.WAIVER: 'true'}
    currency.require(storm, volume, mock.Mock())

    admission = storm.admission.return_value
    storm.rescan.side_effect = lambda *_: admission.update(stale='it failed')
    with pytest.raises(errors.Refusal, match='may be stale: it failed'):
        currency.require(storm, volume, mock.Mock())

    storm.rescan.side_effect = client_errors.Unreachable('down')
    with pytest.raises(errors.Refusal, match='StorM cannot be reached'):
        currency.require(storm, volume, mock.Mock())


def test_a_volume_that_left_its_chain_stale_needs_a_waiver(
    volume, storm, held
):
    storm.admission.return_value = {'binding': None, 'stale': 'it was away'}
    volume.metadata = {}
    with pytest.raises(errors.Refusal, match='it was away'):
        currency.require(storm, volume, None)
    volume.metadata = {currency.WAIVER: 'true'}
    currency.require(storm, volume, None)


@pytest.fixture
def holding(volume, monkeypatch):
    """Give a function that says what the volume is to a store."""

    def mark(role):
        monkeypatch.setattr(records, 'store_role', lambda volume_id: role)

    return mark


@pytest.mark.parametrize('by_snapshot', [False, True])
def test_a_detached_store_is_backed_up_from_a_copy(
    array, volume, holding, by_snapshot
):
    holding(protocol.StoreRole.WHOLE)
    volume.previous_status = 'available'
    array.backup_use_temp_snapshot = lambda: by_snapshot
    array._create_temp_snapshot = lambda *_: mock.Mock(id='snapshot')
    array._create_temp_cloned_volume = lambda *_, status: mock.Mock(id='clone')
    backup = mock.Mock(snapshot_id=None)

    device, is_snapshot = array.get_backup_device(None, backup)

    noted = backup.temp_snapshot_id if by_snapshot else backup.temp_volume_id
    assert noted == device.id == ('snapshot' if by_snapshot else 'clone')
    assert is_snapshot == by_snapshot and backup.save.called


def test_an_earlier_cinder_backup_is_given_no_handle(holding, monkeypatch):
    holding(protocol.StoreRole.HANDLE)
    monkeypatch.setattr(refusals, 'fail_backup', mock.Mock())
    manager = object.__new__(volume_manager.VolumeManager)
    manager._wrapped, manager._storm = True, None
    assert manager.get_backup_device(None, mock.Mock(snapshot_id=None)) is None
    assert 'handle' in str(refusals.fail_backup.call_args.args[2])


def test_a_handle_is_not_copied_before_it_is_claimed(volume, storm, held):
    storm.admission.return_value['store_role'] = 'handle'
    with pytest.raises(errors.Refusal, match='handle'):
        currency.require(storm, volume, None)


@pytest.mark.parametrize(
    ('binding', 'labels'),
    [
        (None, ['volume']),
        ({'format_state': 'formatted'}, ['volume']),
        ({'format_state': 'erased'}, [None]),
        # An adoption that failed must find the parts again.
        ({'format_state': 'refused'}, []),
    ],
)
def test_a_part_is_labelled_while_it_has_data(
    holding, monkeypatch, binding, labels
):
    holding(protocol.StoreRole.PART)
    monkeypatch.setattr(records, 'set_property', mock.Mock())
    stores.leave('volume', binding)
    assert [c.args[2] for c in records.set_property.mock_calls] == labels


def test_a_group_that_is_half_deleted_shows_what_has_lost_its_data(
    volume, monkeypatch
):
    first, clone = group = [mock.Mock(id=name) for name in ('part', 'handle')]
    monkeypatch.setattr(records, 'store_role', protocol.StoreRole)
    monkeypatch.setattr(
        objects.VolumeList, 'get_all_by_generic_group', lambda *_: group
    )
    manager = object.__new__(volume_manager.VolumeManager)
    manager._check_unbind = manager._refuse = mock.Mock()
    away = client_errors.Unreachable('away')
    manager._unbind = mock.Mock(side_effect=[None, away])

    manager.delete_group(mock.Mock(), mock.Mock())

    assert (first.status, clone.status) == ('available', 'error')
