"""A conflict, a failed check or a hook's refusal goes back to the job's own conversation."""

import pytest

from depute import Conflict
from tests.landing import KEEP_BOTH, Project

slow = pytest.mark.slow


def entry(name):
    return f"echo {name} >> CHANGELOG.md; touch {name}"


def overtaken(project, command, files, **options):
    """A job that is to land on main, where the user commits these files while it works."""
    gate = project.stack.gate()
    job = project.submit("Task", project.after_gate(command, gate), land="main", **options)
    project.stack.until_job(job, lambda job: job.attempts)
    project.commit(files)
    gate.touch()
    return project.stack.wait(job)


@slow
def test_two_results_that_each_add_a_changelog_line_both_land(project):
    a, b = (project.run(f"Add {name}", entry(name), check="true") for name in "ab")
    assert project.stack.cli("land", a.id, b.id).stdout.count("✓") == 2
    assert (project.read("CHANGELOG.md"), project.subjects()) == ("# Changes\na\nb\n", ["Add a", "Add b"])
    assert (project.get(b).review, project.get(b).commit, project.status()) == ("landed", project.tip(), [])
    mending = project.stack.launches()[-1]
    assert mending["resumed"] == b.attempts[0].conversation_id
    assert "conflict markers" in mending["prompt"]
    assert f"Depute-Job: {b.id}" in project.git("log", "-1", "--format=%B")
    assert project.client.list(pending=True) == []


@slow
def test_a_job_mends_its_own_conflict_and_keeps_its_message(project):
    project.mends_by(f"{KEEP_BOTH}; git commit -am 'Resolve'")
    job = overtaken(
        project, f"{entry('a')}; git add -A; git commit -m 'Add a'", {"CHANGELOG.md": "# Changes\nx\n"}
    )
    assert (job.review, [attempt.purpose for attempt in job.attempts]) == ("landed", ["task", "repair"])
    assert (project.read("CHANGELOG.md"), project.subjects()) == ("# Changes\nx\na\n", ["By hand", "Add a"])
    assert project.client.diff(job.id).count(b"\n+a\n") == 1
    assert job.not_landed is None


@slow
def test_work_that_passes_alone_and_fails_together_is_mended(project):
    project.mends_by("mv a c")
    job = overtaken(project, "touch a", {"b": ""}, check="! { test -e a && test -e b && echo Both exist; }")
    assert (job.review, project.git("show", "--name-only", "--format=")) == ("landed", "c")
    assert "Both exist" in project.stack.launches()[-1]["prompt"]


@slow
def test_a_hook_that_refuses_the_message_gets_another(project):
    project.hook("commit-msg", 'grep -q "^feat:" "$1" || { echo Say feat; exit 1; }')
    project.mends_by("git add -A; git commit -m 'feat: add a'")
    job = project.run("Add a", "touch a", land="main")
    assert (job.review, project.subjects()) == ("landed", ["feat: add a"])
    prompt = project.stack.launches()[-1]["prompt"]
    assert ("Say feat" in prompt, "are missing" in prompt) == (True, False)


@slow
def test_a_line_that_a_hook_wants_taken_out_is_no_dropped_work(project):
    project.hook("pre-commit", "! grep debugger app.txt")
    project.mends_by("sed -i /debugger/d app.txt")
    job = project.run("Extend", "sed -i -e '1i debugger' -e '$a more' app.txt", land="main")
    assert (job.review, job.cautions) == ("landed", [])


@slow
def test_with_no_rounds_the_conflict_is_data_and_the_command_fails(project):
    job = overtaken(project, entry("a"), {"CHANGELOG.md": "# Changes\nx\n"}, repairs=0)
    assert (job.state, job.review, len(job.attempts)) == ("succeeded", "pending", 1)
    assert (job.not_landed.reason, job.not_landed.paths) == ("conflict", ["CHANGELOG.md"])
    assert "Not landed" in project.stack.cli("wait", job.id, code=1).stdout


