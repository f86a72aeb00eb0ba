"""The ``[steering]`` section."""

import socket

from oslo_config import cfg

GROUP = cfg.OptGroup('steering', title='The steering agent')

OPTS: list[cfg.Opt] = [
    cfg.StrOpt(
        'host',
        default=socket.gethostname(),
        sample_default='<host name>',
        help="This host's name in the conductor's ``gateway_hosts``. In a "
        'cloud it must be the name by which Neutron knows the host.',
    ),
    cfg.StrOpt(
        'ovs_run_dir',
        default='/run/openvswitch',
        help="The directory of Open vSwitch's sockets.",
    ),
    cfg.StrOpt(
        'datapath_type',
        default='system',
        choices=[
            ('system', 'The kernel module.'),
            (
                'netdev',
                'User space. ovs-vswitchd must have been started with '
                '``other_config:userspace-tso-enable=true``.',
            ),
        ],
        help='The datapath of br-storm. With an ``integration_bridge``, that '
        "bridge's is used.",
    ),
    cfg.StrOpt(
        'integration_bridge',
        sample_default='br-int',
        help="Neutron's integration bridge. Set it in a cloud: the gateways "
        "and each chain's uplink then join it as Neutron ports.",
    ),
    cfg.StrOpt(
        'storage_bridge',
        default='br-storage',
        help='An existing Linux bridge on the storage network, which the '
        'gateways join when there is no ``integration_bridge``.',
    ),
    cfg.StrOpt(
        'switch_namespace',
        help='The network namespace that holds ovs-vswitchd and the storage '
        "bridge, if it is not the agent's own.",
    ),
    cfg.StrOpt(
        'namespace_prefix',
        default='storm',
        regex=r'^[A-Za-z0-9][A-Za-z0-9_.-]*$',
        help='Gateways are the namespaces ``PREFIX-ingress-CHAIN`` and '
        '``PREFIX-egress-CHAIN``. The agent removes any such namespace that '
        'it was not asked for.',
    ),
    cfg.StrOpt(
        'state_dir',
        default='/var/lib/storm/steering',
        help='Where the agent keeps the last wanted state, from which it '
        'restores the data path while no conductor answers.',
    ),
    cfg.StrOpt(
        'guard_user',
        default='nobody',
        help="The user that each chain's guard runs as. It needs no "
        'privilege, and should own no file.',
    ),
    cfg.FloatOpt(
        'poll_interval',
        default=1.0,
        min=0.1,
        help='Seconds between checks of the wanted state, the flows and the '
        'guards.',
    ),
    cfg.FloatOpt(
        'repair_interval',
        default=10.0,
        min=0,
        help="Seconds between checks of a chain's namespaces, interfaces "
        'and firewall rules. One chain at most is checked in each poll.',
    ),
]


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [(GROUP, OPTS)]
