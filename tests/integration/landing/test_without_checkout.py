"""A result that was checked on the tip is committed with no landing checkout, wherever that is the same."""

import subprocess

import pytest

from depute_worker.workspace import Pool

pytestmark = pytest.mark.slow

RESHAPE = (
    "mv app.txt moved.txt; chmod +x moved.txt; ln -s moved.txt link; rm -r folder; echo y > folder;"
    " rm CHANGELOG.md; mkdir CHANGELOG.md; echo z > CHANGELOG.md/1; printf 'b\\r\\n' >> win/run.bat;"
    " printf 'c\\r\\n' | tee -a kept.txt > new.txt; touch ':(glob)*' \"$(printf 'caf\\351')\""
)


def used_checkout(project):
    return Pool(project.client.home.data).landing_checkout(project.folder).folder.exists()


def land(project, command, branch="night", **options):
    return project.run("Task", command, **{"land": branch, "check": "true", "repairs": 0} | options)


def test_the_commit_is_the_one_that_the_checkout_makes(project):
    project.commit({"kept.txt": "a\r\n", "folder/file": "x\n"})
    project.commit({".gitattributes": "*.txt text=auto\n", "win/.gitattributes": "*.bat eol=crlf\n"})
    project.commit({"win/run.bat": "a\r\n"})
    project.git("branch", "other")
    command = f"{RESHAPE}; git commit --allow-empty --cleanup=verbatim -m '# One  ' -m '' -m Two"
    quick = land(project, command, "main")
    assert (quick.review, used_checkout(project), project.status()) == ("landed", False, [])
    plain = land(project, command, "other", check=None)
    assert used_checkout(project)
    ours, theirs = (
        project.git("log", "-1", "--format=%T %P %an %ae %cn %ce %B", job.commit).replace(job.id, "")
        for job in (quick, plain)
    )
    assert ours == theirs
    sizes = [project.git("cat-file", "-s", f"main:{name}") for name in ("win/run.bat", "kept.txt", "new.txt")]
    assert sizes == ["4", "6", "2"]
    project.git("fsck", "--connectivity-only")


def test_a_subfolders_result_goes_there(project):
    project.commit({"lib/x": "x\n"})
    job = land(project, "echo y >> x; touch y", workspace=project.folder / "lib")
    assert project.git("show", "--name-only", "--format=", job.commit).split() == ["lib/x", "lib/y"]
    assert not used_checkout(project)


def test_it_is_signed_or_does_not_land(project):
    key = project.stack.scratch / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for name, value in {"gpg.format": "ssh", "user.signingkey": key, "commit.gpgsign": "yes"}.items():
        project.git("config", name, value)
    job = land(project, "touch a")
    assert "BEGIN SSH SIGNATURE" in project.git("cat-file", "commit", job.commit)
    assert not used_checkout(project)
    key.unlink()
    assert (land(project, "touch b").not_landed.reason, project.tip("night")) == ("error", job.commit)


def test_a_hook_has_its_say(project):
    project.hook("pre-commit", "test -e app.txt && test ! -e bad")
    assert land(project, "touch good").review == "landed"
    assert land(project, "touch bad").not_landed.reason == "hook_failed"


def test_a_filter_has_the_projects_files(project):
    project.git("config", "filter.upper.clean", "sh upper.sh")
    project.commit({"upper.sh": "tr a-z A-Z\n", ".gitattributes": "*.up filter=upper\n"})
    land(project, "echo low > a.up")
    assert project.show("a.up", "night") == "LOW\n"


def test_a_filter_that_the_result_itself_asks_for_has_them_too(project):
    project.git("config", "filter.upper.clean", "sh upper.sh")
    project.commit({"upper.sh": "tr a-z A-Z\n"})
    land(project, "echo '*.up filter=upper' > .gitattributes; echo low > a.up")
    assert project.show("a.up", "night") == "LOW\n"


@pytest.mark.parametrize("command", ["echo more >> CLAUDE.md", "echo new > CLAUDE.md"])
def test_the_users_untracked_settings_stay_out(project, command):
    project.write({"CLAUDE.md": "mine\n"})
    assert land(project, command).not_landed.reason == "uncommitted_work"


def test_a_file_does_not_take_a_submodules_place(project):
    project.git("update-index", "--add", "--cacheinfo", f"160000,{project.tip()},inner")
    project.git("commit", "-qm", "Add a submodule")
    (project.folder / "inner").mkdir()
    land(project, "touch inner/a")
    assert used_checkout(project)


def test_a_tip_that_has_moved_is_checked(project):
    gate = project.stack.gate()
    job = project.submit(
        "Add", project.after_gate("touch a", gate), land="main", check="test ! -e b", repairs=0
    )
    project.stack.until_job(job, lambda job: job.attempts)
    project.commit({"b": ""})
    gate.touch()
    assert project.stack.wait(job).not_landed.reason == "check_failed"
