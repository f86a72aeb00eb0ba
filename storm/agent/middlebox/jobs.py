"""Tasks for which a relay does one thing, and ends."""

import dataclasses

from storm.agent.middlebox import caches
from storm.agent.middlebox import runner
from storm.agent.middlebox import stores
from storm.rpc import box


def run(relays: runner.Runner, volume: box.Volume, *options: str) -> None:
    process = relays.launch(volume, *options)
    for _ in relays.watch(process, volume):
        pass
    relays.reap(volume)


def format_once(relays: runner.Runner, volume: box.Volume) -> None:
    """Format, unless an earlier attempt finished with nobody hearing.

    That the volume's key opens it proves as much. A plugin might open
    anything, so its word counts only after an attempt that was not seen
    to fail. A store can tell that nothing but a format has written to it.
    """
    resumed = relays.launched_for(volume)
    formats = any(plugin.formats for plugin in volume.plugins)
    if volume.key_ref or (resumed if formats else stores.topmost(volume)):
        try:
            run(relays, volume, '--check')
            return
        except runner.Failed as failure:
            if not failure.refused:
                raise
    try:
        run(relays, volume, '--format')
    except runner.Failed:
        relays.forget_launch()
        raise


def format_log(relays: runner.Runner, volume: box.Volume) -> None:
    """Format a fresh log. The relay refuses one that holds anything.

    That is no failure: it may have been served with nobody hearing.
    """
    if not (volume.log and volume.log.fresh):
        return
    alone = dataclasses.replace(
        volume,
        task=box.Task.FORMAT,
        services=(caches.NAME,),
        plugins=(),
        monitor=None,
        key_ref=None,
        key=None,
    )
    try:
        run(relays, alone, '--format')
    except runner.Failed as failure:
        if not failure.refused:
            raise
