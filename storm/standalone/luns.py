"""Look at an existing LUN, before it becomes a volume or is imported."""

import json
import os
import subprocess
from typing import NamedTuple

from storm.model import errors
from storm.standalone import prerequisites
from storm.standalone import urls
from storm.standalone.layout import Layout
from storm.standalone.settings import Settings

LOGIN_TIMEOUT = 60


class Shape(NamedTuple):
    size: int
    block_size: int


def check_url(layout: Layout, url: urls.Url) -> None:
    if url.user and not url.secret:
        raise errors.Invalid(
            f'the CHAP user {url.user} needs a secret: give --secret-file'
        )
    if url.secret and not url.user:
        raise errors.Invalid('a CHAP secret needs a USER@ in the URL')
    if settings := Settings.find(layout):
        own = {str(address) for address in settings.network.subnet}
        own.remove(settings.network.host.address)
        if own & url.addresses():
            raise errors.Invalid(
                f"{url.host} is on this instance's own storage network, so "
                'that LUN is one of its volumes already'
            )


def check_login(url: urls.Url) -> None:
    try:
        measure(url)
    except errors.Unavailable as error:
        raise errors.Unavailable(
            f'{error} (--no-check adds it all the same)'
        ) from None


def measure(url: urls.Url, binding_id: str | None = None) -> Shape:
    """Log in once, as a relay would, or as that binding's does."""
    with (
        open(os.memfd_create('secret'), 'w') as secret,
        open(os.memfd_create('events')) as events,
    ):
        command = [prerequisites.relay_program(), '--check']
        command += ['--events', f'/dev/fd/{events.fileno()}']
        if binding_id:
            name = f'iqn.2010-10.org.openstack:storm:{binding_id}'
            command += ['--initiator-name', name]
        if url.secret:
            print(url.secret, end='', file=secret, flush=True)
            command += ['--backend-secret-file', f'/dev/fd/{secret.fileno()}']
        try:
            result = subprocess.run(
                [*command, str(url)],
                pass_fds=[secret.fileno(), events.fileno()],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors='replace',
                timeout=LOGIN_TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            cause = f'no answer in {LOGIN_TIMEOUT} s'
        else:
            if result.returncode == 0:
                told = map(json.loads, events)
                found = next(e for e in told if e['type'] == 'checked')
                return Shape(found['size'], found['block_size'])
            last_line = result.stderr.strip().rpartition('\n')[2]
            cause = last_line.removeprefix('storm-relay: ')
    raise errors.Unavailable(f'cannot log in to {url}: {cause}')
