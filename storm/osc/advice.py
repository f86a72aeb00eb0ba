"""What to do next about an error, where its own words do not say."""

from storm import model
from storm.client import errors
from storm.client import transport

NO_ENDPOINT = (
    f"The cloud's catalog has no {transport.SERVICE_TYPE} endpoint for this "
    'region and interface. Check --os-region-name and --os-interface, or ask '
    'the operator whether StorM is installed. For standalone StorM, run: '
    'eval "$(storm-standalone env)"'
)
SEE_BINDINGS = '"openstack storm binding list" shows the volumes in chains.'
_BY_CODE = {
    'storm.volume.not_bound': SEE_BINDINGS,
    'storm.chain.in_use': (
        '"openstack storm binding list --chain CHAIN" shows its volumes, and '
        '"openstack storm project show" the default chain.'
    ),
    'storm.volume.has_clones': (
        '"openstack storm binding list --clones-of VOLUME" shows them, and '
        '"binding export" copies one to a volume of its own.'
    ),
    'storm.limit_reached': (
        'Delete what you no longer need. "openstack storm quota show" gives '
        'the quotas, which an admin can raise with "quota set".'
    ),
    'storm.duplicate': 'Choose another name, or change the one that is there.',
    'storm.stale_generation': (
        'Another change came first. See whether yours is still wanted, then '
        'repeat the command.'
    ),
    'storm.being_deleted': 'That cannot be undone. Wait until it has gone.',
}
_BY_KIND = {
    errors.Unreachable: (
        'Check that storm-api is running at that address (in standalone '
        'mode: storm-standalone status). If the command was a change, see '
        'whether it was made before you repeat it.'
    ),
    errors.Unauthorized: (
        'Log in again. For standalone StorM, run: '
        'eval "$(storm-standalone env)"'
    ),
    errors.Forbidden: (
        'By default, looking takes the role "reader" in the project, changing '
        'takes "member", and what the help calls "admin only" takes "admin". '
        'Check --os-project-name, or ask the operator.'
    ),
    errors.TooOld: 'Ask the operator to upgrade StorM.',
    errors.Timeout: (
        'Only the wait has ended, and the work goes on. --wait-timeout sets '
        'how long to wait.'
    ),
}


def explain(error: Exception) -> str:
    """Give the cause on one line, and what to do on the next."""
    code = getattr(error, 'code', None) or ''
    advice = _BY_CODE.get(code) or _BY_KIND.get(type(error))
    notes = getattr(error, '__notes__', None) or filter(None, [advice])
    return '\n'.join(map(model.printable, (str(error), *notes)))
