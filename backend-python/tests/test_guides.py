import re
import subprocess
import sys
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(guide, edit=lambda code: code):
    """All of a guide's Python, as one script."""
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs" / guide).read_text())
    command = [sys.executable, "-B", "-c", edit("\n".join(blocks))]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


class Guides(unittest.TestCase):
    def test_the_guide_for_training_kernels(self):
        done = run("training.md")
        self.assertRegex(done.stdout, r"(?s)memory.*fused +python +passed", done.stderr)
        broken = run("training.md", lambda code: code.replace("incoming * up", "incoming"))
        self.assertRegex(broken.stderr, r"AssertionError: .*wrong: .*`gate\.grad`")

    def test_the_guide_for_judging(self):
        done = run("judging.md")
        self.assertRegex(done.stdout, r"(?s)^failed\n.*\n\nwrong\n.*\n\nok\n\d", done.stderr)
