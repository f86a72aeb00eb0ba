"""The text of a recovery kit. Its indented lines are commands for bash."""

from collections.abc import Iterator
import pathlib

from storm import client
from storm import model
from storm.osc import display
from storm.osc import store_instructions
from storm.osc.header import Backup
from storm.osc.shell import quote

HEADER_FILE = 'header.img'

_INTRODUCTION = """\
How to read {volume} without StorM

Run the indented lines with bash, in an empty directory with room for the
volume. They change nothing on the volume itself.
"""

_PREPARE = """\
== Prepare ==

{header_file} is a backup of the volume's LUKS header. The passphrase is not
in this kit. Whoever has both can read the volume, even after its passphrase
has been changed or its header erased. Make a new kit after each rotation,
revert or restore.

Correct the path if the kit has been moved.

    umask 077
    header={header}
"""

_STATE = """\
== Find the state directory ==

Run everything as root. Correct this path if it is not the one that
storm-standalone was given with --state.

    state={state}
"""

_FROM_BARBICAN = """\
    openstack secret get --file {file} \\
        --payload_content_type application/octet-stream {key}
"""

_FROM_FILE = """\
    cp --no-clobber "$state"/keys/{key}.key {file}
"""

_PASSPHRASE = """\
== Get the passphrase ==

{where}
The last command is silent if the passphrase is right.

{fetch}\
    cryptsetup open --test-passphrase --key-file passphrase "$header"
"""

_IN_BARBICAN = """\
It is a secret of your project in Barbican, and python-barbicanclient has the
command. Do not print and paste it: every byte counts."""

_IN_STATE = """\
It is a file in the state directory. Keep a copy away from this host."""

_OTHER_KEY = """\
== If it is refused: try the other key ==

This kit was made while the passphrase was being changed.

{fetch}\
    mv other-passphrase passphrase
    cryptsetup open --test-passphrase --key-file passphrase "$header"
"""

_TRIM = """\
== If it is refused: trim it ==

StorM overlooks a byte order mark and final line ends in a passphrase that you
gave it as a file. cryptsetup does not.

    LC_ALL=C sed -z -i 's/^\\xef\\xbb\\xbf//; s/[\\r\\n]*$//' passphrase
    cryptsetup open --test-passphrase --key-file passphrase "$header"
"""

_REPLICATED = """\
== First: which copy is current? ==

The volume is replicated, and the original may have missed writes. Each copy is
a plain image, so the steps below work with its id or name in place of the
original's. Copies are replaced as they fail. When this kit was made they were:

{members}

Only the witnesses can tell which copies are current. If you can reach these
volumes by iSCSI, give their URLs, and as "out" that of a blank LUN that is as
large. The relay fills it from a current copy, or says why it cannot. Then use
it below, in place of the volume. Leave out the lines of a copy or witness that
is lost. The original needs its URL even if it is lost.

    url=iscsi://HOST/IQN/LUN
    out=iscsi://HOST/IQN/LUN
    service=replicate,name={original}
{options}\
    storm-relay --export "$out" --service "$service" "$url"
"""

_MEMBER = """\
    {variable}=iscsi://HOST/IQN/LUN
    service+=,{option}=${variable}#{id}
"""

_WRITTEN_BACK = """\
== First: the volume has a log ==

Its cache writes back. From an attach until shortly after the detach, the
latest writes may be only in the log, and the volume is not whole without that.
If the volume was detached while StorM still ran, you can do without this log:

- {log}
"""

_ADD_LOG = """\
== Add the writes that are in the log ==

This makes a new volume.img, and keeps the old one. It takes root, storm-relay
and the package tgt, which serves the files to the relay. While it runs, any
user of the host can read them on that port. Name the log's file or device.

    log={log}
    size=$(stat --format=%s volume.img)
{serving}\
        serve volume.img 1
        serve "$log" 1
        cache=cache,file=unused,write=back,volume={id}
        storm-relay --export "${{urls[0]}}" \\
            --service "$cache,log=${{urls[2]}}" "${{urls[1]}}"
        mv --backup=numbered unfinished.img volume.img
    )
"""

_INSIST_ON_LOG = """\
== In a cloud: backing up the volume and its log ==

While StorM is down, Cinder backs up neither, unless you insist. That holds for
one backup. To get at the log, put its id in place of the volume's, here and
in the next step.

    openstack volume set --property storm_allow_stale=true {id}
"""

_INSIST = """\
== In a cloud: finding and backing up a copy ==

The copies are the volumes whose property storm_original is the original's id.
While StorM is down, Cinder backs up neither them nor the original, unless you
insist. That holds for one backup. Name the volume that you want.

    openstack volume set --property storm_allow_stale=true {id}
"""

