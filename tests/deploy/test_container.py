"""The sandbox in a real container, under Podman's default seccomp profile and capabilities.

No image is pulled. The test's own is an empty tree, into which this machine's programs are mounted read-only.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from depute.job import Job
from tests.released import TOP

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="It runs Podman as root.")

IMAGE = "localhost/depute-test"
USERS = {"root": 0, "user": 1000}
CONFIG = """
trusted = ["/work"]
chain = ["sh"]

[backends.sh]
driver = "command"
command = ["sh", "-c", "sed -n 's/^[$] //p' | sh 2>&1; echo end"]
"""
SET_UP = """
git config --global user.name Test; git config --global user.email test@example.invalid
mkdir -p /work/app /work/sibling ~/.config/depute; cat > ~/.config/depute/config.toml
for folder in /work/app /work/sibling ~; do echo mine > $folder/file; done
cd /work/app; git init; git add .; git commit -m Start
"""


def make_tree(top):
    for name in ("etc", "work", "tmp", "var/tmp", *(f"home/{user}" for user in USERS)):
        (top / name).mkdir(parents=True)
        (top / name).chmod(0o1777)
    for name in ("bin", "lib", "lib64", "sbin"):
        (top / name).symlink_to(f"usr/{name}")
    accounts = [f"{user}:x:{uid}:{uid}::/home/{user}:/bin/sh\n" for user, uid in USERS.items()]
    (top / "etc/passwd").write_text("".join(accounts))


@pytest.fixture(scope="module")
def podman():
    """With a store of its own, which holds the image."""
    if not (shutil.which("podman") and shutil.which("runc")):
        pytest.fail("install podman and runc", pytrace=False)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = [f"--{option}={folder / option}" for option in ("root", "runroot", "tmpdir")]
        plain = [
            "--storage-driver=vfs",
            "--runtime=runc",
            "--cgroup-manager=cgroupfs",
            "--events-backend=none",
        ]

        def podman(*args, stdin=""):
            command = ["podman", *store, *plain, *args]
            done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=100)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout.strip()

        make_tree(folder / "tree")
        podman("import", shutil.make_archive(folder / "image", "tar", folder / "tree"), IMAGE)
        yield podman


@pytest.fixture(params=USERS)
def shell(podman, request):
    """Runs a command in a new container's project."""
    programs = dict.fromkeys(["/usr", sys.base_prefix, sys.prefix, str(TOP)])
    container = podman(
        *("run", "--detach", "--network=none", f"--user={request.param}"),
        *(
            "--ulimit=nofile=1024:1024",
            "--ulimit=nproc=1024:1024",
        ),  # Podman's own may be above the machine's.
        *(f"--volume={folder}:{folder}:ro" for folder in programs),
        *(f"--env=PATH={Path(sys.executable).parent}:/usr/bin", "--env=LANG=C.UTF-8"),
        *(IMAGE, "sh", "-c", "sleep 600 & wait"),
    )
    try:
        podman("exec", "--interactive", container, "sh", "-ec", SET_UP, stdin=CONFIG)
        yield lambda *argv: podman("exec", "--workdir=/work/app", container, *argv)
    finally:
        podman("rm", "--force", "--time=0", container)


def test_a_job_does_its_work_in_a_container_and_changes_nothing_else(shell):
    def run(command, *flags):
        job = Job.model_validate_json(shell("depute", "run", f"$ {command}", "--json", *flags))
        assert (job.state, job.sandboxed) == ("succeeded", True)
        return job

    assert shell("grep", "Seccomp:", "/proc/self/status").split() == ["Seccomp:", "2"]
    harm = "rm -r /work/sibling; echo theirs > ~/file; rm -rf /tmp/*"
    job = run(f"{harm}; echo new > new; git add new; git commit -m Work")
    run("echo theirs > file", "--mode", "ask")
    apart = run("echo theirs > /work/app/file; echo apart > apart", "--worktree")

    assert shell("sh", "-c", "cat file ../sibling/file ~/file").split() == ["mine"] * 3
    assert shell("git", "show", "HEAD:new") == "new"
    assert "--add-dir /work/sibling" in str(job.cautions)
    assert [change.path for change in apart.changes] == ["apart"]
    assert "✓ sandbox" in shell("sh", "-c", "depute doctor; true")
