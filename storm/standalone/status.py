"""What runs in an instance."""

from typing import Any

from storm.privileged import namespaces
from storm.standalone import boxes
from storm.standalone import fabric
from storm.standalone import processes
from storm.standalone import progress
from storm.standalone import supervisor
from storm.standalone.layout import Layout
from storm.standalone.settings import Settings


def describe(layout: Layout) -> dict[str, Any]:
    """Return the document that ``status --json`` prints."""
    settings = Settings.find(layout)
    running = _processes(layout)
    stage = progress.read(layout)
    dead = [each['role'] for each in running if each['pid'] is None]
    roles = {each['role'] for each in running}

    state, reason = 'degraded', None
    if not layout.is_up():
        state = 'down'
    elif dead:
        reason = f'not running: {", ".join(dead)}'
    elif not {supervisor.NAME, progress.DAEMON} <= roles:
        reason = 'an "up" or "down" has not finished'
    else:
        state = 'up' if stage is progress.Stage.SETTLED else 'starting'

    return {
        'state': state,
        'reason': reason,
        'state_dir': str(layout.state),
        'run_dir': str(layout.run),
        'api_url': settings and settings.api_url,
        'subnet': settings and settings.subnet,
        'datapath': fabric.datapath_type(),
        'processes': running,
        'namespaces': _namespaces(layout),
    }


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
        {**found[box.agent_name], 'role': 'relay', 'pid': relay.pid, **labels}
        for box in boxes.present(layout)
        if box.agent_name in found
        for relay, labels in box.relays().items()
    ]
    return [*found.values(), *relays]


def _namespaces(layout: Layout) -> list[dict[str, str]]:
    found = []
    for name in namespaces.names(f'{layout.name}-'):
        role, _, owner = name.removeprefix(f'{layout.name}-').partition('-')
        found.append({'role': role, 'name': name})
        if owner:
            found[-1]['box' if role == 'box' else 'chain'] = owner
    return found