_AS_TENANT = """\
== Copy the volume: as a tenant ==

While StorM is down the volume cannot be attached, but it can be backed up.
Name a volume type that is not chainable, for a copy that needs no StorM, and
a server to read it in. Glance refuses LUKS2, so there is no download.

    type=PLAIN_TYPE
    server=SERVER
    await() {{
        until status=$(openstack "$@" -f value -c status) || return
            [[ $status =~ ^(available|error.*)$ ]]
        do sleep 3; done
        echo "$status"; [[ $status = available ]]
    }}
    for id in {ids}
    do
{insist}\
        backup=$(openstack volume backup create --force -f value -c id $id)
        await volume backup show "$backup"
        size=$(openstack volume backup show -f value -c size "$backup")
        copy=$(openstack volume create --type "$type" --size "$size" \\
            --property storm_raw=true -f value -c id recovery-$id)
        await volume show "$copy"
        openstack volume backup restore --force "$backup" "$copy"
        await volume show "$copy"
        openstack server add volume "$server" "$copy"
    done

Delete each copy and backup when you have your data.
"""

_ALLOW_PART = """\
        openstack volume set --property storm_allow_part=true $id
"""

_IN_SERVER = """\
== Then, in that server ==

Go on there as root, with this kit and the passphrase, starting with the lines
under Prepare. Name the device that has just been attached.

    raw=/dev/DEVICE
    dd if="$raw" of=volume.img bs=4M conv=sparse,excl
"""

_AS_OPERATOR = """\
== Or copy the volume: as an operator ==

Read it on the storage, while no server writes to it. The path is that of
Cinder's LVM driver; other back ends use the same name in a place of their own.

    raw=/dev/cinder-volumes/volume-{id}
    dd if="$raw" of=volume.img bs=4M conv=sparse,excl
"""

_FROM_STATE = """\
== Copy the volume: from its file ==

Nothing may write to it meanwhile.

    dd if="$state"/volumes/{name}.img of=volume.img bs=4M conv=sparse,excl
"""

_FROM_LUN = """\
== Or copy the volume: from an existing LUN ==

Give the URL that "storm-standalone volume add" was given.

    url=iscsi://HOST/IQN/LUN
    qemu-img convert -f raw -O raw "$url" volume.img
"""

_OPEN = """\
== Read the data: with device-mapper ==

As root. The data appears as /dev/mapper/recovered.

    cryptsetup open --readonly --header "$header" --key-file passphrase \\
        volume.img recovered
"""

_DECRYPT = """\
== Or read the data: by decrypting the copy ==

This turns volume.img into plain.img, a raw disk image. Never run it on the
only copy of the volume.

    cryptsetup luksHeaderRestore -q --header-backup-file "$header" \\
        volume.img &&
{convert}\
    cryptsetup reencrypt -q --decrypt --force-offline-reencrypt \\
        --key-file passphrase --header spent-header volume.img &&
    truncate --size=-{data_offset} volume.img &&
    mv volume.img plain.img
"""

_CONVERT = """\
    cryptsetup convert -q --type luks2 volume.img &&
"""

_THROUGH_PLUGINS = """\
== Read the data: through its plugins ==

The data was written through plugins of your own, so it takes them, and any
file that their options name, to read it. Keep copies with this kit:

{plugins}

Export volume.img with any iSCSI target, such as tgt, and give its URL. Correct
the paths if the files are elsewhere. This makes plain.img, a raw disk image.

    url=iscsi://HOST/IQN/LUN
    listen=127.0.0.1:3262
    storm-relay --listen "$listen" \\
{services}\
        "$url" &
    relay=$!
    served=iscsi://$listen/${{url#*://*/}}
    until qemu-img info "$served" >/dev/null 2>&1
    do kill -0 "$relay" || break; sleep 1; done
    qemu-img convert -f raw -O raw "$served" plain.img
    kill "$relay"; wait "$relay"
"""

_EARLIER_KEYS = """\
== Snapshots and backups ==

Each has the header that the volume had when it was taken. One from before a
rotation opens, without {header_file}, with one of these earlier keys:

{keys}
"""

_PLAIN = """\
The volume's chain does not encrypt, so volume.img is the data as it is.
"""


def compose(
    kit: client.Document,
    header: Backup | None,
    directory: pathlib.Path,
    state: str | None,
) -> str:
    """``state`` is a standalone StorM's directory, or None in a cloud."""
    volume = kit['volume']
    subject = model.printable(display.volume(volume['name'], volume['id']))
    parts = [_INTRODUCTION.format(volume=subject)]
    if state is not None:
        parts.append(_STATE.format(state=quote(state)))
    if store := kit.get('store'):
        parts += store_instructions.preface(store)
    if header is not None:
        path = quote(str(directory / HEADER_FILE))
        parts.append(_PREPARE.format(header_file=HEADER_FILE, header=path))
        parts += _getting_the_passphrase(kit, in_cloud=state is None)
    parts += _copying(kit, in_cloud=state is None)
    parts += _reading(kit, header)
    if header is not None and (earlier := kit['earlier_key_refs']):
        keys = '\n'.join(f'- {model.printable(key)}' for key in earlier)
        parts.append(_EARLIER_KEYS.format(header_file=HEADER_FILE, keys=keys))
    return '\n'.join(parts)


