"""The BPF objects that the kernel holds."""

import ctypes
import struct

SYS_BPF = 321
NEXT_ID = {"programs": 11, "maps": 12, "types": 23, "links": 31}


def ids():
    libc, found = ctypes.CDLL(None), set()
    for kind, command in NEXT_ID.items():
        request = ctypes.create_string_buffer(12)
        while not libc.syscall(SYS_BPF, command, request, len(request)):
            (following,) = struct.unpack_from("I", request, 4)
            found.add((kind, following))
            struct.pack_into("II", request, 0, following, 0)
    return found
