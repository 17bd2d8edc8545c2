"""E2B's SDK against the server that E2B_API_URL and E2B_SANDBOX_URL name."""

import io
import os
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from e2b import (
    AuthenticationException,
    CommandExitException,
    FileNotFoundException,
    FileType,
    InvalidArgumentException,
    PtySize,
    Sandbox,
    SandboxException,
    SandboxQuery,
    TimeoutException,
)

# Without these, the SDK would call the hosted service.
for variable in ("E2B_API_URL", "E2B_SANDBOX_URL"):
    assert os.environ[variable].startswith("http://127.0.0.1:")


class InSandbox(unittest.TestCase):
    """One sandbox for all the tests of a class."""

    sandbox: Sandbox

    @classmethod
    def setUpClass(cls) -> None:
        cls.sandbox = Sandbox.create(envs={"OF_SANDBOX": "a b"})
        cls.addClassCleanup(cls.sandbox.kill)

    def output(self, command: str) -> str:
        return str(self.sandbox.commands.run(command).stdout)


class Lifecycle(unittest.TestCase):
    def create(self, **metadata: str) -> Sandbox:
        sandbox = Sandbox.create(metadata=metadata)
        self.addCleanup(sandbox.kill)
        return sandbox

    def test_a_sandbox_lives_ten_minutes_unless_told_otherwise(self) -> None:
        sandbox = self.create()
        info = sandbox.get_info()
        self.assertAlmostEqual((info.end_at - info.started_at).total_seconds(), 600, delta=5)

        sandbox.set_timeout(3600)
        left = sandbox.get_info().end_at - datetime.now(UTC)
        self.assertAlmostEqual(left.total_seconds(), 3600, delta=60)

        command = sandbox.commands.run("sleep 50", background=True)
        sandbox.set_timeout(1)
        with self.assertRaisesRegex(Exception, "was not found"):
            command.wait()
        self.assertFalse(sandbox.is_running())

    def test_kill_says_whether_there_was_a_sandbox(self) -> None:
        sandbox = self.create()
        self.assertTrue(Sandbox.connect(sandbox.sandbox_id).is_running())
        self.assertEqual([sandbox.kill(), sandbox.kill()], [True, False])

    def test_the_list_is_filtered_and_paged(self) -> None:
        wanted = [self.create(team="a&b = 100%+").sandbox_id for _ in range(3)]
        self.create(team="other")

        pages = Sandbox.list(SandboxQuery(metadata={"team": "a&b = 100%+"}), limit=2)
        found = pages.next_items()
        Sandbox.kill(found[0].sandbox_id)
        found += pages.next_items()
        self.assertEqual([info.sandbox_id for info in found], wanted[::-1])
        self.assertFalse(pages.has_next)

    def test_metrics_follow_the_work(self) -> None:
        sandbox = self.create()
        sandbox.commands.run("head -c 3000000 /dev/urandom >/tmp/file")
        [sample] = sandbox.get_metrics()
        self.assertGreater(sample.cpu_used_pct, 0)
        self.assertGreaterEqual(sample.disk_used, 3_000_000)
        self.assertTrue(3_000_000 <= sample.mem_used <= sample.mem_total)

    def test_a_wrong_key_is_refused(self) -> None:
        with self.assertRaises(AuthenticationException):
            Sandbox.create(api_key="e2b_" + "f" * 40)

    def test_calls_that_are_not_supported_say_so(self) -> None:
        sandbox = self.create()
        for call in (
            sandbox.pause,
            sandbox.create_snapshot,
            lambda: sandbox.files.watch_dir("/tmp"),
            lambda: sandbox.pty.create(PtySize(rows=24, cols=80)),
        ):
            with self.assertRaisesRegex(SandboxException, "does not support"):
                call()

    def test_twenty_sandboxes_stay_apart(self) -> None:
        def occupy(number: int) -> Sandbox:
            sandbox = self.create()
            sandbox.files.write(f"/tmp/own-{number}", str(number))
            sandbox.commands.run(f"exec sleep {1000 + number}", background=True, timeout=0)
            return sandbox

        sleepers = "cat /proc/[0-9]*/cmdline | tr '\\0' '\\n' | grep -x '1[0]..'"
        look = f"cat /tmp/own-*; echo; until {sleepers}; do sleep 0.1; done"
        with ThreadPoolExecutor(20) as pool:
            sandboxes = list(pool.map(occupy, range(20)))
            seen = pool.map(lambda sandbox: sandbox.commands.run(look).stdout, sandboxes)
            self.assertEqual(list(seen), [f"{n}\n{1000 + n}\n" for n in range(20)])


