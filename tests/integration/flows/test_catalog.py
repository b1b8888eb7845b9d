import pytest

from depute.config.settings import Settings
from depute.errors import BadInput
from depute.flow.check import check_workflow
from depute.flow.source import Workflow, find_workflow

MAIN = "async def main(flow, args):\n    "


def test_the_projects_workflows_come_first_and_hide_bundled_ones(flows):
    flows.write("pass", name="review", header='"""Our own review."""')

    listed = flows.command("list")

    assert [each["name"] for each in listed] == ["review", "best-of", "contract", "fan-out"]
    assert listed[0]["summary"] == "Our own review."


@pytest.mark.slow
def test_no_code_runs_for_a_check_or_in_an_untrusted_workspace(flows, stack):
    flows.write("await flow.shell('true')", header="open('ran', 'w')")
    stack.configure(trusted=[])

    assert flows.command("check", "mine")["needs"] == ["--allow-shell"]
    assert "depute trust" in stack.cli("flow", "run", "mine", code=2).stderr
    assert not (stack.workspace / "ran").exists()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("def broken(:", "line 1"),
        ("\0", "null|not Python"),
        ("def main(flow, args): pass", "async def main"),
        (MAIN + "await flow.agnet('x')", "line 2: a flow has no 'agnet'"),
        (MAIN + "await flow.agent('x', worktre=True)", "worktre: unknown key"),
        (MAIN + "await flow.agents(['x'], model='nobody')", "unknown backend 'nobody'"),
    ],
)
def test_a_check_names_the_mistake(text, complaint):
    with pytest.raises(BadInput, match=complaint):
        check_workflow(Workflow(name="w", path="w.py", text=text), Settings())


@pytest.mark.parametrize("name", ["best-of", "contract", "fan-out", "review"])
def test_a_bundled_workflow_passes_the_check_and_says_what_input_it_lacks(name, tmp_path):
    workflow = find_workflow(name, tmp_path)

    assert check_workflow(workflow, Settings()).needs == ([] if name == "fan-out" else ["--allow-write"])
    with pytest.raises(BadInput, match="Give --input a JSON object with"):
        workflow.load({})


@pytest.mark.parametrize(
    ("calls", "needs"),
    [
        ("flow.agent('x', check='make')", ["--allow-shell"]),
        ("flow.agent('x', check=args['check'])", ["--allow-shell"]),
        ("flow.agent('x', check=None)", []),
        ("flow.agent('x', check='make'), flow.agent('y', mode='edit')", ["--allow-write"]),
    ],
)
def test_a_check_reports_the_flag_that_a_jobs_check_needs(calls, needs):
    assert check_workflow(Workflow(name="w", path="w.py", text=MAIN + calls), Settings()).needs == needs
