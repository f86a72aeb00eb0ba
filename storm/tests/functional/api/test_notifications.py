"""oslo.messaging's real notifier and listener, on its bus in memory."""

from concurrent import futures
import datetime
import threading

import oslo_messaging as messaging
import pytest

import harness
from storm import db
from storm import model
from storm.conductor.outlets import notifier


@pytest.fixture
def bus(conf, tmp_path):
    config = tmp_path / 'storm.conf'
    config.write_text(
        '[conductor]\nname = one\n'
        '[oslo_messaging_notifications]\n'
        'driver = messagingv2\ntransport_url = fake:/\n'
    )
    conf([], default_config_files=[str(config)])
    return notifier.from_config(conf)


@pytest.fixture
def catch_up(conf, database, bus):
    return lambda: notifier.Notifier(conf, database, bus).catch_up()


@pytest.fixture
def sent(bus, monkeypatch):
    """The paths that were put on the bus. ``sent.up`` is its state."""

    class Sent(list):
        up, tried = threading.Event(), threading.Event()

    def send(target, context, message, **options):
        sent.tried.set()
        sent.up.wait()
        data = message['payload']['storm_object.data']
        sent.append(data['details'].get('path'))

    sent = Sent()
    sent.up.set()
    monkeypatch.setattr(bus.transport, '_send_notification', send)
    return sent


def alerts(*paths):
    return ({'type': 'alert', 'severity': 'warning', 'path': p} for p in paths)


def test_they_are_off_by_default(conf):
    assert notifier.from_config(conf) is None


def test_a_listener_gets_what_is_severe_enough(api, bus, report, catch_up):
    heard = {}

    class Endpoint:
        def warn(self, context, publisher, event_type, payload, metadata):
            heard[publisher, event_type] = payload

        info = critical = warn

    listener = messaging.get_notification_listener(
        bus.transport, [messaging.Target(topic='notifications')], [Endpoint()]
    )
    listener.start()
    try:
        report('/read', *alerts('/a'), {'type': 'x', 'severity': 'critical'})
        catch_up()
        harness.wait_for(lambda: len(heard) > 1, 'two notifications')
    finally:
        listener.stop()
        listener.wait()
    assert heard == {
        ('storm-conductor:one', f'storm.event.{event["type"]}'): {
            'storm_object.namespace': 'storm',
            'storm_object.name': 'EventPayload',
            'storm_object.version': '1.0',
            'storm_object.data': event,
        }
        for event in api.client().events.list(min_severity='warning')
    }


def test_the_least_severity_can_be_lowered(conf, report, catch_up, sent):
    catch_up()
    conf.set_override('min_severity', 'info', 'notifications')
    report('/read')
    catch_up()
    assert sent == ['/read']


@pytest.mark.parametrize('database_url', ['sqlite', 'mariadb'], indirect=True)
def test_a_dead_bus_stalls_nothing_and_loses_nothing(
    report, catch_up, sent, monkeypatch
):
    monkeypatch.setattr(notifier, 'BATCH', 2)
    sent.up.clear()
    report(*alerts('/1', '/2', '/3'))
    with futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(catch_up)
        try:
            assert sent.tried.wait(60)
            report(*alerts('/4', '/5'))
            catch_up()  # Another conductor leaves the project alone.
        finally:
            sent.up.set()
    waiting.result()
    catch_up()
    assert sent == ['/1', '/2', '/3', '/4', '/5']


def test_the_work_of_a_dead_conductor_is_taken_up(
    database, report, catch_up, sent
):
    report(*alerts('/a'))
    for minutes, expected in (10, []), (-1, ['/a']):
        until = model.now() + datetime.timedelta(minutes=minutes)
        with database.write() as tx:
            db.event_streams.update(tx, 'ours', leased_until=until)
        catch_up()
        assert sent == expected
