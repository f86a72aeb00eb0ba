"""What each of the API's answers comes to, as a part."""

from storm.client.path.parts import Health
from storm.client.path.parts import Part
from storm.client.path.parts import Store
from storm.client.transport import Document

WORK = {
    'CREATING': 'starting',
    'UPDATING': 'changing',
    'DELETING': 'leaving',
}
_OPERATING = {
    'ONLINE': Health.OK,
    'DEGRADED': Health.DEGRADED,
    'OFFLINE': Health.FAILED,
}
_MEMBER = {
    'in-sync': Health.OK,
    'rebuilding': Health.BUSY,
    'failed': Health.FAILED,
    'retired': Health.BUSY,
}
_WHOLE = {
    'healthy': Health.OK,
    'unreplicated': Health.BUSY,
    'degraded': Health.DEGRADED,
    'stalled': Health.FAILED,
    'unproven': Health.FAILED,
}


def status(resource: Document, name: str = '') -> Part:
    """Sum up the two statuses of a chain, a middle-box or a binding."""
    provisioning = resource['provisioning_status']
    operating = resource.get('operating_status', 'ONLINE')
    if provisioning == 'ERROR':
        # A change that failed may leave the old services running.
        serving = resource.get('operating_status') in ('ONLINE', 'DEGRADED')
        health = Health.DEGRADED if serving else Health.FAILED
        state = 'error, still serving' if serving else 'error'
    elif provisioning in WORK:
        health, state = Health.BUSY, WORK[provisioning]
    else:
        health = _OPERATING.get(operating, Health.UNKNOWN)
        state = operating.lower()
    reason = resource['status_reason']
    return Part(name=name, health=health, state=state, reason=reason)


def store(member: Document, *, dispersed: bool = False) -> Store:
    """Sum up one of the ``members`` of a replication or a dispersal."""
    health = _MEMBER.get(member['state'], Health.UNKNOWN)
    state = member['state'].replace('-', ' ')
    differs = member.get('differs')
    if member['lost']:
        health, state = Health.FAILED, 'lost'
    elif member['stage'] == 'new':
        health, state = Health.BUSY, 'being made'
    elif member['stage'] == 'leaving':
        health, state = Health.BUSY, 'leaving'
    elif member['stage'] == 'retiring' and health is Health.OK:
        health, state = Health.BUSY, 'retiring'
    elif member['stage'] == 'aside':
        # A store has another member in its place.
        health = Health.OK if dispersed else Health.DEGRADED
        state = 'set aside'
    elif differs and health is Health.OK:
        health, state = Health.DEGRADED, 'differs'
    total, percent = member.get('bytes_total'), None
    if state == 'rebuilding' and total:
        percent = 100 * max(total - member['bytes_left'], 0) // total
    reasons = filter(None, (differs, member['status_reason']))
    return Store(
        name=volume_name(member) or f'a new {member["role"]}',
        health=health,
        state=state,
        reason='; '.join(reasons) or None,
        role=member['role'],
        volume_id=member['volume_id'],
        backend=member['backend'],
        percent=percent,
        partial=member.get('partial', False),
    )


def copies(replication: Document) -> Part:
    """Sum up a binding's replication as a whole."""
    return _whole(replication['health'], replication['status_reason'])


def dispersal(dispersal: Document) -> Part:
    """Sum up a binding's members as a whole."""
    return _whole(dispersal['health'], dispersal['status_reason'])


def store_status(store: Document) -> Part:
    """Sum up the ``store`` of a binding."""
    return _whole(store['health'], store['reason'])


def volume_name(item: Document) -> str:
    return str(item['volume_name'] or item['volume_id'] or '')


def _whole(state: str, reason: str | None) -> Part:
    health = _WHOLE.get(state, Health.UNKNOWN)
    return Part(name='', health=health, state=state, reason=reason)
