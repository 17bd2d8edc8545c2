"""One task from start to finish. input/ is only read, and output/ changes whole or not at all."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from . import edits, prompt
from .chat import Endpoint, api_key
from .errors import TaskError
from .reply import Reply, parse
from .status import Report, Status

INSTRUCTIONS = "open_codex_instructions.md"
SUMMARY = "summary.txt"


def run_task(folder: Path, environment: Mapping[str, str] = os.environ) -> Status:
    """A failure is in the result. Raises `OSError` only if the folder cannot be written."""
    folder = folder.resolve()
    report = Report(folder, secret=api_key(environment))
    try:
        _run(folder, Endpoint.from_environment(environment), report)
    except (TaskError, OSError, ValueError) as fault:
        report.fail(str(fault))
    except BaseException as fault:
        report.fail(f"stopped by {type(fault).__name__}")
        raise
    return report.status


def _run(folder: Path, endpoint: Endpoint, report: Report) -> None:
    inputs = folder / "input"
    instructions = _read_instructions(folder / INSTRUCTIONS)
    names = _files_under(inputs, report)

    report.log(f"asking {endpoint.model} about {names}")
    text = endpoint.ask(prompt.SYSTEM, prompt.compose(instructions, inputs, names))
    report.log(f"the reply:\n{text}")
    reply = parse(text)

    # An explanation needs no copy of what it explains.
    copied = names if reply.diffs or reply.files else []
    with tempfile.TemporaryDirectory(dir=folder, prefix=".open-codex-") as scratch:
        tree = Path(scratch, "new")
        _copy(inputs, copied, tree)
        edits.apply(reply, tree)
        _add_summary(reply, tree, report)

        results = _files_under(tree, report)
        kept = filecmp.cmpfiles(inputs, tree, copied, shallow=False)[0]
        _publish(tree, folder / "output", aside=Path(scratch, "old"))

    report.succeed(sorted({*results} - {*kept}), deleted=sorted({*copied} - {*results}))


def _read_instructions(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        raise TaskError(f"the task folder needs {INSTRUCTIONS}, as a regular file")
    try:
        instructions = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise TaskError(f"{INSTRUCTIONS} must be saved as UTF-8") from None
    if not instructions.strip():
        raise TaskError(f"{INSTRUCTIONS} is empty")
    return instructions


def _files_under(root: Path, report: Report) -> list[str]:
    """Regular files outside `.git`. A link could show the model any file of the sandbox."""
    if root.is_symlink():
        raise TaskError(f"{root.name} must be a directory, not a link")

    names = []
    pending = [root] if root.exists() else []
    while pending:
        for path in pending.pop().iterdir():
            name = str(path.relative_to(root))
            if path.name == ".git" or path.is_symlink() or not (path.is_dir() or path.is_file()):
                report.log(f"left out {name}")
            elif path.is_dir():
                pending.append(path)
            else:
                names.append(name)
    return sorted(names)


def _copy(source: Path, names: list[str], tree: Path) -> None:
    tree.mkdir()
    for name in names:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, tree / name)
        (tree / name).chmod((source / name).stat().st_mode & 0o777 | 0o200)


def _add_summary(reply: Reply, tree: Path, report: Report) -> None:
    if not reply.prose:
        return
    if (tree / SUMMARY).exists():
        report.log(f"the task has a {SUMMARY} of its own, so the prose is only in this log")
    else:
        (tree / SUMMARY).write_text(reply.prose + "\n", encoding="utf-8")


def _publish(tree: Path, output: Path, aside: Path) -> None:
    if os.path.lexists(output):
        output.rename(aside)
    tree.rename(output)
