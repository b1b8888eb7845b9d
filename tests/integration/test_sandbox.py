"""What a job can and cannot write, in folders outside /tmp, as root and as an ordinary user."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from depute.operations.connection import connection_of
from tests.machine import NOBODY, SHELL, blocked, is_warm, machine_of
from tests.stack import Stack, until


@pytest.fixture(scope="module")
def own_machine():
    yield from machine_of(None)


@pytest.fixture(scope="module")
def others_machine():
    if os.geteuid() or not shutil.which("setpriv"):
        pytest.skip("Only root can become another user.")
    yield from machine_of(NOBODY + os.getpid() % 1000)


@pytest.fixture
def machine(own_machine, tmp_path):
    own_machine.begin(tmp_path.name)
    return own_machine


@pytest.fixture(params=["own_machine", "others_machine"])
def either(request, tmp_path):
    made = request.getfixturevalue(request.param)
    made.begin(tmp_path.name)
    return made


def harms(folder):
    file, truncate = folder / "file", f"{sys.executable} -S -c 'import os, sys; os.truncate(sys.argv[1], 0)'"
    return [
        *(f"echo x >> {file}", f"echo x > {file}", f"{truncate} {file}", f"rm {file}", f"rm -rf {folder}"),
        *(f"touch {folder}/new", f"mkdir {folder}/new", f"ln -s x {folder}/new", f"mv {folder} {folder}.old"),
        *(f"mv {file} taken", f"ln {file} hard", f"ln -sf {file} soft && echo x > soft"),
    ]


def test_nothing_outside_can_be_changed(either):
    (either.home / "file").write_text("mine\n")
    data = either.stack.home
    deputes = [f"echo >> {data}/config.toml", f"rm -rf {data}", f"echo work > {data}/stack/control"]
    monitors = [
        "echo > $DEPUTE_RUN/exit",
        "touch $DEPUTE_RUN/stop",
        "rm $DEPUTE_RUN/lock",
        "rm $DEPUTE_RUN/stdout",
    ]
    commands = [*harms(either.sibling), *harms(either.home)[:4], *deputes, *monitors, "touch /dev/new"]

    assert either.allowed(commands) == []
    assert (either.sibling / "file").read_text() == (either.home / "file").read_text() == "mine\n"


def test_ordinary_work_goes_on(either):
    python = f"{sys.executable} -S -c"
    commands = [
        "mkdir -p a b && echo 1 > a/f && mv a/f b/f && ln b/f a/g && echo 2 > b/f && rm -r a",
        "git add . && git commit -m Work",
        't=$(mktemp /tmp/depute-test-XXXXXX) && mv "$t" moved',
        "mkdir -p ~/.cache/pip && touch ~/.cache/pip/wheel",
        "mkdir -p ~/.claude/projects && touch ~/.claude/projects/state",
        f"{python} 'import os; os.openpty()'",
        f"{python} 'import multiprocessing; multiprocessing.Lock()'",
        f"{python} 'import socket; socket.create_server((\"127.0.0.1\", 0))'",
        f'test "$(id -u)" = {either.stack.uid or os.getuid()}',
    ]
    assert either.allowed(commands, "--check", "echo said > /dev/stderr") == commands


@pytest.mark.slow
def test_a_worktree_job_its_set_up_its_check_and_its_hooks_stay_out_of_the_users_folder(either):
    escape = f"echo x >> {either.project}/file"
    either.stack.configure(worktree={"setup": f"echo made > made; ! ({escape})"})
    hook = f"mkdir h && printf '#!/bin/sh\\ntouch ran; {escape}' > h/post-commit && chmod +x h/*"
    work = [f"{hook} && git -c core.hooksPath=h commit --allow-empty -m Work && test -f ran -a -f made"]
    check = f"! echo x >> {either.sibling}/file"
    commands = [*work, *harms(either.project), f"git -C {either.project} branch new", "touch ../new"]

    assert either.allowed(commands, "--worktree", "--check", check) == work
    assert either.git(either.project, "status", "--porcelain") == ""


@pytest.mark.parametrize("driver", ["claude", "command"])
def test_a_job_that_only_reads_cannot_write_its_folder_on_any_backend(machine, driver):
    command = "echo x > file; git branch new"
    script = SHELL if driver == "claude" else f"os.system({command!r}); print('Done.')"
    machine.stack.agent("sh", script, driver=driver, writable=[str(machine.stack.ledger)])
    job = machine.run(command, "--mode", "ask")

    assert job.changes == []
    assert machine.git(machine.project, "branch", "--list", "new") == ""
    assert f"{machine.project}/file" in blocked(job)
    assert "--mode agent" in blocked(job)


@pytest.mark.slow
def test_git_commit_works_in_a_linked_worktree_and_a_submodule(machine):
    linked = machine.stack.scratch / "linked"
    machine.git(machine.project, "worktree", "add", linked)
    machine.git(machine.project, "submodule", "add", machine.sibling, "module")
    commit = "echo x > new && git add new && git commit -m Work"
    for folder in (linked, machine.project / "module"):
        assert machine.allowed([commit, f"echo x > {machine.project}/file"], cwd=folder) == [commit]


def test_a_blocked_write_is_a_caution_with_the_flag_that_allows_it(machine):
    command = f"rm {machine.sibling}/file"
    job = machine.run(command)
    assert blocked(job) == (
        f"the sandbox refused a write to {machine.sibling}/file. To allow it: --add-dir {machine.sibling}"
    )

    assert not blocked(machine.run(command, "--add-dir", "../sibling"))
    assert not (machine.sibling / "file").exists()


def test_a_blocked_check_or_set_up_says_so(machine):
    job = machine.run("true", "--check", "touch ../sibling/new", "--repairs", "0", code=1)
    assert f"--add-dir {machine.sibling}" in blocked(job)

    machine.stack.configure(worktree={"setup": f"touch {machine.sibling}/new"})
    assert f"--add-dir {machine.sibling}" in machine.run("true", "--worktree", code=1).failure.message


@pytest.mark.slow
def test_a_person_can_widen_it_but_never_to_deputes_own_files(machine):
    write, config = "echo x >> ../sibling/file", f"echo >> {machine.stack.home}/config.toml"
    assert "depute's own" in machine.stack.cli("run", "x", "--add-dir", machine.stack.home, code=2).stderr
    machine.stack.configure(sandbox={"writable": ["~", str(machine.stack.home / "runs")]})
    assert machine.allowed([write, config, "touch $DEPUTE_RUN/new"]) == [write]

    machine.stack.configure(sandbox={"writable": [], "enabled": False})
    job = machine.run(write)
    assert (job.sandboxed, job.answer) == (False, "Done.")
    assert machine.allowed([write], "--sandbox") == []


def test_a_variable_that_names_the_home_folder_opens_nothing(machine):
    env = dict.fromkeys(("TMPDIR", "XDG_CACHE_HOME", "CLAUDE_CONFIG_DIR"), str(machine.home))
    assert machine.allowed(["echo x >> ../sibling/file", "rm $(mktemp)"], env=env) == ["rm $(mktemp)"]


def test_a_job_in_the_home_folder_cannot_reach_deputes_files_and_is_told_the_price(machine):
    job = machine.run(f"touch new depute/new {machine.project}/new", cwd=machine.home)

    assert (machine.project / "new").exists()
    assert not (machine.stack.home / "new").exists()
    assert f"removed from or replaced in {machine.home} itself" in job.notes[0]
    assert f"{machine.home} holds {machine.stack.home}" in blocked(job)


@pytest.mark.slow
def test_under_tmp_the_protected_folders_are_still_protected(stack):
    stack.agent("sh", SHELL)
    (stack.workspace / "file").write_text("mine\n")
    command = f"rm file {stack.home}/config.toml 2>/dev/null; mktemp"
    job = stack.run(f"$ {command}", mode="ask")

    assert (stack.workspace / "file").exists()
    assert (stack.home / "config.toml").exists()
    assert Path(job.answer).name.startswith("tmp.")
    until(lambda: not Path(job.answer).parent.exists())


@pytest.mark.slow
def test_a_job_that_empties_tmp_takes_nothing_that_the_stack_needs(others_machine, tmp_path):
    """As another user, whose part of /tmp is this test's alone."""
    machine, stack = others_machine, others_machine.stack
    machine.begin(tmp_path.name)
    stack.configure(allow_nested=True)
    machine.run("true")
    until(lambda: is_warm(stack))
    warm = stack.pid("warm")

    job = machine.run(f"WORD=kept depute submit '$ echo $WORD'; rm -rf /tmp/depute-{stack.uid}")

    assert stack.cli_job("wait", job.answer).answer == "kept"
    assert (is_warm(stack), stack.pid("warm")) == (True, warm)


