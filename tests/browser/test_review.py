"""From the front page to a commit."""

import shutil
from unittest import mock

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import new_page, sign_in
from tests.browser.test_jobs import confirm, decide, open_job, press
from tests.fakes.forge import serving_forge
from tests.integration.web.served import Served
from tests.landing import Project


@pytest.fixture
def project(stack):
    return Project(stack)


def test_the_front_page_leads_with_what_awaits_a_decision(page, stack, project):
    project.run("Landed", "echo a > a.txt", land="night")
    project.run("Waits", "echo b > b.txt", batch="spring")
    project.run("Asks back", "true")
    project.run("Breaks", "true", check="false", repairs=0, worktree=False)
    expect(page.locator(".group h2").first).to_have_text("Awaiting your decision")
    expect(page.locator(".tally > *")).to_contain_text(["1 pending", "1 failed", "1 answered", "1 landed"])
    expect(page.locator(".desk .title")).to_have_text(["Asks back", "Breaks", "Waits"])
    expect(page.locator(".pile").last).to_contain_text("spring")
    page.get_by_role("link", name="1 pending").click()
    expect(page.locator(".job:visible .title")).to_have_text(["Waits"])


def test_a_result_lands_on_the_branch_that_was_shown_and_is_taken_back(page, project):
    open_job(page, project.run("Add a", "echo new > a.txt", check="test -e app.txt"))
    expect(page.locator(".line.added code")).to_be_in_viewport()
    expect(page.get_by_role("button", name="Pull request")).to_have_count(0)
    press(page, "Land")
    expect(page.get_by_role("dialog").locator("h2, code")).to_have_text(
        ["Land on main?", "a.txt", "test -e app.txt"]
    )
    project.git("switch", "-qc", "other")
    confirm(page, "Land")
    expect(page.locator(".report")).to_contain_text("Landed on main")
    expect(page.locator(".report")).to_contain_text(project.tip()[:10])
    assert (project.subjects(), project.subjects("other")) == (["Add a"], [])
    decide(page, "Revert")
    expect(page.locator(".report")).to_contain_text("Reverted by commit")
    assert "a.txt" not in project.git("ls-tree", "main")


def test_a_result_that_does_not_land_says_why(page, project):
    job = project.run("Mine", "echo agent > app.txt", repairs=0)
    project.commit({"app.txt": "person\n"})
    open_job(page, job)
    decide(page, "Land")
    expect(page.locator(".report")).to_have_text("It did not land, and stays pending.")
    expect(page.locator(".card", has_text="Why it did not land")).to_contain_text("app.txt")
    decide(page, "Apply")
    expect(page.locator(".report.bad")).to_contain_text("app.txt")
    page.goto("/")
    expect(page.locator(".desk .job")).to_contain_text("It conflicts with the branch")


def test_a_conflict_goes_back_to_the_agent(page, project):
    job = project.run("Mine", "echo agent >> CHANGELOG.md")
    project.commit({"CHANGELOG.md": "# Changes\nperson\n"})
    open_job(page, job)
    decide(page, "Land")
    page.locator(".report").get_by_role("link").click()
    expect(page.locator(".heading")).to_contain_text("Landed on main")
    assert project.show("CHANGELOG.md").split()[2:] == ["person", "agent"]


def test_an_apply_is_reported_and_undone(page, project):
    open_job(page, job := project.run("Add a", "echo new > a.txt"))
    press(page, "Apply")
    confirm(page, "Go back")
    assert project.status() == []
    decide(page, "Apply")
    expect(page.locator(".report")).to_contain_text("Applied 1 file.a.txt")
    assert project.status() == ["?? a.txt"]
    decide(page, "Undo")
    expect(page.locator(".report")).to_contain_text("Restored 1 file.")
    assert (project.status(), project.get(job).review) == ([], "pending")


@pytest.mark.skipif(not shutil.which("gh"), reason="It needs gh.")
def test_a_pull_request_is_opened_and_linked(browser, stack, project):
    project.add_remote()
    job = project.run("Add a", "echo new > a.txt")
    with serving_forge() as forge, mock.patch.dict(stack.env, forge.env), Served(stack) as web:
        forge.remote = stack.scratch / "remote.git"
        with sign_in(new_page(browser, web), web.new_link()) as page:
            open_job(page, job)
            press(page, "Pull request")
            confirm(page, "Open pull request")
            expect(page.locator(".report a")).to_be_visible()
            assert [page.locator(".report a").get_attribute("href")] == [
                each["url"] for each in forge.requests
            ]
