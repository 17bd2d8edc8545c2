"""Sorting a model's reply into diffs, whole files and prose."""

import re
from dataclasses import dataclass, field

from .errors import TaskError

# A fence closes only in the first column, because a diff's context lines may hold fences too.
BLOCK = re.compile(
    r"""
    (?:^[#*\ ]*File:[*`\ ]*(?P<path>[^\n]+?)[*`\ \r]*\n\s*)?
    ^(?P<fence>`{3,})(?P<tag>[^`\n]*)\n
    (?P<body>.*?)
    (?:^(?P<closed>(?P=fence)`*)[\ \r]*$|\Z)
    """,
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)
DIFF_START = re.compile(r"^(?:diff --git |--- .*\n\+\+\+ .*\n@@)", re.MULTILINE)
STRAY_DIFF = re.compile(r"^ *--- .*\n *\+\+\+ .*\n *@@", re.MULTILINE)


@dataclass
class Reply:
    diffs: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    prose: str = ""


def parse(text: str) -> Reply:
    reply = Reply()
    bare_diff, first_block = DIFF_START.search(text), BLOCK.search(text)
    if bare_diff and (not first_block or bare_diff.start() < first_block.start()):
        return Reply(diffs=[text[bare_diff.start() :]], prose=text[: bare_diff.start()].strip())

    def take(block: re.Match[str]) -> str:
        path, body = block["path"], block["body"]
        is_diff = block["tag"].strip() in ("diff", "patch") or DIFF_START.match(body)
        if not path and not is_diff:
            return block[0]
        if not block["closed"]:
            raise TaskError("the reply ends inside a file or a diff")

        if path and (not is_diff or path.endswith((".diff", ".patch"))):
            reply.files[path.split("`")[0]] = body
        else:
            reply.diffs.append(body)
        return ""

    reply.prose = BLOCK.sub(take, text).strip()
    if STRAY_DIFF.search(reply.prose):
        raise TaskError("the reply has a diff that is indented or outside a fence")
    return reply
