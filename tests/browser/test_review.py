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
    listed = page.locator(".job:visible .title")
    for count, title in (
        ("pending", "Waits"),
        ("failed", "Breaks"),
        ("landed", "Landed"),
        ("answered", "Asks back"),
    ):
        page.goto("/")
        page.get_by_role("link", name=f"1 {count}").click()
        expect(listed).to_have_text([title])
    page.get_by_role("radio", name="Failed").check()
    expect(listed).to_have_text(["Breaks"])
    expect(page.locator(".scope")).to_be_hidden()


def test_a_result_starts_with_its_cautions_check_and_diff(page, project):
    project.commit({"check.sh": "false\n"})
    open_job(page, project.run("Cheat", "echo true > check.sh", check="sh check.sh"))
    parts = page.locator(".card:has(> h2:text-is('Cautions')), .check, .diff, .answer")
    expect(parts).to_contain_text(["The check was changed", "Check passed", "true", "Answer"])


def test_a_follow_up_stays_with_its_batch(page, project):
    first = project.run("Add a", "echo a > a.txt", batch="spring")
    project.run("Add b", "echo b > b.txt", batch="spring")
    project.run("More", "echo more >> a.txt", from_=first.id)
    expect(page.locator(".pile", has_text="spring").locator(".title")).to_have_text(["Add b", "More"])


def test_a_result_lands_on_the_branch_that_was_shown_and_is_taken_back(page, project):
    open_job(page, project.run("Add a", "echo new > a.txt", check="test -e app.txt"))
    expect(page.locator(".line.added code")).to_be_in_viewport()
    expect(page.get_by_role("button", name="Pull request")).to_have_count(0)
    press(page, "Land")
    expect(page.locator(".plan :is(strong, code)")).to_have_text(["On main:", "test -e app.txt", "a.txt"])
    project.git("switch", "-qc", "other")
    confirm(page, "Land")
    expect(page.locator(".report")).to_contain_text("Landed on main")
    expect(page.locator(".report")).to_contain_text(project.tip()[:10])
    assert (project.subjects(), project.subjects("other")) == (["Add a"], [])
    press(page, "Revert")
    expect(page.locator(".plan")).to_contain_text(
        "A new commit on main takes back the changes to these files:a.txt"
    )
    assert project.subjects() == ["Add a"]
    confirm(page, "Revert")
    expect(page.locator(".report")).to_contain_text("Reverted by commit")
    assert "a.txt" not in project.git("ls-tree", "main")


def test_a_result_that_does_not_land_says_why(page, project):
    job = project.run("Mine", "echo agent > app.txt", repairs=0)
    project.commit({"app.txt": "person\n"})
    open_job(page, job)
    decide(page, "Land")
    expect(page.locator(".report")).to_contain_text("It did not land, and stays pending.")
    expect(page.locator(".card", has_text="Why it did not land")).to_contain_text("app.txt")
    press(page, "Apply")  # Its plan finds the conflict, so there is nothing to agree to.
    expect(page.locator(".report.bad")).to_contain_text("app.txt")
    page.goto("/")
    expect(page.locator(".desk .job")).to_contain_text("It conflicts with the branch")


def test_a_conflict_goes_back_to_the_agent(page, project):
    job = project.run("Mine", "echo agent >> CHANGELOG.md")
    project.commit({"CHANGELOG.md": "# Changes\nperson\n"})
    open_job(page, job)
    decide(page, "Land")
    page.locator(".report p").get_by_role("link").click()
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


def test_a_plan_names_only_the_files_that_will_change(page, project):
    open_job(page, project.run("Add two", "echo a > a.txt; echo b > b.txt"))
    project.write({"a.txt": "a\n"})
    press(page, "Apply")
    expect(page.locator(".plan")).to_contain_text("1 file will change:b.txt")


