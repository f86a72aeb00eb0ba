"""Making Heat or Horizon ready, when a test or a person asks for it.

usage: python -m cloudlab.extras heat|horizon
"""

import importlib.resources
import os
import pathlib
import shutil
import sys

from cloudlab import databases
from cloudlab import layout
from cloudlab import state
from cloudsetup import settings
import harness


def _create_stack_domain() -> None:
    from cloudlab import identity

    identity.create_stack_domain()


def heat() -> None:
    databases.prepare('heat')
    state.once('stack-domain', _create_stack_domain)


def horizon() -> None:
    # Horizon looks for its settings and plugins among its own files. Only the
    # lab sees this mount, so the installed package stays as it is.
    local = pathlib.Path(
        str(importlib.resources.files('openstack_dashboard') / 'local')
    )
    own = layout.DATA / 'horizon' / 'local'
    if not own.exists():
        shutil.copytree(local, own)
        (own / 'local_settings.py').symlink_to(
            '/etc/horizon/local_settings.py'
        )
        harness.run('mount', '--bind', own, local)
    settings.horizon(local)
    os.environ['DJANGO_SETTINGS_MODULE'] = 'openstack_dashboard.settings'
    import django
    from django.core import management

    django.setup()
    management.call_command('collectstatic', interactive=False, verbosity=0)
    management.call_command('compress', verbosity=0)


if __name__ == '__main__':
    {'heat': heat, 'horizon': horizon}[sys.argv[1]]()
