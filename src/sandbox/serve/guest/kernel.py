"""Runs cells in IPython: a JSON request a line on stdin, JSON events a line on stdout.

The events are those that E2B's SDK reads. Each cell's last is `end_of_execution`.
"""

from __future__ import annotations

import base64
import codecs
import contextlib
import io
import json
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
}

# Private copies, since the cells get the standard descriptors for themselves.
REQUESTS = os.fdopen(os.dup(0), encoding="utf-8")
EVENTS = os.fdopen(os.dup(1), "w", encoding="utf-8")
SENDING = threading.RLock()


def send(kind: str, **fields: Any) -> None:
    line = json.dumps({"type": kind, **fields}, default=encode)
    with SENDING:
        EVENTS.write(line + "\n")
        EVENTS.flush()


def encode(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else repr(value)


class Capture:
    """Turns what any process writes to a descriptor into events."""

    def __init__(self, name: str, descriptor: int) -> None:
        self.name = name
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.pipe, inlet = os.pipe()
        os.dup2(inlet, descriptor)
        os.close(inlet)
        os.set_blocking(self.pipe, False)

        stream = io.FileIO(descriptor, "w", closefd=False)
        self.writer = io.TextIOWrapper(
            io.BufferedWriter(stream), "utf-8", "backslashreplace", line_buffering=True
        )
        setattr(sys, name, self.writer)
        threading.Thread(target=self.relay, daemon=True).start()

    def relay(self) -> None:
        while select.select([self.pipe], [], []) and self.pass_on():
            pass

    def pass_on(self) -> bool:
        """Sends all that the pipe holds. False once it has no writer left."""
        with SENDING:
            try:
                chunk = os.read(self.pipe, 1 << 20)
            except BlockingIOError:
                return True
            if text := self.decoder.decode(chunk):
                send(self.name, text=text, timestamp=time.time_ns())
            return bool(chunk)

    def catch_up(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            self.writer.flush()
        self.pass_on()


CAPTURES: list[Capture] = []


def send_in_order(kind: str, **fields: Any) -> None:
    """Sends an event after whatever was printed before it."""
    for capture in CAPTURES:
        capture.catch_up()
    send(kind, **fields)


def send_result(data: dict[str, Any], *, is_main: bool) -> None:
    known = {FORMATS[mime]: value for mime, value in data.items() if mime in FORMATS}
    extra = {mime: value for mime, value in data.items() if mime not in FORMATS}
    send_in_order("result", **known, extra=extra, is_main_result=is_main)


class LastValue(DisplayHook):  # type: ignore[misc]
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        send_result(format_dict, is_main=True)


class Displayed(DisplayPublisher):  # type: ignore[misc]
    def publish(self, data: Any, *_: Any, **__: Any) -> None:
        send_result(data, is_main=False)


class Shell(InteractiveShell):  # type: ignore[misc]
    def _showtraceback(self, etype: Any, evalue: Any, stb: Any) -> None:
        name = getattr(etype, "__name__", "Error")
        send_in_order("error", name=name, value=str(evalue), traceback="\n".join(stb))

    def show_usage_error(self, exc: Any) -> None:
        send_in_order("error", name="UsageError", value=str(exc), traceback="")

    def enable_gui(self, gui: Any = None) -> None:
        """There is no event loop to join, but `%matplotlib inline` asks."""


def make_shell() -> InteractiveShell:
    config = Config()
    config.HistoryManager.enabled = False
    config.InteractiveShell.colors = "nocolor"
    shell = Shell.instance(config=config, displayhook_class=LastValue, display_pub_class=Displayed)
    shell.display_formatter.active_types = shell.display_formatter.format_types
    return shell


@contextlib.contextmanager
def running_cell(variables: dict[str, str]) -> Iterator[None]:
    """A cell has its own variables, and is the only thing that an interrupt can reach."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    sys.path[0] = ""
    shell = make_shell()

    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    CAPTURES.extend([Capture("stdout", 1), Capture("stderr", 2)])

    for line in REQUESTS:
        request = json.loads(line)
        send("number_of_executions", execution_count=shell.execution_count)
        with contextlib.suppress(KeyboardInterrupt), running_cell(request["env_vars"]):
            shell.run_cell(request["code"], store_history=True)
        send_in_order("end_of_execution")


if __name__ == "__main__":
    main()
