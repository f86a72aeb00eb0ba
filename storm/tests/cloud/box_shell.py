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
