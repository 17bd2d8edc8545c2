"""Prints the interpreter's version and its C library, such as `3.13.5 glibc 2.41`."""

import os
import platform

try:
    library = os.confstr("CS_GNU_LIBC_VERSION") or "musl"
except (ValueError, OSError):
    library = "musl"

print(platform.python_version(), library)
