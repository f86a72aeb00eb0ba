"""A dispersed volume: its members, and how they stand."""

import dataclasses

from storm.agent.middlebox import control
from storm.agent.middlebox import monitor
from storm.agent.middlebox import rosters
from storm.rpc import box

#: Among a volume's services, where plugins go by their paths.
NAME = 'disperse'


def options(members: box.Dispersal) -> str:
    return rosters.options(members, member=members.further)


class Attendant(rosters.Attendant[box.DispersalStatus]):
    service = NAME

    def _translate(self, said: control.Reply) -> box.DispersalStatus:
        return box.DispersalStatus(
            health=box.Health(said['health']),
            reason=monitor.clipped(said['reason']),
            parity=said['parity'],
            block_size=said['block_size'],
            bytes_to_move=said['bytes_to_move'],
            members=tuple(map(_member, self._all_members(said))),
            verification=rosters.verification(
                said,
                differences=said.get('damaged_blocks', 0),
                lost_blocks=said.get('lost_blocks', 0),
            ),
        )

    def _without_progress(
        self, status: box.DispersalStatus
    ) -> box.DispersalStatus:
        members = tuple(
            dataclasses.replace(each, damaged_blocks=0)
            for each in status.members
        )
        is_moving = int(status.bytes_to_move > 0)
        return dataclasses.replace(
            status, members=members, bytes_to_move=is_moving
        )

    def _all_members(self, page: control.Reply) -> list[control.Reply]:
        """A member that is not listed may be taken for one that has left."""
        members = list(page['members'])
        while page['next_member']:
            request = control.for_service(NAME, 'members', page['next_member'])
            page = control.Call(self._directory, **request).reply()
            members += page['members']
        return members[: box.MAX_LISTED_MEMBERS]


def _member(said: control.Reply) -> box.MemberStatus:
    return box.MemberStatus(
        name=said['name'],
        state=box.CopyState(said['state']),
        reason=monitor.clipped(said['reason']),
        retiring=bool(said['retiring']),
        connected=bool(said['connected']),
        size=said['size'],
        damaged_blocks=said['damaged_blocks'],
    )
