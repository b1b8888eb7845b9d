"""The manual's examples, run as they are written, with a fake `claude` on PATH."""

import re
import shlex
import tomllib

import click
import pytest

from depute.config.project import ProjectSettings
from depute.config.settings import Settings, parse_settings, parse_toml
from depute_worker.faces.cli.main import depute
from tests.manual import PAGES, RUNNABLE, TOP, blocks, run_examples


@pytest.mark.slow
@pytest.mark.parametrize("page", RUNNABLE)
def test_the_examples_run(stack, page):
    run_examples(stack, TOP / page)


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
        if "job" in tomllib.loads(text):
            parse_toml(ProjectSettings, text, page.name)
        elif tomllib.loads(text).keys() & Settings.model_fields.keys():
            parse_settings(text, page.name)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (path or page.name)
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
