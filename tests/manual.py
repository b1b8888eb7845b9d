"""The manual's pages, and running their examples."""

import re
import subprocess
import sys
from pathlib import Path

from tests.landing import Project

TOP = Path(__file__).parents[1]
PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]
#: The other pages' commands need a host, an engine or an account, and have suites of their own.
RUNNABLE = ["README.md", "docs/how-to.md", "docs/backlogs.md", "docs/reference.md", "docs/workers.md"]
OBLIGING = """
if 'Change nothing' not in prompt and 'JSON' not in prompt:
    write('NOTES.md', f'Edition {launch}')
ok('{"risk": "low"}')
"""


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in found if language in languages]


def run_examples(stack, page):
    """As they are written, with a fake `claude`."""
    stack.agent("claude", OBLIGING)
    stack.configure(trusted=[] if page.name == "README.md" else stack.config["trusted"])
    if "--land" in page.read_text():
        Project(stack)
        del stack.config["backends"]["agent"]
        stack.configure()
    for language, text in blocks(page, "sh", "python"):
        argv = ["bash", "-ec", text] if language == "sh" else [sys.executable, "-c", text]
        done = subprocess.run(
            argv, env=stack.env, cwd=stack.workspace, capture_output=True, text=True, input=""
        )
        assert done.returncode == 0, f"{text}\n{done.stdout}\n{done.stderr}"
    assert {job.state for job in stack.client.list(limit=100)} == {"succeeded"}
