"""Workflow runs, by the real runner."""

import re

from playwright.sync_api import expect

from depute.flow.runs import Runs
from tests.browser.test_jobs import decide, state
from tests.landing import Project


def start(stack, workflow, **args):
    return Runs(stack.client).start(
        workflow, args, workspace=stack.workspace, chain=["agent"], allow_write=True, allow_shell=True
    )


def test_a_failed_run_says_so_though_its_jobs_succeeded(page, stack):
    stack.agent("agent")
    stack.agent("critic", """ok('{"problems": ["No tests"]}')""")
    start(stack, "review", task="Add export", reviewer="critic", rounds=1)
    page.get_by_role("link", name="Workflows").click()
    page.get_by_role("link", name="review: Add export").click()
    expect(state(page)).to_have_text("Failed")
    expect(page.locator(".report")).to_contain_text("No tests")
    expect(page.locator(".phase h2")).to_have_text(["Implement", "Review", "Fix", "Review"])
    expect(page.locator(".phase > .row small")).to_have_text(["1 of 1 job succeeded"] * 4)


def test_a_run_is_cancelled_and_resumed_and_names_its_winner(page, stack):
    project = Project(stack)
    task = f"Add a\n$ ({project.after_gate('echo a > a.txt', stack.gate())})"
    run = start(stack, "best-of", task=task, check="true", n=1)
    page.goto(f"/flows/{run.id}")
    expect(page.locator(".job .badge")).to_have_text("Running")
    decide(page, "Cancel run")
    expect(state(page)).to_have_text("Cancelled")
    stack.gate().touch()
    decide(page, "Resume run")
    expect(state(page)).to_have_text("Succeeded")
    expect(page.locator(".job", has_text="Winner")).to_have_count(1)
    page.locator("dt:text('winner') + dd a").click()
    expect(page).to_have_url(f"/jobs/{Runs(stack.client).get(run.id).result['winner']}")


def test_a_step_that_is_a_command_appears_as_it_ends(page, stack):
    stack.agent("agent")
    source = stack.workspace / "checks.py"
    source.write_text(
        "async def main(flow, args):\n"
        "    flow.phase('Checks')\n"
        f"    await flow.shell({f'until [ -e {stack.gate()} ]; do sleep 0.05; done; echo broken; false'!r})\n"
        "    return {'constructor': ['__init__.py', '**bold**\\nand more']}\n"
    )
    page.goto(f"/flows/{start(stack, str(source)).id}")
    expect(page.locator(".phase h2")).to_have_text(["Checks"])
    stack.gate().touch()
    expect(page.locator(".shell")).to_contain_text(re.compile("^Failed.*broken", re.DOTALL))
    expect(page.locator(".outcome li strong")).to_have_text("bold")
    expect(page.locator(".outcome li").first).to_have_text("__init__.py")
