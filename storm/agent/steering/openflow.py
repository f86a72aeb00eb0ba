"""Keep a bridge's flows equal to a plan, with os-ken.

The agent dials the bridge's management socket rather than listening as its
controller. So there is no TCP port to protect, and no session whose loss
could make the switch drop or change a flow.
"""

from collections.abc import Iterable, Mapping
import logging
from typing import Any

from os_ken.ofproto import ofproto_parser
from os_ken.ofproto import ofproto_protocol
from os_ken.ofproto import ofproto_v1_4 as ofp
from os_ken.ofproto import ofproto_v1_4_parser as parser

from storm.agent.steering import flows
from storm.model import errors
from storm.privileged import ovs

LOG = logging.getLogger(__name__)

#: "StorM" in ASCII. Flows with any other cookie are left alone.
COOKIE = 0x53746F724D
_WHOLE_COOKIE = 2**64 - 1

# Version 1.4 brings bundles: many changes that take effect as one.
_PROTOCOL = ofproto_protocol.ProtocolDesc(ofp.OFP_VERSION)
_BUNDLE_ID = 1
_BUNDLE_FLAGS = ofp.OFPBF_ATOMIC | ofp.OFPBF_ORDERED


class FlowTable:
    def __init__(self, run_dir: str, bridge: str) -> None:
        self._run_dir = run_dir
        self._bridge = bridge

    def ports(self) -> dict[str, int]:
        """Return the number of each port that the bridge has opened."""
        request = parser.OFPPortDescStatsRequest(_PROTOCOL)
        return {
            port.name.decode(errors='replace'): port.port_no
            for reply in self._exchange([request])
            for port in reply.body
        }

    def replace(
        self, wanted: Iterable[flows.Flow], ports: Mapping[str, int]
    ) -> None:
        """Make these our only flows, leaving untouched those that are right.

        A flow that names a missing port is left out.
        """
        additions = {
            _identity(message): message
            for flow in wanted
            if flow.in_port in ports
            and (flow.out_port is None or flow.out_port in ports)
            for message in [_add(flow, ports)]
        }
        removals = [
            _remove(found)
            for found in self._dump()
            if additions.pop(_identity(found), None) is None
        ]
        if removals or additions:
            self._commit([*removals, *additions.values()])
            LOG.info(
                'Added %d flows to %s and removed %d.',
                len(additions),
                self._bridge,
                len(removals),
            )

    def _dump(self) -> list[Any]:
        request = parser.OFPFlowStatsRequest(
            _PROTOCOL, cookie=COOKIE, cookie_mask=_WHOLE_COOKIE
        )
        replies = self._exchange([request])
        return [flow for reply in replies for flow in reply.body]

    def _commit(self, changes: list[Any]) -> None:
        def control(step: int) -> Any:
            return parser.OFPBundleCtrlMsg(
                _PROTOCOL, _BUNDLE_ID, step, _BUNDLE_FLAGS, []
            )

        bundled = [
            parser.OFPBundleAddMsg(
                _PROTOCOL, _BUNDLE_ID, _BUNDLE_FLAGS, change, []
            )
            for change in changes
        ]
        self._exchange(
            [
                control(ofp.OFPBCT_OPEN_REQUEST),
                *bundled,
                control(ofp.OFPBCT_COMMIT_REQUEST),
            ]
        )

    def _exchange(self, requests: list[Any]) -> list[Any]:
        messages = [
            parser.OFPHello(_PROTOCOL),
            *requests,
            parser.OFPBarrierRequest(_PROTOCOL),
        ]
        for xid, message in enumerate(messages):
            message.set_xid(xid)
            message.serialize()
        sent = b''.join(message.buf for message in messages)

        replies = []
        for data in ovs.exchange(self._run_dir, self._bridge, sent):
            version, kind, length, xid = ofproto_parser.header(data)
            if kind in (ofp.OFPT_HELLO, ofp.OFPT_ECHO_REQUEST):
                continue
            reply = ofproto_parser.msg(
                _PROTOCOL, version, kind, length, xid, data
            )
            if reply is None:
                raise errors.Unavailable(
                    f'{self._bridge} sent a reply that cannot be read.'
                )
            if kind == ofp.OFPT_ERROR:
                cause = ofp.ofp_error_code_to_str(reply.type, reply.code)
                raise errors.Unavailable(f'{self._bridge} refused: {cause}')
            replies.append(reply)
        return replies


def _add(flow: flows.Flow, ports: Mapping[str, int]) -> Any:
    instructions = []
    if flow.out_port is not None:
        # OpenFlow sends a packet back where it came from only by this name.
        back = flow.out_port == flow.in_port
        actions = [
            parser.OFPActionSetField(**{name: value})
            for name, value in flow.rewrite.items()
        ]
        actions.append(
            parser.OFPActionOutput(
                ofp.OFPP_IN_PORT if back else ports[flow.out_port], max_len=0
            )
        )
        instructions.append(
            parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, actions)
        )
    return parser.OFPFlowMod(
        _PROTOCOL,
        cookie=COOKIE,
        priority=flow.priority,
        match=parser.OFPMatch(in_port=ports[flow.in_port], **flow.match),
        instructions=instructions,
    )


def _remove(found: Any) -> Any:
    return parser.OFPFlowMod(
        _PROTOCOL,
        command=ofp.OFPFC_DELETE_STRICT,
        cookie=COOKIE,
        cookie_mask=_WHOLE_COOKIE,
        table_id=found.table_id,
        priority=found.priority,
        match=found.match,
        out_port=ofp.OFPP_ANY,
        out_group=ofp.OFPG_ANY,
    )


def _identity(flow: Any) -> tuple[object, ...]:
    """Reduce a planned or an installed flow to what it does."""
    instructions = bytearray()
    for instruction in flow.instructions:
        instruction.serialize(instructions, len(instructions))
    match = frozenset(flow.match.items())
    return flow.table_id, flow.priority, match, bytes(instructions)