@slow
def test_a_round_that_fails_gives_the_result_back_as_it_was(project):
    project.mends_by("rm a")
    job = overtaken(project, entry("a"), {"CHANGELOG.md": "# Changes\nx\n"})
    assert (job.state, job.failure.kind, job.not_landed.reason) == ("failed", "conflict", "conflict")
    assert ([change.path for change in job.changes], job.review) == (["CHANGELOG.md", "a"], "pending")
    assert b"<<<<" not in project.client.diff(job.id)
    folder = project.stack.cli("open", job.id).stdout.strip()
    assert project.git("diff", "--stat", folder=folder).endswith("1 insertion(+)")
    project.mends_by(KEEP_BOTH)
    assert project.client.land(job.id).landed
    assert (project.read("CHANGELOG.md"), project.status()) == ("# Changes\nx\na\n", [])


@slow
def test_a_round_that_is_cancelled_while_parked_gives_the_result_back_as_it_was(project):
    job = project.run("Add a", entry("a"))
    patch = project.client.diff(job.id)
    project.commit({"CHANGELOG.md": "# Changes\nx\n"})
    project.stack.agent("agent", "refused(429)")
    [mending] = project.client.land(job.id, wait=False).mending
    project.stack.until_job(mending, lambda job: job.parked_until)
    project.client.cancel(mending.id)
    assert (project.stack.wait(mending).state, project.client.diff(mending.id)) == ("cancelled", patch)


@slow
def test_a_follow_up_that_fails_to_mend_leaves_the_conversation_as_it_was(project):
    project.write({"draft": "mine\n"})
    job = project.run("Add a", entry("a"))
    patch = project.client.diff(job.id)
    project.commit({"CHANGELOG.md": "# Changes\nx\n"})
    project.mends_by("true")
    [held] = project.client.land(job.id).pending
    assert (held.mends, held.not_landed.reason, project.get(job).superseded_by) == (job.id, "conflict", None)
    assert project.client.diff(held.id) == patch
    later = project.run("Go on", "cat draft CHANGELOG.md > seen", from_=held.id)
    assert (later.land, later.review) == (None, "pending")
    assert b"+mine\n+# Changes\n+a\n" in project.client.diff(later.id)


@slow
def test_a_change_that_cannot_be_merged_is_named_with_its_patch(project):
    project.mends_by("echo more >> moved.txt")
    job = project.run("Extend", "echo more >> app.txt")
    project.git("mv", "app.txt", "moved.txt")
    project.write({"moved.txt": "All new\n"})
    project.git("commit", "-qam", "Replace")
    assert project.client.land(job.id).landed
    prompt = project.stack.launches()[-1]["prompt"]
    with open(prompt.partition("They are in ")[2].partition(". Make")[0]) as patch:
        assert "+more" in patch.read()
    assert (project.read("moved.txt")[-5:], project.status()) == ("more\n", [])


@slow
def test_a_result_that_builds_on_one_that_needs_mending_lands_after_it(project):
    a = project.run("Add a", entry("a"))
    b = project.run("Add b", "cp a b", after=[a.id])
    project.commit({"CHANGELOG.md": "# Changes\nx\n"})
    assert len(project.client.land(a.id, b.id).landed) == 2
    assert project.subjects() == ["By hand", "Add a", "Add b"]


@slow
def test_landing_again_while_the_agent_mends_asks_no_second_one(project):
    job, gate = project.run("Add a", entry("a")), project.stack.gate()
    project.commit({"CHANGELOG.md": "# Changes\nx\n"})
    project.mends_by(project.after_gate(KEEP_BOTH, gate))
    first, second = (project.client.land(job.id, wait=False).mending[0] for _ in range(2))
    assert first.id == second.id
    gate.touch()
    assert project.client.land(job.id).landed[0].commit == project.tip()
    assert len(project.stack.launches()) == 2


@slow
def test_apply_has_the_agent_mend_a_conflict_with_the_users_files(project):
    a, b = (project.run(f"Add {name}", entry(name)) for name in "ab")
    with pytest.raises(Conflict, match="--mend"):
        project.client.apply(a.id, b.id)
    done = project.client.apply(a.id, b.id, mend=True)
    assert (done.changed, done.mending) == (["CHANGELOG.md", "a", "b"], [])
    assert (project.read("CHANGELOG.md"), project.subjects()) == ("# Changes\na\nb\n", [])
    assert [project.get(job).review for job in (a, b)] == ["applied", "applied"]
    project.client.undo(done.job)
    assert (project.read("CHANGELOG.md"), project.get(b).review) == ("# Changes\na\n", "pending")


