"""Middle-boxes as Nova servers in StorM's own project, known by their tags."""

import base64
import contextlib
from typing import Any

from openstack import exceptions as sdk_errors
from oslo_config import cfg

from storm.drivers import compute
from storm.drivers import errors
from storm.drivers.caller import Caller
from storm.drivers.openstack import images
from storm.drivers.openstack import sdk
from storm.drivers.openstack import session

#: The first in which Nova admits that it cannot see all of its servers.
MICROVERSION = '2.69'

#: What the statuses of a server that exists mean for a box.
_STATES = {
    'ACTIVE': compute.State.RUNNING,
    'MIGRATING': compute.State.RUNNING,
    'PASSWORD': compute.State.RUNNING,
    'VERIFY_RESIZE': compute.State.RUNNING,
    'BUILD': compute.State.BUILDING,
    'HARD_REBOOT': compute.State.BUILDING,
    'REBOOT': compute.State.BUILDING,
    'REBUILD': compute.State.BUILDING,
    'RESCUE': compute.State.BUILDING,
    'RESIZE': compute.State.BUILDING,
    'REVERT_RESIZE': compute.State.BUILDING,
    'PAUSED': compute.State.STOPPED,
    'SHELVED': compute.State.STOPPED,
    'SHELVED_OFFLOADED': compute.State.STOPPED,
    'SHUTOFF': compute.State.STOPPED,
    'SUSPENDED': compute.State.STOPPED,
    'ERROR': compute.State.ERROR,
    'SOFT_DELETED': compute.State.ERROR,
    'DELETED': compute.State.DELETING,
}


class NovaDriver(compute.ComputeDriver):
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self._options = conf.nova
        own = session.service(conf)
        self._cloud = sdk.connect(conf, own)
        self._images = images.Images(conf, own)

    def find_image(
        self, project_id: str, name_or_id: str, caller: Caller | None
    ) -> str:
        if caller is None:
            raise errors.Refused("finding an image takes a user's token")
        return self._images.find(project_id, name_or_id, caller)

    @sdk.failures('Nova')
    def find(self, box_id: str) -> compute.Server | None:
        servers = self._servers(box_id)
        if not servers:
            self._check_all_cells_answer()
            return None
        staying = [each for each in servers if not _is_going(each)]
        if len(staying) > 1:
            return compute.Server(
                id=min(each.id for each in staying),
                state=compute.State.ERROR,
                reason=f'{len(staying)} servers contend for its port',
            )
        return _describe((staying or servers)[0])

    def create(self, spec: compute.BoxSpec) -> None:
        if spec.image is None:
            self._boot(spec, self._images.newest_own())
            return
        if self.find(spec.box_id):
            return
        try:
            with self._images.unchanged(spec.image):
                self._boot(spec, spec.image)
        except errors.DriverError:
            # There is no telling what Nova read, if it got so far.
            self.delete(spec.box_id)
            raise

    @sdk.failures('Nova')
    def start(self, box_id: str) -> None:
        for server in self._servers(box_id):
            if _describe(server).state is compute.State.STOPPED:
                # A conflict means that somebody else was quicker.
                with contextlib.suppress(sdk_errors.ConflictException):
                    self._wake(server)

    @sdk.failures('Nova')
    def delete(self, box_id: str) -> None:
        for server in self._servers(box_id):
            # Where deleted servers are kept for a while, they keep their port.
            with contextlib.suppress(sdk_errors.NotFoundException):
                self._nova.delete_server(server, force=True)

    @property
    def _nova(self) -> Any:
        nova = self._cloud.compute
        # Left to negotiate while Nova is away, the SDK settles on a version
        # that ignores tags.
        nova.default_microversion = MICROVERSION
        return nova

    @sdk.failures('Nova')
    def _boot(self, spec: compute.BoxSpec, image_id: str) -> None:
        flavor_id = self._flavor_id()
        if self._servers(spec.box_id):
            return
        zone = self._options.availability_zone
        self._nova.create_server(
            name=_tag(spec.box_id),
            tags=['storm', _tag(spec.box_id), f'storm-chain-{spec.chain_id}'],
            metadata={'storm_project_id': spec.project_id},
            image_id=image_id,
            flavor_id=flavor_id,
            networks=[{'port': spec.port.port.id}],
            config_drive=True,
            user_data=base64.b64encode(spec.boot_data).decode(),
            **({'availability_zone': zone} if zone else {}),
        )
        # Nova refuses a port that is in use, but not while its user is still
        # being scheduled. Neither twin is kept: the one that fails or is
        # deleted may take the port from the other.
        if len(self._servers(spec.box_id)) > 1:
            self.delete(spec.box_id)
            raise errors.DriverError('another conductor booted the box too')

    def _servers(self, box_id: str) -> list[Any]:
        tag = _tag(box_id)
        listed = self._nova.servers(tags=tag, is_soft_deleted=True)
        return [server for server in listed if tag in server.tags]

    def _check_all_cells_answer(self) -> None:
        """A list with a filter silently skips the servers of a silent cell."""
        reply = self._nova.get('/servers')
        sdk_errors.raise_from_response(reply)
        if any(s.get('status') == 'UNKNOWN' for s in reply.json()['servers']):
            raise errors.DriverError("one of Nova's cells does not answer")

    def _wake(self, server: Any) -> None:
        match server.status:
            case 'SHUTOFF':
                self._nova.start_server(server)
            case 'PAUSED':
                self._nova.unpause_server(server)
            case 'SUSPENDED':
                self._nova.resume_server(server)
            case _:
                self._nova.unshelve_server(server)

    def _flavor_id(self) -> str:
        name = self._options.flavor
        try:
            flavor = self._nova.find_flavor(name, ignore_missing=False)
        except sdk_errors.NotFoundException:
            raise errors.Refused(
                f'[nova] flavor: Nova has no flavor {name!r}'
            ) from None
        return str(flavor.id)


def _tag(box_id: str) -> str:
    return f'storm-box-{box_id}'


def _is_going(server: Any) -> bool:
    # A delete that failed leaves the task behind, and must be made again.
    deleting = server.task_state == 'deleting' and server.status != 'ERROR'
    return bool(deleting or server.status == 'DELETED')


def _describe(server: Any) -> compute.Server:
    state = _STATES.get(server.status)
    reason: str | None = f'its server is {server.status} in Nova'
    if state is None:
        raise errors.DriverError(f'the middle-box is {server.status} in Nova')
    if _is_going(server):
        state, reason = compute.State.DELETING, None
    elif state is compute.State.RUNNING or server.status == 'BUILD':
        reason = None
    elif state is compute.State.STOPPED and server.is_locked:
        # This is how an operator keeps a box from being started.
        state, reason = compute.State.BUILDING, f'{reason}, and locked'
    elif state is compute.State.STOPPED and server.task_state:
        state = compute.State.BUILDING
    elif fault := (server.fault or {}).get('message'):
        reason = f'Nova: {fault}'
    return compute.Server(id=server.id, state=state, reason=reason)
