"""open_codex_lib against a stand-in model, in the codex-flow image or a virtualenv."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from open_codex_lib import run_task
from stand_in import StandIn

KEY = "sk-test-0123456789abcdef"
CALC = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
FIX = """\
--- a/calc.py
+++ b/calc.py
@@ -1,2 +1,2 @@
 def add(a, b):
-    return a - b
+    return a + b
"""


def fenced(diff):
    return f"```diff\n{diff}```\n"


def creation(name):
    return f"--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+new\n"


def files(root):
    paths = (path for path in root.rglob("*") if path.is_file())
    return {str(path.relative_to(root)): path.read_text(errors="replace") for path in paths}


class TaskCase(unittest.TestCase):
    def setUp(self):
        self.model = StandIn()
        self.addCleanup(self.model.stop)
        self.environment = {
            "OPENAI_BASE_URL": self.model.url,
            "OPENAI_MODEL": "stand-in",
            "OPENAI_API_KEY": KEY,
        }

        self.root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.root)
        self.task = self.root / "task-1"
        self.write("open_codex_instructions.md", "Mend add().")
        self.write("input/calc.py", CALC)

    def write(self, name, text):
        (self.task / name).parent.mkdir(parents=True, exist_ok=True)
        (self.task / name).write_text(text)

    def status(self):
        return json.loads((self.task / "status.json").read_text())

    def question(self):
        return self.model.requests[-1]["messages"][-1]["content"]

    def output_of(self, reply):
        self.model.will_say(reply)
        before = files(self.task / "input")
        self.assertIsNone(run_task(self.task, self.environment).error)
        self.assertEqual(self.status()["status"], "success")
        self.assertEqual(files(self.task / "input"), before)
        return files(self.task / "output")

    def assert_fails(self, reason, reply=None):
        """Also asserts that only the log and the status change, and that neither has the key."""
        if reply is not None:
            self.model.will_say(reply)
        before = files(self.root)
        run_task(self.task, self.environment)
        after = files(self.root)

        self.assertEqual(self.status()["status"], "failed")
        for report in ("task-1/status.json", "task-1/execution_log.txt"):
            self.assertIn(reason, after[report])
            self.assertNotIn(KEY[:10], after.pop(report))
            before.pop(report, None)
        self.assertEqual(after, before)


class Replies(TaskCase):
    def test_the_model_gets_the_instructions_the_inputs_and_the_key(self):
        self.write("input/logo.png", "\0PIXELS")
        self.output_of("Fine.")

        request = self.model.requests[0]
        self.assertEqual(request["path"], "/v1/chat/completions")
        self.assertEqual(
            (request["model"], request["authorization"]), ("stand-in", f"Bearer {KEY}")
        )
        for part in ("Mend add().", f"File: calc.py\n```\n{CALC}```", "logo.png"):
            self.assertIn(part, self.question())
        self.assertNotIn("PIXELS", self.question())

    def test_prose_becomes_the_summary(self):
        prose = "It subtracts:\n\n```python\na - b\n```\n\nThat is a bug.\n"
        self.assertEqual(self.output_of(prose), {"summary.txt": prose})

    def test_a_diff_modifies_a_copy_of_the_input(self):
        self.write("input/docs/notes.md", "kept\n")
        output = self.output_of(f"Mended.\n\n{fenced(FIX)}")
        self.assertEqual(
            output, {"calc.py": FIXED, "docs/notes.md": "kept\n", "summary.txt": "Mended.\n"}
        )
        self.assertEqual(self.status()["written"], ["calc.py", "summary.txt"])

    def test_a_diff_applies_however_it_is_dressed(self):
        unprefixed = FIX.replace("a/calc", "calc").replace("b/calc", "calc")
        as_git = f"diff --git a/calc.py b/calc.py\n{FIX}"
        labelled = f"File: calc.py\n{fenced(FIX)}"
        for reply in (FIX, f"```\n{FIX}```", fenced(unprefixed), fenced(as_git), labelled):
            with self.subTest(reply):
                self.assertEqual(self.output_of(reply), {"calc.py": FIXED})

    def test_a_miscounted_diff_loses_no_line(self):
        output = self.output_of(fenced(creation("b/new.txt") + "+more\n" + FIX))
        self.assertEqual(output, {"calc.py": FIXED, "new.txt": "new\nmore\n"})

    def test_a_diff_can_rename(self):
        self.output_of("diff --git a/calc.py b/sum.py\nrename from calc.py\nrename to sum.py\n")
        self.assertEqual(files(self.task / "output"), {"sum.py": CALC})
        self.assertEqual(self.status()["deleted"], ["calc.py"])

    def test_a_diff_applies_in_a_task_inside_a_repository(self):
        subprocess.run(["git", "init", "-q", self.root], check=True, capture_output=True)
        output = self.output_of(f"diff --git a/calc.py b/calc.py\n{FIX}")
        self.assertEqual(output, {"calc.py": FIXED})

    def test_whole_files_are_generated_from_no_input(self):
        shutil.rmtree(self.task / "input")
        readme = "Run:\n```sh\nmake\n```\n"
        reply = f"File: src/calc.py\n```py\n{FIXED}```\n\n**File: `README`**\n\n````\n{readme}````"
        self.assertEqual(self.output_of(reply), {"src/calc.py": FIXED, "README": readme})

    def test_prose_does_not_replace_a_summary_of_the_tasks_own(self):
        self.write("input/summary.txt", "mine\n")
        self.assertEqual(self.output_of(f"Mended.\n{fenced(FIX)}")["summary.txt"], "mine\n")

    def test_a_second_run_leaves_nothing_of_the_first(self):
        self.output_of(FIX)
        self.assertEqual(self.output_of("Fine."), {"summary.txt": "Fine.\n"})

    def test_links_in_the_input_are_neither_read_nor_written_through(self):
        self.write("../private.txt", "not for the model\n")
        (self.task / "input/link").symlink_to(self.root / "private.txt")
        self.assertEqual(self.output_of("File: link\n```\nnew\n```")["link"], "new\n")
        self.assertNotIn("not for the model", self.question())


class Failures(TaskCase):
    def test_a_diff_that_applies_only_in_part_changes_nothing(self):
        self.write("output/earlier.txt", "kept\n")
        stale = FIX.replace("a - b", "a * b")
        self.assert_fails("does not apply", fenced(creation("b/new.txt") + stale))

    def test_a_reply_that_leaves_the_task_changes_nothing(self):
        for name in ("../escaped", "../../../escaped", f"{self.root}/escaped"):
            replies = (
                fenced(FIX + creation(name)),
                f"diff --git a/calc.py b/{name}\nrename from calc.py\nrename to {name}\n",
                f"File: {name}\n```\nnew\n```",
            )
            for reply in replies:
                with self.subTest(reply):
                    self.assert_fails("outside the task", reply)

    def test_a_diff_may_not_make_a_link(self):
        link = "diff --git a/up b/up\nnew file mode 120000\n" + creation("b/up")
        self.assert_fails("a link", fenced(link))

    def test_a_reply_may_not_plant_a_git_hook(self):
        self.assert_fails("git's own", "File: .git/hooks/pre-commit\n```\nnew\n```")

    def test_half_a_reply_is_not_used(self):
        self.assert_fails("ends inside", "File: calc.py\n```\ndef add(")
        self.model.will_say("It sub", finish_reason="length")
        self.assert_fails("cut short")

    def test_an_answer_with_no_reply_in_it_fails(self):
        self.assert_fails("is empty", "")
        for answer in ("<html>", '{"choices": []}'):
            self.model.answers.append((200, answer))
            self.assert_fails("not a chat completion")

    def test_a_key_that_the_endpoint_quotes_is_not_recorded(self):
        for padding in (0, 485):
            self.model.answers.append((401, "x" * padding + KEY))
            self.assert_fails("answered 401")
        self.assert_fails("outside the task", f"File: ../{KEY}\n```\nnew\n```")

    def test_an_endpoint_that_refuses_or_stays_silent_fails(self):
        with socket.socket() as silent:
            silent.bind(("127.0.0.1", 0))
            self.environment["OPENAI_BASE_URL"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
            self.assert_fails("cannot be reached")

            silent.listen()
            self.environment["OPEN_CODEX_TIMEOUT"] = "0.1"
            self.assert_fails("no reply in 0.1 s")

    def test_a_bad_setting_is_named(self):
        good = self.environment
        for name, value in (
            ("OPENAI_BASE_URL", ""),
            ("OPENAI_BASE_URL", "no-scheme"),
            ("OPENAI_MODEL", ""),
            ("OPENAI_API_KEY", f"{KEY}\nmore"),
            ("OPEN_CODEX_TIMEOUT", "soon"),
        ):
            with self.subTest(name):
                self.environment = {**good, name: value}
                self.assert_fails(name)

    def test_a_bad_task_is_not_sent(self):
        self.write("input/large.txt", "x" * (1 << 20))
        self.assert_fails("send less")
        (self.task / "open_codex_instructions.md").unlink()
        self.assert_fails("needs open_codex_instructions.md")
        self.assertEqual(self.model.requests, [])


class CommandLine(TaskCase):
    def run_command(self, *command, **variables):
        environment = {**os.environ, **self.environment, **variables}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    def test_the_exit_status_tells_success_from_failure_and_wrong_usage(self):
        self.model.will_say(FIX)
        self.model.answers.append((401, KEY))
        for task, code in ((self.task, 0), (self.task, 1), (self.root / "absent", 2)):
            ran = self.run_command(sys.executable, "-m", "open_codex_lib", task)
            self.assertEqual(ran.returncode, code, ran.stderr)
            self.assertNotIn(KEY, ran.stdout + ran.stderr)

    @unittest.skipUnless(shutil.which("open-codex"), "needs the image")
    def test_the_images_command_finds_a_task_by_its_id(self):
        folder = Path(tempfile.mkdtemp(dir="/workspace"))
        self.addCleanup(shutil.rmtree, folder)
        shutil.copytree(self.task, folder, dirs_exist_ok=True)
        self.model.will_say(FIX)

        ran = self.run_command("open-codex", TASK_ID=folder.name)
        self.assertEqual(ran.returncode, 0, ran.stderr)
        self.assertEqual(files(folder / "output"), {"calc.py": FIXED})
        self.assertLessEqual({"execution_log.txt", "status.json"}, set(files(folder)))
