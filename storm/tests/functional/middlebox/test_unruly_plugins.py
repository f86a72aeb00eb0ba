"""The agent with plugins, well behaved or not."""

import dataclasses
import os
import pathlib
import shutil

import pytest

import harness
from storm import model
from storm.agent.middlebox import caches
from storm.agent.middlebox import crashes
from storm.agent.middlebox import exports
from storm.agent.middlebox import journal
from storm.agent.middlebox import memory
from storm.agent.middlebox import probe
from storm.agent.middlebox import relay
from storm.agent.middlebox import runner
from storm.agent.middlebox import supervisor
from storm.rpc import box
from storm.tests.functional.middlebox import support

HERE = pathlib.Path(__file__).parent
NOWHERE = 'iscsi://127.0.0.1/iqn.2026-01.test:none/1'

replace = dataclasses.replace


@pytest.fixture(scope='module')
def built(tmp_path_factory):
    directory = tmp_path_factory.mktemp('built')
    for name, macro in (
        ('watcher', 'TRAITS=0'),
        ('inverter', 'TRAITS=STORM_TRANSFORMS'),
        ('marker', 'FORMATS'),
    ):
        harness.run(
            *('cc', '-shared', '-fPIC', '-Wall', '-Wextra', '-Werror'),
            *('-I', HERE.parents[3] / 'relay/include', f'-D{macro}'),
            *('-o', directory / name, HERE / 'unruly.c'),
        )
    return directory


@pytest.fixture
def path(built, tmp_path):
    return shutil.copy(built / 'watcher', tmp_path / 'my, plugin.so')


def stack(path, options='', transforms=False, formats=False):
    plugin = box.Plugin(path=str(path), formats=formats, transforms=transforms)
    service = plugin.path.replace(',', ',,') + options
    return {'services': (service,), 'plugins': (plugin,)}


@pytest.fixture
def bare(volume):
    return replace(volume, services=(), key_ref=None, key=None)


@pytest.fixture
def bystander(tgtd, bare):
    """Another volume of the same box, and the way to it."""
    target = tgtd.add_target('other', size=harness.MIB)
    orders = replace(
        bare,
        binding_id=model.new_id(),
        listen='127.0.0.1:3270',
        url=target.url,
        backend_secret=None,
    )
    return orders, support.url(target).replace(':3260', ':3270')


def io(url, *commands):
    options = [word for each in commands for word in ('-c', each)]
    harness.run('qemu-io', '-f', 'raw', *options, url)


def in_process(directory, volume):
    """A supervisor whose patience a test can shorten."""
    program = relay.Program(harness.relay.program(), 1 << 30)
    shared = exports.Exports(directory.parent, lambda binding_id: None)
    disk = caches.Disk(directory.parent, 1 << 30, is_own=True)
    shares = memory.Shares(store=1 << 30, view=1 << 30)
    made = supervisor.Supervisor(
        program, directory, volume, lambda: None, shared, lambda: shares, disk
    )
    made.start()
    return made


def test_each_plugin_gets_a_declaration_or_a_reason(middlebox, path, tmp_path):
    (tmp_path / 'text').write_text('no library')
    os.mkfifo(tmp_path / 'pipe')
    causes = {
        f'{tmp_path}/text': 'cannot load',
        f'{tmp_path}/pipe': 'not a regular file',
        f'{tmp_path}/gone': 'No such file',
        f'{tmp_path}/../up': 'without ".."',
        'near.so': 'absolute',
    }
    middlebox.load(describe=(*causes, str(path)))
    found = harness.wait_for(
        lambda: middlebox.status().description(str(path)), 'the description'
    ).declaration
    assert (found['name'], found['passive']) == ('unruly', True)
    assert found['options'][0]['default'] == 'hello'
    status = middlebox.status()
    for name, cause in causes.items():
        error = status.description(name).error
        assert name in error and cause in error
        assert str(middlebox.runtime_dir) not in error
    assert not middlebox.load().descriptions


