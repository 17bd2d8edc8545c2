"""Writes small vulnerability databases, in the schemas of grype 6 and trivy 2.

advisories.py DIRECTORY, with lines of `ID RELEASE SOURCE_PACKAGE FIXED_VERSION` for Debian on stdin.
"""

from __future__ import annotations

import json
import sqlite3
import struct
import sys
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple, Union

NOW = datetime.now(timezone.utc).isoformat()
PAGE = 4096

# `grype db import` adds the other tables and columns.
GRYPE_TABLES = """
create table db_metadata (build_timestamp datetime, model integer, revision integer, addition integer);
create table providers (id text primary key);
create table blobs (id integer primary key, value text);
create table operating_systems (id integer primary key, name text, release_id text,
    major_version text, minor_version text, label_version text, channel text);
create table packages (id integer primary key, ecosystem text, name text);
create table vulnerability_handles (id integer primary key, name text, status text,
    provider_id text, blob_id integer);
create table affected_package_handles (id integer primary key, vulnerability_id integer,
    operating_system_id integer, package_id integer, blob_id integer);
"""

Bucket = dict[str, Union["Bucket", str]]


class Advisory(NamedTuple):
    name: str
    release: str
    source: str
    fixed: str


def write_grype(path: Path, advisories: list[Advisory]) -> None:
    database = sqlite3.connect(path)
    database.executescript(GRYPE_TABLES)
    rows: dict[tuple[object, ...], int] = {}

    def row(table: str, *values: object) -> int:
        key = (table, *values)
        if key not in rows:
            number = rows[key] = len(rows) + 1
            marks = ", ?" * len(values)
            database.execute(f"insert into {table} values (?{marks})", (number, *values))
        return rows[key]

    database.execute("insert into db_metadata values (?, 6, 1, 0)", (NOW,))
    database.execute("insert into providers values ('debian')")
    for name, release, source, fixed in advisories:
        affected = {"version": {"type": "deb", "constraint": f"< {fixed}"}}
        described = row("blobs", json.dumps({"id": name}))
        row(
            "affected_package_handles",
            row("vulnerability_handles", name, "active", "debian", described),
            row("operating_systems", "debian", "debian", release, "", "", ""),
            row("packages", "deb", source),
            row("blobs", json.dumps({"ranges": [affected]})),
        )
    database.commit()
    database.close()


def write_bolt(path: Path, root: Bucket) -> None:
    """Two meta pages, an empty free list, and one leaf page for each bucket."""
    pages = [b"", b"", struct.pack("<QHHI", 2, 0x10, 0, 0)]

    def leaf(bucket: Bucket) -> int:
        elements, data = b"", b""
        for index, (name, held) in enumerate(sorted(bucket.items())):
            key = name.encode()
            value = held.encode() if isinstance(held, str) else struct.pack("<QQ", leaf(held), 0)
            offset = 16 * (len(bucket) - index) + len(data)
            elements += struct.pack("<IIII", isinstance(held, dict), offset, len(key), len(value))
            data += key + value
        pages.append(struct.pack("<QHHI", len(pages), 0x02, len(bucket), 0) + elements + data)
        assert len(pages[-1]) <= PAGE
        return len(pages) - 1

    top = leaf(root)
    for number in (0, 1):
        meta = struct.pack("<IIIIQQQQQ", 0xED0CDAED, 2, PAGE, 0, top, 0, 2, len(pages), number)
        pages[number] = struct.pack("<QHHI", number, 0x04, 0, 0) + meta + fnv1a(meta)
    path.write_bytes(b"".join(page.ljust(PAGE, b"\0") for page in pages))


def fnv1a(data: bytes) -> bytes:
    state = 0xCBF29CE484222325
    for byte in data:
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return struct.pack("<Q", state)


def write_trivy(directory: Path, advisories: list[Advisory]) -> None:
    root: Bucket = {}
    for name, release, source, fixed in advisories:
        put(root, [f"debian {release}", source, name], json.dumps({"FixedVersion": fixed}))
        put(root, ["vulnerability", name], json.dumps({"Severity": "HIGH"}))
    directory.mkdir(parents=True)
    write_bolt(directory / "trivy.db", root)
    times = {"NextUpdate": "2999-01-01T00:00:00Z", "UpdatedAt": NOW, "DownloadedAt": NOW}
    (directory / "metadata.json").write_text(json.dumps({"Version": 2, **times}))


def put(bucket: Bucket, keys: list[str], value: str) -> None:
    for key in keys[:-1]:
        inner = bucket.setdefault(key, {})
        assert isinstance(inner, dict)
        bucket = inner
    bucket[keys[-1]] = value


if __name__ == "__main__":
    listed = [Advisory(*line.split()) for line in sys.stdin if line.strip()]
    write_trivy(Path(sys.argv[1], "trivy/db"), listed)
    write_grype(Path(sys.argv[1], "vulnerability.db"), listed)