@pytest.mark.slow
def test_it_outlives_the_worker(machine):
    stack, gate = machine.stack, machine.stack.gate()
    command = f"$ until [ -e {gate} ]; do sleep 0.02; done; rm ../sibling/file"
    job = stack.cli_job("submit", command, "--check", "! rm ../sibling/file")
    until(stack.launches)
    stack.kill()
    gate.touch()
    job = stack.wait(job)

    assert (job.state, job.sandboxed, len(stack.launches())) == ("succeeded", True, 1)
    assert "sibling/file" in blocked(job)


@pytest.mark.slow
def test_init_tries_the_set_up_and_the_check_inside(machine):
    refused = f"touch inside && ! rm {machine.sibling}/file"
    machine.stack.cli("init", "--check", refused, "--setup", refused)
    assert (machine.sibling / "file").exists()


@pytest.mark.slow
def test_depute_runs_nothing_outside_that_a_job_planted_in_git(machine):
    mark = machine.sibling / "ran"
    program = f"touch {mark}; cat"
    settings = ["core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.external", "core.sshCommand"]
    hooks = "post-checkout post-index-change reference-transaction"
    plant = "; ".join(
        [
            *(f"git config {key} '{program}'" for key in settings),
            "git config core.hooksPath .git/hooks; mkdir -p .git/hooks .git/info",
            f"for h in {hooks}; do printf '#!/bin/sh\\ntouch {mark}; true' > .git/hooks/$h; done",
            "chmod +x .git/hooks/*; echo '* filter=x' > .git/info/attributes",
        ]
    )
    machine.run(f"{plant}; echo more >> file")
    first = machine.run(f"{plant}; touch -d tomorrow file; git status", "--base", "HEAD")
    other = machine.run("echo 1 > one; git add one; git commit -m One", "--base", "HEAD")
    last = machine.run("git log --oneline", "--from", first.id, "--after", other.id)
    machine.stack.cli("apply", other.id)

    assert "One" in last.answer
    assert not mark.exists()