def test_a_trial_gives_its_verdict_and_leaves_the_volume_alone(
    middlebox, bare, path
):
    middlebox.load(bare)
    middlebox.wait(bare, box.State.SERVING)
    (serving,) = middlebox.relays()
    passive = box.Mode.PASSIVE
    for trial, cause in (
        (box.Trial(**stack(path, ',say=on trial')), None),
        (box.Trial(services=('encrypt,discard=on',)), None),
        (box.Trial(services=('encrypt',), mode=passive), 'passive'),
        (box.Trial(**stack(path, ',colour=red')), 'unknown option'),
        (box.Trial(**stack(path, ',create=crash')), 'unruly crashed'),
        (box.Trial(**stack(path, ',create=flood')), 'printed more than'),
        (box.Trial(**stack(path, transforms=True)), 'no longer transforms'),
    ):
        middlebox.load(bare, trial=trial)
        verdict = harness.wait_for(
            lambda t=trial: middlebox.status().verdict_on(t), 'the verdict'
        )
        assert cause in verdict.error if cause else verdict.error is None
        if 'on trial' in trial.services[0]:
            assert 'on trial' in middlebox.log()
    assert middlebox.relays() == [serving]


def test_a_probe_that_hangs_is_ended(path, monkeypatch):
    monkeypatch.setattr(probe, 'TIMEOUT', 0.2)
    program = relay.Program(harness.relay.program(), 1 << 30)
    (service,) = stack(path, ',create=hang')['services']
    result = probe.run(program, '--dry-run', '--service', service, NOWHERE)
    assert result.error == 'it did not finish in 0.2 s'


def test_a_plugin_whose_file_changes_under_its_relay(
    middlebox, bare, target, path, built
):
    volume = replace(bare, **stack(path))
    middlebox.load(volume)
    middlebox.wait(volume, box.State.SERVING)
    (first,) = middlebox.relays()
    # In place, as cp does it.
    path.write_bytes((built / 'inverter').read_bytes())
    io(support.url(target), 'write -P 7 0 4k')
    assert target.path.read_bytes()[:4096] == b'\7' * 4096
    assert middlebox.relays() == [first]

    first.kill()
    status = middlebox.until(volume, lambda status: status.crashing)
    assert f'{path} now transforms data' in status.crashing
    path.unlink()
    middlebox.until(volume, lambda status: 'No such file' in status.reason)
    shutil.copy(built / 'watcher', path)
    middlebox.wait(volume, box.State.SERVING)


def test_a_stack_that_only_transforms_needs_a_blank_volume(
    middlebox, bare, target, built
):
    volume = replace(bare, **stack(built / 'inverter', transforms=True))
    assert middlebox.run(volume, box.Task.FORMAT).state == 'done'
    middlebox.load(volume)
    middlebox.wait(volume, box.State.SERVING)
    io(support.url(target), 'write -P 7 0 4k')
    assert middlebox.run(volume, box.Task.FORMAT).state == 'refused'


def test_a_plugin_that_opens_anything_formats_only_a_blank_volume(
    middlebox, bare, tgtd, target, built
):
    volume = replace(bare, **stack(built / 'marker', formats=True))
    job = replace(volume, task=box.Task.FORMAT)
    tgtd.kill()
    middlebox.load(job)
    middlebox.wait(job, box.State.FAILING)
    tgtd.start()
    middlebox.wait(job, box.State.DONE)
    assert target.path.read_bytes().startswith(b'unruly')
    middlebox.agent.kill()
    middlebox.start()
    middlebox.wait(job, box.State.DONE)

    stranger = replace(job, binding_id=model.new_id())
    assert middlebox.run(stranger, box.Task.FORMAT).state == 'refused'
    middlebox.agent.kill()
    middlebox.start()
    middlebox.wait(stranger, box.State.REFUSED)


