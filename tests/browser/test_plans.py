"""What is done is what the plan showed, and a plan that cannot be done leads on."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_jobs import confirm, decide, open_job, press
from tests.landing import KEEP_BOTH, Project
from tests.stack import until


@pytest.fixture
def project(stack):
    return Project(stack)


def hold(page, address):
    """The requests to it, which get no answer until the test lets them go on."""
    held = []
    page.route(address, lambda route: held.append(route))  # Playwright takes no built-in method.
    return held


def heard(page, held):
    """Playwright hears of a request only while it is called."""
    return until(lambda: page.evaluate("true") and held)


def test_results_that_conflict_with_the_files_are_mended_or_applied_each_by_itself(page, project):
    project.run("Fits", "echo new > a.txt")
    project.run("Clash", "echo agent >> CHANGELOG.md")
    project.write({"CHANGELOG.md": "# Changes\nperson\n"})
    for title in "Fits", "Clash":
        page.get_by_label(f"Select {title}").check()
    press(page, "Apply")
    expect(page.locator(".report.bad")).to_contain_text("Other edits conflict in these files:CHANGELOG.md")
    expect(page.locator(".report.bad")).not_to_contain_text("--")
    page.keyboard.press("m")
    expect(page.locator(".plan .results > li")).to_contain_text(["will change:a.txt", "files:CHANGELOG.md"])
    assert project.status() == [" M CHANGELOG.md"]
    confirm(page, "Mend and apply")
    expect(page.locator(".report .results > li")).to_contain_text(["Applied 1 file.", "if the agent mends"])
    page.locator(".report p").get_by_role("link").click()
    expect(page.locator(".heading")).to_contain_text("Applied")
    assert project.read("CHANGELOG.md").split()[2:] == ["person", "agent"]


def test_a_plan_that_the_files_have_outdated_is_not_carried_out(page, project):
    open_job(page, project.run("Add two", "echo a > a.txt; echo b > b.txt"))
    project.write({"a.txt": "a\n"})
    press(page, "Apply")
    expect(page.locator(".plan")).to_contain_text("1 file will change:b.txt")
    (project.folder / "a.txt").unlink()
    confirm(page, "Apply")
    expect(page.locator(".report")).to_contain_text("nothing was done")
    assert project.status() == []
    page.locator(".report").get_by_role("button", name="Apply").click()
    confirm(page, "Apply")
    expect(page.locator(".report")).to_contain_text("Applied 2 files.")


def test_a_result_that_was_mended_since_is_landed_only_from_the_page_that_shows_the_mending(page, project):
    job = project.run("Mine", "echo agent >> CHANGELOG.md")
    project.commit({"CHANGELOG.md": "# Changes\nperson\n"})
    project.mends_by(project.after_gate(KEEP_BOTH, gate := project.stack.gate()))
    [mender] = project.client.land(job.id, wait=False).mending
    project.write({"CHANGELOG.md": "Not committed yet\n"})
    gate.touch()
    assert (project.stack.wait(mender).review, project.get(job).superseded_by) == ("pending", mender.id)
    open_job(page, job)
    expect(page.locator(".decisions button")).to_have_text(["Discard", "Apply"])
    page.locator(".notice a").click()
    expect(page.get_by_role("button", name="Land", exact=True)).to_be_visible()


def test_a_slow_plan_does_not_cover_the_one_that_was_asked_for_after_it(page, project):
    open_job(page, project.run("Add a", "echo a > a.txt"))
    apply = page.locator(".toolbar [data-key=a]")
    apply.wait_for()
    held = hold(page, "**/apply?*")
    page.keyboard.type("ad")
    expect(page.get_by_role("dialog")).to_contain_text("Discard this result?")
    heard(page, held)[0].continue_()
    expect(apply).not_to_have_attribute("aria-busy", "true")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".report")).to_contain_text("Discarded.")
    assert project.status() == []


def test_a_key_is_for_the_job_that_is_shown_before_the_one_in_a_report(page, stack, project):
    shown = project.run("Shown", "echo a > a.txt")
    stack.client.apply(shown.id)
    slow = f"test ! -e moved.txt || {{ {project.after_gate('true', stack.gate())}; }}"
    open_job(page, project.run("Slow", "echo b > b.txt", check=slow))
    project.commit({"moved.txt": ""})
    decide(page, "Land")
    page.get_by_role("link", name="Jobs", exact=True).click()
    page.locator(".job", has_text="Shown").click()
    expect(page.locator("h1")).to_have_text("Shown")
    stack.gate().touch()
    expect(page.locator(".report")).to_contain_text("Landed on main")
    page.keyboard.press("v")
    expect(page.locator(".plan .title")).to_have_text(["Shown"])


def test_texts_that_are_slow_to_parse_take_one_connection(page, project):
    job = project.run("Add many", "for n in 1 2 3 4 5 6 7 8; do echo x = $n > file$n.py; done")
    held = hold(page, "**/api/render?*")
    open_job(page, job)
    expect(page.locator(".line.added")).to_have_count(8)
    assert len(heard(page, held)) == 1
    page.unroute("**/api/render?*")
    expect(page.locator(".line.added:has([class*=ink-])")).to_have_count(8)
