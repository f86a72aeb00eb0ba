"""What OpenStackClient loads at every start, so it imports little."""

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from storm.client import Client

API_NAME = 'storm'
API_VERSION_OPTION = 'os_storm_api_version'
API_VERSIONS = {'1': 'storm.client.Client'}
DEFAULT_API_VERSION = '1'


def make_client(instance: Any) -> 'Client':
    from storm import client
    from storm.client import transport

    return client.Client(
        instance.session,
        endpoint_override=instance.get_endpoint_for_service_type(
            transport.SERVICE_TYPE,
            region_name=instance.region_name,
            interface=instance.interface,
        ),
    )


def build_option_parser(
    parser: argparse.ArgumentParser,
) -> argparse.ArgumentParser:
    return parser
