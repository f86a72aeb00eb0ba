"""Resources for the simulated engine, and checks on what comes of them."""

from heat.common import exception
from oslo_messaging.rpc import dispatcher
import pytest

from storm import db

ENCRYPT = {'name': 'encrypt'}
MONITOR = {'name': 'monitor'}
COPIES = {'name': 'replicate', 'options': {'copies': 3}}
FAILURE = {'failure': {'type': 'Test::Failure', 'depends_on': 'attachment'}}


def ref(name):
    return {'get_resource': name}


def chain(*services, **more):
    given = {'services': list(services), 'prune_keys': True, **more}
    return {'type': 'OS::StorM::Chain', 'properties': given}


def binding(chain=None, volume=None, **more):
    given = {'chain': chain or ref('chain'), 'volume': volume or ref('volume')}
    return {'type': 'OS::StorM::Binding', 'properties': given | more}


def volume(policy='Delete', **given):
    kind = 'OS::Cinder::Volume'
    return {'type': kind, 'deletion_policy': policy, 'properties': given}


def attachment(volume=None):
    given = {'volume_id': volume or ref('volume')}
    return {'type': 'OS::Cinder::VolumeAttachment', 'properties': given}


def stack(*services, without=(), **changes):
    """Like the examples, it leaves the order to the resources."""
    whole = {
        'chain': chain(*(services or [ENCRYPT])),
        'volume': volume(),
        'binding': binding(),
        'attachment': attachment(),
    }
    return {k: v for k, v in (whole | changes).items() if k not in without}


def on_own_volume(volume_id, name=None, **options):
    return stack(
        without=['volume'],
        binding=binding(volume=name or volume_id, **options),
        attachment=attachment(volume_id),
    )


def succeeds(outcome, action=''):
    assert f'{action}_COMPLETE:' in outcome, outcome


def refusal(action, resources):
    with pytest.raises(dispatcher.ExpectedException) as caught:
        action(resources)
    error = caught.value.exc_info[1]
    assert isinstance(error, exception.StackValidationFailed)
    return str(error)


def only(sim, table):
    (record,) = sim.all(table)
    return record


def names(sim):
    return [each.name for each in only(sim, db.chains).running_services]


def assert_leaves_nothing(heat):
    succeeds(heat.delete())
    heat.sim.assert_nothing_left()
    assert not heat.sim.volumes.disks and not heat.sim.keys.passphrases
