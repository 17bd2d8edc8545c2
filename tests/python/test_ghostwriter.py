"""The writing agent against a stand-in model, in the ghostwriter image or with the OpenHands SDK.

GHOSTWRITER is the command to test, if it is not the image's.
"""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from stand_in import StandIn

COMMAND = shlex.split(os.environ.get("GHOSTWRITER", "ghostwriter"))
JOB = {"title": "Costs $5", "kind": "announcement", "style": "plain", "notes": ["It is seamless."]}


class Agent(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def write(self, job, *flags):
        (self.folder / "job.json").write_text(json.dumps(job))
        command = [*COMMAND, self.folder, *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def read(self, name):
        return (self.folder / name).read_text()

    def test_with_no_model_the_draft_is_a_reviewed_outline(self):
        ran = self.write(JOB)
        self.assertEqual(ran.returncode, 0, ran.stderr)
        self.assertEqual(self.read("draft.md"), "# Costs $5\n\n- It is seamless.\n")
        self.assertEqual(self.read("review.md"), '- It says "seamless".\n')

    def test_a_draft_that_breaks_the_style_guide_goes_back_to_the_model(self):
        model = StandIn()
        self.addCleanup(model.stop)
        model.will_say("We leverage " + "very " * 30 + "long sentences.")
        model.will_say("It works.")
        settings = {"model": "openai/stand-in", "base_url": model.url, "api_key": "sk-test"}
        (self.folder / "model.json").write_text(json.dumps(settings))

        ran = self.write(JOB, "--model", self.folder / "model.json")
        self.assertEqual(ran.returncode, 0, ran.stderr)
        self.assertEqual(self.read("draft.md"), "It works.\n")

        first, second = (request["messages"] for request in model.requests)
        self.assertIn("Prefer the short word", str(first[0]))
        self.assertIn('titled "Costs $5"', str(first[1]))
        self.assertIn('It says "leverage"', str(second[-1]))
        self.assertIn("34 words", str(second[-1]))

    def test_an_unknown_kind_is_refused_with_the_known_ones(self):
        ran = self.write({**JOB, "kind": "sonnet"})
        self.assertEqual(ran.returncode, 1)
        self.assertIn("announcement, incident-report, release-notes", ran.stderr)
        self.assertFalse((self.folder / "draft.md").exists())
