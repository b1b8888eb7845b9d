"""Finding jobs, usage and settings, and staying current."""

import random
import re

from playwright.sync_api import expect

from depute.formats.units import abridged, spoken
from depute.report import describe_cost
from tests.browser.test_jobs import open_job, press, state
from tests.integration.stack.test_archive import archive_all
from tests.stack import until


def titles(page):
    return page.locator(".job:visible .title")


def test_a_search_finds_words_on_any_line_and_in_any_order(page, stack):
    stack.client.pause()
    old = stack.submit("Mend the export\n\nIts quoting breaks", chain=[stack.agent("a")])
    stack.client.cancel(old.id)
    archive_all(stack)
    for task in "Mend the import\n\nQuoting again", "Tidy up":
        stack.submit(task, chain=["a"])
    page.get_by_label("Search jobs").fill("quoting")
    expect(titles(page)).to_have_text(["Mend the import", "Mend the export"])
    page.get_by_label("Search jobs").fill("breaks mend")
    expect(titles(page)).to_have_text(["Mend the export"])


def test_the_failures_of_one_project_include_its_subfolders(page, stack):
    stack.agent("a", "refused(400, 'Prompt is too long')")
    for name in "shop", "shop/api", "shop2":
        (stack.workspace / name).mkdir()
        stack.run(f"In {name}", chain=["a"], workspace=stack.workspace / name)
    page.get_by_label("Project").select_option(label="shop")
    page.get_by_role("radio", name="Failed").check()
    expect(titles(page)).to_have_text(["In shop/api", "In shop"])
    expect(page.get_by_role("radiogroup").locator("small:visible")).to_have_count(0)
    page.reload()
    expect(page.get_by_label("Project")).to_have_value(str(stack.workspace / "shop"))
    expect(titles(page)).to_have_count(2)


def test_a_list_keeps_its_place_as_jobs_arrive_and_through_a_reload(page, stack):
    stack.client.pause()
    options = {"workspace": stack.workspace, "chain": [stack.agent("a")]}
    stack.client.submit_batch({"task": f"Task {number:02}", **options} for number in range(25))
    page.goto("/?state=queued")
    row = page.get_by_role("link", name="Task 15")
    with page.expect_console_message(lambda said: said.text == "scrolled"):
        row.evaluate("row => { onscrollend = () => console.log('scrolled'); row.scrollIntoView() }")
    place = until(row.bounding_box)["y"]
    is_in_place = f"row => row.isConnected && Math.abs(row.getBoundingClientRect().top - {place}) < 2"
    page.reload()
    until(lambda: row.evaluate(is_in_place))
    page.keyboard.press("Shift")
    stack.client.submit_batch({"task": "Newer", **options} for _ in range(3))
    expect(titles(page)).to_have_count(28)
    until(lambda: row.evaluate(is_in_place))


def test_a_click_survives_an_update_under_it(page, stack):
    stack.client.pause()
    job = stack.submit("First", chain=[stack.agent("a")])
    page.get_by_role("link", name="First").hover()
    page.mouse.down()
    stack.submit("Second", chain=["a"])
    expect(page.get_by_role("radio", name="Queued 2")).to_be_visible()
    page.mouse.up()
    expect(page).to_have_url(f"/jobs/{job.id}")


def test_a_quiet_page_asks_for_nothing_and_hears_of_a_decision_made_elsewhere(page, stack):
    job = stack.run(chain=[stack.agent("a", "write('a.txt', 'a'); ok()")], worktree=True)
    page.clock.install()
    open_job(page, job)
    expect(state(page)).to_have_text("Pending")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.clock.run_for(5000)
    stack.client.discard(job.id)
    expect(page.locator("aside")).to_contain_text("Discarded")
    assert not [address for address in asked if "/api/status?" in address]


def test_usage_has_each_days_total_and_neither_unknown_as_zero_nor_cancelled_as_failed(page, stack):
    stack.run(chain=[stack.agent("silent", "ok(cost=None)")])
    page.goto("/usage")
    today = page.locator(".card", has_text="By day").get_by_role("row").last.get_by_role("cell")
    expect(today.nth(1)).to_have_text("Unknown")
    expect(page.locator(".bar .unknown")).to_have_count(1)
    expect(page.locator("main")).not_to_contain_text("$0")

    stack.run(chain=[stack.agent("a", "ok(cost=0.125)")])
    job = stack.submit(chain=[stack.agent("slow", "say(f'Turn {launch}'); hang()")])
    for turn, act in (
        (1, lambda: stack.client.steer(job.id, "Other")),
        (2, lambda: stack.client.cancel(job.id)),
    ):
        stack.until_job(
            job, lambda job, turn=turn: len(job.attempts) == turn and stack.events(job, "text")[turn - 1 :]
        )
        act()
    expect(today).to_contain_text(["≥ $0.12", "4", "0", "100%"])
    assert "$0.12" in stack.cli("usage").stdout


def test_figures_are_rounded_as_the_command_line_rounds_them(page):
    chance = random.Random(1)
    amounts = [0, 0.005, 0.015, 0.125, 0.375, 9.95, 10.5, 11.5, 59.5, 3599.5]
    amounts += [chance.randrange(10**6) / 10 ** chance.randrange(7) for _ in range(300)]
    counts = [999, 1150, 1250, 9950, 10_500, 999_500, *(round(amount * 1000) for amount in amounts)]
    shown = page.evaluate(
        """async ([amounts, counts]) => {
            const { dollars, duration, percent, compact } = await import('/static/js/format.js');
            const three = (each) => [dollars(each), duration(each), percent(each)];
            return [amounts.map(three), counts.map(compact)];
        }""",
        [amounts, counts],
    )
    assert shown[0] == [[describe_cost(each), spoken(each), f"{each:.0%}"] for each in amounts]
    assert shown[1] == [abridged(each) for each in counts]


def test_a_limit_shows_the_value_in_force_and_where_it_comes_from(page, stack):
    stack.agent("a", time_limit="5m")
    page.goto("/settings")
    limit = page.locator(".field:has([name='limits.time_limit'])")
    expect(limit).to_contain_text(re.compile(r"In force: 30m \(the default\)For a: 5m \(this backend's own"))
    expect(page.locator("[name='backends.a.time_limit']")).to_have_value("5m")
    limit.get_by_role("textbox").fill("1h")
    press(page, "Save")
    expect(limit).to_contain_text("In force: 1h (set here)For a: 5m")


def test_what_awaits_a_decision_is_loaded_once_the_filter_is_cleared(page, stack):
    stack.run(chain=[stack.agent("a", "write('a.txt', 'a'); ok()")], worktree=True)
    page.goto("/?search=nowhere")
    expect(page.get_by_text("No job matches")).to_be_visible()
    expect(page.get_by_text("Awaiting your decision")).to_have_count(0)
    page.get_by_label("Search jobs").fill("")
    expect(page.get_by_text("Awaiting your decision")).to_be_visible()
