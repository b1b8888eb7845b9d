"""Keeping jobs out of a workspace while an apply or a revert writes there."""

import secrets
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from depute.errors import Conflict, Unreachable
from depute.store.keys import Key
from depute.store.link import Link, subscribed
from depute.store.needs import ACTION, workspace_need

#: How long one action waits for another.
TURN_SECONDS = 60
RETRY_SECONDS = 0.02


@contextmanager
def holding(link: Link, workspace: str) -> Iterator[None]:
    """The hold lasts only as long as a subscription does, and that ends with this process."""
    name = f"{ACTION}{secrets.token_hex(8)}"
    with closing(link.send(lambda redis: subscribed(redis, Key.LINE + name))):
        _take(link, name, workspace)
        try:
            yield
        finally:
            with suppress(Unreachable):
                link.run("hold", action=name, needs=[])


def _take(link: Link, name: str, workspace: str) -> None:
    deadline = time.monotonic() + TURN_SECONDS
    while found := link.run("hold", action=name, needs=[workspace_need(workspace)]):
        holder = found.decode()
        if not holder.startswith(ACTION):
            raise Conflict(
                f"Job {holder} is in the middle of editing there. Try again after: depute wait {holder}",
                code="job_editing",
                job=holder,
            )
        if time.monotonic() > deadline:
            raise Conflict(
                f"Another apply or revert is writing in {workspace}. Try again when it is done.",
                code="being_written",
            )
        time.sleep(RETRY_SECONDS)
