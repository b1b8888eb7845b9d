"""The user's config: what its values mean, and what saving does to its comments."""

import pytest

from depute.config.home import Home
from depute.config.settings import load_settings, parse_settings
from depute_worker.machine.config.editing import update
from depute_worker.machine.config.view import ConfigView


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/user")
    monkeypatch.delenv("DEPUTE_JOB", raising=False)
    return Home.find(tmp_path)


def saved(home, text, changes):
    home.config_file.write_text(text)
    update(home, changes)
    return home.config_file.read_text()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("~", "/home/user"),
        ("~/.claude-work", "/home/user/.claude-work"),
        ("$HOME/a:${HOME}/b:/bin:~/c", "/home/user/a:/home/user/b:/bin:/home/user/c"),
        *((text, text) for text in ("~secret", "a~/b", "$HOMEBREW/x", "pa$$word", "https://host/~/x")),
    ],
)
def test_the_home_folder_is_expanded_in_a_backends_env(home, written, meant):
    update(home, {"backends.claude.env.PLACE": written})
    assert load_settings(home).backend("claude").env == {"PLACE": meant}
    assert written in home.config_file.read_text()


def test_the_home_folder_is_expanded_in_commands(home):
    update(home, {"backends.claude.extra_args": "--settings ~/s --dir=~/d HEAD~", "notify.command": ["~/n"]})
    settings = load_settings(home)
    assert settings.backend("claude").extra_args == [
        "--settings",
        "/home/user/s",
        "--dir=/home/user/d",
        "HEAD~",
    ]
    assert settings.notify.command == ["/home/user/n"]


def test_the_default_target_moves_only_with_the_chain(home, tmp_path, monkeypatch):
    monkeypatch.setattr("depute.config.backends.USUAL_FOLDERS", ())
    for program in ("claude", "codex"):
        (tmp_path / program).touch(0o700)
    env = {"PATH": str(tmp_path)}
    update(home, {"backends.own": {"driver": "command", "command": ["/bin/sh"]}})
    assert load_settings(home).default_chain({}) == ["own"]
    for change in ({"backends.work.driver": "claude"}, {"backends.codex.model": "large"}):
        update(home, change)
        assert load_settings(home).default_chain(env) == ["claude"]
    update(home, {"chain": ["work"]})
    assert load_settings(home).default_chain(env) == ["work"]


CHAIN = """chain = [
    # Free.
    "pi:a#1", # slow
    'codex',  # at work
    # "gemini",
]  # nights
daily_cost = 5
"""


def test_a_lists_comments_follow_their_entries(home):
    assert saved(home, CHAIN, {"chain": ["claude", "codex", "pi:a#1"]}) == (
        'chain = [\n    "claude",\n    "codex", # at work\n    # Free.\n    "pi:a#1", # slow\n'
        '    # "gemini",\n]  # nights\ndaily_cost = 5\n'
    )


@pytest.mark.parametrize(("value", "chain"), [("claude", ["claude"]), ([], [])])
def test_the_comments_of_removed_entries_stay(home, value, chain):
    text = saved(home, CHAIN, {"chain": value})
    assert all(comment in text for comment in ("# Free.", "# slow", "# at work", '# "gemini",', "# nights"))
    assert load_settings(home).chain == chain


def test_a_key_that_is_unset_leaves_its_comments_where_it_stood(home):
    left = '# Free.\n# slow\n# at work\n# "gemini",\n# nights\ndaily_cost = 5\n'
    assert saved(home, f"# Mine.\n{CHAIN}", {"chain": None}) == f"# Mine.\n{left}"
    text = '[worktree]\nsetup = """\na "#b"\n""" # why\ncopy = []\n'
    assert saved(home, text, {"worktree.setup": None, "notify.to": None}) == "[worktree]\n# why\ncopy = []\n"


def test_durations_and_sizes_are_shown_with_units_and_mean_the_same(home, tmp_path):
    update(home, {"limits.linger": 0.25, "limits.idle": 0, "backends.pi.stall": 3661, "retention.disk": 1001})
    text = ConfigView.of(home, tmp_path).text()
    for shown in (
        'stall = "1m30s"',
        'age = "30d"',
        'stall = "1h1m1s"',
        'max_output = "1GiB"',
        "jobs = 100000",
    ):
        assert shown in text
    assert parse_settings(text, "shown").model_dump() == load_settings(home).model_dump()


SECTIONS = """# About limits.
[limits]
stall = 60 # short

# About work.
# More.
[backends.work] # mine
driver = "claude"

# --- Alerts ---

[notify]
"""


@pytest.mark.parametrize(
    "changes",
    [
        {"daily_cost": 5},
        {"limits.idle": 5},
        {"limits.stall": 5},
        {"backends.work.model": "large"},
        {"backends.work.env.A": "b"},
        {"backends.codex.model": "large"},
        {"retention.jobs": 5},
    ],
    ids=str,
)
def test_a_new_key_never_comes_between_a_comment_and_its_section(home, changes):
    text = saved(home, SECTIONS, changes)
    for kept in ("# About limits.\n[limits]", "# About work.\n# More.\n[backends.work] # mine", "# short"):
        assert kept in text
    assert "# --- Alerts ---\n\n[notify]" in text


def test_a_removed_section_takes_its_own_comment_and_not_the_next_ones(home):
    text = saved(home, SECTIONS, {"backends.work": None})
    assert ("About work" in text, "# --- Alerts ---\n\n[notify]" in text) == (False, True)
