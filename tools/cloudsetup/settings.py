"""What StorM adds to its own configuration, and to the other projects'.

The caller has written each file, with the database, the bus and the logging.
"""

from collections.abc import Iterable
import pathlib

from cloudsetup import ini
from cloudsetup.site import CHECKOUT
from cloudsetup.site import SetupError
from cloudsetup.site import Site

_WRAPPER = 'storm.cinder.driver.Driver'
_CINDER_FILTERS = 'AvailabilityZoneFilter,CapacityFilter,CapabilitiesFilter'
_CINDER_POLICY = """\
"volume_extension:volume_actions:initialize_connection": "rule:admin_api"
"volume_extension:volume_actions:terminate_connection": "rule:admin_api"
"""
_HEAT_DEFAULTS = (
    '/usr/lib64/heat,/usr/lib/heat,/usr/local/lib/heat,/usr/local/lib64/heat'
)
_PANELS = CHECKOUT / 'storm/dashboard/enabled'


def _login(site: Site, user: str, project: str) -> dict[str, str]:
    trust = {'cafile': site.ca_file} if site.ca_file else {}
    return {'auth_type': 'password'} | site.credentials(user, project) | trust


def storm(site: Site, path: pathlib.Path, bind_host: str) -> None:
    """One file serves the API, the conductor and the steering agent."""
    login = _login(site, site.account, site.account)
    region = {'region_name': site.region}
    ini.update(
        path,
        {
            'api': {'bind_host': bind_host, 'allow_passthrough': True},
            'keystone_authtoken': {
                **login,
                **region,
                'interface': 'public',
                'www_authenticate_uri': site.auth_url,
                'service_token_roles_required': True,
            },
            'service_auth': login,
            'drivers': {
                f'{seam}_driver': 'openstack'
                for seam in ('compute', 'network', 'volume', 'keys')
            },
            'conductor': {
                'gateway_hosts': site.host,
                'pki_dir': f'{site.state_dir}/pki',
            },
            'steering': {
                'host': site.host,
                'integration_bridge': site.bridge,
                'state_dir': f'{site.state_dir}/steering',
            },
            'barbican': region,
            'cinder': region | {'chainable_volume_type': site.volume_type},
            'glance': region,
            'neutron': region | {'storage_network': site.storage_network},
            'nova': region | {'flavor': site.middlebox},
        },
    )


def _wrapped_driver(path: pathlib.Path, backend: str) -> str:
    driver = ini.get(path, backend, 'volume_driver')
    if driver == _WRAPPER:
        driver = ini.get(path, backend, 'storm_wrapped_driver')
    if not driver:
        raise SetupError(f'{path} names no driver for the back end {backend}')
    return driver


def cinder(
    site: Site, path: pathlib.Path, backends: Iterable[str], targets: str
) -> None:
    """Wrap *backends*, and have them export at the address *targets*."""
    wrapped = {
        backend: {
            'volume_driver': _WRAPPER,
            'storm_wrapped_driver': _wrapped_driver(path, backend),
            'target_ip_address': targets,
        }
        for backend in backends
    }
    # With it, StorM can ask for each copy to go to a different back end.
    filters = ini.extended(
        path,
        'DEFAULT',
        'scheduler_default_filters',
        _CINDER_FILTERS,
        'JsonFilter',
    )
    login = _login(site, site.cinder_user, site.service_project)
    ini.update(
        path,
        {
            'DEFAULT': {
                'volume_manager': 'storm.cinder.volume_manager.VolumeManager',
                'backup_manager': 'storm.cinder.backup_manager.BackupManager',
                'scheduler_default_filters': filters,
            },
            'storm': login | {'region_name': site.region},
            **wrapped,
        },
    )
    policies = path.with_name('policy.d')
    policies.mkdir(exist_ok=True)
    (policies / 'storm.yaml').write_text(_CINDER_POLICY)


def heat(path: pathlib.Path) -> None:
    resources = str(CHECKOUT / 'storm/heat/resources')
    directories = ini.extended(
        path, 'DEFAULT', 'plugin_dirs', _HEAT_DEFAULTS, resources
    )
    ini.update(path, {'DEFAULT': {'plugin_dirs': directories}})


def horizon(local: pathlib.Path) -> None:
    """Enable the panels. *local* is ``openstack_dashboard/local``."""
    enabled = local / 'enabled'
    for link in enabled.iterdir():
        if link.is_symlink() and link.readlink().parent == _PANELS:
            link.unlink()
    for panel in _PANELS.glob('_[0-9]*.py'):
        (enabled / panel.name).unlink(missing_ok=True)
        (enabled / panel.name).symlink_to(panel)


def tempest(path: pathlib.Path, chainable: str, plain: str) -> None:
    """Name the volume types that StorM's tests are to use."""
    ini.update(
        path,
        {
            'service_available': {'storm': True},
            'storm': {'volume_type': chainable, 'plain_volume_type': plain},
        },
    )
