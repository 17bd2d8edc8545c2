"""Compiles a file without running it, and prints what is wrong with it as JSON."""

import json
import sys

with open(sys.argv[1], "rb") as file:
    source = file.read()

try:
    compile(source, sys.argv[1], "exec", dont_inherit=True)
except SyntaxError as fault:
    place = {"line": fault.lineno, "column": fault.offset, "text": fault.text}
    json.dump({"message": fault.msg, **place}, sys.stdout)
except (ValueError, RecursionError, MemoryError) as fault:
    json.dump({"message": str(fault) or type(fault).__name__}, sys.stdout)
