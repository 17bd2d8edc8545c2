"""What a task reports: status.json and execution_log.txt. Neither ever holds the API key."""

import json
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Literal


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


def redact(text: str, secret: str) -> str:
    return text.replace(secret, "[redacted]") if secret else text


@dataclass
class Status:
    """The contents of status.json."""

    task_id: str
    status: Literal["running", "success", "failed"] = "running"
    error: str | None = None
    # Relative to output/, and compared with input/.
    written: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    started_at: str = field(default_factory=now)
    finished_at: str | None = None
    version: int = 1


class Report:
    """Both files of one run. They replace an earlier run's, and follow no link."""

    def __init__(self, folder: Path, secret: str) -> None:
        self._folder = folder
        self._secret = secret
        self._log = folder / "execution_log.txt"
        self._log.unlink(missing_ok=True)
        self.status = Status(task_id=folder.name)
        self._save()

    def log(self, message: str) -> None:
        with self._log.open("a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(f"{now()} {redact(message, self._secret)}\n")

    def succeed(self, written: list[str], deleted: list[str]) -> None:
        self.status.written = [redact(name, self._secret) for name in written]
        self.status.deleted = [redact(name, self._secret) for name in deleted]
        self.log(f"success: wrote {written}, deleted {deleted}")
        self._finish("success")

    def fail(self, reason: str) -> None:
        self.status.error = redact(reason, self._secret)
        self.log(f"failed: {reason}")
        self._finish("failed")

    def _finish(self, outcome: Literal["success", "failed"]) -> None:
        self.status.status = outcome
        self.status.finished_at = now()
        self._save()

    def _save(self) -> None:
        # Whoever polls the file must never see half of it.
        partial = self._folder / ".status.json.partial"
        partial.unlink(missing_ok=True)
        partial.write_text(json.dumps(asdict(self.status), indent=2) + "\n", encoding="utf-8")
        partial.replace(self._folder / "status.json")
