"""How the boxes stand, and the chain as a whole."""

from collections.abc import Iterator, Mapping

from storm.conductor.verdicts.verdict import NO_SERVICE
from storm.conductor.verdicts.verdict import OUTDATED
from storm.conductor.verdicts.verdict import Standing
from storm.conductor.verdicts.verdict import Verdict
from storm.conductor.wanted import changes
from storm.conductor.wanted import lineup
from storm.conductor.wanted import logs
from storm.conductor.world import Node
from storm.conductor.world import World
from storm.drivers import compute
from storm.model import OperatingStatus
from storm.model import ProvisioningStatus

_WORST_FIRST = (
    OperatingStatus.OFFLINE,
    OperatingStatus.UNKNOWN,
    OperatingStatus.DEGRADED,
    OperatingStatus.ONLINE,
)
_GRAVEST_FIRST = (
    Standing.FAILED,
    Standing.FAILING,
    Standing.WAITING,
    Standing.WORKING,
    Standing.READY,
)
_GOING = Verdict(Standing.WAITING, 'waiting for its parts to go')
_UNBOOTED = Verdict(Standing.WAITING, 'waiting for the middle-box to boot')


def of_box(
    world: World, node: Node, shared: Verdict | None, own: Verdict | None
) -> Verdict:
    """Judge a box, given the chain's setback and its own."""
    note = None
    if own and node.certificate_due:
        note = f'cannot renew the certificate of the box: {own.reason}'
        own = None
    if setback := shared or own:
        verdict = setback
    elif world.chain.deleting or node.record.deleting:
        verdict = _GOING
    elif node.status is None:
        verdict = Verdict(Standing.FAILING, note) if note else _silence(node)
    elif unknown := lineup.unknown_service(world, node, node.share):
        verdict = Verdict(Standing.FAILED, NO_SERVICE.format(unknown))
    elif lineup.too_old(world, node, [each.share for each in world.line]):
        verdict = Verdict(Standing.FAILED, OUTDATED)
    elif not world.steered:
        verdict = Verdict(Standing.WAITING, 'waiting for the gateways')
    else:
        verdict = Verdict(Standing.READY, note)
    return verdict.with_facts(operating_status=_operating(world, node))


def _silence(node: Node) -> Verdict:
    server = node.server
    if node.platform_error:
        return Verdict(Standing.FAILING, node.platform_error)
    if server and server.state is compute.State.ERROR:
        cause = f'the middle-box has failed: {server.reason}'
        return Verdict(Standing.FAILING, cause)
    if server and server.state is compute.State.RUNNING:
        cause = node.error or 'waiting for the gateways'
        return Verdict(Standing.WAITING, cause)
    return _UNBOOTED


def _operating(world: World, node: Node) -> OperatingStatus:
    stopped = node.server and node.server.state is compute.State.STOPPED
    if node.status and world.report and world.report.generation:
        if world.report.error:
            return OperatingStatus.DEGRADED
        return OperatingStatus.ONLINE
    if node.absent or stopped or world.recorded.published is None:
        return OperatingStatus.OFFLINE
    if world.chain.deleting or node.record.standby:
        return OperatingStatus.OFFLINE
    # Relays serve without their agent, and flows forward without theirs.
    return OperatingStatus.UNKNOWN


def of_path(
    world: World, nodes: Mapping[str, Verdict], shared: Verdict | None
) -> Verdict:
    """Judge what all of a chain's volumes share: the gateways and the line."""
    if not world.line:
        bare = shared or (_GOING if world.chain.deleting else _UNBOOTED)
        return bare.with_facts(operating_status=OperatingStatus.OFFLINE)
    operating = (_operating(world, node) for node in world.line)
    return _gravest(*(nodes[node.id] for node in world.line)).with_facts(
        operating_status=min(operating, key=_WORST_FIRST.index)
    )


