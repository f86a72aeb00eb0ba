"""First inputs for the programs in fuzz/ that read a volume's metadata."""

import pathlib
import re
import struct
import tempfile

import layouts

import harness

MAGIC = 0xC03B3998


def step(offset, data, hints=0):
    header = struct.pack('>IH', hints << 24 | offset, len(data))
    return header + data


def tag(kind, value):
    """Of a fast commit."""
    return struct.pack('<HH', kind, len(value)) + value


def layout():
    """Its checksums are those of a function that always gives 0."""

    def mbr(sector, *entries):
        table = b''.join(struct.pack('<4xB3xII', *entry) for entry in entries)
        return step(512 * sector + 446, table.ljust(64, b'\0') + b'\x55\xaa')

    def ext(sector):
        return step(512 * sector + 1080, b'\x53\xef')

    def physical(sector, name, text):
        label = struct.pack(
            '<8sQiI8s32s8x2Q16x2Q',
            *(b'LABELONE', 1, -1, 32, b'LVM2 001', 32 * name),
            *(8192, 0, 4096, 4096),
        )
        header = struct.pack(
            '<i16sI4Qi',
            *(-1, b' LVM2 x[5A%r0N*>', 1, 4096, 4096, 512, len(text), -1),
        )
        parts = {512: label, 4096: header, 4608: text}
        return b''.join(step(512 * sector + at, parts[at]) for at in parts)

    text = b"""vg { seqno = 2 extent_size = 8 # Comment
        physical_volumes {
            p { id = "%s" pe_start = 16 } q { id = "%s" pe_start = 16 } }
        logical_volumes {
            a { status = ["READ", "VISIBLE"]
                s { start_extent = 0 extent_count = 2 type = "striped"
                    stripes = ["p", 0] }
                s { start_extent = 2 extent_count = 3 type = "striped"
                    stripes = ["q", 1] } }
            b { status = ["VISIBLE"] s { start_extent = 0 type = "thin" } } }
    }""" % (32 * b'p', 32 * b'q')
    groups = physical(64, b'p', text) + physical(192, b'q', text) + ext(80)
    gpt = struct.pack(
        '<8s4xI8xQ40xQII', b'EFI PART', 92, 1, 2, 2, 128
    ) + bytes(424)
    for first in 64, 192:
        gpt += struct.pack('<B31xQQ80x', 1, first, first + 127)
    chain = mbr(100, (0x83, 4, 60), (5, 80, 50)) + mbr(180, (0x83, 4, 40))
    for options in b'\0', b'\3', b'\x2c':
        yield options + mbr(0, (0x83, 8, 80), (5, 100, 200)) + chain + ext(104)
        yield options + mbr(0, (0xEE, 1, 511)) + step(512, gpt) + groups
        yield options + physical(0, b'p', text)


def journal():
    """Its checksums are those of a function that always gives 0."""

    def block(position, kind, sequence, body, hints=0):
        data = struct.pack('>3I', MAGIC, kind, sequence) + body
        rest = step(1024 * position + 512, b'\0', hints)
        return step(1024 * position, data, hints) + rest

    def super_block(features, sequence, start):
        fields = 1024, 32, 1, sequence, start, features, 4
        return block(0, 4, 0, struct.pack('>5I8xI40xI', *fields))

    fast = (
        tag(9, struct.pack('<II', 0, 8))
        + tag(6, b'\x0c' + bytes(131))
        + tag(1, struct.pack('<IIHHI', 12, 0, 0x8002, 0, 99))
        + tag(2, struct.pack('<III', 12, 5, 1))
        + tag(3, struct.pack('<II', 2, 12) + b'name')
        + tag(8, struct.pack('<II', 8, 0))
    )
    for features, size in (0x21, 8), (0x33, 16), (0x2F, 14):
        first = struct.pack('>IHH', 50, 0, 1).ljust(size + 16, b'\0')
        tags = first + struct.pack('>IHH', 40, 0, 10)
        for budget, hints in (b'\x40', 0), (b'\2', 0), (b'\x40', 1):
            yield (
                budget
                + super_block(features, 7, 26)
                + block(26, 5, 7, struct.pack('>III', 24, 0, 50), hints)
                + block(27, 1, 7, tags, hints)
                + block(1, 0, 0, b'content', hints)
                + block(2, 0, 0, b'more', hints)
                + block(3, 2, 7, b'')
                + step(29 * 1024 + 512, b'\0')
                + step(29 * 1024, fast)
                + super_block(features, 9, 0)
            )


SENT, READ, NO_PAUSE, TIME_PASSES = 1, 2, 8, 16
FILES = """
    mkdir a
    mkdir a/b
    write {data} a/file
    punch a/file 1 1
    punch a/file 3 3
    punch a/file 5 5
    punch a/file 7 7
    symlink link a/file
    ea_set a/file user.name value
"""
CHANGES = """
    write {data} new
    ln a/file a/b/second
    sif a/file links_count 2
    rm link
    sif a mode 040700
"""
#: Directories that hold their parents, and blocks with two owners.
CIRCLES = """
    ln a a/b/up
    ln / a/root
    unlink a
    copy_inode <14> new
    sif <14> block[IND] 30
    sif <14> block[DIND] 30
"""


