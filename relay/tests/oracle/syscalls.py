"""System calls that Python's os module lacks."""

import array
import ctypes
import fcntl
import os
import struct

KEEP_SIZE = 0x01
PUNCH_HOLE = 0x02 | KEEP_SIZE
COLLAPSE_RANGE = 0x08
ZERO_RANGE = 0x10
INSERT_RANGE = 0x20

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_GET_FLAGS, _SET_FLAGS, _NO_DUMP = 0x80086601, 0x40086602, 0x40

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result):
    if result != 0:
        error = ctypes.get_errno()
        raise OSError(error, os.strerror(error))


def identify(path):
    """The inode and generation of a file, which make up its NFS handle."""
    handle = ctypes.create_string_buffer(struct.pack('I', 8), 16)
    mount = ctypes.byref(ctypes.c_int())
    _check(_libc.name_to_handle_at(_AT_FDCWD, path, handle, mount, 0))
    return struct.unpack_from('II', handle, 8)


def fallocate(descriptor, mode, offset, length):
    span = ctypes.c_int64(offset), ctypes.c_int64(length)
    _check(_libc.fallocate(descriptor, mode, *span))


def exchange(one, other):
    _check(_libc.renameat2(_AT_FDCWD, one, _AT_FDCWD, other, _RENAME_EXCHANGE))


def toggle_no_dump(descriptor):
    flags = array.array('l', [0])
    fcntl.ioctl(descriptor, _GET_FLAGS, flags)
    flags[0] ^= _NO_DUMP
    fcntl.ioctl(descriptor, _SET_FLAGS, flags)