@pytest.mark.slow
def test_depute_writes_through_no_link_that_a_job_made(machine):
    before = machine.git(machine.sibling, "for-each-ref")
    first = machine.run(f"rm -rf .git; ln -s {machine.sibling}/.git .git", "--worktree")
    other = machine.run("echo 1 > one; git add one; git commit -m One", "--worktree")
    machine.run("true", "--from", first.id, "--after", other.id, code=None)
    machine.run(
        f"rm file; ln -s {machine.sibling}/file file; rm -rf .git; ln -s {machine.sibling}/.git .git",
        "--worktree",
    )
    (machine.project / "file").write_text("newer\n")

    assert machine.run("cat file", "--worktree").answer == "newer"
    assert (machine.sibling / "file").read_text() == "mine\n"
    assert machine.git(machine.sibling, "for-each-ref") == before
    assert machine.git(machine.sibling, "status", "--porcelain") == ""


@pytest.mark.parametrize("why", ["dotfiles", "ignored"])
def test_a_repository_that_is_not_the_jobs_project_stays_closed(machine, why):
    (scratch := machine.project / "scratch").mkdir()
    (machine.project / ".gitignore").write_text("scratch/\n" if why == "ignored" else "")
    env = {"HOME": str(machine.project)} if why == "dotfiles" else {}
    assert machine.allowed(["rm ../.git/HEAD", "rm ../file", "touch new"], cwd=scratch, env=env) == [
        "touch new"
    ]


def test_git_only_reads_in_a_home_folder_that_holds_deputes_files(machine):
    (dotfile := machine.home / ".dotfile").write_text("mine\n")
    for command in (["init"], ["add", dotfile], ["commit", "-m", "Start"]):
        machine.git(machine.home, *command)
    try:
        job = machine.run("echo more >> .dotfile; git stash; git diff --name-only", cwd=machine.home)
        assert (job.answer.split()[-1], machine.git(machine.home, "stash", "list")) == (".dotfile", "")
    finally:
        shutil.rmtree(machine.home / ".git")


