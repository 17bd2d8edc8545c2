"""E2B's code interpreter SDK against the template `code-interpreter-v1`."""

import base64
import os
import unittest

from e2b import SandboxException, TimeoutException
from e2b_code_interpreter import Sandbox

# Without these, the SDK would call the hosted service.
for variable in ("E2B_API_URL", "E2B_SANDBOX_URL"):
    assert os.environ[variable].startswith("http://127.0.0.1:")


class Cells(unittest.TestCase):
    sandbox: Sandbox

    @classmethod
    def setUpClass(cls) -> None:
        cls.sandbox = Sandbox.create()
        cls.addClassCleanup(cls.sandbox.kill)

    def test_state_is_kept_between_cells(self) -> None:
        first = self.sandbox.run_code("kept = 41")
        second = self.sandbox.run_code("kept + 1")
        self.assertEqual((first.results, second.text), ([], "42"))
        self.assertEqual(second.execution_count, first.execution_count + 1)

    def test_output_of_python_and_of_its_children_is_caught(self) -> None:
        code = "import os, sys\nprint('é')\nos.system('echo child')\nsys.stderr.write('unended');"
        logs = self.sandbox.run_code(code).logs
        self.assertEqual(("".join(logs.stdout), logs.stderr), ("é\nchild\n", ["unended"]))

    def test_errors_have_a_name_and_a_traceback(self) -> None:
        error = self.sandbox.run_code("def fail(): 1 / 0\nfail()").error
        self.assertEqual((error.name, error.value), ("ZeroDivisionError", "division by zero"))
        self.assertIn("fail()", error.traceback)
        self.assertEqual(self.sandbox.run_code("if").error.name, "SyntaxError")

    def test_plots_and_tables_come_back_rich(self) -> None:
        code = "import matplotlib.pyplot as plt\nplt.plot([1, 4, 9])\nplt.show()"
        [plot] = self.sandbox.run_code(code).results
        self.assertTrue(base64.b64decode(plot.png).startswith(b"\x89PNG"))

        unshown = self.sandbox.run_code("%matplotlib inline\nplt.bar([1], [2]);")
        self.assertTrue(unshown.results[-1].png)

        [table] = self.sandbox.run_code("import pandas\npandas.DataFrame({'a': [7]})").results
        self.assertIn("<td>7</td>", table.html)

    def test_variables_last_for_one_cell(self) -> None:
        code = "import os\nos.environ.get('ONCE', 'unset')"
        self.assertEqual(self.sandbox.run_code(code, envs={"ONCE": "set"}).text, "'set'")
        self.assertEqual(self.sandbox.run_code(code).text, "'unset'")

    def test_cells_commands_and_files_share_a_home(self) -> None:
        self.sandbox.files.write("given", "by the client")
        self.sandbox.run_code("open('made', 'w').write(open('given').read().upper())")
        ran = self.sandbox.commands.run("id -un; pwd; cat made")
        self.assertEqual(ran.stdout, "user\n/home/user\nBY THE CLIENT")

    def test_a_timeout_interrupts_the_cell_and_keeps_the_state(self) -> None:
        self.sandbox.run_code("survivor = 1")
        with self.assertRaises(TimeoutException):
            self.sandbox.run_code("while True: pass", timeout=2)
        self.assertEqual(self.sandbox.run_code("survivor").text, "1")

    def test_a_limit_is_named_and_the_next_cell_runs(self) -> None:
        for code, name in [
            ("hoard = b'x' * (2 << 30)", "out_of_memory"),
            ("while True: print('x' * 100_000)", "output_limit"),
        ]:
            self.assertEqual(self.sandbox.run_code(code).error.name, name)
        self.assertEqual(self.sandbox.run_code("1").text, "1")

    def test_what_is_not_supported_says_so(self) -> None:
        with self.assertRaisesRegex(SandboxException, "does not support"):
            self.sandbox.run_code("1", language="r")
        with self.assertRaisesRegex(SandboxException, "does not support"):
            self.sandbox.create_code_context()

        plain = Sandbox.create("base")
        self.addCleanup(plain.kill)
        self.assertIn("IPython", plain.run_code("1").error.value)
