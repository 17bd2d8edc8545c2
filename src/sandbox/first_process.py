"""Runs Python on the arguments as a child. Process 1 must reap orphans, and is deaf to signals.

It imports only what is built in, because some images have a fragment of the standard library.
"""

import posix
import sys

child = posix.fork()
if child == 0:
    flags = ["-E"] if sys.flags.ignore_environment else []
    posix.execv(sys.executable, [sys.executable, *flags, *sys.argv[1:]])

while True:
    try:
        ended, status = posix.wait()
    except KeyboardInterrupt:
        continue
    if ended == child:
        signal = status & 0x7F
        sys.exit(128 + signal if signal else status >> 8)
