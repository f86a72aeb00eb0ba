"""What StorM has made in the cloud and on its gateway host."""

import contextlib
import json
import re

import psutil

import harness


def _lines(*command):
    return set(harness.run(*command).stdout.splitlines())


def flows():
    """Return br-storm's flows, each with the bytes that it has carried."""
    listed = harness.run(
        'ovs-ofctl', '-O', 'OpenFlow14', '--names', 'dump-flows', 'br-storm'
    ).stdout
    return {
        rule: int(size)
        for size, rule in re.findall(
            r'n_bytes=(\d+), .*?(priority=.*)', listed
        )
    }


def take(admin):
    """Return a set of (kind, name), to compare with a later one."""
    project_id = admin.sdk.identity.find_project('storm').id
    neutron = admin.sdk.network
    links = json.loads(harness.run('ip', '-json', 'link').stdout)
    found = {
        'server': {
            server.name
            for server in admin.nova.servers(
                all_projects=True, project_id=project_id
            )
        },
        'port': {p.name for p in neutron.ports(project_id=project_id)},
        'network': {n.name for n in neutron.networks(project_id=project_id)},
        'subnet': {s.id for s in neutron.subnets(project_id=project_id)},
        'flow': set(flows()),
        'namespace': {n.split()[0] for n in _lines('ip', 'netns', 'list')},
        'switch port': _lines('ovs-vsctl', 'list-ports', 'br-storm')
        | _lines('ovs-vsctl', 'list-ports', 'br-int'),
        'link': {link['ifname'] for link in links},
        'guard': {
            process.pid
            for process in psutil.process_iter(['name'])
            if process.info['name'] == 'storm-guard'
        },
    }
    return {(kind, name) for kind, names in found.items() for name in names}


def wait_for_no_more_than(admin, before):
    """Fail, naming what is left, unless all that is new goes."""
    with contextlib.suppress(TimeoutError):
        harness.wait_for(lambda: take(admin) <= before, 'the leftovers to go')
        return
    raise AssertionError(f'left behind: {sorted(take(admin) - before)}')
