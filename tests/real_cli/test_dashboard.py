"""The dashboard in Chromium, over real CLIs."""

import pytest
from playwright.sync_api import expect

from depute.config.backends import BUILT_IN
from tests.browser.chromium import chromium, new_page, sign_in
from tests.browser.test_jobs import decide, press, state
from tests.integration.web.served import Served
from tests.landing import Project
from tests.real_cli.clis import CLIS
from tests.real_cli.script import Refuse, Say, Shell

USED = {"pi", "qwen", "claude"}


@pytest.fixture
def page(real, cli_env):
    absent = {"command": [str(real.scratch / "absent")]}  # The settings page would start each of them.
    # A job that comes over HTTP brings no environment, and each CLI must still find only the model server.
    real.configure(backends={name: {"env": cli_env} if name in USED else absent for name in BUILT_IN})
    with chromium() as browser, Served(real) as web:
        yield sign_in(new_page(browser, web), web.new_link())


def submit(page, task, chain, *options):
    page.goto("/new")
    page.get_by_label("Task").fill(task)
    for target in chain:
        page.get_by_label("Target").fill(target)
        page.get_by_label("Target").press("Enter")
    for option in options:
        page.locator(f"[name={option}]").check()
    press(page, "Submit job")


def test_a_clis_own_models_rate_limit_and_cost_are_shown(page, real, server):
    page.goto("/settings")
    expect(page.locator(".models code")).to_contain_text([CLIS["pi"].model("first")])

    server.script("first", Refuse(429))
    server.script("second", Say("It is a **heron**.", extra_input=50_000))
    submit(page, "Name a bird", ["claude:first", "claude:second"])
    expect(page.locator(".attempt").first).to_contain_text("Rate limited")
    expect(page.locator(".answer strong")).to_have_text("heron")
    cost = real.wait(*real.client.list()).usage.cost_usd
    assert cost > 0.01
    expect(page.locator("aside")).to_contain_text(f"Cost${cost:.2f}")


@pytest.mark.timeout(300)
def test_an_approved_command_is_commented_on_and_lands(page, real, server):
    project = Project(real)
    birds = [(Shell(f"echo {bird} > bird.txt"), Say(f"Wrote {bird}.")) for bird in ("heron", "egret")]
    server.script("first", *birds[0], *birds[1])

    submit(page, "Name a bird", ["qwen:first"], "worktree", "approvals")
    expect(page.locator(".request")).to_contain_text("echo heron > bird.txt")
    press(page, "Approve")
    expect(state(page)).to_have_text("Pending")
    page.get_by_role("radio", name="Changes").check()
    page.locator(".line.added .after").click()
    page.keyboard.type("Make it an egret")
    press(page, "Follow up")

    expect(page.locator(".request")).to_contain_text("echo egret > bird.txt")
    assert server.requests()[-1].mentions("bird.txt, line 1\n> heron\nMake it an egret")
    press(page, "Approve")
    expect(page.locator(".answered .badge")).to_have_text(["Pending", "Pending"])
    page.get_by_role("link", name="1 file").last.click()
    expect(page.locator(".line.added code")).to_have_text("egret")
    decide(page, "Land")
    expect(page.locator(".report")).to_contain_text("Landed on main")
    assert (project.subjects(), project.show("bird.txt")) == (["Name a bird"], "egret\n")
