"""Compiles a file without running it. Of a mistake it prints the line, column, message and text.

It imports nothing, because some images have only a fragment of the standard library.
"""

import sys

with open(sys.argv[1], "rb") as file:
    source = file.read()

try:
    compile(source, sys.argv[1], "exec", dont_inherit=True)
except SyntaxError as fault:
    report = [fault.lineno, fault.offset, fault.msg, fault.text or ""]
    sys.stdout.buffer.write("\n".join(map(str, report)).encode("utf-8", "replace"))
except (ValueError, RecursionError, MemoryError) as fault:
    print("\n\n" + ascii(fault) + "\n")