@slow
def test_three_workers_land_nine_jobs_that_all_conflict_with_one_round_each(new_stack):
    project = Project(stack := new_stack())
    stack.cli("up", "--workers", "3")
    names = [f"n{number}" for number in range(9)]
    jobs = [
        project.submit(name, entry(name), land="night", check="! grep '<<' CHANGELOG.md") for name in names
    ]
    jobs = stack.client.wait_many([job.id for job in jobs], timeout=120).jobs
    assert {(job.review, len(job.attempts) <= 2) for job in jobs} == {("landed", True)}
    assert sorted(project.subjects("night")) == names
    assert project.show("CHANGELOG.md", "night").split("\n")[1:-1] == project.subjects("night")


@slow
def test_a_round_that_drops_all_the_work_lands_nothing_and_loses_nothing(project):
    job = project.run("Add a", "echo a >> CHANGELOG.md")
    patch = project.client.diff(job.id)
    project.commit({"CHANGELOG.md": "# Changes\nx\n"})
    project.mends_by("git checkout HEAD -- .")
    [held] = project.client.land(job.id).pending
    assert (held.not_landed.reason, project.get(job).review) == ("conflict", "pending")
    assert project.client.diff(held.id) == patch


@slow
def test_a_round_that_drops_a_part_lands_only_when_a_person_asks_again(project):
    job = project.run("Add a", entry("a"))
    tip = project.commit({"CHANGELOG.md": "# Changes\nx\n"})
    project.mends_by("git checkout HEAD -- CHANGELOG.md")
    [held] = project.client.land(job.id).pending
    assert (held.not_landed.reason, project.tip()) == ("work_dropped", tip)
    assert "changes to CHANGELOG.md." in held.not_landed.text
    with open(held.not_landed.text.rpartition(": ")[2]) as patch:
        assert "+a\n" in patch.read()
    assert project.stack.cli("status", held.id).stdout.count("Mending left out") == 1
    assert "! Work dropped" in project.stack.cli("land", job.id).stdout
    assert project.git("show", "--name-only", "--format=") == "a"


@slow
def test_a_follow_up_of_a_round_that_dropped_a_part_lands_once_that_is_back(project):
    project.mends_by("git checkout HEAD -- CHANGELOG.md")
    job = overtaken(project, entry("a"), {"CHANGELOG.md": "# Changes\nx\n"})
    beside = project.run("Something else", "touch b", from_=job.id)
    assert [each.not_landed.reason for each in (job, beside)] == ["work_dropped", "work_dropped"]
    back = project.run("Put it back", "echo a >> CHANGELOG.md", from_=beside.id)
    assert (back.review, back.cautions, project.read("CHANGELOG.md")) == ("landed", [], "# Changes\nx\na\n")


@slow
def test_apply_takes_no_mended_result_that_lacks_a_part(project):
    job = project.run("Add a", entry("a"))
    project.commit({"CHANGELOG.md": "# Changes\nx\n"})
    project.mends_by("git checkout HEAD -- CHANGELOG.md")
    [held] = project.client.apply(job.id, mend=True).mending
    assert (project.client.get(held).not_landed.reason, project.status()) == ("work_dropped", [])


@slow
def test_a_mended_result_gives_its_current_reason_under_each_of_its_jobs(project):
    job = project.run("Add a", "echo a > a", check="! { test -e a && test -e b; }")
    project.commit({"b": ""})
    project.write({"c": "mine\n"})
    project.mends_by("mv a c")
    [held] = project.client.land(job.id).pending
    assert [project.get(each).not_landed.reason for each in (job, held)] == ["uncommitted_work"] * 2
    (project.folder / "c").unlink()
    (project.folder / ".git" / "MERGE_HEAD").write_text(project.tip())
    project.client.land(job.id)
    assert [project.get(each).not_landed.reason for each in (job, held)] == ["busy"] * 2
    project.client.apply(held.id)
    assert [project.get(each).not_landed for each in (job, held)] == [None, None]


@slow
def test_the_summary_gives_what_a_failed_jobs_result_waits_for_now(project):
    job = project.run("Add a", "echo a > a", check="test -e b", repairs=0)
    project.commit({"b": ""})
    project.write({"a": "mine\n"})
    project.client.land(job.id)
    assert f"{job.id}  Add a  uncommitted work" in project.stack.cli("review").stdout
