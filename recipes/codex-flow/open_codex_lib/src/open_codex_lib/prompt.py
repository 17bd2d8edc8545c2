"""What the model is told."""

import re
from pathlib import Path

from .errors import TaskError

MAX_TEXT_BYTES = 1 << 20

SYSTEM = """\
You generate, explain or modify code, as the instructions ask. Paths are relative, as shown.

- To modify files, give a unified diff with a/ and b/ prefixes in a fenced block tagged `diff`.
  Every diff in your reply is applied, so never give one as an illustration.
- To create or replace a whole file, write `File: PATH` on a line of its own, then the contents
  in a fenced block. Make that fence longer than any fence inside the file.
- Everything else is kept as your summary. To explain, write only that.
"""


def compose(instructions: str, root: Path, names: list[str]) -> str:
    sections = [instructions.strip()]
    room = MAX_TEXT_BYTES
    for name in names:
        with (root / name).open("rb") as file:
            content = file.read(MAX_TEXT_BYTES + 1)
        label = name.encode(errors="replace").decode()

        if b"\0" in content:
            sections.append(f"Binary file, not shown: {label}")
            continue
        room -= len(content)
        if room < 0:
            raise TaskError(f"input/ passes {MAX_TEXT_BYTES} bytes of text at {label}; send less")
        sections.append(f"File: {label}\n{_fenced(content.decode(errors='replace'))}")
    return "\n\n".join(sections)


def _fenced(text: str) -> str:
    fence = "`" + max(re.findall("`{2,}", text), key=len, default="``")
    body = text.removesuffix("\n")
    return f"{fence}\n{body}\n{fence}"
