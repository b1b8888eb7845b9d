"""The manual's examples, run as they are written, with a fake `claude` on PATH."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest

from depute.config.settings import Settings, parse_settings
from depute_worker.faces.cli.main import depute

TOP = Path(__file__).parents[2]
PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]
#: The other pages' commands need a host, an engine or an account, and have suites of their own.
RUN = ["README.md", "docs/how-to.md", "docs/reference.md", "docs/workers.md"]
OBLIGING = """
if 'Change nothing' not in prompt and 'JSON' not in prompt:
    write('NOTES.md', f'Edition {launch}')
ok('{"risk": "low"}')
"""


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in found if language in languages]


@pytest.mark.parametrize("page", RUN)
def test_the_examples_run(stack, page):
    stack.agent("claude", OBLIGING)
    stack.configure(trusted=[] if page == "README.md" else stack.config["trusted"])
    examples = blocks(TOP / page, "sh", "python")
    for language, text in examples:
        argv = ["bash", "-ec", text] if language == "sh" else [sys.executable, "-c", text]
        done = subprocess.run(
            argv, env=stack.env, cwd=stack.workspace, capture_output=True, text=True, input=""
        )
        assert done.returncode == 0, f"{text}\n{done.stdout}\n{done.stderr}"
    assert {job.state for job in stack.client.list(limit=100)} == {"succeeded"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_flags_configs_and_links_exist(page, monkeypatch):
    monkeypatch.setattr("depute.config.settings._added_drivers", lambda: {"acme"})
    for _, text in blocks(page, "sh", "console"):
        for line in re.findall(
            r"(?:^|\$ |&& |\$\()depute ([^\n|&)>$]*)", text.replace("\\\n", ""), re.MULTILINE
        ):
            command, words = depute, shlex.split(line, comments=True)
            while isinstance(command, click.Group) and words and not words[0].startswith("-"):
                command = command.get_command(click.Context(command), words.pop(0))
                assert command, line
            known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
            assert {word for word in words if re.fullmatch(r"--?[\w-]+", word)} <= known, line
    for _, text in blocks(page, "toml"):
        if tomllib.loads(text).keys() & Settings.model_fields.keys():
            parse_settings(text, page.name)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (path or page.name)
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
