"""The message bus, and servers on it."""

from oslo_config import cfg
import oslo_messaging as messaging

EXCHANGE = 'storm'


def from_config(conf: cfg.ConfigOpts) -> messaging.Transport:
    """Return the bus that ``transport_url`` names."""
    return messaging.get_rpc_transport(conf)


def in_process(conf: cfg.ConfigOpts) -> messaging.Transport:
    """Return a bus without a broker, for the threads of this process."""
    return messaging.get_rpc_transport(conf, url='fake:/')


def server(
    transport: messaging.Transport, topic: str, name: str, endpoint: object
) -> messaging.MessageHandlingServer:
    """Return a server to ``start()``, then to ``stop()`` and ``wait()``."""
    target = messaging.Target(exchange=EXCHANGE, topic=topic, server=name)
    return messaging.get_rpc_server(
        transport, target, [endpoint], executor='threading'
    )


def client(
    transport: messaging.Transport, topic: str, version: str, timeout: float
) -> messaging.RPCClient:
    target = messaging.Target(exchange=EXCHANGE, topic=topic, version=version)
    return messaging.get_rpc_client(
        transport, target, timeout=timeout, retry=1
    )


def explain(error: messaging.MessagingException, callee: str) -> str:
    """Say why a call failed, without the bus's addresses or a traceback."""
    match error:
        case messaging.MessagingTimeout():
            return f'{callee} does not answer'
        case messaging.MessageDeliveryFailure():
            return 'the message bus cannot be reached'
        case messaging.RemoteError(exc_type='UnsupportedVersion'):
            return f'{callee} is of an older release'
    return f'{callee} has failed; see its log'