def of_chain(
    world: World,
    nodes: Mapping[str, Verdict],
    path: Verdict,
    volumes: list[Verdict],
    copies: list[Verdict],
) -> Verdict:
    """:param copies: one for each volume whose members are not as wanted."""
    serving = _service(path, volumes)
    if copies and serving.standing is Standing.READY and not serving.reason:
        noun = 'members' if world.recorded.dispersals else 'copies'
        reason = f'{len(copies)} of its volumes lack {noun}, or have too many'
        if not (world.recorded.dispersals or world.recorded.replica_sets):
            if logs.writes_back(world, world.chain.services):
                reason = f'{len(copies)} of its volumes lack a working log'
        serving = Verdict(Standing.READY, reason).with_facts(
            operating_status=OperatingStatus.DEGRADED
        )
    if world.chain.provisioning_status is ProvisioningStatus.ACTIVE:
        # One volume's trouble is not the chain's, unless it holds up a change.
        copies = []
    awaited = (each for each in copies if each.standing is not Standing.READY)
    worst = _gravest(*_unfinished(world, nodes), *awaited, serving)
    return worst.with_facts(**{**path.facts, **serving.facts})


def _service(path: Verdict, volumes: list[Verdict]) -> Verdict:
    if path.standing is not Standing.READY:
        return path
    if any(verdict.standing is Standing.WAITING for verdict in volumes):
        return Verdict(Standing.WAITING, 'waiting for the relays')
    down = sum(
        verdict.facts['operating_status'] is not OperatingStatus.ONLINE
        for verdict in volumes
    )
    if not down:
        return path
    reason = f'{down} of its {len(volumes)} volumes cannot be served'
    return Verdict(Standing.READY, reason).with_facts(
        operating_status=OperatingStatus.DEGRADED
    )


def _unfinished(
    world: World, nodes: Mapping[str, Verdict]
) -> Iterator[Verdict]:
    """Say what keeps a chain from being as it was asked for."""
    for node in world.nodes:
        if node.record.standby or world.chain.deleting:
            if nodes[node.id].standing is not Standing.READY:
                yield _with_old_stack(world, nodes[node.id].without_facts())
        if node.status and changes.trial(world, node):
            yield from _trial(world, node)
    if world.chain.deleting or not world.answering:
        return
    if world.recorded.plugin:
        yield Verdict(Standing.WAITING, 'waiting for the plugin to answer')
    for node in world.nodes:
        if node.record.standby and not changes.has_keys(world, node):
            yield Verdict(Standing.WAITING, 'a new middle-box lacks a key')
    if lineup.strands_copies(world, lineup.places(world)[-1].node):
        cause = (
            "the last middle-box runs an older release's agent, which cannot "
            'give up copies; take replicate out of the chain by itself first'
        )
        yield _with_old_stack(world, Verdict(Standing.FAILED, cause))
    if lineup.changing(world) and logs.hold_up_change(world):
        yield Verdict(Standing.WAITING, 'draining the logs of its volumes')
    if lineup.changing(world):
        yield Verdict(Standing.WAITING, 'going over to the new services')


def _trial(world: World, node: Node) -> Iterator[Verdict]:
    tried = changes.verdict(world, node)
    if tried is None:
        yield Verdict(Standing.WAITING, 'trying the services out')
    elif tried.error:
        cause = f'the services cannot start: {tried.error}'
        yield _with_old_stack(world, Verdict(Standing.FAILED, cause))


def _with_old_stack(world: World, verdict: Verdict) -> Verdict:
    failing = verdict.standing in (Standing.FAILING, Standing.FAILED)
    if not failing or world.chain.outgoing_services is None:
        return verdict
    reason = f'{verdict.reason} (the old services go on serving)'
    return Verdict(verdict.standing, reason)


def _gravest(*verdicts: Verdict) -> Verdict:
    return min(
        verdicts,
        key=lambda v: (_GRAVEST_FIRST.index(v.standing), v.reason is None),
    )
