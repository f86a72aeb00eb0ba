"""What the users of openstacksdk share."""

from collections.abc import Iterator
import contextlib
from typing import Any

from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1.session import Session
import openstack
from openstack import exceptions as sdk_errors
from oslo_config import cfg

from storm.drivers import errors


def connect(conf: cfg.ConfigOpts, session: Session) -> Any:
    return openstack.connection.Connection(
        session=session, oslo_conf=conf, service_types=['compute', 'image']
    )


@contextlib.contextmanager
def failures(service: str) -> Iterator[None]:
    try:
        yield
    except sdk_errors.HttpException as error:
        # Such as a quota that is used up, or a flavor that is too small.
        lasting = error.status_code in (400, 403)
        kind = errors.Refused if lasting else errors.DriverError
        raise kind(f'{service}: {error.details or error}') from error
    except (sdk_errors.SDKException, keystone_errors.ClientException) as error:
        raise errors.DriverError(f'cannot reach {service}: {error}') from error
