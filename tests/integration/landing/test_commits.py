"""What lands, and what the commit is like."""

import pytest

slow = pytest.mark.slow


def test_a_job_lands_one_checked_commit_on_a_new_branch_and_touches_nothing_else(project):
    project.write({"app.txt": "draft\n", "notes.txt": "mine\n"})
    checks, start = project.stack.log(), project.tip()
    job = project.run("Add a", "cat app.txt > a.txt", land="night", check=f"echo ran >> {checks}")
    assert (job.state, job.review, job.landed_on, job.not_landed) == ("succeeded", "landed", "night", None)
    assert job.commit == project.tip("night")
    assert project.git("log", "-1", "--format=%an|%ce|%P|%B", "night").strip() == (
        f"Owner|owner@example.invalid|{start}|Add a\n\nDepute-Job: {job.id}"
    )
    assert project.show("a.txt", "night") == project.show("app.txt")
    assert checks.read_text() == "ran\n"  # It had passed on just those files.
    assert (project.tip(), project.status()) == (start, [" M app.txt", "?? notes.txt"])
    assert project.client.list(pending=True) == []
