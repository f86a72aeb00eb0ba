"""Run commands inside one of the lab's middle-boxes.

The lab builds its image with ``--files tools/image/test-shell``, which puts
a shell on the serial port. Commands that the image lacks, such as ``nc``,
``ping`` and ``ip``, are there as ``busybox nc`` and so on.
"""

import base64
import os
import re
import select
import subprocess
import time
import tty
import uuid

from cloudlab import layout
import harness


class Box:
    """A chain's box."""

    def __init__(self, admin, chain):
        self._nova = admin.nova
        (self.record,) = admin.storm.middleboxes.list(
            chain_id=chain['id'], all_projects=True
        )

    @property
    def server(self):
        return self._nova.get_server(self.record['compute_id'])

    def run(self, script):
        """Return the output of a shell script, which must succeed."""
        server = self.server
        host = next(h for h in layout.HOSTS if h.name == server.compute_host)
        terminal = harness.run(
            'on-host', host.name, 'virsh', 'ttyconsole', server.instance_name
        ).stdout.strip()
        result = run(f'{host.root}{terminal}', script, layout.PATIENCE)
        assert result.returncode == 0, result.stdout
        return result.stdout.strip()


def run(terminal, script, timeout=120):
    """Run a shell script as root. Its two outputs come back as stdout."""
    tag = uuid.uuid4().hex.encode()
    answer = re.compile(rb'test-shell %s (\d+) (\S*) end' % tag)
    request = b'%s %s\n' % (tag, base64.b64encode(script.encode()))
    deadline = time.monotonic() + timeout
    heard = b''
    with open(os.open(terminal, os.O_RDWR | os.O_NOCTTY), 'r+b', 0) as port:
        tty.setraw(port)
        port.write(request)
        while not (found := answer.search(heard)):
            left = max(0, deadline - time.monotonic())
            if not select.select([port], [], [], left)[0]:
                raise TimeoutError(f'the box only said {heard[-2000:]!r}')
            heard += port.read(1 << 16)
    output = base64.b64decode(found[2]).decode(errors='replace')
    return subprocess.CompletedProcess(script, int(found[1]), output)
