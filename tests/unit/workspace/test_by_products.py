"""What only a check wrote is in no result, and nothing else is left out with it."""

import subprocess

import pytest

from depute_worker.workspace.measuring.by_products import CheckRun
from depute_worker.workspace.snapshot import capture
from tests.unit.workspace.scene import summary, until, write


@pytest.fixture(params=["in place", "checkout"])
def folder(request, scene):
    scene.commit({"app.py": "1\n", "uv.lock": "1\n", "part/code": "1\n"})
    scene.write({"draft": "mine\n"})
    return scene.checkout() if request.param == "checkout" else scene.workspace


def next_tick(scene):
    """A time that is later than every file's so far."""
    (probe := scene.folder / "probe").touch()
    before = probe.stat().st_mtime_ns
    until(lambda: probe.touch() or probe.stat().st_mtime_ns > before)
    return probe.stat().st_mtime_ns


def attempt(scene, folder, files, check, job="job"):
    before = scene.run(files, job, folder)
    ran = CheckRun(next_tick(scene), [*before.files, *before.unstored])
    subprocess.run(check, shell=True, cwd=folder, check=True, capture_output=True)
    first = scene.measure(job, folder, check=ran)
    assert scene.measure(job, folder, check=ran) == first  # As after a crash.
    return first


def test_new_files_are_left_out_and_a_formatters_work_is_kept(scene, folder, monkeypatch):
    monkeypatch.setattr(capture, "MAX_FILE_BYTES", 100)
    made = "echo > coverage.xml; seq 100 > core; git init fixture; cp -p app.py fixture/"
    found = attempt(scene, folder, {"new.py": "x\n"}, f"{made}; sed -i s/./tidy/ new.py uv.lock")
    assert (summary(found), found.partial) == ({"new.py": "added", "uv.lock": "modified"}, None)
    assert found.edit("new.py").after.data == b"tidy\n"
    assert found.by_products == ["core", "coverage.xml", "fixture/.git", "fixture/app.py"]
    assert (folder / "coverage.xml").exists()


def test_a_file_that_the_check_only_moves_is_kept(scene, folder):
    assert summary(attempt(scene, folder, {"new": "x\n"}, "mv new moved")) == {"moved": "added"}


def test_in_a_repair_a_file_becomes_the_agents_only_if_it_touches_it(scene, folder):
    attempt(scene, folder, {}, "echo 1 | tee log expected")
    found = attempt(scene, folder, {"expected": "2\n"}, "echo 3 >> log")
    assert summary(found) == {"expected": "added"}


def test_an_untracked_file_of_the_users_is_listed_only_where_the_check_really_overwrote_it(scene, folder):
    found = attempt(scene, folder, {}, "echo 2 > draft")
    assert summary(found) == ({"draft": "modified"} if folder == scene.workspace else {})


def test_in_place_the_next_job_leaves_it_out_too_until_the_user_takes_it_over(scene):
    scene.commit({"app.py": "1\n"})
    check = "echo more | tee -a log edited committed"
    attempt(scene, scene.workspace, {}, check, "first")
    write(scene.workspace, {"edited": "mine\n"})
    scene.git("add", "committed"), scene.git("commit", "-m", "Keep")
    found = attempt(scene, scene.workspace, {}, check, "second")
    assert summary(found) == {"edited": "modified", "committed": "modified"}


def test_from_a_subfolder_what_it_makes_at_the_top_is_left_out_too(scene):
    scene.commit({"part/code": "1\n"})
    found = attempt(scene, scene.checkout(scene.workspace / "part"), {"code": "2\n"}, "echo > ../log")
    assert (summary(found), found.partial, found.by_products) == ({"code": "modified"}, None, ["log"])
    assert (found.folder / "by-products" / "log").read_text() == "\n"


def test_new_files_of_a_kind_that_the_project_commits_are_kept(scene):
    committed = ["db/0001.py", "db/1/up.sql", "src/a/snaps/a.snap", "gen/index", "src/main.js", "pom.xml"]
    scene.commit(dict.fromkeys(committed, "1\n"))
    kept = ["db/0002.py", "db/2/up.sql", "src/b/snaps/b.snap", "gen/new/api.ts", "app/steps/0001.py"]
    left_out = ["coverage.xml", "db/test.log", "dist/main.js", "src/a/junit.xml"]
    check = f"for f in {' '.join(kept + left_out)}; do mkdir -p $(dirname $f); echo $f > $f; done"
    files = {"app/steps/__init__.py": "\n"}
    found = attempt(scene, scene.checkout(), files, f"{check}; echo new/api >> gen/index")
    assert (set(found.files), found.by_products) == ({*kept, *files, "gen/index"}, left_out)


def test_a_projects_first_lock_files_and_snapshots_are_kept(scene, folder):
    kept = ["Cargo.lock", "web/package-lock.json", "test/__snapshots__/a.json", "src/snapshots/b.snap"]
    left_out = ["db.lock", "node_modules/pad/yarn.lock", "src/snapshots/b.snap.new"]
    check = f"for f in {' '.join(kept + left_out)}; do mkdir -p $(dirname $f); echo $f > $f; done"
    found = attempt(scene, folder, {}, check)
    assert (set(found.files), found.by_products) == (set(kept), left_out)
