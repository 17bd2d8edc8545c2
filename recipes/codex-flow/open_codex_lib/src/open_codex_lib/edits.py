"""Making a reply's changes in a scratch tree, and nowhere else."""

import os
import re
import subprocess
from pathlib import Path, PurePosixPath

from .errors import TaskError
from .reply import Reply

GIT_HEADER = re.compile(r"^diff --git ", re.MULTILINE)
FILE_HEADER = re.compile(r'^--- "?([^\t\n"]+).*\n\+\+\+ "?([^\t\n"]+).*\n@@', re.MULTILINE)
MOVE_HEADER = re.compile(r'^(?:rename|copy) (?:from|to) "?([^\n"]+)', re.MULTILINE)


def apply(reply: Reply, tree: Path) -> None:
    """`tree` must hold no links. After a failure it is half changed: throw it away."""
    for diff in reply.diffs:
        for part in _split_by_file(diff):
            _apply_diff(part, tree)

    for name, content in reply.files.items():
        _require_inside(name)
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_bytes(content.encode())


def _require_inside(name: str) -> None:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise TaskError(f"the reply names {name}, which is outside the task's files")
    if ".git" in (part.lower() for part in path.parts):
        raise TaskError(f"the reply names {name}, which is git's own")


def _split_by_file(diff: str) -> list[str]:
    """Recounting would take the next file's `---` for a removed line."""
    header = GIT_HEADER if GIT_HEADER.search(diff) else FILE_HEADER
    starts = [found.start() for found in header.finditer(diff)]
    if not starts:
        raise TaskError("the diff does not apply: it names no file")
    ends = [*starts[1:], len(diff)]
    return [diff[start:end].rstrip("\n") + "\n" for start, end in zip(starts, ends, strict=True)]


def _apply_diff(diff: str, tree: Path) -> None:
    names = [name for pair in FILE_HEADER.findall(diff) for name in pair if name != "/dev/null"]
    for name in names + MOVE_HEADER.findall(diff):
        _require_inside(name)
    prefixed = all(name.startswith(("a/", "b/")) for name in names)

    # Models miscount lines, and git would drop those past the count without a word.
    command = ["git", "apply", "--recount", "--whitespace=nowarn", "-p1" if prefixed else "-p0"]
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CONFIG_NOSYSTEM": "1",
        # Below a repository's top, git skips paths and still reports success.
        "GIT_CEILING_DIRECTORIES": str(tree.parent),
    }
    git = subprocess.run(
        command, input=diff.encode(), cwd=tree, env=environment, capture_output=True, check=False
    )
    if git.returncode != 0:
        raise TaskError(f"the diff does not apply: {git.stderr.decode(errors='replace').strip()}")

    for path in tree.rglob("*"):
        if path.is_symlink():
            link = path.relative_to(tree)
            raise TaskError(f"the diff makes {link} a link, which could lead outside the task")