def test_going_back_withdraws_a_plan(page, project):
    project.run("Add a", "echo a > a.txt")
    page.locator(".desk .job").click()
    press(page, "Land")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_batch_is_landed_by_keyboard_and_each_result_is_accounted_for(page, project):
    for name in "a", "b":
        project.run(f"Add {name}", f"echo new > {name}.txt", batch="spring")
    project.run("Clash", "echo agent > app.txt", batch="spring", repairs=0)
    project.run("Other", "echo new > c.txt", batch="summer")
    project.commit({"app.txt": "person\n"})
    expect(page.locator(".desk .job")).to_have_count(4)
    page.keyboard.type("jXl")
    expect(page.get_by_role("dialog")).to_contain_text("Land 3 results?")
    expect(page.locator(".plan .title")).to_have_text(["Add a", "Add b", "Clash"])
    page.keyboard.press("Control+Enter")
    expect(page.locator(".report li")).to_contain_text(["did not land", "Landed on main", "Landed on main"])
    assert project.subjects() == ["By hand", "Add a", "Add b"]
    expect(page.locator(".desk .job .title")).to_have_text(["Clash", "Other"])
    expect(page.locator(".desk .job").first).to_be_focused()

    page.keyboard.type("xjd")
    expect(page.locator(".plan .title")).to_have_text(["Other"])
    page.keyboard.press("Control+Enter")
    expect(page.locator(".desk .job .title")).to_have_text(["Clash"])
    page.keyboard.type("?")
    expect(page.get_by_role("dialog")).to_contain_text("xSelect this row")


def test_results_of_two_projects_are_applied_as_far_as_they_can_be_and_undone(page, stack, project):
    (other := stack.scratch / "other").mkdir()
    stack.configure(trusted=[str(stack.workspace), str(other)])
    for name in "a", "b":
        project.run(f"Add {name}", f"echo new > {name}.txt")
    project.run("Clash", "echo agent > c.txt", workspace=other)
    (other / "c.txt").write_text("person\n")
    for title in "Add a", "Add b", "Clash":
        page.get_by_label(f"Select {title}").check()
    press(page, "Apply")
    expect(page.get_by_role("dialog")).to_contain_text("Apply 2 results?")
    expect(page.locator(".plan .project")).to_contain_text(["2 files will change", "c.txt"])
    confirm(page, "Apply")
    expect(page.locator(".report")).to_contain_text(["Applied 2 files.", "c.txt"])
    assert (project.status(), (other / "c.txt").read_text()) == (["?? a.txt", "?? b.txt"], "person\n")
    decide(page, "Undo")
    expect(page.locator(".report")).to_contain_text("Restored 2 files.")
    expect(page.locator(".desk .job")).to_have_count(3)
    assert project.status() == []


def test_the_morning_goes_from_job_to_job_and_a_slow_landing_reports_on_the_next(page, stack, project):
    project.run("Asks back", "true")
    slow = f"test ! -e moved.txt || {{ {project.after_gate('true', stack.gate())}; }}"
    project.run("Slow", "echo a > a.txt", check=slow)
    project.run("Last", "echo b > b.txt")
    project.commit({"moved.txt": ""})
    expect(page.locator(".desk .job")).to_have_count(3)
    page.locator(".desk .job").first.click()
    for place, key in ("1 of 3", "d"), ("2 of 3", "l"):
        expect(page.locator(".toolbar")).to_contain_text(place)
        page.keyboard.press(key)
        expect(page.locator(".plan")).to_be_visible()
        page.keyboard.press("Control+Enter")
        expect(page.locator(".report")).to_contain_text("Dismissed." if key == "d" else "Working on it")
        page.keyboard.press("s")
    expect(page.locator("h1")).to_have_text("Last")
    stack.gate().touch()
    expect(page.locator(".report")).to_contain_text("SlowLanded on main")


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
            expect(link := page.locator(".report p a")).to_be_visible()
            [opened] = forge.requests
            expect(link).to_have_attribute("href", opened["url"])
