"""A time limit, shared by all the waits of one operation."""

import time

from oslo_config import cfg

from storm.cinder import errors

# The rest is for the calls that follow the last wait.
_SHARE_OF_RPC_TIMEOUT = 2 / 3


class Patience:
    """Runs out before Cinder's API stops waiting for the answer."""

    def __init__(self) -> None:
        self._seconds = cfg.CONF.rpc_response_timeout * _SHARE_OF_RPC_TIMEOUT
        self._end = time.monotonic() + self._seconds
        self._pause = 0.05

    @property
    def left(self) -> float:
        return max(float(self._end - time.monotonic()), 0)

    def wait(self, state: str) -> None:
        """Pause before another look, or give up because of that state."""
        if not self.left:
            raise errors.Busy(f'after {self._seconds:.0f} s, {state}')
        time.sleep(min(self._pause, self.left))
        self._pause = min(self._pause * 1.3, 0.5)
