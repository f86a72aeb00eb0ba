"""What Cinder asks and tells about a volume that may be in no chain."""

import datetime

from storm.client import base
from storm.client import waiting
from storm.client.transport import Document
from storm.client.transport import Transport


class Volumes:
    def __init__(self, api: Transport) -> None:
        self._transport = api

    def admission(
        self,
        volume_id: str,
        project_id: str,
        taken_at: datetime.datetime | None = None,
    ) -> Document:
        """Give the volume's binding, if any, and its project's rules.

        With ``taken_at``, what it tells of the past is about that moment.
        """
        admission: Document = self._transport.request(
            'GET',
            f'volumes/{base.segment("volume", volume_id)}/admission',
            query={
                'project_id': project_id,
                'taken_at': taken_at and taken_at.isoformat(),
            },
            since='1.2' if taken_at else '1.1',
        )['admission']
        return admission

    def wait_disconnected(
        self, volume_id: str, project_id: str, timeout: float = waiting.WAIT
    ) -> Document:
        """Give the admission once no relay can write to the volume."""
        admissions = waiting.poll(
            lambda: self.admission(volume_id, project_id),
            f'volume {volume_id}',
            lambda admission: 'connected to its chain',
            timeout,
        )
        return next(each for each in admissions if not each['connected'])

    def announce_copy(
        self,
        volume_id: str,
        *,
        volume_name: str | None,
        project_id: str,
        source_volume_id: str,
        source: str = 'volume',
        taken_at: datetime.datetime | None = None,
    ) -> Document | None:
        """Say that a volume is about to get another's data. Safe to repeat.

        Give the binding that the volume then has, if any.
        """
        copy = {
            'volume_id': volume_id,
            'volume_name': volume_name or '',
            'project_id': project_id,
            'source_volume_id': source_volume_id,
            'source': source,
        }
        if taken_at:
            copy['taken_at'] = taken_at.isoformat()
        binding: Document | None = self._transport.request(
            'POST',
            'copies',
            body={'copy': copy},
            since='1.2' if taken_at else '1.1',
        )['copy']['binding']
        return binding
