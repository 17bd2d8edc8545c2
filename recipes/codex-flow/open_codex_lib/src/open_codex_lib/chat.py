"""One question to an OpenAI-compatible chat endpoint."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import httpx
from pydantic import TypeAdapter, ValidationError

from .errors import TaskError
from .status import redact


@dataclass
class Message:
    content: str | None = None


@dataclass
class Choice:
    message: Message
    finish_reason: str | None = None


@dataclass
class Completion:
    choices: list[Choice]


def api_key(environment: Mapping[str, str]) -> str:
    return environment.get("OPENAI_API_KEY", "").strip()


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    key: str = field(repr=False)
    model: str
    timeout: float

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Endpoint":
        for name in ("OPENAI_BASE_URL", "OPENAI_MODEL"):
            if not environment.get(name):
                raise TaskError(f"{name} is not set")

        url = environment["OPENAI_BASE_URL"].strip().rstrip("/")
        if not url.startswith(("http://", "https://")):
            raise TaskError("OPENAI_BASE_URL must start with http:// or https://")

        # An HTTP client's own complaint would quote the key, escaped past recognition.
        key = api_key(environment)
        if not (key.isascii() and key.isprintable()):
            raise TaskError("OPENAI_API_KEY holds a character that a header cannot carry")

        timeout = _seconds(environment.get("OPEN_CODEX_TIMEOUT") or "300")
        return cls(f"{url}/chat/completions", key, environment["OPENAI_MODEL"], timeout)

    def ask(self, system: str, user: str) -> str:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        try:
            response = httpx.post(
                self.url,
                json={"model": self.model, "messages": messages},
                headers={"Authorization": f"Bearer {self.key}"} if self.key else {},
                timeout=self.timeout,
            )
        except httpx.TimeoutException:
            raise TaskError(f"no reply in {self.timeout:g} s; raise OPEN_CODEX_TIMEOUT") from None
        except (httpx.HTTPError, httpx.InvalidURL) as fault:
            raise TaskError(f"OPENAI_BASE_URL cannot be reached: {fault}") from None

        if not response.is_success:
            # Some endpoints quote a key that they refuse. Cutting first could leave half of it.
            reason = redact(response.text, self.key)[:500]
            raise TaskError(f"the endpoint answered {response.status_code}: {reason}")
        return _reply_text(response.content)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise TaskError(f"OPEN_CODEX_TIMEOUT must be a positive number of seconds, not {text!r}")
    return seconds


def _reply_text(body: bytes) -> str:
    try:
        choice: Choice = TypeAdapter(Completion).validate_json(body).choices[0]
    except (ValidationError, IndexError):
        raise TaskError("the answer is not a chat completion; check OPENAI_BASE_URL") from None

    if choice.finish_reason in ("length", "content_filter"):
        raise TaskError(f"the reply was cut short ({choice.finish_reason})")
    if not choice.message.content or choice.message.content.isspace():
        raise TaskError("the reply is empty")
    return choice.message.content
