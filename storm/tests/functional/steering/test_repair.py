"""The agent mends what is broken, and breaks nothing as it restarts."""

import dataclasses
import logging
import sys
import sysconfig

from oslo_config import cfg
import pytest

import harness
from storm import privileged
from storm.agent.steering import agent as steering_agent
from storm.agent.steering import gateways
from storm.agent.steering import memory
from storm.agent.steering import openflow
from storm.model import errors
from storm.privileged import namespaces
from storm.standalone import fabric

OURS = f'cookie={openflow.COOKIE:#x}'


@pytest.fixture
def chain(host):
    """A chain that works, kept by an agent whose conductor has gone."""
    chain = host.new_chain(True)
    host.wanted = [chain]
    host.start_agent().sync()
    host.conductor_is_up = False
    assert host.carries(chain)
    return chain


def test_flows_are_put_right(host, chain):
    right = host.flows()
    with host.connect(chain) as connection:
        for damage in (
            ['del-flows'],
            ['del-flows', 'tcp,nw_dst=100.64.0.2'],
            ['mod-flows', 'tcp,actions=drop'],
            ['add-flow', f'{OURS},priority=65535,ip,actions=flood'],
            ['add-flow', f'{OURS},table=7,actions=drop'],
        ):
            host.ofctl(*damage)
            harness.wait_for(lambda: host.flows() == right, f'{damage} mended')
            assert host.echoes(connection)


def test_the_flows_of_others_stay_but_block_nothing(host, chain):
    host.ofctl('add-flow', 'cookie=7,priority=60000,actions=drop')
    host.ofctl('del-flows', f'{OURS}/-1')
    assert host.carries(chain)
    assert sum('cookie=0x7,' in flow for flow in host.flows()) == 1


@pytest.mark.parametrize('name', [fabric.VSWITCHD, fabric.OVSDB])
def test_a_connection_outlives_open_vswitch(host, chain, name):
    with host.connect(chain) as connection:
        assert host.echoes(connection)
        host.kill(name)
        host.revive(name)
        assert host.echoes(connection)


def test_the_bridge_goes_back_to_secure_mode(host, chain):
    def mode():
        return host.run('ovs-vsctl', 'get-fail-mode', 'br-storm').strip()

    assert mode() == 'secure'
    host.run('ovs-vsctl', 'set-fail-mode', 'br-storm', 'standalone')
    harness.wait_for(lambda: mode() == 'secure', 'secure mode')
    assert host.carries(chain)


@pytest.mark.parametrize('role', gateways.ROLES, ids=lambda role: role.name)
def test_gateways_are_put_right(host, chain, role):
    names = {
        'gateway': host.gateway(role.name, chain),
        'hook': 'input' if role is gateways.EGRESS else 'forward',
        'switch': host.layout.switch_namespace,
        'chain_port': role.chain_port(chain.id),
        'storage_port': role.storage_port(chain.id),
    }
    rules = namespaces.list_rules(names['gateway'])

    def mended():
        return (
            host.carries(chain, 1)
            and namespaces.exists(names['gateway'])
            and namespaces.list_rules(names['gateway']) == rules
        )

    for damage in (
        'ip netns exec {gateway} nft flush ruleset',
        'ip netns exec {gateway} nft insert rule inet storm {hook} drop',
        'ip netns exec {gateway} sysctl net.ipv4.ip_forward=0',
        'ip -n {gateway} link set chain down',
        'ip -n {gateway} address flush storage',
        'ip -n {gateway} link del storage',
        'ip -n {switch} link set {storage_port} nomaster',
        'ip -n {switch} link del {chain_port}',
        'ovs-vsctl del-port {chain_port}',
        'ip netns del {gateway}',
    ):
        host.run(*damage.format(**names).split())
        harness.wait_for(mended, f'{damage} mended')


