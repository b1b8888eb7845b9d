"""What a person is told when they trust a folder."""

from depute.config.home import Home
from depute.config.settings import load_settings

_SANDBOXED = """\
A sandbox lets them write only in their folder and its git repository, temporary folders, caches, their
CLI's own settings, and what you add with --add-dir or sandbox.writable. It guards against mistakes, not
against a hostile agent: they can still read your files, change files' permissions, and use the network,
your credentials and services such as Docker. It is tested on Linux, and has never been run on macOS."""
_UNCONFINED = "The sandbox is off, so they can read, change and delete whatever you can."


def what_agents_can_do(home: Home, sandbox: bool | None = None) -> str:
    """`sandbox` is the job's own option."""
    enabled = load_settings(home).sandbox.enabled if sandbox is None else sandbox
    return _SANDBOXED if enabled else _UNCONFINED