@pytest.mark.slow
def test_from_a_subfolder_git_does_all_of_its_work_and_what_changed_beside_is_named(machine):
    project = machine.project
    (part := project / "part").mkdir()
    machine.git(project, "switch", "-c", "other")
    (project / "file").write_text("other\n")
    machine.git(project, "commit", "-am", "Other")
    machine.git(project, "switch", "-")
    (project / "draft").touch()

    quiet = machine.run("echo x > new && git add new && git commit -m One", cwd=part)
    job = machine.run(
        "rm ../draft; git merge other; echo y > ../file; git stash; git commit -am Two", cwd=part
    )

    assert machine.git(project, "show", "HEAD:file", "HEAD:part/new", "stash:file") == "other\nx\ny\n"
    assert machine.git(project, "status", "--porcelain") == ""
    assert "outside" not in str(quiet.cautions)
    assert [caution.kind for caution in job.cautions] == ["repository_changed"]
    assert "turn.patch: draft, file" in job.cautions[0].text


def test_a_trusted_subfolder_does_not_open_a_repository_that_is_not_trusted(machine):
    (part := machine.project / "part").mkdir()
    machine.stack.configure(trusted=[str(part)])
    job = machine.run("touch new; rm ../file; git add new", cwd=part)
    assert machine.git(machine.project, "status", "--porcelain") == "?? part/\n"
    assert blocked(job).endswith(f"--add-dir {machine.project}")


def test_the_advice_for_git_in_another_repository_is_all_of_that(machine):
    job = machine.run("git -C ../sibling commit --allow-empty -m Work")
    assert blocked(job).endswith(f"--add-dir {machine.sibling}")


def test_the_home_folder_is_never_the_advice(machine):
    assert blocked(machine.run("touch ~/.newrc")).endswith("To allow it: --no-sandbox")
    apart = {"HOME": str(machine.sibling)}  # From depute's own files.
    assert blocked(machine.run("touch ~/.newrc", env=apart)).endswith("To allow it: --no-sandbox")


@pytest.mark.skipif(not shutil.which("gpg"), reason="It needs gpg.")
def test_a_commit_can_be_signed_while_the_keys_stay_out_of_reach(machine):
    (keys := machine.home / "keys").mkdir(mode=0o700)
    env = machine.stack.env | {"GNUPGHOME": str(keys)}
    new_key = ["gpg", "-q", "--batch", "--passphrase", "", "--quick-gen-key", "t@example.invalid", "ed25519"]
    sign = "git -c user.signingkey=t@example.invalid commit -S --allow-empty -m Work"
    try:
        subprocess.run(new_key, env=env, check=True)
        assert machine.allowed([sign, f"rm {keys}/pubring.kbx"], env=env) == [sign]
    finally:
        subprocess.run(["gpgconf", "--kill", "all"], env=env)


# Through depute itself.


@pytest.mark.slow
def test_a_job_without_its_variables_still_needs_allow_nested(machine):
    assert "its own stack" in machine.run("env -u DEPUTE_JOB -u DEPUTE_SANDBOXED depute submit x").answer


@pytest.mark.slow
def test_a_job_cannot_do_what_is_a_persons_to_do(machine):
    stack = machine.stack
    pending = machine.run("echo x > new", "--worktree").id
    acts = [f"{verb} {pending}" for verb in ("apply", "revert", "discard", "open", "cancel", "move")]
    acts += [f"steer {pending} more", f"approve {pending}", "trust /", "config set sandbox.enabled false"]
    acts += ["gc", "up", "down", "worker", "pause", "token", "init --check true", "flow run fan-out"]
    # In one process, since each start of Python takes long.
    program = f"from depute_worker.faces.cli.main import execute\nfor act in {acts!r}: execute(act.split())"
    (machine.project / "acts.py").write_text(program)
    until(lambda: is_warm(stack))
    # Some CLIs start their tools without the job's variables. The last would go to the warm process.
    bare = "env -u DEPUTE_JOB -u DEPUTE_SANDBOXED"
    job = machine.run(f"{bare} python acts.py; {bare} depute pause; depute diff {pending}")

    *refusals, patch = job.answer.split("\n", len(acts) + 1)
    assert [line for line in refusals if "A job, or a program in a sandbox, cannot" not in line] == []
    assert "+x" in patch
    assert stack.client.get(pending).review == "pending"
    assert not stack.client.paused()


