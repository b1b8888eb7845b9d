"""Submitting a backlog again queues only what is new."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from depute import BadInput


@pytest.fixture
def submit(stack):
    stack.agent("a", "sys.exit(1) if 'Hopeless' in prompt else ok()")

    def submit(text, name="TODO.md", **options):
        (stack.scratch / name).write_text(text)
        options = {"workspace": stack.workspace, "chain": ["a"], "park": 0, **options}
        return stack.client.submit_backlog(stack.scratch / name, **options)

    return submit


def statuses(intake):
    return [entry.status for entry in intake.entries]


def ids(jobs):
    return [job.id for job in jobs]


def test_reordering_renaming_and_rewrapping_make_nothing_new(stack, submit):
    stack.client.pause()
    one, two = submit("- One\n- Two and more").jobs
    intake = submit(
        "1. Three\n2. [ ] Two\n   and more\n3. One\n4. One\n5. [x] Four", "NEXT.md", batch="tuesday"
    )
    assert statuses(intake) == ["new", "known", "known", "new", "done"]
    assert ids(intake.jobs[1:3]) == [two.id, one.id]
    assert len(stack.client.list()) == 4


def test_ticking_or_editing_withdraws_a_job_that_has_not_started_and_removing_only_tells(stack, submit):
    stack.client.pause()
    ticked, edited, removed, kept = submit("- Ticked\n- Edited\n  old\n- Removed\n- Kept").jobs
    text = "- [x] Ticked\n- Edited\n  new\n- Kept"
    rehearsed = submit(text, dry_run=True)
    assert {job.state for job in stack.client.list()} == {"queued"}
    for intake in (rehearsed, submit(text)):
        assert statuses(intake) == ["done", "new", "known"]
        assert (ids(intake.withdrawn), ids(intake.orphans)) == ([ticked.id, edited.id], [removed.id])
    assert {job.state for job in intake.withdrawn} == {"cancelled"}
    assert ids(stack.client.batch(intake.batch)) == [removed.id, kept.id, intake.jobs[0].id]
    assert statuses(submit("- Ticked\n- Edited\n  old\n- Kept")) == ["new", "new", "known"]
    assert len(stack.client.queued_ids()) == 4


@pytest.mark.slow
def test_a_cancelled_item_is_queued_again_and_a_failed_one_is_left_to_retry(stack, submit):
    text = "- Fine\n- Hopeless\n- Cancelled"
    stack.client.pause()
    fine, hopeless, cancelled = submit(text).jobs
    stack.client.cancel(cancelled.id)
    stack.client.resume()
    stack.wait(hopeless)
    stack.client.pause()
    intake = submit(text)
    assert statuses(intake) == ["known", "known", "new"]
    assert ids(stack.client.batch(intake.batch)) == ids(intake.jobs)
    retried = stack.client.retry(hopeless.id)
    assert submit(text).jobs[1].id == retried.id
    assert statuses(submit(text, again=True)) == ["new", "known", "known"]
    assert stack.client.get(fine.id).retried_as


def test_a_failed_item_that_a_follow_up_has_mended_is_not_done_again(stack, submit):
    text = "- Hopeless one\n- Hopeless two"
    intake = submit(text)
    mended, asked_about = map(stack.wait, intake.jobs)
    helper = stack.agent("b", "ok()")
    mender = stack.run("Go on", from_=mended.id, chain=[helper])
    stack.run("Why?", from_=asked_about.id, chain=[helper], mode="ask")
    stack.client.pause()

    assert ids(stack.client.batch(intake.batch)) == ids(submit(text).jobs) == [mender.id, asked_about.id]
    assert ids(stack.client.failed_since(mended.created_at)) == [asked_about.id]
    stack.store.jobs.remove([mended.id, asked_about.id])
    assert statuses(submit(text, dry_run=True)) == ["known", "new"]


def test_a_failed_item_whose_result_was_taken_is_not_done_again(stack, submit):
    writer = stack.agent("b", "write('a.txt', 'a'); sys.exit(1)")
    intake = submit("- Half", chain=[writer], worktree=True)
    stack.client.apply(stack.wait(intake.jobs[0]).id)
    assert stack.cli("retry", "--batch", intake.batch).stdout == stack.cli("retry", "--failed").stdout == ""


def test_a_failed_job_leaves_the_batch_once_its_item_is_rewritten(stack, submit):
    fine, _ = [stack.wait(job) for job in submit("- Fine\n- Hopeless").jobs]
    intake = submit("- Easier")
    assert ids(stack.client.batch(intake.batch)) == [fine.id, *ids(intake.jobs)]


@pytest.mark.parametrize("command", [["submit"], ["cancel", "--queued"]])
def test_an_empty_name_takes_nothing(stack, submit, command):
    stack.client.pause()
    [job] = submit("- One").jobs
    (stack.workspace / "notes.md").write_text("No task")
    assert "is empty" in stack.cli(*command, "--batch", "", code=2).stderr
    assert stack.client.queued_ids() == [job.id]


def test_work_that_was_done_stays_known_after_retention_has_removed_its_job(stack, submit):
    jobs = [stack.wait(job) for job in submit("- Fine\n- Hopeless").jobs]
    stack.client.pause()
    stack.store.jobs.remove(ids(jobs))
    intake = submit("- Fine\n- Hopeless")
    assert (statuses(intake), intake.entries[0].job) == (["known", "new"], None)
    assert statuses(submit("- Fine", again=True)) == ["new"]


def test_another_project_or_only_a_plan_is_other_work(stack, submit):
    stack.client.pause()
    (stack.workspace / "other").mkdir()
    for options in ({"mode": "plan"}, {}, {"workspace": stack.workspace / "other"}):
        intake = submit("- One", **options)
        assert (statuses(intake), intake.withdrawn, intake.orphans) == (["new"], [], [])


def test_a_backlog_is_not_done_again_from_a_subfolder_unless_that_is_named(stack):
    stack.agent("a")
    stack.client.pause()
    subprocess.run(["git", "init", "-q"], cwd=stack.workspace, check=True)
    (below := stack.workspace / "src").mkdir()
    (stack.workspace / "TODO.md").write_text("- One")
    first = stack.cli("submit", "--batch", "TODO.md", "-m", "a").stdout
    again = ("submit", "--batch", "../TODO.md", "-m", "a")
    assert f"submitted for {stack.workspace}" in stack.cli(*again, cwd=below, code=2).stderr
    second = stack.cli(*again, "-C", ".", cwd=below).stdout
    assert first != second == stack.cli(*again, cwd=below).stdout


def test_submissions_at_the_same_moment_queue_each_item_once(stack, submit):
    stack.client.pause()
    (backlog := stack.scratch / "todo.txt").write_text("\n".join(f"Task {n}" for n in range(100)))
    options = {"workspace": stack.workspace, "chain": ["a"]}
    with ThreadPoolExecutor() as pool:
        intakes = list(pool.map(lambda _: stack.client.submit_backlog(backlog, **options), range(4)))
    assert len(stack.client.queued_ids()) == 100
    assert all(ids(intake.jobs) == ids(intakes[0].jobs) for intake in intakes)


def test_json_lines_go_by_their_keys_alone(stack, submit):
    stack.client.pause()
    text = '{"task": "One", "key": "k"}\n{"task": "Two"}'
    assert submit(text, "tasks.jsonl").possible_repeats == 0
    for dry_run in (True, False):
        intake = submit(text, "tasks.jsonl", dry_run=dry_run)
        assert (statuses(intake), intake.possible_repeats) == (["known", "new"], 1)


def test_one_bad_item_queues_and_withdraws_nothing(stack, submit):
    stack.client.pause()
    [job] = submit("- One").jobs
    with pytest.raises(BadInput, match=r"line 3: task: holds a NUL"):
        submit("- [x] One\n- Two\n- Thr\0ee")
    assert stack.client.queued_ids() == [job.id]


def test_the_command_rehearses_queues_and_waits_by_the_backlogs_path(stack):
    stack.agent("a")
    (stack.workspace / "TODO.md").write_text("Tonight:\n\n- One\n- [x] Two\n")
    rehearsal = stack.cli("submit", "--batch", "TODO.md", "-m", "a", "--dry-run")
    assert rehearsal.stdout == "new    TODO.md, line 3: One\ndone   TODO.md, line 4: Two\n"
    assert "Would queue 1 job in batch TODO.md" in rehearsal.stderr
    assert "(at line 1)" in rehearsal.stderr
    assert stack.client.list() == []
    [job_id] = stack.cli("submit", "--batch", "TODO.md", "-m", "a").stdout.split()
    assert stack.cli_job("wait", "--batch", "workspace/TODO.md", cwd=stack.scratch).id == job_id
    again = stack.cli("submit", "--batch", "-", "-m", "a", input=json.dumps(["One"]))
    assert (again.stdout.split(), len(stack.launches())) == ([job_id], 1)
    assert "Queued 0 jobs in batch -. Left out 1 item queued before." in again.stderr
