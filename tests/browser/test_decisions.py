"""A click answers only what was read, nothing is sent twice, and nothing typed is lost."""

import tomllib

from playwright.sync_api import expect

from tests.browser.test_jobs import open_job, press, state


def asking(page, stack, *steps):
    stack.acp_agent("a", driver="cursor-acp", modes=["agent"], turns=[[*steps, {"say": "Chose $answer."}]])
    open_job(page, job := stack.submit(chain=["a"], approvals=True))
    return job


def press_and_lose_the_reply(page, name, address):
    def lose(route):
        route.fetch()
        route.abort()

    page.route(address, lose, times=1)
    press(page, name)
    expect(page.get_by_text("The server does not answer")).to_be_visible()


def test_a_second_click_does_not_approve_the_next_request(page, stack):
    job = asking(page, stack, *({"edit": name, "ask": True} for name in ("one.txt", "two.txt")))
    # The worst case: the click comes just as the next request has taken the first one's place.
    page.evaluate("""() => new MutationObserver((_, observer) => {
        if (!document.querySelector(".request")?.textContent.includes("two.txt")) return;
        document.querySelector(".request .primary").click();
        observer.disconnect();
    }).observe(document.body, { childList: true, subtree: true })""")
    press(page, "Approve")
    page.locator(".request", has_text="two.txt").get_by_role("button", name="Deny").click()
    assert [message.reply.decision for message in stack.wait(job).messages] == ["approve", "deny"]
    assert [file.name for file in stack.workspace.iterdir()] == ["one.txt"]


def test_an_approval_shows_the_whole_command_and_an_edits_diff(page, stack):
    command = f"echo {'word ' * 1000}; touch the-end"
    asking(page, stack, {"run": command, "ask": True}, {"edit": "a", "old": "x", "content": "y", "ask": True})
    shown = page.locator(".request pre")
    expect(shown).to_have_text(f"shell: {command}")
    assert shown.evaluate("pre => pre.scrollHeight <= pre.clientHeight")
    press(page, "Deny")
    expect(page.locator(".request .line:is(.removed, .added)")).to_have_text(["-x", "+y"])


def test_each_question_has_its_own_answer(page, stack):
    tests = {"question": "Add tests?", "options": ["Yes", "No"]}
    docs = {"question": "Add docs?", "options": ["Yes", "No; later"]}
    asking(page, stack, {"questions": [tests, docs]})
    expect(page.get_by_role("log")).to_contain_text("Add tests? Add docs?")
    expect(page.locator("main")).not_to_contain_text("Answer each in turn")
    page.get_by_role("radiogroup", name="Add tests?").get_by_label("Yes").check()
    press(page, "Answer")
    expect(page.locator(".problem")).to_have_text("This has no answer yet: Add docs?")
    page.get_by_label("No; later").check()
    press(page, "Answer")
    expect(page.get_by_role("log")).to_contain_text("Chose yes,no; later.")


def test_other_words_reach_the_agent_with_their_question(page, stack):
    asked = [{"question": text, "options": ["Yes", "No; later"]} for text in ("Add tests?", "Add docs?")]
    job = asking(page, stack, {"questions": asked})
    page.get_by_label("Your answer").first.fill("some; not all")
    page.get_by_label("No; later").last.check()
    press(page, "Answer")
    assert stack.wait(job).messages[0].reply.text == "Add tests? some; not all\nAdd docs? No; later"


def test_characters_that_hide_or_reorder_a_command_are_spelled_out(page, stack):
    asking(page, stack, {"run": "echo a\u200bb \u202etxt.sh", "ask": True})
    expect(page.locator(".request pre")).to_have_text("shell: echo a⟨U+200B⟩b ⟨U+202E⟩txt.sh")


