"""A page keeps its reader's place, and hides nothing that matters."""

from playwright.sync_api import expect

from tests.browser.test_jobs import open_job, press, state
from tests.stack import until

ANSWER = (
    """## Done

| File | Lines |
| --- | --: |
| `report.py` | 3 |

```python
return rows
```

![chart](http://127.0.0.1:9/a.png) [docs](http://127.0.0.1:9/) <b>x</b>
"""
    + "\n- One more point" * 60
)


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
    until(lambda: log.evaluate(left) < 2)
    log.evaluate("log => log.scrollTo(0, 0)")
    press(page, "Go to the latest")
    until(lambda: log.evaluate(left) < 2)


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


def test_an_answer_is_markdown_and_a_checks_output_has_its_colours(page, stack):
    stack.agent("a", f"write('a.txt', 'a'); ok({ANSWER!r})")
    job = stack.run(chain=["a"], check=r"printf '\033[32m12 passed\033[0m'")
    for address, selector in (f"/conversations/{job.id}", ".answered"), (f"/jobs/{job.id}", ".answer"):
        page.goto(address)
        answer = page.locator(selector)
        expect(answer.get_by_role("cell")).to_have_text(["report.py", "3"])
        expect(answer.locator("pre .ink-keyword")).to_have_text("return")
        expect(answer).to_contain_text("chart (http://127.0.0.1:9/a.png) docs (http://127.0.0.1:9/) <b>x</b>")
        expect(answer.locator(".markdown :is(a, img, b)")).to_have_count(0)
        height = answer.locator(".markdown").evaluate_all("([it]) => it.offsetHeight")
        assert 0 < height <= 420  # What follows stays in reach.
    expect(page.locator(".check .ink-green")).to_have_text("12 passed")
    assert "\x1b" not in page.locator("main").text_content()