def test_a_crash_loop_is_told_steadily_and_spares_other_volumes(
    middlebox, bare, target, path, bystander
):
    other, way = bystander
    volume = replace(bare, **stack(path, ',write=crash'))
    middlebox.load(volume, other)
    middlebox.wait(other, box.State.SERVING)
    middlebox.wait(volume, box.State.SERVING)
    with harness.Load(way, rate=100) as carries_on:
        with harness.Process(
            ['qemu-io', '-f', 'raw', '-c', 'write 0 4k', support.url(target)],
            middlebox.directory / 'writer.log',
        ) as writer:
            middlebox.until(volume, lambda status: status.crashing)
            writer.kill()
        status = middlebox.wait(volume, box.State.SERVING)
        assert status.crashing.startswith('unruly crashed: SIGABRT')
        assert f', at {path}+0x' in status.crashing
        assert not middlebox.status().volume(other.binding_id).crashing
        carries_on.finish()
    assert middlebox.log(volume).count('hello') > crashes.LOOP

    middlebox.load(mended := replace(bare, **stack(path)), other)
    assert not middlebox.wait(mended, box.State.SERVING).crashing


def test_a_plugin_that_exits_is_not_taken_for_a_refusal(middlebox, bare, path):
    job = replace(bare, task=box.Task.CHECK, **stack(path, ',create=exit'))
    middlebox.load(job)
    status = middlebox.until(job, lambda status: status.crashing)
    assert status.state == 'failing' and 'called exit' in status.crashing


def test_a_hang_names_its_service_until_the_relay_has_run_well(
    middlebox, bare, target, path, monkeypatch
):
    volume = replace(bare, **stack(path, ',write=hang'))
    watcher = in_process(middlebox.runtime_dir / volume.binding_id, volume)
    monkeypatch.setattr(crashes, 'LOOP', 1)
    try:
        harness.wait_for(lambda: watcher.status().size, 'the relay')
        with (
            harness.Process(
                ['qemu-io', '-fraw', '-cwrite 0 4k', support.url(target)],
                middlebox.directory / 'writer.log',
            ) as writer,
            monkeypatch.context() as impatient,
        ):
            impatient.setattr(runner, 'HUNG_SECONDS', 4)
            harness.wait_for(
                lambda: 'unruly hung: ' in str(watcher.status().crashing),
                'the hang',
            )
            writer.kill()
        assert f', at {path}+0x' in watcher.status().crashing
        monkeypatch.setattr(crashes, 'GOOD_SECONDS', 0)
        harness.wait_for(lambda: not watcher.status().crashing, 'good work')
    finally:
        watcher.want(None)
        watcher.join()


def test_a_memory_hog_is_ended_alone(middlebox, bare, path, bystander):
    other, way = bystander
    middlebox.agent.kill()
    middlebox.start('--relay-memory=64')
    volume = replace(bare, **stack(path, ',create=hog'))
    middlebox.load(volume, other)
    status = middlebox.until(volume, lambda status: status.crashing)
    assert status.crashing == 'the relay took more than 64 MiB of memory'
    middlebox.wait(other, box.State.SERVING)
    io(way, 'write 0 4k')


def test_a_log_is_bounded_escaped_and_outlives_relay_and_agent(
    middlebox, bare, target, path, bystander
):
    other, _ = bystander
    volume = replace(bare, **stack(path, ',write=flood,say=\x1b[2J caf\xe9'))
    middlebox.load(volume, other)
    middlebox.wait(volume, box.State.SERVING)
    line = r'\x1b[2J café'
    harness.wait_for(lambda: line in middlebox.log(volume), 'the line')
    assert line in middlebox.log() and line not in middlebox.log(other)

    # With nobody reading, the flood does not hold the write up.
    middlebox.agent.kill()
    io(support.url(target), 'write 0 512')
    middlebox.start()
    io(support.url(target), 'write 0 512')
    (last,) = middlebox.log(volume, lines=1)
    assert last.startswith('flood')
    directory = middlebox.runtime_dir / 'relays' / volume.binding_id
    kept = sum(each.stat().st_size for each in directory.glob('journal*'))
    assert kept < 4 * journal.SEGMENT_BYTES
