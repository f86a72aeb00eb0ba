"""The shell variables that point other programs at an instance."""

from collections.abc import Collection

from keystoneauth1 import loading

from storm.standalone.layout import Layout
from storm.standalone.settings import Settings


def variables(layout: Layout) -> dict[str, str]:
    settings = Settings.load_running(layout)
    return {
        'OS_AUTH_TYPE': 'admin_token',
        'OS_ENDPOINT': settings.api_url,
        'OS_TOKEN': settings.token,
        'OS_STORM_STATE': str(layout.state),
        'OVS_RUNDIR': str(layout.ovs),
    }


def conflicts(others: Collection[str]) -> list[str]:
    """Pick the variables that name a cloud, or another way to log in."""
    if not any(name.startswith('OS_') for name in others):
        return []  # Loading the plugins is slow.
    rivals = {'OS_CLOUD', 'OS_TENANT_ID', 'OS_TENANT_NAME'}
    for plugin in loading.get_available_plugin_names():
        for option in loading.get_plugin_options(plugin):
            rivals.update(option.argparse_envvars)
    return sorted(rivals.intersection(others))
