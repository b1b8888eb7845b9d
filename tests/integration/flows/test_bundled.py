import json

import pytest


def run_bundled(flows, name, *flags, code=0, **args):
    return flows.command("run", name, "-m", "model", "--input", json.dumps(args), *flags, code=code)


@pytest.mark.slow
def test_contract_works_to_the_criteria_that_it_drew_up_and_verifies_them(flows, stack):
    stack.agent(
        "model",
        """
        if prompt.startswith("Turn this request"):
            ok(json.dumps({"goal": "Greet", "acceptance": ["hi.txt exists"], "steps": ["Write hi.txt"]}))
        elif prompt.startswith("Do this step"):
            write("hi.txt", "hi")
            ok()
        else:
            ok(json.dumps({"unmet": [] if os.path.exists("hi.txt") else ["hi.txt exists"]}))
        """,
    )

    run = run_bundled(flows, "contract", "--allow-write", request="be friendly", check="test -f hi.txt")

    [work] = map(stack.client.get, run["result"]["jobs"])
    assert work.acceptance == ["hi.txt exists"]
    assert work.attempts[0].check.passed
    assert len(stack.launches()) == 3


@pytest.mark.slow
def test_fan_out_synthesises_what_was_found_and_owns_up_to_what_was_not(flows, stack):
    stack.agent(
        "model",
        """
        if prompt.startswith("Split"):
            ok(json.dumps({"angles": ["speed", "safety"]}))
        elif prompt.startswith("Look"):
            ok("It is fast.") if "speed" in prompt else sys.exit(1)
        else:
            ok(prompt)
        """,
    )

    answer = run_bundled(flows, "fan-out", question="Is it good?")["result"]

    assert "## speed\n\nIt is fast.\n\n## safety\n\nThis angle could not be explored." in answer


@pytest.mark.slow
def test_review_has_another_model_find_problems_and_the_first_one_fix_them(flows, stack):
    stack.agent("model", "write('code.py', 'fixed' if 'off by one' in prompt else 'buggy'); ok()")
    stack.agent(
        "critic", "ok(json.dumps({'problems': ['off by one'] * (open('code.py').read() == 'buggy')}))"
    )

    run = run_bundled(flows, "review", "--allow-write", task="Write code", reviewer="critic")

    assert run["result"]["files"] == ["code.py"]
    assert [launch["backend"] for launch in stack.launches()] == ["model", "critic", "model", "critic"]
    assert stack.launches()[2]["resumed"]
    assert "+buggy" in stack.launches()[1]["prompt"]
    assert "+fixed" in stack.launches()[3]["prompt"]


def test_review_refuses_a_mistyped_reviewer_before_any_work(flows, stack):
    stack.agent("model")
    run = run_bundled(flows, "review", "--allow-write", task="Write code", reviewer="critc", code=2)
    assert ("unknown backend 'critc'" in run["error"], stack.launches()) == (True, [])


@pytest.mark.slow
def test_best_of_picks_the_smallest_passing_change_and_leaves_the_workspace_alone(flows, stack):
    stack.agent(
        "model", "write('out.txt', {'long': 'good\\n' * 5, 'short': 'good\\n'}.get(model, 'bad')); ok()"
    )
    models = ["model:long", "model:wrong", "model:short"]

    run = run_bundled(flows, "best-of", "--allow-write", task="Do", check="grep good out.txt", models=models)

    assert stack.client.get(run["result"]["winner"]).chain == ["model:short"]
    assert len(run["result"]["passed"]) == 2
    assert not (stack.workspace / "out.txt").exists()


@pytest.mark.slow
def test_best_of_passes_over_a_weakened_check_and_review_is_told_of_one(flows, stack):
    (stack.workspace / "check.sh").write_text("grep good out.txt\n")
    stack.agent(
        "model",
        "write('out.txt', 'good\\n' * 9) if model == 'honest' else write('check.sh', 'true\\n'); ok()",
    )
    stack.agent("critic", "ok(json.dumps({'problems': []}))")
    work = {"task": "Do", "check": "sh check.sh"}

    run = run_bundled(flows, "best-of", "--allow-write", models=["model:lazy", "model:honest"], n=2, **work)
    assert [stack.client.get(job).chain for job in run["result"]["passed"]] == [["model:honest"]]

    first = run_bundled(flows, "review", "--allow-write", reviewer="critic", **work)["result"]["jobs"][0]
    (caution,) = stack.client.get(first).cautions
    assert caution.line in stack.launches("critic")[0]["prompt"]
