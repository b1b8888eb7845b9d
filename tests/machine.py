"""A home folder outside /tmp, in which the sandbox can be tried."""

import shutil
import subprocess

from tests.stack import Stack, folder_outside_tmp

NOBODY = 54321
IDENTITY = {
    f"GIT_{who}_{what}": "t@example.invalid" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}
#: Runs the task's last line in a shell, and answers with what that printed.
SHELL = """
command = [line[2:] for line in prompt.splitlines() if line.startswith("$ ")][-1]
call = tool_start("Bash", command=command)
output = subprocess.getoutput(command)
tool_end(call, output)
ok(output or "Done.")
"""


class Machine:
    """A home folder with depute's data in it, a project, and a sibling project."""

    def __init__(self, stack):
        self.stack, self.home = stack, stack.folder
        stack.env |= IDENTITY

    def begin(self, name):
        (self.home / name).mkdir()
        self.stack.begin(self.home / name)
        self.project, self.sibling = self.stack.workspace, self.stack.scratch / "sibling"
        for folder in (self.project, self.sibling):
            folder.mkdir(exist_ok=True)
            (folder / "file").write_text("mine\n")
            self.git(folder, "init"), self.git(folder, "add", "."), self.git(folder, "commit", "-m", "Start")
        self.stack.configure(trusted=[str(self.home)], chain=["sh"])
        self.stack.agent("sh", SHELL, writable=[str(self.stack.ledger)])

    def git(self, folder, *args):
        command = ["git", "-c", "safe.directory=*", "-c", "protocol.file.allow=always", *map(str, args)]
        return subprocess.run(
            command, cwd=folder, env=self.stack.env, check=True, capture_output=True, text=True
        ).stdout

    def run(self, command, *flags, **options):
        return self.stack.cli_job("run", f"$ {command}", *flags, **options)

    def allowed(self, commands, *flags, **options):
        """Those of the commands that succeed in one job."""
        script = "; ".join(
            f"({each}) >/dev/null 2>&1 && echo {number}" for number, each in enumerate(commands)
        )
        job = self.run(f"{script}; echo end", *flags, **options)
        assert job.sandboxed
        return [commands[int(number)] for number in job.answer.split()[:-1]]


def blocked(job):
    return "".join(caution.text for caution in job.cautions if caution.kind == "blocked")


def is_warm(stack):
    return "click" not in stack.cli("list", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr


def machine_of(uid):
    with folder_outside_tmp() as folder:
        made = Machine(Stack(folder, uid=uid))
        yield made
        made.stack.close()
    if uid:
        shutil.rmtree(f"/tmp/depute-{uid}", ignore_errors=True)
