import re
import subprocess

from playwright.sync_api import expect

from depute.job import FlowTag
from tests.stack import until

MARKUP = '<img src=x onerror="document.title=1"><b>bold'


def press(page, name):
    """A button ignores a click while it or its form is still busy with the last one."""
    ready = page.locator(":not([aria-busy], form[aria-busy] *)")
    page.get_by_role("button", name=name, exact=True).last.and_(ready).click()


def confirm(page, name):
    page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()


def decide(page, name):
    press(page, name)
    confirm(page, name)


def open_job(page, job, query=""):
    page.goto(f"/jobs/{job.id}{query}")


def state(page):
    return page.locator(".heading .badge")


def test_a_submitted_job_is_seen_to_stall_and_fail_over_live(page, stack):
    stack.agent("slow", f"say('Looking.'); wait_for({str(stack.gate())!r}); refused(429)", stall=0.3)
    stack.agent("spare", "write('a.txt', 'new line\\n'); ok('Finished it.', cost=0.21)")
    page.get_by_role("link", name="New job").first.click()
    page.get_by_label("Task").fill("Add the file")
    for target in "slow", "spare":
        page.get_by_label("Target").fill(target)
        page.get_by_label("Target").press("Enter")
    page.locator("[name=check]").fill("echo all is well")
    press(page, "Submit job")

    expect(page).to_have_url(re.compile(r"/jobs/\w+$"))
    expect(page.get_by_role("log")).to_contain_text("Looking.")
    expect(page.locator(".heading .bad")).to_contain_text(re.compile(r"silent for [\d.]+ s"))
    page.get_by_role("link", name="Jobs").click()
    expect(page.locator(".group", has_text="Needs you")).to_contain_text("silent for")
    page.go_back()
    expect(page.locator(".attempt")).to_contain_text(["Running", "If needed"])

    stack.gate().touch()
    expect(page.locator(".attempt")).to_contain_text(["Rate limited", "Succeeded"])
    expect(page.get_by_role("log")).to_contain_text("Failover")
    expect(page.locator(".answer")).to_contain_text("Finished it.")
    expect(page.locator(".check")).to_contain_text("echo all is wellCheck passedall is well")
    expect(page.locator("aside")).to_contain_text(re.compile(r"\$0\.21.*--resume", re.DOTALL))
    page.get_by_role("radio", name="Changes").check()
    expect(page.locator(".line.added code")).to_have_text("new line")
    page.get_by_role("link", name="Jobs").click()
    expect(page.locator(".tile", has_text="Cooling targets")).to_contain_text("slow")


def test_requests_are_approved_denied_and_answered(page, stack):
    edits = [{"edit": name, "ask": True} for name in ("yes.txt", "no.txt")]
    steps = [*edits, {"question": "Which colour?", "options": ["Red", "Blue"]}, {"say": "Chose $answer."}]
    stack.acp_agent("a", driver="cursor-acp", modes=["agent"], turns=[steps])
    stack.submit(chain=["a"], approvals=True)
    page.locator(".group", has_text="Needs you").get_by_role("link").click()
    for asked, reply in ("yes.txt", "Approve"), ("no.txt", "Deny"), ("Which colour?", "Blue"):
        page.locator(".request", has_text=asked).get_by_role("button", name=reply).click()
    expect(page.get_by_role("log")).to_contain_text("Chose blue.")
    assert [file.name for file in stack.workspace.iterdir()] == ["yes.txt"]


def test_markup_in_a_task_an_answer_and_a_file_name_stays_text(page, stack):
    stack.agent("a", f"write({MARKUP!r}, {MARKUP!r}); ok({MARKUP!r})")
    job = stack.run(f"{MARKUP}\n<script>document.title=1</script>", chain=["a"], label=MARKUP)
    places = {
        "/": [".job .title"],
        f"/jobs/{job.id}": ["h1", ".answer", ".event.prose", ".event.tool"],
        f"/jobs/{job.id}?tab=changes": [".file summary", ".line.added"],
        f"/conversations/{job.id}": ["h1", ".asked", ".answered"],
    }
    for address, selectors in places.items():
        page.goto(address)
        for selector in selectors:
            expect(page.locator(selector)).to_contain_text(MARKUP)
        expect(page.locator("main :is(img, b, script)")).to_have_count(0)
    attempt = "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.message } }"
    assert "TrustedHTML" in page.evaluate(attempt)


