"""Reading a diff, and commenting on it."""

from playwright.sync_api import expect

from tests.browser.chromium import PHONE
from tests.browser.test_jobs import decide, open_job, press
from tests.browser.test_review import project
from tests.stack import until

__all__ = ["project"]


def test_a_result_goes_from_line_comments_through_one_follow_up_to_a_commit(page, stack, project):
    job = project.run("Reword", "sed -i 's/^line 5$/line five/; /^line 7$/d' app.txt")
    open_job(page, job)
    page.locator(".line.added .after").click()
    page.keyboard.type("In capitals:\n$ sed -i s/five/FIVE/ app.txt")
    page.keyboard.press("Escape")
    page.keyboard.type("jjcWhy did this go?")
    page.reload()
    expect(page.get_by_label("Comment on app.txt, removed line 7")).to_have_value("Why did this go?")
    expect(page.locator(".toolbar")).to_contain_text("Send 2 comments")
    page.keyboard.type("fNearly there.")
    page.keyboard.press("Control+Enter")

    expect(page.locator(".answered .badge")).to_have_text(["Pending", "Pending"])
    expect(page.locator(".comments li")).to_have_count(0)
    follow_up, _ = stack.client.list()
    assert stack.client.get(follow_up.id).task.split("\n\n") == [
        "Review of: Reword",
        "Nearly there.",
        "Address each of these comments. Under its place, each quotes the line that it is about.",
        "app.txt, line 5\n> line five\nIn capitals:\n$ sed -i s/five/FIVE/ app.txt",
        "app.txt, removed line 7\n> line 7\nWhy did this go?",
    ]

    open_job(page, job)
    page.locator(".notice").get_by_role("link", name="Review of: Reword").click()
    expect(page.locator(".line.removed code")).to_have_text(["line 5", "line 7"])
    page.get_by_label("Which changes").select_option(label="Turn 2: Review of: Reword")
    expect(page.locator(".line:is(.removed, .added) code")).to_have_text(["line five", "line FIVE"])
    decide(page, "Land")
    expect(page.locator(".report")).to_contain_text("Landed on main")
    assert project.subjects() == ["Reword"]
    assert "line FIVE\nline 6\nline 8" in project.show("app.txt")


def test_a_comment_outlasts_its_tab_until_it_is_removed(page, project):
    open_job(page, project.run("Add a", "echo one > a.txt"))
    page.locator(".line.added .after").click()
    page.keyboard.type("Keep me")
    page.evaluate("sessionStorage.clear()")
    page.reload()
    expect(page.locator(".comments li")).to_contain_text("Keep me")
    expect(page.locator(".comment")).to_have_count(1)
    press(page, "Land")
    expect(page.locator(".plan")).to_contain_text("1 comment of yours has not been sent.")
    page.keyboard.press("Escape")
    press(page, "Remove this comment")
    expect(page.locator(".comment, .comments li")).to_have_count(0)


def test_a_change_is_coloured_and_beside_its_old_line_where_there_is_room(page, project):
    project.commit({"sum.py": "def total(items):\r\n    return sum(items) + 1\r\n"})
    open_job(page, project.run("Mend", "sed -i 's/+ 1/+ 2/' sum.py"))
    new = page.locator(".line.added")
    expect(new.locator("code span", has_text="return")).to_be_visible()
    expect(page.locator(".line mark")).to_have_text(["1", "2"])
    expect(new.locator("code")).to_have_text("return sum(items) + 2")
    lines = page.locator(".line:is(.removed, .added)")
    drop = "([old, added]) => added.getBoundingClientRect().top - old.getBoundingClientRect().top"
    until(lambda: lines.evaluate_all(drop) == 0)
    page.set_viewport_size(PHONE)
    until(lambda: lines.evaluate_all(drop) > 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_nothing_in_a_line_is_out_of_sight(page, project):
    project.commit({"a.txt": "same\n"})
    open_job(page, project.run("Odd", r"printf 'same\r\na\342\200\256b\n%03000dEND' 0 > a.txt"))
    expect(page.locator(".line.added code")).to_contain_text(["same␍", "a⟨U+202E⟩b", "Show all"])
    page.locator(".line").get_by_role("button", name="Show all").click()
    expect(page.locator(".line.added").last).to_contain_text("0END")
    expect(page.locator(".line.added code").last).to_have_attribute("data-note", "(no newline at the end)")


def test_only_the_files_near_the_window_are_fetched(page, project):
    job = project.run("Many", "for n in $(seq 10 69); do seq 50 > file$n.txt; done")
    fetched = []
    page.on("request", lambda asked: "/diff?path" in asked.url and fetched.append(asked.url))
    open_job(page, job)
    expect(page.locator(".file").first.locator(".line.added")).to_have_count(50)
    page.locator(".file").last.scroll_into_view_if_needed()
    expect(page.locator(".file").last.locator(".line.added")).to_have_count(50)
    assert len(fetched) < 10
