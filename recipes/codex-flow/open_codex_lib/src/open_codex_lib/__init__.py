"""Generates, explains or modifies the files of a task folder with a chat model."""

from .status import Status
from .task import run_task

__all__ = ["Status", "run_task"]