def test_a_new_agent_changes_no_flow_and_cuts_no_connection(host, caplog):
    chain = host.new_chain(False, True)
    host.wanted = [chain]
    host.new_agent().sync()
    with host.connect(chain) as connection:
        assert host.echoes(connection)
        caplog.clear()
        caplog.set_level(logging.INFO, openflow.LOG.name)
        assert host.new_agent().sync()[0].error is None
        assert host.echoes(connection)
        assert not [r for r in caplog.records if r.name == openflow.LOG.name]

        host.wanted = [dataclasses.replace(chain, hops=chain.hops[1:])]
        host.new_agent().sync()
        assert 'removed' in caplog.text


def test_silence_from_the_conductor_removes_nothing(host, caplog):
    chain = host.new_chain(True)
    host.wanted = [chain]
    host.new_agent().sync()
    host.conductor_is_up = False
    agent = host.start_agent()
    harness.wait_for(lambda: 'no conductor' in caplog.text, 'a complaint')
    with pytest.raises(TimeoutError):
        agent.sync()
    assert host.carries(chain)


def test_a_dead_switch_is_reported_and_proves_no_removal(host):
    chain, agent = host.new_chain(True), host.new_agent()
    host.wanted = [chain]
    agent.sync()
    host.kill(fabric.VSWITCHD)
    with pytest.raises(errors.Unavailable):
        agent.sync()
    assert 'Open vSwitch does not answer' in agent.get_reports()[0].error
    host.wanted = []
    with pytest.raises(errors.Unavailable):
        agent.sync()


def test_a_namespace_that_a_crash_left_half_made_is_replaced(host):
    chain = host.new_chain(True)
    (namespaces.DIRECTORY / host.gateway('ingress', chain)).touch()
    host.wanted = [chain]
    host.new_agent().sync()
    assert host.carries(chain)


def test_everything_works_through_the_privsep_helper(host):
    chain = host.new_chain(True)
    helper = f'{sysconfig.get_path("scripts")}/privsep-helper'
    cfg.CONF.set_override('helper_command', helper, 'privsep')
    privileged.context.set_client_mode(True)
    try:
        agent = host.new_agent()
        host.wanted = [chain]
        assert agent.sync()[0].error is None
        assert privileged.context.channel.running
        host.wanted = []
        privileged.context.set_client_mode(False)
        assert host.carries(chain)
        privileged.context.set_client_mode(True)
        assert agent.sync() == []
    finally:
        privileged.context.stop()
        privileged.context.set_client_mode(False)
        cfg.CONF.clear_override('helper_command', 'privsep')
    assert not namespaces.exists(host.gateway('ingress', chain))


def test_the_command_reads_its_configuration_and_stops(tmp_path):
    config = tmp_path / 'storm.conf'
    command = [sys.executable, '-m', 'storm.cmd.steering_agent']
    command += ['--config-file', config]

    config.write_text('[steering]\ndatapath_type = dpdk\n')
    refused = harness.run(*command, check=False)
    assert refused.returncode == 1
    assert 'datapath_type' in refused.stderr

    # With no broker and no saved state, the agent touches nothing.
    config.write_text(
        '[DEFAULT]\ntransport_url = rabbit://127.0.0.1:5672/\n'
        f'[steering]\nstate_dir = {tmp_path}\n'
    )
    with (
        harness.private_network(),
        harness.Process(command, tmp_path / 'log') as agent,
    ):
        agent.wait_until(lambda: 'Steering for' in agent.output, 'it starts')
        agent.wait_until(lambda: 'refused' in agent.output, 'it dials')
        assert agent.stop() == 0


def test_a_reboot_restores_what_was_last_reported(host, tmp_path, monkeypatch):
    def remembering():
        return memory.Memory(tmp_path / 'state', 'here')

    kept, closed = host.new_chain(True), host.new_chain(True)
    first = host.new_agent(remembering())
    host.wanted = [kept, closed]
    first.sync()
    host.wanted = [kept, dataclasses.replace(closed, legs=(), generation=2)]
    reports = first.sync()

    host.wanted = []
    host.new_agent().sync()
    host.conductor_is_up = False
    monkeypatch.setattr(steering_agent, 'GRACE', 0)
    agent = host.start_agent(remembering())
    harness.wait_for(lambda: agent.get_reports() == reports, 'the chains')
    assert host.carries(kept)
    assert not host.carries(closed)
