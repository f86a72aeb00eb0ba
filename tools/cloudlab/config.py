"""Filling each host's /etc from the templates in ``etc``.

Those hold what is peculiar to the lab; ``cloudsetup`` adds StorM's part.
"""

import pathlib
import shutil
import sys

import jinja2

from cloudlab import layout
from cloudlab import state
from cloudsetup import settings

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(layout.SOURCES / 'etc'),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
)
_PROJECTS = ('barbican', 'cinder', 'glance', 'heat', 'neutron', 'nova')


def _write(
    name: str, host: layout.Host = layout.CONTROLLER, **ids: str
) -> None:
    """Write one file. *ids* are those of the resources that it names."""
    text = _TEMPLATES.get_template(name).render(
        lab=layout, host=host, network=state.network(), ids=ids
    )
    path = host.root / 'etc' / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


def write_all() -> None:
    """Write every file. Tempest's is written again, with its image."""
    for host in layout.HOSTS:
        # The paste pipelines and such, as each project ships them.
        for project in _PROJECTS:
            shutil.copytree(
                pathlib.Path(sys.prefix, 'etc', project),
                host.root / 'etc' / project,
                dirs_exist_ok=True,
            )
        for name in _TEMPLATES.list_templates():
            # The files at the top are only included by others.
            if '/' in name:
                _write(name, host)
    site, etc = layout.SITE, pathlib.Path('/etc')
    settings.storm(site, etc / 'storm/storm.conf', layout.CONTROLLER.address)
    settings.cinder(
        site,
        etc / 'cinder/cinder.conf',
        layout.WRAPPED_BACKENDS,
        layout.TARGET_ADDRESS,
    )
    settings.heat(etc / 'heat/heat.conf')


def write_tempest(image_id: str) -> None:
    name = 'tempest/tempest.conf'
    _write(name, image=image_id)
    settings.tempest(
        pathlib.Path('/etc', name), 'chainable-small', 'plain-small'
    )
