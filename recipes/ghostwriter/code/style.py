"""A style guide: advice for the model, and the rules that a program can check."""

import re
from dataclasses import dataclass
from pathlib import Path

import tomllib


@dataclass(frozen=True)
class Style:
    guide: str
    max_sentence_words: int
    avoid: list[str]

    @classmethod
    def read(cls, path: Path) -> "Style":
        return cls(**tomllib.loads(path.read_text(encoding="utf-8")))

    def describe(self) -> str:
        return (
            f"{self.guide}Keep sentences to {self.max_sentence_words} words.\n"
            f"Never write: {', '.join(self.avoid)}."
        )

    def problems(self, text: str) -> list[str]:
        found = [
            f'It says "{phrase}".'
            for phrase in self.avoid
            if re.search(rf"\b{re.escape(phrase)}\b", text, re.IGNORECASE)
        ]
        # A heading or a list item ends a sentence without a full stop.
        for sentence in re.split(r"(?<=[.!?])\s+|\n(?=\s*[-*#\n])", text):
            words = sentence.split()
            if len(words) > self.max_sentence_words:
                found.append(f'"{" ".join(words[:5])} ..." runs to {len(words)} words.')
        return found
