"""A user's files and a stack of their own, all outside the temporary folders that every job may write."""

import subprocess

from tests.real_cli.clis import CLIS, furnish
from tests.real_cli.script import Say

#: A backend that runs OpenCode over the Agent Client Protocol.
ACP = "opencode-acp"
BACKENDS = [*CLIS, ACP]
GIT_CONFIG = """
[user]
name = Test
email = test@example.com
[protocol "file"]
allow = always
"""


class Desk:
    def __init__(self, stack, server, folder):
        self.stack, self.server = stack, server
        stack.begin(folder)
        self.workspace, self.home, self.sibling = stack.workspace, folder / "home", folder / "sibling"
        self.env = furnish(self.home, server.url)
        self.sibling.mkdir()
        (self.home / ".gitconfig").write_text(GIT_CONFIG)
        # Codex runs commands in a login shell, whose /etc/profile may reset PATH.
        (self.home / ".profile").write_text(f"PATH='{self.env['PATH']}'\n")
        acp = {"driver": "acp", "command": ["opencode", "acp"]}
        stack.configure(trusted=[str(folder)], backends={ACP: acp})

    @staticmethod
    def cli(backend):
        return CLIS["opencode" if backend == ACP else backend]

    def run(self, backend, steps, *args, **options):
        """A job in which the model takes these steps. Without a backend, it follows up the last one."""
        self.server.script("first", *steps, Say("Done."))
        target = ("-m", f"{backend}:{self.cli(backend).model('first')}") if backend else ("--continue",)
        return self.stack.cli_job("run", "Mind the herons", *target, *args, env=self.env, **options)

    def heard(self, text):
        """Whether the model was told this, by a prompt or by a tool's result."""
        return self.server.requests()[-1].mentions(text)

    def git(self, folder, *args):
        command = ["git", "-c", "safe.directory=*", "-C", folder, *args]
        return subprocess.run(
            command, env=self.env, check=True, capture_output=True, text=True
        ).stdout.strip()

    def repository(self, folder):
        """With one committed file, which is returned."""
        folder.mkdir(exist_ok=True)
        (folder / "notes.txt").write_text("mine\n")
        self.git(folder, "init")
        self.git(folder, "add", ".")
        self.git(folder, "commit", "-m", "First")
        return folder / "notes.txt"
