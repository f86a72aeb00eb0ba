"""cinder-backup, with the lab's connector in place of open-iscsi."""

# isort: off
from cinder.cmd import backup  # First, as it chooses threads or eventlet.

# isort: on
from cloudlab.standins import connector

connector.install()

if __name__ == '__main__':
    backup.main()
