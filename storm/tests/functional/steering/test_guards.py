"""The life of a chain's guard. What it admits is tested with the relay."""

import dataclasses
import os
import signal

import psutil
import pytest

import harness
from storm.agent.steering import gateways
from storm.model import steering
from storm.privileged import guards
from storm.privileged import namespaces

#: The egress of the first release, which translated addresses.
OLD_RULES = """\
table inet storm {{
  chain prerouting {{
    type nat hook prerouting priority dstnat
    iifname "chain" tcp dport {0.port} dnat ip to {0.target_address}:3260
  }}
  chain postrouting {{
    type nat hook postrouting priority srcnat
    oifname "storage" masquerade
  }}
}}
"""


@pytest.fixture
def chain(host):
    host.wanted = [host.new_chain(True)]
    return host.wanted[0]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize('fate', [signal.SIGKILL, signal.SIGSTOP])
def test_a_guard_is_replaced_without_the_conductor(
    host, chain, fate, monkeypatch
):
    host.start_agent().sync()
    host.conductor_is_up = False
    guard = psutil.Process(guards.pid(host.gateway('egress', chain)))
    assert guard.username() == 'nobody'
    guard.send_signal(fate)
    with monkeypatch.context() as hurried:
        hurried.setattr(guards, 'TIMEOUT', 0.5)
        harness.wait_for(lambda: has_ended(guard), 'the guard ends')
    harness.wait_for(lambda: host.carries(chain), 'the chain works')


def test_nothing_passes_while_the_guard_is_dead(host, chain):
    host.new_agent().sync()
    with host.connect(chain) as connection:
        guards.stop(host.gateway('egress', chain))
        assert not host.echoes(connection)
    assert not host.carries(chain)


def test_a_new_box_at_the_old_address_fences_the_old_one(host, chain):
    agent = host.new_agent()
    agent.sync()
    with host.connect(chain) as connection:
        hop = dataclasses.replace(chain.hops[0], id='another')
        host.wanted = [dataclasses.replace(chain, hops=(hop,))]
        agent.sync()
        assert not host.echoes(connection)
    assert host.carries(chain)


def test_a_leg_of_one_box_is_closed_to_the_others(host):
    chain = host.new_chain(True, True)
    first, last = chain.hops
    leg = dataclasses.replace(chain.legs[0], port=4001, hop_id=first.id)
    host.wanted = [dataclasses.replace(chain, legs=(*chain.legs, leg))]
    host.new_agent().sync()
    address = steering.EGRESS_ADDRESS, leg.port
    with host.log_in(address, host.box(first)) as connection:
        assert host.echoes(connection)
    with pytest.raises(ConnectionRefusedError):
        host.dial(address, host.box(last))
    assert host.carries(chain)


def test_a_refusal_is_logged_with_its_chain(host, chain, caplog):
    leg = dataclasses.replace(chain.legs[0], target_iqn='iqn.test:another')
    host.wanted = [dataclasses.replace(chain, legs=(leg,))]
    host.start_agent().sync()
    assert not host.carries(chain)
    line = f'{chain.id}, port {leg.port}: refused a login to target iqn.test:t'
    harness.wait_for(lambda: line in caplog.text, 'the refusal')
    assert not host.callers[host.layout.storage_namespace]


def test_a_guard_ends_with_its_chain_or_its_namespace(host, chain):
    other, agent = host.new_chain(True), host.new_agent()
    host.wanted.append(other)
    agent.sync()
    removed, orphaned = (
        psutil.Process(guards.pid(host.gateway('egress', each)))
        for each in (chain, other)
    )
    host.wanted = [other]
    agent.sync()
    assert has_ended(removed)
    namespaces.remove(host.gateway('egress', other))
    harness.wait_for(lambda: has_ended(orphaned), 'the orphan ends')


def test_a_chain_of_the_first_release_moves_behind_a_guard(host, chain):
    published = chain.to_dict()
    for name in 'target_iqn', 'initiator_name', 'lun':
        del published['legs'][0][name]
    host.wanted = [steering.Chain.from_dict(published)]
    egress = host.gateway(gateways.EGRESS.name, chain)
    host.new_agent().sync()
    guards.stop(egress)
    namespaces.load_rules(egress, OLD_RULES.format(chain.legs[0]))
    namespaces.configure(egress, {'ipv4/ip_forward': 1})

    with host.connect(chain) as connection:
        assert host.echoes(connection)
        assert host.new_agent().sync()[0].error is None
        # It learns at once that it must reconnect.
        connection.sendall(os.urandom(48))
        assert connection.recv(1) == b''
    assert host.carries(chain)
