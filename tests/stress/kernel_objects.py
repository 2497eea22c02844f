"""The BPF objects that the kernel holds."""

import contextlib
import ctypes
import os
import re
import struct
from pathlib import Path

SYS_BPF = 321
NEXT_ID = {"programs": 11, "maps": 12, "types": 23, "links": 31}
PROGRAM_BY_ID, GET_INFO, TYPES_BY_ID = 13, 15, 19


def ids():
    libc, found = ctypes.CDLL(None), set()
    for kind, command in NEXT_ID.items():
        request = ctypes.create_string_buffer(12)
        while not libc.syscall(SYS_BPF, command, request, len(request)):
            (following,) = struct.unpack_from("I", request, 4)
            found.add((kind, following))
            struct.pack_into("II", request, 0, following, 0)
    return found


def info_of(command, number):
    """The kernel's bpf_prog_info or bpf_btf_info, as 32-bit words."""
    libc, info = ctypes.CDLL(None), (ctypes.c_uint32 * 34)()
    fd = libc.syscall(SYS_BPF, command, struct.pack("III", number, 0, 0), 12)
    request = struct.pack("IIQ", fd, ctypes.sizeof(info), ctypes.addressof(info))
    assert not libc.syscall(SYS_BPF, GET_INFO, ctypes.create_string_buffer(request), len(request))
    os.close(fd)
    return info


def memory_mib(pid):
    """What the process's maps and programs take, with their machine code and their types."""
    sizes = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            fields = dict(re.findall(r"(\w+):\s+(\S+)", path.read_text()))
            for kind in fields.keys() & {"map_id", "prog_id"} if "memlock" in fields else ():
                sizes[kind, int(fields[kind])] = int(fields["memlock"])
    for number in [number for kind, number in sizes if kind == "prog_id"]:
        program = info_of(PROGRAM_BY_ID, number)
        sizes["code", number] = program[4]  # jited_prog_len
        sizes["types", program[32]] = info_of(TYPES_BY_ID, program[32])[2]  # btf_id, btf_size
    return sum(sizes.values()) / 2**20