class Commands(InSandbox):
    def test_streams_and_status_come_back(self) -> None:
        with self.assertRaises(CommandExitException) as raised:
            self.sandbox.commands.run("printf 'é\\n'; echo bad >&2; exit 3")
        failure = raised.exception
        self.assertEqual((failure.stdout, failure.stderr, failure.exit_code), ("é\n", "bad\n", 3))

    def test_variables_directory_and_user_are_applied(self) -> None:
        ran = self.sandbox.commands.run(
            'echo "$OF_SANDBOX|$OWN|$PWD|$(id -u)"', envs={"OWN": "$x'"}, cwd="/tmp", user="root"
        )
        self.assertEqual(ran.stdout, "a b|$x'|/tmp|0\n")
        with self.assertRaisesRegex(InvalidArgumentException, "/absent"):
            self.sandbox.commands.run("true", cwd="/absent")

    def test_a_relative_directory_is_where_relative_files_go(self) -> None:
        self.sandbox.files.write("relative/a", "here")
        self.assertEqual(self.sandbox.commands.run("cat a", cwd="relative").stdout, "here")
        self.assertEqual(self.sandbox.commands.run("pwd", cwd="~").stdout, self.output("cd; pwd"))

    def test_output_is_streamed_while_the_command_waits_for_input(self) -> None:
        command = self.sandbox.commands.run("echo name?; cat", background=True, stdin=True)

        def answer(text: str) -> None:
            if "?" in text:
                command.send_stdin("me\n")
                command.close_stdin()

        self.assertEqual(command.wait(on_stdout=answer).stdout, "name?\nme\n")

    def test_a_background_command_is_listed_joined_and_killed(self) -> None:
        started = self.sandbox.commands.run("sleep 777 & wait", background=True)
        started.disconnect()
        self.assertIn(started.pid, [process.pid for process in self.sandbox.commands.list()])

        joined = self.sandbox.commands.connect(started.pid)
        self.assertTrue(joined.kill())
        with self.assertRaises(CommandExitException):
            joined.wait()
        self.assertFalse(self.sandbox.commands.kill(started.pid))
        self.assertEqual(self.output("cat /proc/[0-9]*/cmdline | grep -ac '7[7]7'; :"), "0\n")

    def test_there_is_no_network(self) -> None:
        self.assertEqual(self.output("cut -d' ' -f1 /proc/net/route | grep -vc Iface; :"), "0\n")


class Limits(InSandbox):
    def assert_stopped(self, command: str, error_type: str) -> None:
        with self.assertRaises(CommandExitException) as raised:
            self.sandbox.commands.run(command)
        self.assertRegex(raised.exception.error or "", f"^{error_type}: ")
        self.assertEqual(self.output("echo alive"), "alive\n")

    def test_an_endless_loop(self) -> None:
        with self.assertRaises(TimeoutException):
            # Job control puts the sleep in a process group of its own.
            self.sandbox.commands.run("set -m; sleep 900 & while :; do :; done", timeout=2)
        deadline = time.monotonic() + 60
        while self.sandbox.commands.list():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)

    def test_a_memory_hog(self) -> None:
        self.assert_stopped("tail /dev/zero", "out_of_memory")

    def test_a_flood(self) -> None:
        self.assert_stopped("yes", "output_limit")

    def test_too_many_processes(self) -> None:
        self.assert_stopped("while :; do sleep 100 & done", "process_limit")


class Files(InSandbox):
    def test_bytes_survive_every_way_of_writing(self) -> None:
        files, data = self.sandbox.files, os.urandom(3_000_000)
        files.write("/tmp/form", data)
        files.write("/tmp/stream", io.BytesIO(data))
        files.write("/tmp/gzip", data, gzip=True)
        files.write_files([{"path": "/tmp/many/a", "data": data}, {"path": '/tmp/"', "data": ""}])

        for name in ("form", "stream", "gzip", "many/a"):
            self.assertEqual(files.read(f"/tmp/{name}", format="bytes"), data)
        self.assertEqual(files.read('/tmp/"'), "")

    def test_any_name_is_only_a_name(self) -> None:
        names = sorted(["-rf", "$(touch x) 'a\" *", "new\nline", "é"])
        for name in names:
            self.sandbox.files.write(f"/tmp/names/{name}", name)
        self.assertEqual([entry.name for entry in self.sandbox.files.list("/tmp/names")], names)

    def test_relative_paths_start_where_commands_do(self) -> None:
        written = self.sandbox.files.write("notes/today", "text")
        self.assertEqual(self.output("cat notes/today; echo $PWD"), f"text{written.path[:-12]}\n")

    def test_directories_are_made_listed_moved_and_removed(self) -> None:
        files = self.sandbox.files
        self.assertEqual([files.make_dir("/tmp/d/e"), files.make_dir("/tmp/d/e/")], [True, False])
        self.output("cd /tmp/d; printf abc >e/f; chmod 640 e/f; ln -s e link")

        listed = [(it.path, it.type, it.symlink_target) for it in files.list("/tmp/d", depth=2)]
        expected = [("e", FileType.DIR, None), ("e/f", FileType.FILE, None)]
        expected.append(("link", FileType.SYMLINK, "e"))
        self.assertEqual(listed, [(f"/tmp/d/{name}", *rest) for name, *rest in expected])

        moved = files.rename("/tmp/d/e/f", "/tmp/d/g")
        self.assertEqual((moved.name, moved.size, moved.permissions), ("g", 3, "-rw-r-----"))
        self.assertEqual(files.get_info("/").type, FileType.DIR)
        with self.assertRaises(InvalidArgumentException):
            files.read("/tmp/d")

        files.remove("/tmp/d")
        self.assertFalse(files.exists("/tmp/d"))

    def test_no_path_or_link_reaches_the_host(self) -> None:
        secret = Path(os.environ["HOST_SECRET"])
        self.output(f"ln -s {secret} /tmp/to-file; ln -s / /tmp/to-root")
        routes = ["/tmp/to-file", f"/tmp/to-root{secret}", f"../../../../../../../..{secret}"]

        for path in routes:
            with self.assertRaises(FileNotFoundException):
                self.sandbox.files.read(path)
        for path in reversed(routes):
            self.sandbox.files.write(path, "of the sandbox")
        self.assertEqual(secret.read_text(), "of the host")
