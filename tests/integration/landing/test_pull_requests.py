"""`--pr` with the real `gh`, a mock forge and a local bare remote."""

import os
import shutil
from unittest import mock

import pytest

from depute.errors import BadInput
from depute_worker.faces.terminal.gate import READING_SECONDS
from tests.fakes.forge import HOST, serving_forge
from tests.terminal import Terminal

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("gh"), reason="It needs gh.")]


@pytest.fixture
def forge(project):
    with serving_forge() as forge, mock.patch.dict(os.environ, forge.env):
        forge.remote = project.add_remote()
        yield forge


def pushed(project, forge):
    listed = project.git("for-each-ref", "--format=%(refname:short) %(objectname)", folder=forge.remote)
    return dict(line.split() for line in listed.split("\n"))


def test_each_result_gets_a_branch_and_one_request_however_often_it_is_asked(project, forge):
    start = project.tip()
    a, b = (project.run(f"Add {name}", f"echo {name} >> CHANGELOG.md", check="true") for name in "ab")
    for _ in range(2):
        shown = project.stack.cli("land", a.id, b.id, "--pr", env=forge.env).stdout
    a, b = map(project.get, (a, b))
    assert [(each["title"], each["headRefName"], each["baseRefName"]) for each in forge.requests] == [
        ("Add a", f"depute/{a.id}", "main"),
        ("Add b", f"depute/{b.id}", "main"),
    ]
    assert [job.pull_request for job in (a, b)] == [each["url"] for each in forge.requests]
    assert a.pull_request in shown
    assert "The check `true` passed" in forge.requests[0]["body"]
    assert pushed(project, forge) == {"main": start, a.landed_on: a.commit, b.landed_on: b.commit}
    assert (project.tip(), project.status(), a.review) == (start, [], "landed")
    forge.requests[0]["state"] = "CLOSED"
    project.client.land(a.id, pr=True)
    assert len(forge.requests) == 2
    assert a.pull_request in project.stack.cli("revert", a.id, code=1).stderr


@pytest.mark.parametrize("is_default", [False, True])
def test_the_request_goes_to_the_remote_that_has_its_branch(project, forge, is_default):
    project.git("remote", "add", "upstream", f"http://{HOST}/stranger/template.git")
    if is_default:
        project.git("config", "remote.upstream.gh-resolved", "base")
    [landed] = project.client.land(project.run("Edit", "echo a > a.txt").id, pr=True).landed
    assert (landed.pull_request, forge.owners) == (forge.requests[0]["url"], {"owner"})


def test_a_job_opens_its_own_and_its_follow_up_adds_to_that(project, forge):
    job = project.run("Add a", "touch a", pr=True)
    later = project.run("Add b", "touch b", from_=job.id)
    assert later.pull_request == job.pull_request == forge.requests[0]["url"]
    assert (len(forge.requests), pushed(project, forge)[job.landed_on]) == (1, later.commit)
    assert project.subjects(job.landed_on) == ["Add a", "Add b"]


def test_when_the_forge_is_down_the_result_stays_pending_and_the_next_try_commits_nothing_new(project, forge):
    forge.is_down = True
    job = project.run("Add a", "touch a", pr=True)
    assert (job.review, job.not_landed.reason, "503" in job.not_landed.output) == (
        "pending",
        "push_failed",
        True,
    )
    commit, forge.is_down = project.tip(f"depute/{job.id}"), False
    [job] = project.client.land(job.id, pr=True).landed
    assert (job.commit, job.pull_request) == (commit, forge.requests[0]["url"])


def test_a_worker_that_dies_before_it_hears_of_its_request_opens_no_second(project, forge):
    forge.on_create = project.stack.kill
    job = project.run("Add a", "touch a", pr=True)
    assert [job.pull_request] == [each["url"] for each in forge.requests]
    assert project.subjects(job.landed_on) == ["Add a"]


def test_the_users_pre_push_hook_has_its_say_and_nothing_else_pushes(project, forge):
    before = pushed(project, forge)
    assert project.run("Add a", "touch a", land="main").review == "landed"
    project.hook("pre-push", "echo Not today; exit 1")
    job = project.run("Add b", "touch b", pr=True)
    assert ("Not today" in job.not_landed.output, pushed(project, forge), forge.requests) == (
        True,
        before,
        [],
    )


def test_a_request_publishes_none_of_the_users_unpushed_commits(project, forge):
    start = project.tip()
    project.commit({"private": "mine\n"})
    job = project.run("Add a", "touch a", pr=True)
    assert project.git("rev-parse", f"{job.landed_on}^", folder=forge.remote) == start
    project.git("switch", "-qc", "unpushed")
    with pytest.raises(BadInput, match="origin has no branch unpushed"):
        project.submit("Add b", "touch b", pr=True)


def test_a_branch_that_only_the_remote_has_is_not_made_from_another(project, forge):
    project.commit({"theirs": ""})
    project.git("push", "-q", "origin", "main:develop")
    project.git("reset", "-q", "--hard", "HEAD^")
    with pytest.raises(BadInput, match="git branch develop origin/develop"):
        project.submit("Add a", "touch a", land="develop")


def test_reviews_key_opens_the_request_that_a_job_could_not(project, forge):
    forge.is_down = True
    job = project.run("Add a", "touch a", pr=True)
    forge.is_down = False
    with Terminal(project.stack, env=forge.env) as terminal:
        terminal.type("depute review\n")
        terminal.see("Enter begins")
        terminal.type("\r")
        terminal.see("l open PR")
        terminal.read(READING_SECONDS + 0.3)
        terminal.type("l")
        terminal.see("To take it back: close the pull request")
        assert terminal.exit_code() == 0
    assert [project.get(job).pull_request] == [each["url"] for each in forge.requests]
