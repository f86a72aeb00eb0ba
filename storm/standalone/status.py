"""What runs in an instance."""

import os
from typing import Any

from storm.model import errors
from storm.privileged import guards
from storm.privileged import namespaces
from storm.standalone import backends
from storm.standalone import boxes
from storm.standalone import fabric
from storm.standalone import hazards
from storm.standalone import processes
from storm.standalone import progress
from storm.standalone import space
from storm.standalone import supervisor
from storm.standalone import volumes
from storm.standalone.layout import Layout
from storm.standalone.settings import Settings


def describe(layout: Layout) -> dict[str, Any]:
    """Return the document that ``status --json`` prints."""
    settings = Settings.find(layout)
    running = _processes(layout)
    stage = progress.read(layout)
    dead = [each['role'] for each in running if each['pid'] is None]
    roles = {each['role'] for each in running}

    causes = []
    if layout.is_up():
        causes += _file_problems(layout) + _missing_plugins(layout)
    if problem := space.problem(layout):
        causes.append(problem)
    if not layout.is_up():
        state = 'down'
    elif dead:
        state = 'degraded'
        causes.append(f'not running: {", ".join(dead)}')
    elif not {supervisor.NAME, progress.DAEMON} <= roles:
        state = 'degraded'
        causes.append('an "up" or "down" has not finished')
    elif causes:
        state = 'degraded'
    else:
        state = 'up' if stage is progress.Stage.SETTLED else 'starting'

    return {
        'state': state,
        'reason': '\n'.join(causes) or None,
        'state_dir': str(layout.state),
        'run_dir': str(layout.run),
        'api_url': settings and settings.api_url,
        'subnet': settings and settings.subnet,
        'datapath': fabric.datapath_type(),
        'processes': running,
        'namespaces': _namespaces(layout),
    }


def _file_problems(layout: Layout) -> list[str]:
    found = hazards.find(layout)
    causes = [hazard.text for hazard in found]
    held = {hazard.last_copy_of for hazard in found}
    catalogue = volumes.Volumes(layout)
    try:
        files = [v for v in catalogue.all() if v.claim and not v.url]
        away = [
            b for b in backends.Backends(layout).all() if not b.is_present()
        ]
    except errors.StormError as error:
        return [*causes, str(error)]
    causes += [
        f'Back end {each.name} is away. Mount {each.directory} again, or run '
        f'"storm-standalone backend remove {each.name}".'
        for each in away
    ]
    # The conductor replaces a member.
    return causes + [
        f'{path} is missing. Put it back.'
        for volume in files
        if not (path := catalogue.path(volume)).exists()
        and not (volume.member or catalogue.is_dispersed(volume))
        and path.resolve() not in held
    ]


def _missing_plugins(layout: Layout) -> list[str]:
    paths = {
        plugin.path
        for box in boxes.present(layout)
        for volume in box.orders()
        for plugin in volume.plugins
    }
    return [
        f'The plugin {path} is missing, and no relay can start without it. '
        'Put it back.'
        for path in sorted(paths)
        if not os.path.exists(path)
    ]


def _processes(layout: Layout) -> list[dict[str, Any]]:
    table = processes.Table(layout)
    found: dict[str, dict[str, Any]] = {
        name: {
            **program.labels,
            'pid': table.pid(name),
            'namespace': program.namespace,
        }
        for name in table.names()
        if (program := table.find(name))
    }
    relays = [
        found[box.agent_name] | relay
        for box in boxes.present(layout)
        if box.agent_name in found
        for relay in _relays(box)
    ]
    return [*found.values(), *relays, *_guards(layout)]


def _relays(box: boxes.Box) -> list[dict[str, Any]]:
    volume_ids = {each.binding_id: each.serial for each in box.orders()}
    return [
        {
            'role': 'relay',
            'pid': relay.pid,
            'binding': binding_id,
            'volume': volume_ids.get(binding_id, ''),
        }
        for relay, binding_id in box.relays().items()
    ]


def _guards(layout: Layout) -> list[dict[str, Any]]:
    stem = f'{layout.name}-egress-'
    return [
        {
            'role': 'guard',
            'chain': name.removeprefix(stem),
            'pid': pid,
            'namespace': name,
        }
        for name in namespaces.names(stem)
        if (pid := guards.pid(name))
    ]


def _namespaces(layout: Layout) -> list[dict[str, str]]:
    found = []
    for name in namespaces.names(f'{layout.name}-'):
        role, _, owner = name.removeprefix(f'{layout.name}-').partition('-')
        found.append({'role': role, 'name': name})
        if owner:
            found[-1]['box' if role == 'box' else 'chain'] = owner
    return found
