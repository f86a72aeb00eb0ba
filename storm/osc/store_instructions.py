"""The parts of a recovery kit for a volume under dedup or disperse."""

from collections.abc import Iterator, Sequence

from storm import client
from storm import model
from storm.osc import display
from storm.osc.shell import quote

_CLONE = """\
== This is a clone ==

Its own volume is only a handle, and holds no data. That lies in the store of
{first},
so what follows reads that volume, and takes the clone's version from it.
"""

_MEMBERS = """\
== First: the members ==

The data is scattered over these volumes. {needed}
Their order does not matter. Leave out one that is lost.

{members}

Members are replaced as they fail, so make a new kit from time to time.
{finding}

Nothing may write to the store meanwhile. Stop what uses the volume or its
clones, and give its relay a few minutes to finish its upkeep. If that was too
soon, the reading fails, and can be repeated. It never gives wrong data.
"""

_BY_PROPERTY = """\
The present ones have the original's id in their property storm_original."""

_BY_LISTING = """\
"storm-standalone volume list" shows the present ones."""

_IN_STATE = """\
== Name the members: in the state directory ==

If the original is an existing LUN, first copy that to a file, with "qemu-img
convert -f raw -O raw URL FILE", and name the file here.

    members=({files})
"""

_IN_SERVER = """\
== Then, in that server ==

Go on there as root, with this kit and any passphrase. Name the devices that
have just been attached.

    members=({devices})
"""

_AS_OPERATOR = """\
== Or name the members: as an operator ==

Go to a host that can read them all, or copy them to one. The paths are those
of Cinder's LVM driver; other back ends use the same names in a place of their
own.

    members=({files})
"""

_THE_COPY = """\
== Name the copy ==

    members=(volume.img)
"""

_RESTORE_HEADER = """\
    cryptsetup luksHeaderRestore -q --header-backup-file "$header" volume.img
"""

#: It opens a subshell, in which ``serve FILE READ_ONLY`` adds to ``urls``. The
#: first is that of unfinished.img, a blank file of ``$size`` bytes.
SERVING = """\
    portal=127.0.0.1:3262
    (
        set -e
        umask 077
        rm -f unfinished.img
        truncate --size="$size" unfinished.img
        export TGT_IPC_SOCKET=tgtd
        tgtd --foreground --iscsi portal="$portal" 2>tgtd.log &
        trap "kill -KILL $!" EXIT
        until tgtadm --mode system --op show >/dev/null 2>&1
        do kill -0 $!; sleep 0.2; done
        urls=()
        serve() {
            : <"$1"
            tid=$((${#urls[@]} + 1))
            iqn=iqn.2026-12.org.openstack.storm:recovery-$tid
            tgtadm --mode target --op new --tid $tid --targetname $iqn
            tgtadm --mode logicalunit --op new --tid $tid --lun 1 \\
                --backing-store "$1"
            tgtadm --mode logicalunit --op update --tid $tid --lun 1 \\
                --params readonly="$2"
            tgtadm --mode target --op bind --tid $tid --initiator-address ALL
            urls+=("iscsi://$portal/$iqn/1")
        }
        serve unfinished.img 0
"""

_READ = """\
== Read the data: with storm-relay ==

This makes plain.img, a raw disk image. It takes root, storm-relay and the
package tgt, which serves the files to the relay. While it runs, any user of
the host can read them on that port.{plugins}

The size may be too large, but not too small: the relay then says what it is.
There is a plain.img only if all of the data has been read.

    version={version}
    size={size}
{serving}\
        for member in "${{members[@]}}"; do serve "$member" 1; done
{further}\
        storm-relay --export "${{urls[0]}}" \\
{services}\
            "${{urls[1]}}"
        mv --backup=numbered unfinished.img plain.img
    )
"""

_FURTHER = """\
        further=
        for url in "${urls[@]:2}"; do further+=,member=$url; done
"""

_PLUGINS = """

It also takes these plugins of yours, and any file that their options name.
Keep copies with this kit, and correct the paths if they are elsewhere:

{plugins}"""

_SNAPSHOTS = """\
== The store's snapshots ==

To read one, give its version above.{keys}

{snapshots}
"""

_OWN_KEYS = """ Fetch the key that is named with it, as
the passphrase, and do not test that against the header."""

STORES = 'dedup', 'disperse'


def preface(store: client.Document) -> Iterator[str]:
    if store['version'] != 'main':
        first = display.volume(store['volume']['name'], store['volume']['id'])
        yield _CLONE.format(first=model.printable(first))


def holders(dispersal: client.Document) -> list[client.Document]:
    """Give the members that are in the store."""
    return [
        each
        for each in dispersal['members']
        if each['volume_id'] and each['stage'] in ('active', 'retiring')
    ]


def listing(dispersal: client.Document, in_cloud: bool) -> str:
    parity = dispersal['parity']
    return _MEMBERS.format(
        needed=(
            f'Any {parity} may be missing.' if parity else 'All are needed.'
        ),
        members='\n'.join(
            model.printable(
                f'- {display.volume(each["volume_name"], each["volume_id"])}, '
                f'{"lost" if each["lost"] else each["state"]}'
            )
            for each in holders(dispersal)
        ),
        finding=_BY_PROPERTY if in_cloud else _BY_LISTING,
    )


def in_state(members: Sequence[client.Document]) -> list[str]:
    files = (
        f'"$state"/volumes/{quote(m["volume_name"])}.img' for m in members
    )
    return [_IN_STATE.format(files=' '.join(files))]


def in_cloud(members: Sequence[client.Document]) -> list[str]:
    files = (
        f'/dev/cinder-volumes/volume-{quote(m["volume_id"])}' for m in members
    )
    return [
        _IN_SERVER.format(devices=' '.join('/dev/DEVICE' for _ in members)),
        _AS_OPERATOR.format(files=' '.join(files)),
    ]


def reading(
    kit: client.Document,
    services: Sequence[model.Service],
    plugins: Sequence[str],
) -> Iterator[str]:
    """``services`` are as a relay takes them, but for the store's options."""
    names = [each.name for each in services]
    if 'disperse' not in names:
        yield _THE_COPY + _RESTORE_HEADER * (names[-1] == 'encrypt')
    top = next(name for name in names if name in STORES)
    yield _READ.format(
        plugins=_PLUGINS.format(plugins='\n'.join(plugins)) if plugins else '',
        version=quote(kit['store']['version']),
        size=int(kit['volume']['size'] or 0),
        serving=SERVING,
        further=_FURTHER * ('disperse' in names),
        services=''.join(
            f'            --service {_argument(each, top)} \\\n'
            for each in services
        ),
    )
    if snapshots := kit['store']['snapshots']:
        yield _SNAPSHOTS.format(
            keys=_OWN_KEYS * ('encrypt' in names[: names.index(top)]),
            snapshots='\n'.join(map(_snapshot, snapshots)),
        )


def _argument(service: model.Service, top: str) -> str:
    """A store describes itself, so none of its options is needed."""
    if service.name not in STORES:
        return quote(str(service))
    version = ',version=$version' * (service.name == top)
    further = '$further' * (service.name == 'disperse')
    return f'"{service.name}{version}{further}"'


def _snapshot(item: client.Document) -> str:
    name = f' {item["name"]!r}' if item['name'] else ''
    key = f'; key {item["key_ref"]}' if item['key_ref'] else ''
    return model.printable(
        f'- {item["version"]}: {item["created_at"][:19]}Z,{name} of '
        f'{item["volume_name"]!r}{key}'
    )
