"""Keeping LiteRT from loading its GPU plug-in, which would kill the process on a Raspberry Pi 4 or Zero 2 W.

The aarch64 plug-in runs ARMv8.1 atomics as it loads, and those boards' cores lack them. LiteRT loads it by
name even for a CPU-only model, and has no setting against that. But the dynamic linker doesn't search for a
name that a loaded library already has, so an empty library takes the name first.
"""

import ctypes
import os
import struct
from pathlib import Path

import ai_edge_litert

from earwitness.runtime.verified import file_in_memory

PLUGIN = "libLiteRtWebGpuAccelerator.so"

_IDENTITY_BYTES = 24  # of an ELF header: word size, byte order, "shared object" and the machine
_HEADER, _SEGMENT, _ENTRY = struct.Struct("=3QI6H"), struct.Struct("=2I6Q"), struct.Struct("=2Q")
_LOAD, _DYNAMIC, _STACK = 1, 2, 0x6474E551
_END, _STRINGS, _SYMBOLS, _SONAME = 0, 5, 6, 14
_READ_WRITE = 6
_LARGEST_PAGE = 1 << 16


def _empty_library(identity: bytes, name: str) -> bytes:
    """A 64-bit ELF shared object with a name, and no code or symbols."""
    segments_at = _IDENTITY_BYTES + _HEADER.size
    entries_at = segments_at + 3 * _SEGMENT.size
    strings_at = entries_at + 4 * _ENTRY.size
    strings = name.encode() + b"\0"
    entries = [(_SONAME, 0), (_STRINGS, strings_at), (_SYMBOLS, strings_at), (_END, 0)]
    segments = [
        (_LOAD, 0, strings_at + len(strings), _LARGEST_PAGE),
        (_DYNAMIC, entries_at, strings_at - entries_at, 8),
        (_STACK, 0, 0, 16),
    ]
    parts = [identity, _HEADER.pack(0, segments_at, 0, 0, segments_at, _SEGMENT.size, len(segments), 0, 0, 0)]
    parts += [
        _SEGMENT.pack(kind, _READ_WRITE, at, at, at, size, size, align) for kind, at, size, align in segments
    ]
    return b"".join([*parts, *(_ENTRY.pack(*entry) for entry in entries), strings])


def keep_gpu_plugin_out() -> str:
    """Call once, before LiteRT's first environment is made. Returns the `runtime_path` to make it with."""
    plugin = Path(ai_edge_litert.__file__).with_name(PLUGIN)
    if plugin.exists():
        with plugin.open("rb") as file:
            identity = file.read(_IDENTITY_BYTES)
        # It stays open: the linker also knows the library by this path, which must not come to mean another.
        descriptor = file_in_memory()
        os.write(descriptor, _empty_library(identity, PLUGIN))
        ctypes.CDLL(f"/proc/self/fd/{descriptor}")
    return os.devnull
