"""The calls that need root, behind oslo.privsep.

Arguments and results are plain values, because they cross a socket.
"""

from oslo_privsep import capabilities
from oslo_privsep import priv_context

context = priv_context.PrivContext(
    __name__,
    cfg_section='privsep',
    pypath=f'{__name__}.context',
    capabilities=[
        capabilities.CAP_NET_ADMIN,
        # To make and enter network namespaces.
        capabilities.CAP_SYS_ADMIN,
        # Open vSwitch's sockets may belong to a user of its own.
        capabilities.CAP_DAC_OVERRIDE,
        # Guards run as another user.
        capabilities.CAP_KILL,
    ],
)
