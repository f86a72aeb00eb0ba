import dataclasses
import itertools

import pytest

from storm import model
from storm.conductor import planner
from storm.conductor import steps
from storm.conductor import world as worlds
from storm.conductor.wanted import orders
from storm.conductor.wanted import paths
from storm.conductor.wanted import tasks
from storm.drivers import compute
from storm.drivers import fake
from storm.model import Disposition
from storm.model import FormatState
from storm.model import steering
from storm.rpc import box

replace = dataclasses.replace

CHAIN = model.Chain(
    project_id='p',
    name='chain',
    services=(model.Service('encrypt'),),
    gateway_host='gateway',
)
CONNECTION = {'host': '192.0.2.1', 'port': 3260, 'iqn': 'iqn.x', 'lun': 1}


def binding(state, **fields):
    fields = {'key_ref': 'key', 'connection': CONNECTION, **fields}
    return model.Binding(
        project_id='p',
        chain_id=CHAIN.id,
        volume_id='volume',
        port=10000,
        format_state=state,
        **fields,
    )


def running(*bindings, says=box.State.PENDING, **recorded):
    """A chain whose agents have been told all, and whose box ``says``."""
    network = fake.FakeNetwork()
    network.create_network(CHAIN.id, 'p', 'gateway')
    network.create_port(CHAIN.id, 'box')
    port = network.find_port(CHAIN.id, 'box')
    middlebox = model.Middlebox(
        project_id='p',
        chain_id=CHAIN.id,
        compute_id='server',
        address=port.port.address,
        services=CHAIN.services,
    )
    platform = worlds.Platform(
        network=network.find_network(CHAIN.id),
        port=port,
        server=compute.Server(id='server', state=compute.State.RUNNING),
    )
    world = worlds.World(
        recorded=worlds.Recorded(chain=CHAIN, bindings=bindings, **recorded),
        nodes=(worlds.Node(record=middlebox, platform=platform),),
        report=steering.Report(chain_id=CHAIN.id, generation=0),
        vetted=frozenset(c.id for c in recorded.get('conversions', ())),
    )
    statuses = tuple(
        box.VolumeStatus(binding_id=v.binding_id, digest=v.digest, state=says)
        for v in told(world).volumes
    )
    published = replace(world.recorded, published=paths.gateways(world))
    world = replace(world, recorded=published)
    return with_box(world, status=box.Status(volumes=statuses))


def told(world):
    return orders.wanted(world, *world.nodes)


def with_box(world, **seen):
    return replace(world, nodes=(replace(*world.nodes, **seen),))


def with_bindings(world, *bindings):
    return replace(world, recorded=replace(world.recorded, bindings=bindings))


def task(of):
    return tasks.task(running(of), of)


def kinds(world):
    return [type(step) for step in planner.plan(world)]


def test_a_chain_that_is_as_wanted_needs_nothing():
    served = binding(FormatState.FORMATTED)
    assert kinds(running(served, says=box.State.SERVING)) == []


@pytest.mark.parametrize(
    'missing, step',
    [
        ({'network': None, 'port': None, 'server': None}, steps.CreateNetwork),
        ({'port': None, 'server': None}, steps.CreatePort),
        ({'server': None}, steps.BootBox),
    ],
)
def test_the_platform_is_built_in_order(missing, step):
    world = running()
    platform = replace(world.nodes[0].platform, **missing)
    assert kinds(with_box(world, platform=platform, status=None)) == [step]


def test_a_driver_that_cannot_be_asked_does_not_mean_a_missing_box():
    assert kinds(with_box(running(), platform=None, status=None)) == []


def test_a_volume_is_claimed_then_keyed_then_marked_then_formatted():
    new = binding(FormatState.UNTOUCHED, key_ref=None, connection=None)
    claimed = replace(new, connection=CONNECTION)
    keyed = replace(claimed, key_ref='key')
    marked = replace(keyed, format_state=FormatState.FORMATTING)
    assert [planner.plan(running(b)) for b in (new, claimed, keyed)] == [
        [steps.Connect(new.id)],
        [steps.CreateKey(new.id)],
        [steps.RecordFormat(new.id, FormatState.FORMATTING)],
    ]
    assert [task(b) for b in (new, claimed, keyed, marked)] == [
        None,
        None,
        None,
        box.Task.FORMAT,
    ]


@pytest.mark.parametrize('says', box.State)
@pytest.mark.parametrize('adopt', [False, True])
def test_nothing_a_box_says_undoes_a_format(says, adopt):
    world = running(binding(FormatState.FORMATTED, adopt=adopt), says=says)
    assert set(kinds(world)) <= {steps.Connect}