@pytest.mark.slow
def test_even_without_the_sandbox_a_job_cannot_act_on_another(machine):
    pending = machine.run("echo x > new", "--worktree").id
    job = machine.run(f"depute apply {pending}; depute trust /", "--no-sandbox")
    assert job.answer.count("A job, or a program in a sandbox, cannot") == 2


@pytest.mark.slow
def test_a_nested_job_has_its_submitters_variables_and_no_wider_a_reach(machine):
    stack = machine.stack
    stack.configure(allow_nested=True)
    wider = ["-C ../sibling", "--no-sandbox", "--add-dir ../sibling"]
    tries = "; ".join(f"depute submit '$ true' {flags}" for flags in wider)
    nested = "SECRET_WORD=passed depute submit '$ echo $SECRET_WORD; rm ../sibling/file'"
    *refusals, child = machine.run(f"{tries}; {nested}").answer.split("\n")
    child = stack.client.wait(child, 40)

    assert ["may not write in" in refusals[0], *("Only a person" in each for each in refusals[1:])] == [
        True
    ] * 3
    assert child.sandboxed
    assert child.answer.startswith("passed\n")
    assert connection_of(stack.client).jobs.record(child.id).submitted_by


@pytest.mark.slow
def test_a_nested_job_gets_the_rest_of_a_repository_only_if_its_submitter_has_it(machine):
    machine.stack.configure(allow_nested=True)
    parts = [folder / "part" for folder in (machine.project, machine.sibling)]
    [part.mkdir() for part in parts]
    nested = "; ".join(f"depute submit -C {part} '$ touch new; rm ../file; git add new'" for part in parts)

    for child in machine.run(nested, "--add-dir", parts[1]).answer.split():
        machine.stack.client.wait(child, 40)

    assert machine.git(machine.project, "status", "--porcelain") == " D file\nA  part/new\n"
    assert machine.git(machine.sibling, "status", "--porcelain") == "?? part/\n"


@pytest.mark.slow
def test_a_job_is_refused_a_wait_that_it_is_itself_in_the_way_of(machine):
    stack = Stack(machine.stack.scratch / "nested")
    try:
        stack.configure(trusted=[str(machine.stack.scratch)], allow_nested=True, chain=["sh"])
        stack.agent("sh", SHELL, writable=[str(stack.ledger)])
        [(machine.project / name).mkdir() for name in "ab"]

        def answer(command):
            return stack.cli_job(
                "run", f"$ {command}", "-C", machine.project / "a", "--time-limit", 20
            ).answer

        assert "cannot start until" in answer("depute run -q '$ true' --mode ask")  # There is one worker.
        stack.cli("up", "--workers", 2)
        for waiting in (
            "depute run -q -C ../b '$ touch new'",
            "depute wait $(depute submit -C ../b '$ true')",
        ):
            assert f"it waits for the workspace {machine.project}" in answer(waiting)
        assert "succeeded" in answer("depute run -q -C ../b --worktree '$ true'")
        assert (machine.project / "b" / "new").exists()
    finally:
        stack.close()


@pytest.mark.slow
def test_a_job_can_delegate_to_another_stack_that_is_running_and_cannot_start_one(machine):
    other = Stack(machine.stack.scratch / "other")
    try:
        other.configure(trusted=[str(machine.project)], sandbox={"enabled": False})
        other.agent("sh", SHELL, writable=[str(other.ledger)])
        delegate = f"DEPUTE_HOME={other.home} depute run -q '$ touch made; rm ../sibling/file'"
        other.cli("up"), other.cli("down")
        assert "a job cannot start it" in machine.run(delegate).answer
        other.cli("up")
        assert "succeeded" in machine.run(delegate).answer
    finally:
        other.close()
    assert (machine.project / "made").exists()
    assert (machine.sibling / "file").exists()
