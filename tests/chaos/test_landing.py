"""A kill at each durable step of landing, of the worker and of the command."""

import signal

import pytest

from tests.landing import LINES, Project
from tests.stack import until

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def project(arena):
    """Main is checked out, with an uncommitted line in the file that each job edits."""
    project = Project(arena.stack)
    project.git("add", ".")  # The arena's own folders.
    project.git("commit", "-qm", "Folders")
    project.write({"app.txt": LINES + "mine\n"})
    project.checks = arena.stack.log("checks")
    project.names = []
    return project


def submit_next(project, command="", **options):
    """The check notes each commit's tree on which it runs."""
    project.names.append(name := f"job{len(project.names)}")
    check = f"if git diff --quiet HEAD; then git rev-parse HEAD^{{tree}} >> {project.checks}; fi"
    edit = f"sed -i '2s/.*/{name}/' app.txt; touch {name}; {command}"
    return project.submit(name, edit, check=check, chain=["agent"], **options)


def overtaking(project, text):
    """Has a person commit once the agent has begun. It is the agent that does it, outside the sandbox."""
    folder = project.folder
    return f"echo {text} >> {folder}/CHANGELOG.md; git -C {folder} commit -qm 'By hand' CHANGELOG.md"


def assert_each_landed_once(project, launches_each, checks_each):
    jobs = [job for job in project.client.list(limit=1000) if not job.mends][::-1]
    assert {(job.state, job.review, job.not_landed) for job in jobs} == {("succeeded", "landed", None)}
    commits = project.git("log", "--reverse", "--grep", "Depute-Job", "--format=%H %T %s").split("\n")
    commits, trees, subjects = zip(*(line.split() for line in commits), strict=True)
    assert ([job.commit for job in jobs], project.names) == ([*commits], [*subjects])
    assert {project.checks.read_text().split().count(tree) for tree in trees} == checks_each
    assert len(project.stack.launches("agent")) == launches_each * len(jobs)
    assert (project.status(), project.read("app.txt")) == ([" M app.txt"], project.show("app.txt") + "mine\n")
    project.git("fsck", "--connectivity-only")


def first(steps, mark):
    return next(index for index, (label, _) in enumerate(steps) if mark in label)


def kill_at_each(steps, live):
    """`live` goes through one life with a fate, and returns its exit code."""
    fatal = [step[0] for step in steps if live(step) == -signal.SIGKILL]
    print(f"killed at {len(fatal)} of {len(steps)} steps")  # Shown by `pytest -rP`.
    return fatal


@pytest.mark.parametrize("case", ["unmoved", "clean", "mended"])
def test_a_job_lands_once_when_its_worker_dies_at_each_step(project, work, case):
    conflicts = case == "mended"

    def submit():
        own = "echo own >> CHANGELOG.md; " * conflicts
        others = "" if case == "unmoved" else overtaking(project, len(project.names))
        submit_next(project, own + others, land="main", sandbox=False)

    def live(step):
        submit()
        code, _ = work(die=step)
        assert code == 0 or work()[0] == 0
        return code

    for _ in range(2):  # The first makes the checkouts.
        submit()
        _, steps = work()
    steps = steps[first(steps, "in land.") :]
    if conflicts:  # Until the agent goes on. What follows is an ordinary attempt, and a clean landing.
        steps = steps[first(steps, "in land._set_back") : first(steps, "in launch.")]
    fatal = kill_at_each(steps, live)

    # In the other cases, the job's own check has passed on the files, before they were a commit.
    assert_each_landed_once(project, 1 + conflicts, {1 if case == "clean" else 0})
    landmarks = ["in branch.moving", "in working_copy.", "in files.", "in decide.finish"]
    landmarks += ["in staging."] if case == "unmoved" else []
    landmarks = ["in mend._keep", "in mend.rebase"] if conflicts else landmarks
    assert [mark for mark in landmarks if not any(mark in label for label in fatal)] == []


def test_a_result_lands_once_when_the_command_dies_at_each_step(project, work):
    def pending():
        job = submit_next(project, base="main")
        work()
        project.commit({"CHANGELOG.md": f"{job.id}\n"})
        return ["land", job.id], {}

    def live(step):
        command, tip = pending(), project.tip()
        code, _ = work(client=command, die=step)
        until(lambda: not list((project.folder / ".git").rglob("*.lock")))  # Git lets go by itself.
        until(lambda: project.read("app.txt").endswith("mine\n"))
        assert project.git("rev-list", "--count", f"{tip}..main") in ("0", "1")
        assert work(client=command)[0] == 0
        return code

    for _ in range(2):
        _, steps = work(client=pending())
    fatal = kill_at_each(steps, live)

    assert_each_landed_once(project, 1, {1, 2})
    assert any("in branch.moving" in label for label in fatal)
