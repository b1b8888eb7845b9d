"""Runs a command that is denied new user namespaces, by a seccomp filter as in Docker."""

import ctypes
import errno
import os
import struct
import sys

LOAD, IF_EQUAL, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
CALL_NUMBER, FIRST_ARGUMENT = 0, 16
ALLOW, FAIL_WITH = 0x7FFF0000, 0x50000
CLONE_NEWUSER, CLONE3 = 0x10000000, 435
SET_NO_NEW_PRIVS, SET_SECCOMP, FILTER = 38, 22, 2

clone, unshare = {"x86_64": (56, 272), "aarch64": (220, 97)}[os.uname().machine]
# Each instruction has its code, how many to skip if true and if false, and a value.
program = [
    (LOAD, 0, 0, CALL_NUMBER),
    (IF_EQUAL, 0, 1, CLONE3),
    (RETURN, 0, 0, FAIL_WITH | errno.ENOSYS),  # Its flags cannot be read, and callers fall back to `clone`.
    (IF_EQUAL, 1, 0, clone),
    (IF_EQUAL, 0, 3, unshare),
    (LOAD, 0, 0, FIRST_ARGUMENT),
    (IF_ANY_BIT, 0, 1, CLONE_NEWUSER),
    (RETURN, 0, 0, FAIL_WITH | errno.EPERM),
    (RETURN, 0, 0, ALLOW),
]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
prctl = ctypes.CDLL(None).prctl
assert prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
assert prctl(SET_SECCOMP, FILTER, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0) == 0
os.execvp(sys.argv[1], sys.argv[1:])
