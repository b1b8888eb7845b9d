import subprocess
import threading
from pathlib import Path

import pytest

from depute_worker.policy.refusals import refused_paths
from depute_worker.process import landlock, sandbox, seatbelt
from depute_worker.process.boundary import Boundary
from depute_worker.process.run import Command, Run
from depute_worker.process.spawner import Spawner

DATA, CHECKOUT = Path("/home/u/data"), Path("/home/u/data/checkouts/c")
BOUNDARY = Boundary(writable=(CHECKOUT, Path("/home/u"), DATA), protected=(DATA,))


def test_the_nearest_path_decides_and_at_a_tie_the_protected_one():
    paths = ["/home/u/a", "/home/u/database", f"{CHECKOUT}/a", f"{DATA}/a", DATA, "/home/us", "/"]
    assert [BOUNDARY.allows(Path(path)) for path in paths] == [True] * 3 + [False] * 4
    assert BOUNDARY.split == [Path("/home/u")]


def test_the_seatbelt_profile_has_the_deciding_rule_last_and_no_path_in_it():
    program, flag, profile, *rest = seatbelt.command(BOUNDARY, ["agent", "-p"])

    assert (program, flag) == ("/usr/bin/sandbox-exec", "-p")
    assert profile.split("\n") == [
        *("(version 1)", "(allow default)", "(deny file-write*)"),
        '(allow file-write* (regex #"^/dev/ttys[0-9]+$"))',
        '(allow file-write* (subpath (param "PATH_0")))',
        '(allow file-write* (subpath (param "PATH_1")))',
        '(deny file-write* (subpath (param "PATH_2")))',
        '(allow file-write* (subpath (param "PATH_3")))',
        '(deny file-write-unlink (literal (param "ABOVE_0")))',
    ]
    parameters = [
        "PATH_0=/home/u",
        f"PATH_1={DATA}",
        f"PATH_2={DATA}",
        f"PATH_3={CHECKOUT}",
        "ABOVE_0=/home/u",
    ]
    assert rest == [*(word for each in parameters for word in ("-D", each)), "--", "agent", "-p"]


def test_a_link_beside_a_protected_folder_does_not_open_it(tmp_path):
    (tmp_path / "data").mkdir(), (tmp_path / "other").mkdir()
    (tmp_path / "link").symlink_to("data")
    boundary = Boundary((tmp_path.resolve(),), (tmp_path.resolve() / "data",))
    subprocess.run(sandbox.confined(["touch", "link/a", "data/b", "other/c"], boundary), cwd=tmp_path)
    assert [path.name for path in tmp_path.glob("*/*")] == ["c"]


def test_a_monitor_starts_nothing_behind_a_boundary_that_does_not_hold(tmp_path):
    leaky = Boundary((tmp_path.resolve(),))
    command = Command(
        argv=["touch", "ran"], cwd=str(tmp_path), env={}, time_limit=0, max_output=0, boundary=leaky
    )
    run, spawner = Run(tmp_path / "job" / "1"), Spawner()
    list(run.follow(spawner, lambda: command, threading.Event()))
    spawner.close()

    assert "did not hold" in run.ending.error
    assert not (tmp_path / "ran").exists()


def test_a_trial_that_stops_nothing_is_a_refusal(monkeypatch):
    monkeypatch.setattr(sandbox, "confined", lambda argv, boundary: argv)
    with pytest.raises(sandbox.NoSandbox, match="did not stop a write"):
        sandbox.prove.__wrapped__()


def test_a_trial_that_is_killed_is_run_again(monkeypatch, tmp_path):
    confined, once = sandbox.confined, 'mkdir "$0" && kill -9 $$; exec "$@"'
    monkeypatch.setattr(
        sandbox, "confined", lambda *given: ["/bin/sh", "-c", once, tmp_path / "killed", *confined(*given)]
    )
    assert sandbox.prove.__wrapped__() == sandbox.prove()
    assert (tmp_path / "killed").exists()


def test_a_trial_that_is_always_killed_half_way_proves_nothing(monkeypatch):
    monkeypatch.setattr(sandbox, "_TRIAL", 'true > "$1/inside/new"; kill -9 $$')
    with pytest.raises(sandbox.NoSandbox, match=r"let no command work \(Killed"):
        sandbox.prove.__wrapped__()


def test_older_kernels_are_refused_or_their_gap_is_named(monkeypatch):
    monkeypatch.setattr(landlock, "version", lambda: 1)
    with pytest.raises(sandbox.NoSandbox, match=r"Upgrade to Linux 5\.19"):
        sandbox.prove.__wrapped__()
    monkeypatch.setattr(landlock, "version", lambda: 2)
    assert "truncate" in sandbox.weakness()
    monkeypatch.setattr(landlock, "version", lambda: 3)
    assert sandbox.weakness() is None


@pytest.mark.parametrize(
    ("line", "paths"),
    [
        ("sh: 1: cannot create /a/b c: Permission denied", ["/a/b c"]),
        ("sh: 1: cannot create ../b: Permission denied", ["../b"]),
        ("/bin/bash: line 1: /a/b: Permission denied", ["/a/b"]),
        ("zsh:1: operation not permitted: /a/b", ["/a/b"]),
        ("rm: cannot remove '/a/b': Permission denied", ["/a/b"]),
        ("mkdir: cannot create directory \u2018/a/b\u2019: Permission denied", ["/a/b"]),
        ("mv: cannot move 'a' to '/a/b': Permission denied", ["a", "/a/b"]),
        ("sed: couldn't open temporary file /a/sedX: Permission denied", ["/a/sedX"]),
        ("PermissionError: [Errno 13] Permission denied: '/a/b'", ["/a/b"]),
        ("Error: EACCES: permission denied, open '/a/b'", ["/a/b"]),
        ("failed to write /a/b: Permission denied (os error 13)", ["/a/b"]),
        ("git@example.invalid: Permission denied (publickey).", []),
        ("Permission denied", []),
    ],
)
def test_a_refused_path_is_found_in_each_tools_words(line, paths):
    assert refused_paths(f"before '/not/this'\n{line}\nafter '/nor/this'") == paths
