"""gunicorn's settings for the OpenStack APIs."""

import sys

workers = 1
threads = 8
timeout = 600
graceful_timeout = 5
# A client must not find its connection closed just as it sends a request.
keepalive = 0
control_socket_disable = True


def post_fork(server: object, worker: object) -> None:
    # The applications would take gunicorn's options for their own.
    del sys.argv[1:]
