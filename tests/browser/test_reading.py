"""A page keeps its reader's place, and hides nothing that matters."""

from playwright.sync_api import expect

from tests.browser.chromium import PHONE, sign_in
from tests.browser.test_jobs import open_job, press, state


def test_the_timeline_follows_quick_events_and_leads_back_to_its_end(page, stack):
    calls = (
        "for n in range(5, 60): call = tool_start('Read'); time.sleep(n / 1000); tool_end(call, 'a\\n' * 9)"
    )
    stack.agent("a", f"import time\nwait_for({str(stack.gate())!r})\n{calls}\nok()")
    open_job(page, stack.submit(chain=["a"]))
    expect(state(page)).to_have_text("Running")
    stack.gate().touch()
    expect(page.locator(".event").last).to_contain_text("Succeeded")
    log = page.get_by_role("log")
    left = "log => log.scrollHeight - log.scrollTop - log.clientHeight"
    assert log.evaluate(left) < 2
    log.evaluate("log => log.scrollTo(0, 0)")
    press(page, "Go to the latest")
    assert log.evaluate(left) < 2


def test_back_returns_to_the_place_in_the_list(page, stack):
    stack.client.pause()
    options = {"workspace": stack.workspace, "chain": [stack.agent("a")]}
    stack.client.submit_batch({"task": f"Task {number:02}", **options} for number in range(30))
    page.get_by_role("radio", name="Queued").check()
    page.get_by_role("link", name="Task 00").last.click()
    expect(state(page)).to_be_visible()
    page.go_back()
    expect(page.locator(".job:visible")).to_have_count(30)
    expect(page.locator(".job:visible").last).to_be_in_viewport()


def test_an_unfolded_answer_stays_so_while_a_turn_runs(page, stack):
    job = stack.run(chain=[stack.agent("a", "ok('word ' * 500 + 'END' if launch == 1 else 'Second')")])
    page.goto(f"/conversations/{job.id}")
    press(page, "Show all")
    stack.submit(from_=job.id)
    expect(page.locator(".answered")).to_contain_text(["END", "Second"])


def test_a_parked_job_after_a_failover_fits_a_phone_in_chinese(visit, web, stack):
    chain = [stack.agent(name, "refused(429, 'Too many requests. ' * 20)") for name in "ab"]
    job = stack.until_job(stack.submit(chain=chain), lambda job: job.parked_until)
    page = sign_in(visit(viewport=PHONE, locale="zh-CN"), web.new_link())
    reason = page.locator(".job .doing > :last-child")
    expect(reason).to_contain_text("等待")
    assert reason.evaluate("it => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight")
    open_job(page, job)
    expect(page.locator(".attempt").nth(1)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_backends_own_limit_is_shown_beside_the_one_that_it_overrides(page, stack):
    stack.agent("a", time_limit="5m")
    page.goto("/settings")
    expect(page.locator(".field:has([name='limits.time_limit'])")).to_contain_text("wins: a (5m)")
    expect(page.locator("[name='backends.a.time_limit']")).to_have_value("5m")
