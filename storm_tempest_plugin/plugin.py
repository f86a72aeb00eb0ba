"""What Tempest loads through the entry point."""

import pathlib
from typing import Any

from oslo_config import cfg
from tempest import config as tempest_config
from tempest.test_discover import plugins

from storm_tempest_plugin import config


class StormPlugin(plugins.TempestPlugin):
    def load_tests(self) -> tuple[str, str]:
        package = pathlib.Path(__file__).parent
        return str(package / 'tests'), str(package.parent)

    def register_opts(self, conf: cfg.ConfigOpts) -> None:
        for group, options in self.get_opt_lists():
            conf.register_opts(options, group)

    def get_opt_lists(self) -> list[tuple[str, list[Any]]]:
        return [
            ('service_available', config.AVAILABLE),
            ('storm', config.STORM),
        ]

    def get_service_clients(self) -> list[dict[str, Any]]:
        return [
            {
                'name': 'storm_v1',
                'service_version': 'storm.v1',
                'module_path': 'storm_tempest_plugin.clients',
                'client_names': ['StormClient', 'SecretsClient'],
                **tempest_config.service_client_config('storm'),
            }
        ]
