"""`status`, `diff` and `backends`: the tools that only read."""

import os
from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from depute.client import Client
from depute.config.settings import load_settings
from depute.errors import BadInput, NotFound
from depute.formats.units import time_of_day
from depute.report import describe_change, describe_changes, describe_failure, report
from depute.request import Name, Text
from depute_worker.faces.listing import job_table, status_text
from depute_worker.faces.mcp.results import ToolResult, job_facts, one_report, page
from depute_worker.faces.mcp.tool import READS, Quick
from depute_worker.faces.patches import parts_for, split_patch
from depute_worker.machine.backends import BackendInfo, inspect_backends, installed_elsewhere, list_models

LISTED_UNSEEN = 20


class Paged(Quick):
    hints = READS

    offset: int = Field(0, ge=0, description="Where a cut result said to go on.")


class StatusTool(Paged):
    """One job's report, at once. Without `id`: what is running or queued, and which results you have not
    seen, which answers "is everything done?".
    """

    id: Name | None = None
    batch: Name | None = Field(None, description="Instead, list this batch's jobs.")
    part: Literal["report", "answer", "detailed"] = Field(
        "report", description="answer: the whole answer. detailed: every tool call too, which is long."
    )

    def reply(self, client: Client) -> ToolResult:
        if self.id is None and self.batch:
            return page(job_table(client.batch(self.batch)), self.offset)
        if self.id is None:
            return self._overview(client)
        job = client.get(self.id)
        if self.part == "report":
            return one_report(client, job)
        text = job.answer if self.part == "answer" else report(job, client.events(job.id))
        reply = page(text or f"Job {job.id} has no answer. It is {job.state}.", self.offset, **job_facts(job))
        if job.ended:
            client.mark_seen([job.id])
        return reply

    def _overview(self, client: Client) -> ToolResult:
        status = client.status()
        unseen = [job for job in client.unseen() if job.ended]
        listed, text = unseen[-LISTED_UNSEEN:], status_text(status)
        if unseen:
            text += f"\n\nEnded and not yet seen ({len(unseen):,}); wait returns them:\n{job_table(listed)}"
        return page(text, self.offset, counts=status.counts, unseen=[job.id for job in listed])


def _readable(part: bytes) -> str:
    text, binary, _ = part.decode(errors="replace").partition("\nGIT binary patch\n")
    return f"{text}\nBinary content left out.\n" if binary else text


class DiffTool(Paged):
    """What a job and its earlier turns changed, as measured. Read it before you rely on the agent's word."""

    id: Name
    path: Text = Field("", description="Only files whose path contains this.")
    stat: bool = Field(False, description="Only the files and their line counts.")
    turn: bool = Field(False, description="Without the turns before it.")

    def reply(self, client: Client) -> ToolResult:
        job = client.get(self.id)
        found = client.changes(job.id, turn=self.turn, patch=not self.stat)
        patch, changes = found.patch, [change for change in found.changes if self.path in change.path]
        if self.path and not changes:
            raise NotFound(
                f"Job {job.id} changed no path that contains {self.path!r}. Set stat to list them."
            )
        paths = (change.path for change in changes if change.in_patch)
        lines = [
            f"Job {job.id}: {describe_changes(changes)}",
            *([f"Partial evidence: {found.changes_note}"] if found.changes_note else []),
            *(describe_change(change) for change in changes if self.stat or not change.in_patch),
            "".join(map(_readable, parts_for(paths, patch) if self.path else split_patch(patch))),
        ]
        return page("\n".join(filter(None, lines)), self.offset, id=job.id)


def _describe_backend(backend: BackendInfo) -> str:
    sign_in = {True: "signed in", False: "not signed in", None: "sign-in unknown"}[backend.signed_in]
    options = f"; takes {', '.join(backend.options)}" if backend.options else ""
    fix = f". {backend.fix}" if backend.fix else ""
    return f"{backend.name}: {sign_in}; modes {', '.join(backend.modes)}{options}{fix}"


class BackendsTool(Paged):
    """The agent CLIs that can run jobs, the user's default chain and tiers (names for chains), and the
    targets that are cooling down after a provider's failure. Makes no model call.
    """

    models: Name | None = Field(None, description="List this backend's models instead.")
    search: Text = Field("", description="Only models whose name contains this.")

    def reply(self, client: Client) -> ToolResult:
        if self.models:
            return self._models(client, self.models)
        installed = [backend for backend in inspect_backends(client.home) if backend.path]
        elsewhere = installed_elsewhere(client)
        lines = [
            *map(_describe_backend, installed),
            *(f"{name}: {where}" for name, where in elsewhere.items()),
            *self._choices(client, others_have_one=bool(elsewhere)),
        ]
        names = dict.fromkeys([*(backend.name for backend in installed), *elsewhere])
        return page("\n".join(lines), self.offset, backends=[*names])

    def _models(self, client: Client, name: str) -> ToolResult:
        [(backend, models)] = list_models(client.home, [name]).items()
        if models is None:
            return ToolResult(f"{backend} lists no models. Name one that it takes, or none for its default.")
        found = [f"{backend}:{model}" for model in models if self.search.lower() in model.lower()]
        return page("\n".join(found) or "No model matches. Search for less.", self.offset)

    @staticmethod
    def _choices(client: Client, *, others_have_one: bool) -> Iterator[str]:
        settings = load_settings(client.home)
        try:
            yield f"Default chain: {', '.join(settings.default_chain(os.environ))}"
        except BadInput as nothing_installed:
            yield "Default chain: each worker chooses its own" if others_have_one else str(nothing_installed)
        yield from (f"Tier {name}: {', '.join(chain)}" for name, chain in settings.tiers.items())
        for each in client.status().cooldowns:
            yield f"Cooling until {time_of_day(each.until)}: {each.target} ({describe_failure(each.failure)})"
