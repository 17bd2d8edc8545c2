"""A conversation with a model, through the OpenHands SDK that the image already holds."""

import json
import os
from pathlib import Path


class Conversation:
    def __init__(self, settings: Path, system: str) -> None:
        """`settings` is a JSON object of the SDK's `LLM` fields."""
        os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        os.environ.setdefault("OPENHANDS_SUPPRESS_BANNER", "1")
        # The import takes seconds, which a job with no model should not pay.
        from openhands.sdk import LLM, Message, TextContent

        self._llm = LLM(**json.loads(settings.read_text(encoding="utf-8")))
        self._messages = [Message(role="system", content=[TextContent(text=system)])]

    def ask(self, question: str) -> str:
        from openhands.sdk import Message, TextContent

        self._messages.append(Message(role="user", content=[TextContent(text=question)]))
        answer = self._llm.completion(self._messages).message
        self._messages.append(answer)
        return "".join(part.text for part in answer.content if isinstance(part, TextContent))
