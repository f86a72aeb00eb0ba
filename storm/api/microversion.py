"""Which version of the API a request speaks."""

from collections.abc import MutableMapping

import microversion_parse

from storm.api import faults
from storm.model import errors

SERVICE_TYPE = 'storage-middlebox'
HEADER = 'OpenStack-API-Version'

#: Oldest first. Any change that a client can see adds one.
VERSIONS = ('1.0', '1.1', '1.2', '1.3', '1.4', '1.5', '1.6', '1.7')

Version = microversion_parse.Version
parse = microversion_parse.parse_version_string

V1_0, V1_1, V1_2, V1_3, V1_4, V1_5, V1_6, V1_7 = map(parse, VERSIONS)
NEWEST = parse(VERSIONS[-1])


def needs(version: Version) -> str:
    """End a sentence on something that the request's version lacks."""
    return f'needs "{HEADER}: {SERVICE_TYPE} {version}"'


def negotiate(headers: MutableMapping[str, str]) -> Version:
    try:
        return microversion_parse.extract_version(
            headers, SERVICE_TYPE, VERSIONS
        )
    except TypeError:
        raise errors.Invalid(
            f'{HEADER} must look like "{SERVICE_TYPE} {VERSIONS[0]}"'
        ) from None
    except ValueError:
        raise faults.UnknownVersion(
            f'this server speaks versions {VERSIONS[0]} to {VERSIONS[-1]}'
        ) from None