def test_a_message_whose_reply_was_lost_is_not_given_again_to_the_job_that_it_began(page, stack):
    job = stack.run(chain=[stack.agent("a")])
    page.goto(f"/conversations/{job.id}")
    page.get_by_label("Ask for more").fill("More")
    press_and_lose_the_reply(page, "Follow up", "**/api/jobs?")
    expect(page.locator(".answered .badge")).to_have_text(["Succeeded", "Succeeded"])
    press(page, "Follow up")
    expect(page.get_by_role("textbox")).to_be_empty()
    assert len(stack.client.list()) == 2


def test_what_is_sent_again_after_a_lost_reply_is_done_once(page, stack):
    stack.configure(chain=[stack.agent("a")])
    stack.client.pause()
    page.goto("/new")
    page.get_by_label("Task").fill("Only once")
    press_and_lose_the_reply(page, "Submit job", "**/api/jobs?")
    page.reload()
    press(page, "Submit job")
    page.get_by_label("Tell the agent").fill("And this")
    press_and_lose_the_reply(page, "After this turn", "**/steer?")
    press(page, "After this turn")
    expect(page.get_by_role("textbox")).to_be_empty()
    expect(page.locator(".problem")).to_have_count(0)
    [job] = stack.client.list()
    assert len(job.messages) == 1

    stack.client.resume()
    expect(state(page)).to_have_text("Succeeded")
    press_and_lose_the_reply(page, "Retry", "**/retry?")
    press(page, "Retry")
    expect(page.locator("aside")).to_contain_text("Retry of")
    expect(page.get_by_role("status")).to_be_empty()
    page.get_by_label("Ask for more").fill("More")
    press_and_lose_the_reply(page, "Follow up", "**/api/jobs?")
    press(page, "Follow up")
    expect(page.locator(".asked").last).to_have_text("More")
    assert len(stack.client.list()) == 3


def test_a_draft_outlives_another_language_and_another_page_until_it_is_sent(page, stack):
    stack.agent("a")
    page.goto("/new")
    page.get_by_label("Task").fill("Half a thought")
    page.get_by_role("radio", name="Plan").check()
    page.get_by_label("Target").fill("a")
    press(page, "Add")
    press(page, "中文")
    expect(page.locator("[name=task]")).to_have_value("Half a thought")
    press(page, "English")
    page.get_by_role("link", name="Usage").click()
    expect(page.get_by_role("heading", name="Usage")).to_be_visible()
    page.go_back()
    press(page, "Submit job")
    expect(state(page)).to_be_visible()
    [job] = stack.client.list()
    assert (job.title, job.mode, job.chain) == ("Half a thought", "plan", ["a"])
    page.get_by_role("link", name="New job").click()
    expect(page.get_by_label("Task")).to_be_empty()


def test_a_typed_setting_outlives_checking_again(page, stack):
    stack.acp_agent("a", modes=["agent"], turns=[[]])
    page.goto("/settings")
    size = page.locator("[name='backends.a.context_window']")
    size.fill("1234")
    before = size.element_handle()
    press(page, "Check again")
    before.wait_for_element_state("hidden")
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert tomllib.loads((stack.home / "config.toml").read_text())["backends"]["a"]["context_window"] == 1234


def test_an_error_opens_its_field(page, stack):
    stack.configure(chain=[stack.agent("a")])
    page.goto("/new")
    page.get_by_label("Task").fill("Task")
    page.get_by_text("More options").click()
    page.get_by_label("Time limit").fill("soon")
    page.get_by_text("More options").click()
    press(page, "Submit job")
    expect(page.locator("[name=time_limit][aria-invalid]")).to_be_focused()


def test_a_plan_is_followed_up_in_another_mode(page, stack):
    open_job(page, stack.run(chain=[stack.agent("a")], mode="plan"))
    page.get_by_role("textbox").fill("Do it")
    page.get_by_label("Mode").select_option("agent")
    press(page, "Follow up")
    expect(page.locator(".asked").last).to_have_text("Do it")
    assert [job.mode for job in stack.client.list()] == ["agent", "plan"]
