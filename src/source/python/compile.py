"""Turns the file of sources named first into the file of .pyc contents named second.

Each item is its length, in eight little-endian bytes, and then its bytes. A source is two items,
its path and its text. One that does not compile gives an empty item.
"""

# Each import is compiled anew by every process, so `typing` alone would cost a tenth of a second.
import importlib.util
import io
import marshal
import sys

CHECKED_BY_HASH = (0b11).to_bytes(4, "little")


def read_item(file: io.BufferedReader) -> bytes:
    return file.read(int.from_bytes(file.read(8), "little"))


def compiled(path: str, source: bytes) -> bytes:
    try:
        code = compile(source, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return b""
    header = importlib.util.MAGIC_NUMBER + CHECKED_BY_HASH + importlib.util.source_hash(source)
    return header + marshal.dumps(code)


with open(sys.argv[1], "rb") as sources, open(sys.argv[2], "wb") as results:
    while name := read_item(sources):
        result = compiled(name.decode(errors="surrogateescape"), read_item(sources))
        results.write(len(result).to_bytes(8, "little") + result)