@pytest.mark.parametrize('says', box.State)
def test_adopting_never_formats(says):
    adopted = binding(FormatState.UNTOUCHED, adopt=True)
    assert task(adopted) is box.Task.CHECK
    plan = planner.plan(running(adopted, says=says))
    assert steps.RecordFormat(adopted.id, FormatState.FORMATTING) not in plan


@pytest.mark.parametrize('state', FormatState)
@pytest.mark.parametrize('disposition', [None, *Disposition])
def test_only_what_was_written_is_erased_and_only_if_asked(state, disposition):
    leaving = binding(state, deleting=True, disposition=disposition)
    erased = disposition == 'destroy' and state in ('formatting', 'formatted')
    assert task(leaving) is (box.Task.ERASE if erased else None)


def test_a_finished_format_is_not_taken_for_a_finished_erase():
    formatting = binding(FormatState.FORMATTING)
    world = running(formatting, says=box.State.DONE)
    doomed = replace(
        formatting, deleting=True, disposition=Disposition.DESTROY
    )
    assert kinds(with_bindings(world, doomed)) == [steps.LoadBox]


def test_a_volume_is_released_only_when_gateway_and_box_have_let_go():
    served = binding(FormatState.FORMATTED)
    leaving = replace(served, deleting=True, disposition=Disposition.KEEP)
    asked = with_bindings(running(served), leaving)
    assert kinds(asked) == [steps.LoadBox]
    # The relay flushes over its leg as it stops.
    assert paths.gateways(asked).legs
    assert not paths.gateways(with_box(asked, status=box.Status())).legs
    world = running(leaving)
    stopping = box.VolumeStatus(
        binding_id=leaving.id, digest=None, state=box.State.STOPPING
    )
    assert kinds(with_box(world, status=box.Status(volumes=(stopping,)))) == []
    assert kinds(replace(world, report=None)) == [steps.Steer]
    assert kinds(with_box(world, status=None, silent_for=1)) == []
    silent = with_box(world, status=None, silent_for=worlds.SILENCE)
    assert kinds(silent) == kinds(world) == [steps.Disconnect]


def test_a_splice_goes_only_after_its_account():
    served = binding(FormatState.FORMATTED)
    splice = model.Splice(
        project_id='p',
        chain_id=CHAIN.id,
        binding_id=served.id,
        volume_id='volume',
        host='host',
        chap_name='name',
        chap_secret='secret',
        deleting=True,
    )
    assert kinds(running(served, splices=(splice,))) == []
    done = running(served, splices=(splice,), says=box.State.SERVING)
    assert planner.plan(done) == [steps.RemoveSplice(splice.id)]


def test_a_key_is_sent_only_to_a_box_that_lacks_it():
    served = binding(FormatState.FORMATTED)
    world = running(served)
    lacking = replace(world.nodes[0].status.volumes[0], lacks_key=True)
    world = with_box(world, status=box.Status(volumes=(lacking,)))
    assert planner.plan(world) == [
        steps.SendKey(served.id, world.nodes[0].id, told(world))
    ]


def test_the_relay_gets_the_chap_name_as_it_is_and_no_secret_in_its_url():
    chap = {**CONNECTION, 'username': 'a+b@c', 'secret': 'hidden'}
    world = running(binding(FormatState.FORMATTED, connection=chap))
    (volume,) = told(world).volumes
    assert volume.url == 'iscsi://a+b@c@100.64.0.2:10000/iqn.x/1'
    assert volume.backend_secret == 'hidden'
    assert 'hidden' not in repr(volume) + repr(world)


def test_the_record_of_a_chain_goes_last():
    chain = replace(CHAIN, deleting=True)
    recorded = replace(running().recorded, chain=chain)
    assert kinds(replace(running(), recorded=recorded)) == [
        steps.RemoveGateways,
        steps.RemoveBox,
    ]
    bare = worlds.Recorded(chain=replace(chain, gateway_host=None))
    assert kinds(worlds.World(recorded=bare)) == [steps.RemoveChain]


@pytest.mark.parametrize('state', FormatState)
def test_an_import_is_served_only_once_it_is_verified(state):
    for leaving, cancelled, verified, says in itertools.product(
        (False, True), (False, True), (False, True), box.State
    ):
        target = binding(state, deleting=leaving)
        conversion = model.Conversion(
            project_id='p',
            chain_id=CHAIN.id,
            binding_id=target.id,
            direction=model.Direction.IMPORT,
            volume_id='volume',
            plain_volume_id='source',
            connection=CONNECTION,
            port=10001,
            deleting=cancelled,
            verified=verified,
        )
        world = running(target, says=says, conversions=(conversion,))
        wanted = state == 'formatted' and not (leaving or cancelled)
        served = tasks.task(world, target) is box.Task.SERVE
        assert served == (wanted and verified)
        assert (steps.RecordVerified in kinds(world)) == (
            wanted and not verified and says is box.State.DONE
        )
        assert steps.RemoveConversion not in kinds(world)
