"""TCP's windows, which must fit the userspace datapath's queues."""

import dataclasses
import pathlib

from storm.agent.steering import gateways
from storm.privileged import namespaces


def largest_windows(namespace):
    with namespaces.inside(namespace):
        return [
            int(pathlib.Path('/proc/sys/net', name).read_text().split()[-1])
            for name in gateways.SMALL_WINDOWS
        ]


def test_the_egress_limits_windows_only_while_no_box_does(host):
    chain, agent = host.new_chain(False, True), host.new_agent()
    router, relay = chain.hops
    egress = host.gateway('egress', chain)

    host.wanted = [dataclasses.replace(chain, hops=(router,))]
    agent.sync()
    assert largest_windows(egress) == largest_windows(host.box(relay))

    host.wanted = [chain]
    agent.sync()
    assert largest_windows(egress) == largest_windows(None)
    assert largest_windows(egress) != largest_windows(host.box(relay))
