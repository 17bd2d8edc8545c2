#!/usr/bin/env python3
"""draw.py SEED COUNT MIRROR: draws packages of Debian trixie, and prints each with its commands.

The rules, which look at nothing but the archive's indexes:

- A package is of one of SECTIONS, is in main for amd64, and has a file in /usr/bin or /usr/sbin.
- The order is that of the SHA-256 of "SEED NAME".
- One is passed over if a list of this folder other than drawn-SEED.tsv names it, if an earlier one
  has its source (or hundreds of cross compilers would fill the draw), or if it takes more than
  MAX_KIB with all that it depends on.

One that can do no work on plain Debian in a container stays in the list as a comment with the
reason, and the next takes its place. So draw more than are needed.
"""

from __future__ import annotations

import gzip
import hashlib
import lzma
import re
import sys
import urllib.request
from collections import defaultdict
from pathlib import Path

SECTIONS = {"devel", "interpreters", "text", "graphics", "utils"}
MAX_KIB = 250_000

Fields = dict[str, str]


def index(mirror: str, name: str) -> str:
    with urllib.request.urlopen(f"{mirror}/dists/trixie/main/{name}") as reply:
        decompress = lzma.decompress if name.endswith(".xz") else gzip.decompress
        return decompress(reply.read()).decode(errors="replace")


def read_packages(mirror: str) -> dict[str, Fields]:
    paragraphs = index(mirror, "binary-amd64/Packages.xz").strip().split("\n\n")
    stanzas = [dict(re.findall(r"^(\S+): (.*)", it, re.MULTILINE)) for it in paragraphs]
    providers = {name: it for it in stanzas for name in first_names(it.get("Provides", ""))}
    return providers | {it["Package"]: it for it in stanzas}


def read_commands(mirror: str) -> dict[str, list[str]]:
    commands = defaultdict(list)
    for arch in ("amd64", "all"):
        contents = index(mirror, f"Contents-{arch}.gz")
        for command, owners in re.findall(r"\n(?:usr/)?s?bin/([^/\s]+) +(\S+)", contents):
            for owner in owners.split(","):
                commands[owner.split("/")[-1]].append(command)
    return commands


def first_names(field: str) -> list[str]:
    return re.findall(r"(?:^|, )([^\s:,]+)", field)


def closure_size(name: str, packages: dict[str, Fields]) -> int:
    sizes, waiting = {}, [name]
    while waiting:
        fields = packages.get(waiting.pop())
        if fields and fields["Package"] not in sizes:
            sizes[fields["Package"]] = int(fields.get("Installed-Size", 0))
            for key in ("Pre-Depends", "Depends"):
                waiting += first_names(fields.get(key, ""))
    return sum(sizes.values())


def listed(seed: str) -> set[str]:
    lists = (it for it in Path(__file__).parent.glob("*.tsv") if it.stem != f"drawn-{seed}")
    rows = (row for it in lists for row in it.read_text().splitlines())
    return {name for row in rows for name in row.split("\t")[0].lstrip("#! ").split()}


def main(seed: str, count: str, mirror: str) -> None:
    packages, commands = read_packages(mirror), read_commands(mirror)
    names = (commands.keys() & packages.keys()) - listed(seed)
    sources: set[str] = set()
    for name in sorted(names, key=lambda it: hashlib.sha256(f"{seed} {it}".encode()).digest()):
        fields = packages[name]
        source = fields.get("Source", name).split()[0]
        is_new = fields["Section"] in SECTIONS and source not in sources
        if is_new and closure_size(name, packages) <= MAX_KIB:
            sources.add(source)
            print(name, fields["Description"], " ".join(commands[name]), sep="\t")
        if len(sources) == int(count):
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