def test_the_page_catches_up_after_a_server_restart(page, stack, web):
    stack.agent("a", f"say('Before.'); wait_for({str(stack.gate())!r}); ok('Meanwhile.')")
    open_job(page, job := stack.submit(chain=["a"]))
    expect(page.get_by_role("log")).to_contain_text("Before.")
    web.stop()
    try:
        expect(page.get_by_role("alert")).to_contain_text("Connection lost")
        stack.gate().touch()
        stack.wait(job)
    finally:
        web.start()
    expect(page.get_by_role("alert")).to_be_empty()
    expect(state(page)).to_have_text("Succeeded")
    expect(page.locator(".event.prose > div")).to_have_text(["Before.", "Meanwhile."])


def test_a_page_that_was_opened_with_no_server_appears_when_it_is_back(page, web):
    web.stop()
    try:
        page.get_by_role("link", name="Usage").click()
        expect(page.get_by_role("alert")).to_contain_text("Connection lost")
    finally:
        web.start()
    expect(page.get_by_text("Nothing has run in this time")).to_be_visible()


def test_a_job_is_steered_and_followed_up_in_one_thread(page, stack):
    stack.agent("a", "say('Working.'); hang() if launch == 1 else ok(f'Answer {launch}.')")
    open_job(page, stack.submit("First task", chain=["a"]))
    expect(page.get_by_role("log")).to_contain_text("Working.")
    page.get_by_role("textbox").fill("Change course")
    press(page, "Steer now")
    expect(state(page)).to_have_text("Succeeded")
    page.get_by_role("textbox").fill("One more thing")
    page.keyboard.press("Control+Enter")
    thread = ["First task", "Change course", "Answer 2.", "One more thing", "Answer 3."]
    expect(page.locator(".asked, .answered")).to_contain_text(thread)


def test_a_job_is_cancelled_and_retried(page, stack):
    stack.agent("a", "say('Working.'); hang() if launch == 1 else ok()")
    open_job(page, job := stack.submit(chain=["a"]))
    expect(page.get_by_role("log")).to_contain_text("Working.")
    expect(state(page)).to_have_text("Running")
    press(page, "Cancel job")
    page.get_by_role("dialog").get_by_role("button", name="Cancel job").click()
    press(page, "Retry")
    expect(state(page)).to_have_text("Succeeded")
    expect(page.locator("aside")).to_contain_text(f"Retry of{job.id}")


def test_a_result_is_listed_until_it_is_discarded_and_can_be_applied_again(page, stack):
    stack.agent("a", "write('a.txt', 'a'); ok()")
    open_job(page, job := stack.run(chain=["a"], worktree=True))
    page.get_by_role("link", name="Jobs").first.click()
    awaiting = page.locator("section.group").filter(has_text="Awaiting your decision")
    awaiting.locator(".job").click()
    decide(page, "Discard")
    expect(page.locator("aside")).to_contain_text("Discarded")
    assert stack.client.list(pending=True) == []
    decide(page, "Apply")
    expect(page.locator("aside")).to_contain_text("Applied")
    (stack.workspace / "a.txt").unlink()
    decide(page, "Apply")
    until((stack.workspace / "a.txt").exists)
    assert stack.client.get(job.id).review == "applied"


def test_revert_shows_a_change_that_may_be_the_users_before_it_takes_it_out(page, stack):
    stack.agent("a", "shell('echo whose > a.txt'); ok()")
    open_job(page, stack.run(chain=["a"]))
    press(page, "Revert")
    expect(page.get_by_role("dialog")).to_contain_text("-whose")
    assert (stack.workspace / "a.txt").exists()
    confirm(page, "Revert")
    expect(page.locator("aside")).to_contain_text("Reverted")
    assert not (stack.workspace / "a.txt").exists()


