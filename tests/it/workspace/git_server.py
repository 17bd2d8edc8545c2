"""A git host for tests: `git_server.py TOKEN`. It prints a line for each request.

Port 8080 is the host that the token is for, and port 8081 is another. Under octo/, `public` and
`trunk` are open; `private` demands the token; `held` does too, then waits for /tmp/release; and
`moved` redirects to the other host's `private`.
"""

import base64
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path("/tmp/repos")
RELEASE = Path("/tmp/release")
BRANCHES = {"public": "main", "private": "main", "held": "main", "trunk": "trunk"}


def create(name: str, branch: str) -> None:
    path = ROOT / f"{name}.git"
    path.mkdir(parents=True)
    (path / "README").write_text(f"{name}\n")
    git = ["git", "-C", str(path), "-c", "user.name=test", "-c", "user.email=test@git.test"]
    for arguments in (["init", "-qb", branch], ["add", "."], ["commit", "-qm", "first"]):
        subprocess.run(git + arguments, check=True)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.serve(b"001e# service=git-upload-pack\n0000", "advertisement", ["--advertise-refs"])

    def do_POST(self) -> None:
        self.serve(b"", "result", [])

    def serve(self, preamble: bytes, kind: str, flags: list[str]) -> None:
        name = self.path.split("/")[2].removesuffix(".git")
        address, port = self.connection.getsockname()
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        has_token = login.decode().endswith(":" + sys.argv[1])
        print(port, name, "token" if has_token else "anonymous", flush=True)

        if name == "moved":
            path = self.path.replace("moved", "private")
            self.reply(302, {"Location": f"http://{address}:8081{path}"})
        elif name not in BRANCHES:
            self.reply(404, {})
        elif name in ("private", "held") and not has_token:
            self.reply(401, {"WWW-Authenticate": 'Basic realm="git"'})
        else:
            while name == "held" and not RELEASE.exists():
                time.sleep(0.05)
            content_type = {"Content-Type": f"application/x-git-upload-pack-{kind}"}
            self.reply(200, content_type, preamble + self.upload_pack(name, flags))

    def upload_pack(self, name: str, flags: list[str]) -> bytes:
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        command = ["git", "upload-pack", "--stateless-rpc", *flags, str(ROOT / f"{name}.git")]
        return subprocess.run(command, input=request, stdout=subprocess.PIPE, check=False).stdout

    def reply(self, status: int, headers: dict[str, str], body: bytes = b"") -> None:
        self.send_response_only(status)
        for key, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    for name, branch in BRANCHES.items():
        create(name, branch)
    servers = [ThreadingHTTPServer(("", port), Handler) for port in (8080, 8081)]
    threading.Thread(target=servers[1].serve_forever).start()
    print("ready", flush=True)
    servers[0].serve_forever()


if __name__ == "__main__":
    main()
