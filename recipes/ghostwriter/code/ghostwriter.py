"""Writes the job in FOLDER/job.json, and revises it until it keeps to its style guide.

Leaves prompt.md, draft.md and review.md in FOLDER. With no model, the draft is an outline.
"""

import argparse
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from string import Template

from model import Conversation
from style import Style

AGENT = Path(__file__).resolve().parent.parent
KINDS = {path.stem: path for path in sorted(AGENT.glob("prompts/kinds/*.md"))}
STYLES = {path.stem: path for path in sorted(AGENT.glob("styles/*.toml"))}
MAX_REVISIONS = 2


@dataclass(frozen=True)
class Job:
    title: str
    kind: str
    style: str
    notes: list[str]

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"`kind` must be one of {', '.join(KINDS)}")
        if self.style not in STYLES:
            raise ValueError(f"`style` must be one of {', '.join(STYLES)}")
        if not isinstance(self.notes, list) or not self.notes:
            raise ValueError("`notes` must be a list of facts")


def fill(prompt: Path, **values: str) -> str:
    return Template(prompt.read_text(encoding="utf-8")).safe_substitute(values)


def bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def draft_and_revise(conversation: Conversation, request: str, style: Style) -> str:
    draft = conversation.ask(request)
    for _ in range(MAX_REVISIONS):
        problems = style.problems(draft)
        if not problems:
            break
        draft = conversation.ask(fill(AGENT / "prompts/revise.md", problems=bullets(problems)))
    return draft


def write(job: Job, folder: Path, model: Path | None) -> None:
    style = Style.read(STYLES[job.style])
    system = fill(AGENT / "prompts/system.md", style=style.describe())
    request = fill(KINDS[job.kind], title=job.title, notes=bullets(job.notes))

    if model:
        draft = draft_and_revise(Conversation(model, system), request, style)
    else:
        draft = f"# {job.title}\n\n{bullets(job.notes)}"
    if not draft.strip():
        sys.exit("the model's reply is empty")

    review = bullets(style.problems(draft)) or f"The draft keeps the {job.style} guide's rules."
    for name, text in {"prompt": f"{system}\n{request}", "draft": draft, "review": review}.items():
        (folder / f"{name}.md").write_text(text.strip() + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="ghostwriter",
        description=__doc__,
        epilog=f"kinds: {', '.join(KINDS)}\nstyles: {', '.join(STYLES)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--model", type=Path, help="a JSON file: model, base_url, api_key")
    arguments = parser.parse_args()

    path = arguments.folder / "job.json"
    try:
        job = Job(**json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as fault:
        sys.exit(f"{path}: {fault}")
    write(job, arguments.folder, arguments.model)


if __name__ == "__main__":
    main()
