"""The command line."""

import argparse
import os
import sys
from pathlib import Path

from .task import run_task

HELP = """\
Sends a task folder's open_codex_instructions.md and input/ to a chat model, and
writes output/, execution_log.txt and status.json beside them.

environment:
  OPENAI_BASE_URL     the endpoint, without /chat/completions
  OPENAI_MODEL        the model to ask
  OPENAI_API_KEY      if the endpoint wants one
  OPEN_CODEX_TIMEOUT  seconds to wait for the reply (300)
  TASK_ID             the task, if no argument names it

example:
  open-codex task-42
"""


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="open-codex", description=HELP, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", nargs="?", help="the ID of a folder in /workspace, or a path")
    task = parser.parse_args().task or os.environ.get("TASK_ID")
    if not task:
        parser.error("name a task, or set TASK_ID")

    folder = Path(task) if "/" in task or task == "." else Path("/workspace", task)
    if not folder.is_dir():
        parser.error(f"there is no task folder {folder}")

    try:
        status = run_task(folder)
    except OSError as fault:
        print(f"{fault}; uid {os.getuid()} must be able to write to {folder}", file=sys.stderr)
        return 1

    if status.error:
        print(f"{status.task_id} failed: {status.error}", file=sys.stderr)
        return 1
    print(folder / "output")
    return 0


if __name__ == "__main__":
    sys.exit(main())
