"""A relay whose ``replicate`` service keeps a copy on each of some stores."""

from collections.abc import Sequence
import pathlib

from harness import relay
from harness import tgt

#: Every copy is read whole, and a benchmark's have 16 GiB each.
_FORMAT_SECONDS = 900


def replicating_relay(
    copies: Sequence[tgt.Target],
    records: pathlib.Path | Sequence[tgt.Target],
    directory: pathlib.Path,
    listen: str = '127.0.0.1:3260',
) -> relay.Relay:
    """Copy the first of *copies* to the others, and serve them.

    :param records: a state file that is yet to be made, or blank witnesses.
    """
    original, *replicas = copies
    options = ['replicate', *(f'replica={copy.url}' for copy in replicas)]
    if isinstance(records, pathlib.Path):
        options.append(f'state={records}')
    else:
        options += [f'witness={witness.url}' for witness in records]
    service = '--service=' + ','.join(options)
    relay.run_relay('--format', service, original.url, timeout=_FORMAT_SECONDS)
    return relay.Relay(original.url, directory, service, listen=listen)


def copy_states(served: relay.Relay) -> list[str]:
    """Of each copy, the original first: in-sync, rebuilding or failed."""
    status = served.control('status')['services'][-1]
    return [copy['state'] for copy in status['copies']]
