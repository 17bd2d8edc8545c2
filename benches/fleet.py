"""For fleet.sh: fills a registry's storage with bases, and puts a distance in front of a registry.

fleet.py seed STORAGE ARCH COUNT
fleet.py delay HOST:PORT MILLISECONDS
"""

from __future__ import annotations

import asyncio
import hashlib
import io
import json
import sys
import tarfile
from pathlib import Path


def layer(name: str, text: str) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        entry = tarfile.TarInfo(name)
        entry.size = len(text)
        archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def store_image(root: Path, repository: str, arch: str, layers: list[bytes]) -> None:
    """Writes docker-registry's own files, which is many times quicker than pushing."""
    home = root / "repositories" / repository

    def store(kind: str, data: bytes, links: str) -> dict[str, object]:
        hexed = hashlib.sha256(data).hexdigest()
        digest = f"sha256:{hexed}"
        write(root / "blobs/sha256" / hexed[:2] / hexed / "data", data)
        write(home / links / "sha256" / hexed / "link", digest.encode())
        return {
            "mediaType": f"application/vnd.oci.image.{kind}",
            "digest": digest,
            "size": len(data),
        }

    stored = [store("layer.v1.tar", data, "_layers") for data in layers]
    config = {
        "os": "linux",
        "architecture": arch,
        "rootfs": {"type": "layers", "diff_ids": [it["digest"] for it in stored]},
        "history": [{"created_by": "seed"} for _ in stored],
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": store("config.v1+json", json.dumps(config).encode(), "_layers"),
        "layers": stored,
    }
    tagged = store("manifest.v1+json", json.dumps(manifest).encode(), "_manifests/revisions")
    write(home / "_manifests/tags/v1/current/link", str(tagged["digest"]).encode())


def seed(storage: str, arch: str, count: str) -> None:
    root, common = Path(storage, "docker/registry/v2"), layer("common", "shared")
    store_image(root, "common", arch, [common])
    for number in range(1, int(count) + 1):
        store_image(root, f"tasks/task{number}", arch, [common, layer("task", str(number))])


async def delay(address: str, milliseconds: str) -> None:
    """Holds back the first bytes of each request. Connections are kept, as over a real distance."""
    host, port = address.split(":")

    async def relay(client: asyncio.StreamReader, answers: asyncio.StreamWriter) -> None:
        server, requests = await asyncio.open_connection(host, int(port))
        answered = True

        async def pump(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
            nonlocal answered
            try:
                while data := await source.read(1 << 16):
                    starts_request, answered = answered and source is client, source is server
                    if starts_request:
                        await asyncio.sleep(int(milliseconds) / 1000)
                    sink.write(data)
                    await sink.drain()
            except ConnectionError:
                pass
            sink.close()

        await asyncio.gather(pump(client, requests), pump(server, answers))

    listener = await asyncio.start_server(relay, "127.0.0.1", 0, backlog=1024)
    print(f"127.0.0.1:{listener.sockets[0].getsockname()[1]}", flush=True)
    await listener.serve_forever()


if __name__ == "__main__":
    if sys.argv[1] == "seed":
        seed(*sys.argv[2:])
    else:
        asyncio.run(delay(*sys.argv[2:]))
