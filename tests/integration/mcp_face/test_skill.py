import json
import re
import shlex
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from depute_worker.faces.cli.main import depute
from depute_worker.machine.hosts import seals, skill


def bundled():
    return skill.bundled().encode()


def sealed(body):
    return seals.sealed(body.decode(), Path("SKILL.md")).encode()


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)

    def run(*args):
        done = CliRunner().invoke(depute, ["skill", "install", "--json", *map(str, args)])
        return {each["path"]: each["outcome"] for each in json.loads(done.stdout)}

    return run


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "depute").mkdir()
    return tmp_path / "depute/SKILL.md"


def test_it_is_installed_where_the_hosts_look_and_only_once(install, tmp_path):
    paths = [str(tmp_path / host / "skills/depute/SKILL.md") for host in (".claude", ".agents")]

    assert install() == dict.fromkeys(paths, "installed")
    assert install() == dict.fromkeys(paths, "current")


def test_a_project_gets_copies_of_its_own(install, tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)

    install("--project")

    assert sorted(path.name for path in project.iterdir()) == [".agents", ".claude"]


def test_an_older_copy_is_upgraded_through_a_symlink(install, tmp_path, copy):
    (tmp_path / "dotfile").write_bytes(sealed(b"An older skill\n"))
    copy.symlink_to(tmp_path / "dotfile")

    assert install("--dir", tmp_path) == {str(copy): "upgraded"}
    assert (tmp_path / "dotfile").read_bytes().startswith(bundled())


@pytest.mark.parametrize(
    "content",
    [b"Mine\n" + sealed(b"Older\n"), sealed(bundled()) + b"Mine\n", b"Never depute's \xff", b""],
    ids=["edited", "appended", "foreign", "emptied"],
)
def test_a_copy_that_the_user_changed_is_kept(install, tmp_path, copy, content):
    copy.write_bytes(content)

    assert install("--dir", tmp_path) == {str(copy): "kept"}
    assert copy.read_bytes() == content


def test_its_front_matter_is_what_hosts_require():
    front = yaml.safe_load(CliRunner().invoke(depute, ["skill", "show"]).stdout.split("---\n")[1])

    assert front["name"] == "depute"
    assert 0 < len(front["description"]) <= 1024


def test_every_command_and_flag_that_it_names_exists():
    named = re.findall(r"(?m)(?:`|^)depute (\w+)([^`\n\\]*)", skill.bundled())

    assert len(named) > 10
    for name, rest in named:
        flags = {flag for param in depute.get_command(None, name).params for flag in param.opts}
        assert {word for word in shlex.split(rest) if word.startswith("--")} <= flags