def view():
    """File systems that change: in place, and through their journals."""
    for options in (
        '-t ext2 -I 128',
        '-t ext4 -O ^metadata_csum,^resize_inode,fast_commit',
        '-t ext4 -O inline_data,meta_bg,^resize_inode,^has_journal',
        '-t ext4 -O bigalloc,^metadata_csum,^has_journal -C 4096',
    ):
        with tempfile.TemporaryDirectory() as directory:
            yield from _histories(pathlib.Path(directory), options)


def _histories(directory, options):
    image, data = layouts.blank(directory / 'image', 2), directory / 'data'
    data.write_bytes((b'x' + bytes(1023)) * 14)

    def edit(script):
        (directory / 'script').write_text(script.format(data=data))
        harness.run('debugfs', '-w', '-f', directory / 'script', image)
        return image.read_bytes()

    identity = '-U', '5707a000-0000-4000-8000-000000000000'
    harness.run(
        'mke2fs', '-qF', '-b1024', '-N32', *identity, *options.split(), image
    )
    first = edit(FILES)
    start = _differences(bytes(len(first)), first)
    for script in CHANGES, CHANGES + CIRCLES:
        image.write_bytes(first)
        later = edit(script)
        content = 1024 * (first.index(b'x' + bytes(1023)) // 1024)
        yield (
            start
            + step(content, b'y' * 600, SENT)
            + step(content, b'', SENT | READ)
            + _differences(first, later, SENT)
        )
        yield _differences(bytes(len(first)), later)
        if 'has_journal' in options or 'ext2' in options:
            continue
        changed = _changed_blocks(first, later)
        data.write_bytes(b''.join(later[at : at + 1024] for at in changed))
        numbers = ','.join(str(at // 1024) for at in changed)
        image.write_bytes(first)
        logged = edit(f'jo\njw -b {numbers} {{data}}\njc')
        data.write_bytes((b'x' + bytes(1023)) * 14)
        yield _differences(bytes(len(first)), logged)
        yield (
            start
            + _differences(first, logged, SENT)
            + _differences(first, later, SENT | TIME_PASSES)
        )
        fast = _with_fast_commits(image, later)
        yield _differences(bytes(len(first)), fast)
        for pace in TIME_PASSES, TIME_PASSES | NO_PAUSE:
            yield (
                start
                + _differences(first, logged, SENT)
                + _differences(logged, fast, SENT | pace)
                + _differences(first, later, SENT | pace)
            )


def _with_fast_commits(path, later):
    """Two of them, after the one commit in the journal."""
    image = bytearray(path.read_bytes())
    journal = image.index(struct.pack('>II', MAGIC, 4))
    (length,) = struct.unpack_from('>I', image, journal + 16)
    struct.pack_into('>I', image, journal + 40, 0x22)
    struct.pack_into('>I', image, journal + 84, 8)
    (table,) = struct.unpack_from('<I', image, 2048 + 8)

    def inode(number, like):
        at = table * 1024 + (like - 1) * 256
        return tag(6, struct.pack('<I', number) + later[at : at + 160])

    def name(kind, parent, number, text):
        return tag(kind, struct.pack('<II', parent, number) + text)

    commits = (
        inode(20, 12) + name(3, 2, 20, b'c')
        + inode(21, 14) + name(3, 20, 21, b'born')
        + tag(1, struct.pack('<IIHHI', 21, 0, 4, 0, 1900))
        + inode(14, 14) + name(5, 12, 14, b'file') + name(4, 20, 14, b'moved')
        + tag(2, struct.pack('<III', 14, 2, 7))
        + tag(1, struct.pack('<IIHHI', 14, 9, 0x8002, 0, 1910)),
        name(5, 20, 21, b'born') + name(5, 12, 13, b'b') + inode(12, 14),
    )  # fmt: skip
    for at, records in enumerate(commits, length - 7):
        records += tag(8, struct.pack('<II', 2, 0))
        block = harness.run('debugfs', '-R', f'bmap <8> {at}', path).stdout
        start = 1024 * int(block)
        image[start : start + len(records)] = records
    return bytes(image)


def _changed_blocks(old, new):
    blocks = range(0, len(old), 1024)
    return [at for at in blocks if old[at : at + 1024] != new[at : at + 1024]]


def _differences(old, new, hints=0):
    """Steps that turn one image into another. Each block is sent whole."""
    steps = step(0, b'', SENT | READ) if hints else b''  # Opens the view.
    for at in _changed_blocks(old, new):
        pairs = zip(old[at : at + 1024], new[at : at + 1024], strict=True)
        mask = bytes(a != b for a, b in pairs)
        for run in re.finditer(b'\1(\0{0,6}\1)*', mask):
            start, end = at + run.start(), at + run.end()
            steps += step(start, new[start:end])
        if hints:
            steps += step(at + 511, new[at + 511 : at + 513], hints)
    return steps


def records():
    """The frames of the frozen witness, without their checksums."""
    sample = pathlib.Path(__file__).parent / 'unit/records/format-1.hex'
    witness = bytearray(288 << 10)
    for place, data in re.findall(r'^(\w+): (\w+)$', sample.read_text(), re.M):
        start = int(place, 16)
        witness[start : start + len(data) // 2] = bytes.fromhex(data)
    for magic in re.finditer(b'StorM', witness):
        (length,) = struct.unpack_from('<I', witness, magic.start() + 12)
        yield bytes(witness[magic.start() : magic.start() + length - 8])


def store():
    """Each way to open each store, with a byte of three sectors changed."""
    for choice in range(8):
        yield bytes([choice]) + b''.join(
            struct.pack('<HHBB', step * choice, 40, 8, 1)
            for step in (7, 31, 101)
        )
