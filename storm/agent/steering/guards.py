"""Keep a guard running in each egress, with that chain's legs open."""

import json
import logging
import threading
from typing import Any

from storm.model import errors
from storm.model import steering
from storm.privileged import guards

LOG = logging.getLogger(__name__)

#: A guard of another version is replaced, at the cost of a reconnect.
VERSION = 2


def describe(chain: steering.Chain) -> list[dict[str, object]]:
    """Describe the legs. Any change to one resets its connections."""
    legs = (
        {
            'address': steering.EGRESS_ADDRESS,
            'port': leg.port,
            'client': chain.source(leg),
            'box': box.id if (box := chain.dialler(leg)) else '',
            'target_address': leg.target_address,
            'target_port': leg.target_port,
            'target_iqn': leg.target_iqn,
            'initiator_name': leg.initiator_name,
            'lun': leg.lun,
            'passthrough': leg.passthrough or None,
        }
        for leg in chain.legs
    )
    return [{k: v for k, v in leg.items() if v is not None} for leg in legs]


class Guards:
    def __init__(self, user: str) -> None:
        self._user = user
        # Held across each call, so that older legs never follow newer ones.
        self._lock = threading.Lock()
        #: For each egress namespace, what its guard is to be told.
        self._requests: dict[str, bytes] = {}

    def set_legs(self, namespace: str, chain: steering.Chain) -> None:
        """Return once every other leg's connections have been reset."""
        request = {'version': VERSION, 'legs': describe(chain)}
        with self._lock:
            self._requests[namespace] = json.dumps(request).encode()
            self._tell(namespace)

    def remove(self, namespace: str) -> None:
        with self._lock:
            self._requests.pop(namespace, None)
            guards.stop(namespace)

    def check(self) -> None:
        """Replace any guard that has died, and log what the others say."""
        problems = []
        for namespace in list(self._requests):
            with self._lock:
                try:
                    if namespace in self._requests:
                        self._tell(namespace)
                except (errors.StormError, OSError) as error:
                    problems.append(f'{namespace}: {error}')
        if problems:
            raise errors.Unavailable('; '.join(problems))

    def _tell(self, namespace: str) -> None:
        if (reply := self._call(namespace)) is None:
            guards.stop(namespace)
            guards.start(namespace, self._user)
            LOG.info('Started the guard of %s.', namespace)
            if (reply := self._call(namespace)) is None:
                raise errors.Unavailable('storm-guard does not answer')
        for note in reply['notes']:
            LOG.warning('The guard of %s, %s', namespace, note)
        if reply['error']:
            raise errors.Unavailable(f'storm-guard: {reply["error"]}')

    def _call(self, namespace: str) -> Any:
        """Return None if the guard is dead, stuck or of another version."""
        text = guards.call(namespace, self._requests[namespace])
        reply = json.loads(text or '{}')
        return reply if reply.get('version') == VERSION else None