def _getting_the_passphrase(kit: client.Document, in_cloud: bool) -> list[str]:
    fetch = _FROM_BARBICAN if in_cloud else _FROM_FILE
    parts = [
        _PASSPHRASE.format(
            where=_IN_BARBICAN if in_cloud else _IN_STATE,
            fetch=fetch.format(key=quote(kit['key_ref']), file='passphrase'),
        )
    ]
    if kit['other_key_ref']:
        other = quote(kit['other_key_ref'])
        parts.append(
            _OTHER_KEY.format(
                fetch=fetch.format(key=other, file='other-passphrase')
            )
        )
    return [*parts, _TRIM]


def _reading(kit: client.Document, header: Backup | None) -> Iterator[str]:
    plugins, services = [], []
    for each in kit.get('stored_through', []):
        options = each['options']
        if each['name'] == 'encrypt':
            options = {'key-file': 'passphrase'}
        elif each['name'] not in store_instructions.STORES:
            where = f' in image {each["image"]}' if each['image'] else ''
            plugins.append(model.printable(f'- {each["name"]}{where}'))
        services.append(model.Service.from_dict({**each, 'options': options}))
    if kit.get('store'):
        yield from store_instructions.reading(kit, services, plugins)
    elif plugins:
        yield _THROUGH_PLUGINS.format(
            plugins='\n'.join(plugins),
            services=''.join(
                f'        --service {quote(str(each))} \\\n'
                for each in services
            ),
        )
    elif header is None:
        yield _PLAIN
    else:
        convert = _CONVERT if header.version == 1 else ''
        yield _OPEN
        yield _DECRYPT.format(convert=convert, data_offset=header.data_offset)


def _choosing_a_copy(
    volume: client.Document, replication: client.Document
) -> str:
    lines: list[str] = []
    options: list[str] = []
    for each in replication['members']:
        if not each['volume_id']:
            continue
        name = display.volume(each['volume_name'], each['volume_id'])
        role = 'partial copy' if each['partial'] else each['role']
        lines.append(model.printable(f'- {role}: {name}, {each["state"]}'))
        if role in ('copy', 'witness'):
            options.append(
                _MEMBER.format(
                    variable=f'{role}{len(options) + 1}',
                    option='replica' if role == 'copy' else role,
                    id=quote(each['volume_id']),
                )
            )
    return _REPLICATED.format(
        members='\n'.join(lines),
        original=quote(volume['id']),
        options=''.join(options),
    )


def _copying(kit: client.Document, in_cloud: bool) -> Iterator[str]:
    if dispersal := kit.get('dispersal'):
        yield from _gathering(dispersal, in_cloud)
        return
    # A clone's data is in another volume.
    volume = (kit.get('store') or kit)['volume']
    volume_id = quote(volume['id'])
    if replication := kit.get('replication'):
        yield _choosing_a_copy(volume, replication)
        if in_cloud:
            yield _INSIST.format(id=volume_id)
    if log := kit.get('log'):
        name = display.volume(log['volume_name'], log['volume_id'])
        yield _WRITTEN_BACK.format(log=model.printable(name))
        if in_cloud:
            yield _INSIST_ON_LOG.format(id=volume_id)
    if in_cloud:
        yield _AS_TENANT.format(ids=volume_id, insist='')
        yield _IN_SERVER
        yield _AS_OPERATOR.format(id=volume_id)
    else:
        yield _FROM_STATE.format(name=quote(volume['name']))
        yield _FROM_LUN
    if log:
        file = f'"$state"/volumes/{quote(log["volume_name"])}.img'
        yield _ADD_LOG.format(
            log='/dev/DEVICE' if in_cloud else file,
            serving=store_instructions.SERVING,
            id=volume_id,
        )


def _gathering(dispersal: client.Document, in_cloud: bool) -> Iterator[str]:
    yield store_instructions.listing(dispersal, in_cloud)
    holders = store_instructions.holders(dispersal)
    members = [each for each in holders if not each['lost']]
    if in_cloud:
        ids = ' \\\n        '.join(
            quote(each['volume_id']) for each in members
        )
        yield _AS_TENANT.format(ids=ids, insist=_ALLOW_PART)
        yield from store_instructions.in_cloud(members)
    else:
        yield from store_instructions.in_state(members)