def test_a_running_jobs_changes_and_an_idle_jobs_caution_are_shown(page, stack):
    stack.agent("a", "ok('Which file?') if launch == 1 else (write('a.txt', 'so far'), hang())")
    open_job(page, stack.run(chain=["a"]))
    expect(page.locator(".card").filter(has_text="Cautions")).to_contain_text("No changes")
    open_job(page, stack.submit(chain=["a"]))
    page.get_by_role("radio", name="Changes").check()
    expect(page.locator(".diff")).to_contain_text("so far")


def test_changes_are_applied_and_reverted(page, stack):
    start = "git init && git -c user.name=Test -c user.email=test@example.com commit --allow-empty -m Start"
    subprocess.run(start, shell=True, cwd=stack.workspace, check=True, capture_output=True)
    stack.agent("a", "write('a.txt', 'a'); ok()")
    open_job(page, stack.run(chain=["a"], worktree=True))
    decide(page, "Apply")
    expect(page.locator("aside")).to_contain_text("Applied")
    assert (stack.workspace / "a.txt").exists()
    press(page, "Revert")
    page.get_by_role("dialog").get_by_role("button", name="Revert").click()
    expect(page.locator("aside")).to_contain_text("Reverted")
    assert not (stack.workspace / "a.txt").exists()


def test_jobs_are_filtered_searched_and_paged(page, stack):
    stack.agent("a")
    press(page, "Pause")
    expect(page.get_by_role("heading", name="The queue is paused")).to_be_visible()
    options = {"workspace": stack.workspace, "chain": ["a"]}
    jobs = stack.client.submit_batch({"task": f"Task {number:02}", **options} for number in range(35))
    stack.client.cancel(jobs[7].id)
    titles = page.locator(".job:visible .title")
    expect(titles).to_have_text([f"Task {number:02}" for number in (0, 1, 2, 3, 4, 7)])
    expect(page.locator(".job").first).to_contain_text("the queue is paused")

    page.get_by_role("radio", name="Queued").check()
    expect(titles).to_have_count(30)
    page.get_by_role("link", name="Older").click()
    expect(titles).to_have_text(["Task 03", "Task 02", "Task 01", "Task 00"])
    page.get_by_label("Search jobs").fill("task 21")
    expect(titles).to_have_text(["Task 21"])
    page.reload()
    expect(titles).to_have_text(["Task 21"])
    page.get_by_label("Search jobs").fill("nothing like it")
    expect(page.get_by_text("No job matches")).to_be_visible()


def test_a_long_timeline_and_a_wide_diff_come_a_page_at_a_time(page, stack):
    stack.agent("a", "for n in range(120): write(f'file{n}.txt', f'line {n}')\nok()")
    open_job(page, stack.run(chain=["a"]))
    page.locator(".composer").scroll_into_view_if_needed()
    expect(page.locator(".event").last).to_be_in_viewport()
    expect(page.locator(".event.start")).to_have_count(0)
    press(page, "Show earlier events")
    expect(page.locator(".event.tool")).to_have_count(120)
    page.get_by_role("radio", name="Changes").check()
    expect(page.locator(".file")).to_have_count(100)
    page.get_by_label("Find a file").fill("file99")
    expect(page.locator(".line.added code")).to_have_text("line 99")


def test_a_run_whose_record_is_elsewhere_reads_as_its_phases_and_jobs(page, stack):
    stack.agent("a")
    for phase in "Plan", "Build", "Build":
        job = stack.run(chain=["a"], flow=FlowTag(run="run1", name="Release", phase=phase))
    open_job(page, job)
    page.get_by_role("link", name="Release").click()
    expect(page.locator(".phase > .row")).to_have_text(
        ["Plan1 of 1 job succeeded", "Build2 of 2 jobs succeeded"]
    )
    expect(state(page)).to_have_count(0)


def test_an_unknown_job_says_so(page):
    page.goto("/jobs/nothing")
    expect(page.locator("main")).to_contain_text("There is no job")


def test_an_unknown_address_is_a_page(page):
    page.goto("/jobs")
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    assert page.goto("/no/such/page").status == 404
    expect(page.locator("main")).to_contain_text("There is no page at this address")
