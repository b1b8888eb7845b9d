"""The rules on what became of each job: it ran once, alone, to a true verdict, and left nothing running."""

import errno
import os
from collections import Counter, defaultdict
from itertools import takewhile
from pathlib import PurePath

from depute.events import START
from depute.flow.runs import Runs
from depute.operations.connection import connection_of
from depute.store.streams import Listen
from tests.chaos.cast import craft
from tests.chaos.mix import FOLDERS, PROJECT

CRASH_CODE = 3
#: How often a job, or one check, goes on after it was lost. Every backend here can resume.
ALLOWANCE = 2


def rulings(arena, jobs):
    """Each broken rule, with how. `jobs` are depute's records, by name."""
    ledger, entries = arena.ledger.entries(), defaultdict(list)
    for entry in ledger:
        entries[entry["name"]].append(entry)
    broadcast = _broadcast_alerts(arena.client)
    yield from _overlaps(arena, ledger)
    yield from _leftovers(arena)
    yield from _workflows(arena)
    for name, job in jobs.items():
        case = Case(arena, arena.parts[name], job, entries[name], jobs.get(arena.parts[name].after))
        for rule, problems in case.rulings(broadcast):
            yield from ((rule, f"{arena.label(name)} {problem}") for problem in problems)


class Case:
    def __init__(self, arena, part, job, entries, dependency):
        self.arena, self.part, self.job, self.dependency = arena, part, job, dependency
        #: With those of landing's checks, and of the follow-ups that mend its result.
        self.all_entries = entries
        ran = [entry for entry in entries if not entry["run"].startswith("land-")]
        self.entries = [entry for entry in ran if entry["job"] == arena.ids[part.name][0]]
        #: Its script ends where an agent is asked to mend.
        self.scripted = list(takewhile(lambda entry: not entry.get("mending"), ran))
        self.starts = [entry for entry in self.scripted if entry["event"] == "launch"]
        self.launches = tuple(entry["role"] for entry in self.starts)
        self.killed = {run for job_id, run in filter(None, arena.killed_monitors) if job and job_id == job.id}

    def rulings(self, broadcast):
        yield "launched twice", self._repeats()
        if self.job is None or not self.job.ended:
            yield "job lost", [f"is {self.job.state}: {self.job.waiting_for}" if self.job else "is gone"]
            return
        yield "wrong verdict", [*self._verdict(), *self._attempts(), *self._evidence(), *self._landing()]
        yield "message not delivered once", [*self._steering(), *self._approvals()]
        yield "wrong recovery", self._recovery()
        yield "alert not recorded once", self._alerts(broadcast[self.job.id])

    def _saw(self, event, run):
        """A check that is run again has a number after a dot."""
        return any(each["event"] == event and each["run"].split(".")[0] == str(run) for each in self.entries)

    def _kills(self, run):
        return sum(each.split(".")[0] == str(run) for each in self.killed)

    def _kept_to_its_script(self):
        """A run whose monitor was killed may have counted, or may have been made up for."""
        script, reached = self.part.script.launches, {0}
        for start in self.starts:
            onward = {done + 1 for done in reached if script[done : done + 1] == (start["role"],)}
            reached = onward | reached if start["run"] in self.killed else onward
        return len(script) in reached

    def _repeats(self):
        if len(ids := {*self.arena.ids[self.part.name], *(entry["job"] for entry in self.scripted)}) > 1:
            yield f"became several jobs: {sorted(ids)}"
        seen = Counter((entry["job"], entry["run"], entry["event"]) for entry in self.all_entries)
        for (job_id, run, event), count in seen.items():
            if count > 1 and job_id and event in ("launch", "prompted"):
                yield f"has {count} of {event} in run {run} of {job_id}"
        undisturbed = Counter(start["role"] for start in self.starts if start["run"] not in self.killed)
        if undisturbed - Counter(self.part.script.launches):
            yield f"launched {self.launches}, not {self.part.script.launches}"

    def _verdict(self):
        job, script = self.job, self.part.script
        kind = job.failure and job.failure.kind
        if job.state != {None: "succeeded", "cancelled": "cancelled"}.get(kind, "failed"):
            yield f"is {job.state} with the failure {kind}"
        if self.arena.reported.get(self.part.name, job.state) != job.state:
            yield f"was reported as {self.arena.reported[self.part.name]}, and is now {job.state}"
        doomed = self.part.after and not (self.dependency and self.dependency.state == "succeeded")
        if doomed and self.launches:
            yield "ran although its dependency did not succeed"
        excused = {
            "cancelled": self.part.cancel_in is not None,
            "dependency_failed": doomed,
            "lost": True,  # It has a rule of its own.
        }
        if not excused.get(kind) and not (kind == script.failure and self._kept_to_its_script()):
            yield f"ended with {job.failure!r} after launching {self.launches}"
        # Landing comes after the last attempt, and can be cancelled until the branch has moved.
        is_called_off = kind == "cancelled" and "land" in script.options and job.review != "landed"
        if (
            job.attempts
            and job.attempts[-1].failure is None
            and job.state != "succeeded"
            and not is_called_off
        ):
            yield f"is {job.state} although its last attempt succeeded"

    def _attempts(self):
        numbers = {str(attempt.number) for attempt in self.job.attempts}
        if unrecorded := {entry["run"].split("-")[0] for entry in self.entries} - numbers:
            yield f"does not list the attempts {sorted(unrecorded)}"
        checked = "check" in self.part.script.launches
        for attempt in self.job.attempts:
            run, kind = attempt.number, attempt.failure and attempt.failure.kind
            if kind is None and not self._saw("answering", run):
                yield f"attempt {run} succeeded without an answer"
            if kind is None and checked and not self._saw("passed", f"{run}-check"):
                yield f"attempt {run} succeeded without passing its check"
            if (
                kind
                and self._saw("answered", run)
                and attempt.check is None
                and not self._died_in_the_pipe(run)
            ):
                yield f"attempt {run} answered, yet ended as {kind}"
            if kind == "check_failed" and not self._saw("rejected", f"{run}-check"):
                yield f"attempt {run} failed a check that did not reject it"
            if kind == "lost" and not (self._kills(run) or self._kills(f"{run}-check")):
                yield f"attempt {run} is lost although no monitor was killed"
            if kind == "crashed" and attempt.exit_code != CRASH_CODE:
                yield f"attempt {run} crashed with {attempt.exit_code}: {attempt.failure.message}"

    def _died_in_the_pipe(self, run):
        """An ACP agent talks through its monitor. What a killed one had yet to pass on, nobody can know."""
        if not (self._kills(run) and self.job.attempts[run - 1].target.startswith("acp")):
            return False
        written = (self.arena.home.run_folder(self.job.id, run) / "stdout").read_text()
        return '"end_turn"' not in written

    def _recovery(self):
        attempts = self.job.attempts
        lost = [attempt for attempt in attempts if attempt.failure and attempt.failure.kind == "lost"]
        is_spent = len(lost) > ALLOWANCE or self._kills(f"{len(attempts)}-check") > ALLOWANCE
        if self.job.failure and self.job.failure.kind == "lost" and not is_spent:
            yield f"ended as lost within its allowance, after kills in the runs {sorted(self.killed)}"
        if lost[ALLOWANCE:] not in ([], attempts[-1:]):
            yield f"went on after {len(lost)} lost attempts"
        after_work = {str(each.number + 1) for each in lost if each.first_output_seconds is not None}
        for start in self.starts:
            if start["run"] in after_work and start["role"] != "acp" and not start["resumed"]:
                yield f"began a new conversation in attempt {start['run']}"

    def _evidence(self):
        job, name = self.job, self.part.name
        if job.state == "succeeded" and job.answer != f"Did {name}.":
            yield f"has the answer {job.answer!r}"
        if not job.attempts or self.part.kind == "read":  # A reader sees what writers do beside it.
            return
        if self.arena.excuses_no_evidence(job):
            return
        if self.part.folder == PROJECT:
            yield from self._evidence_in_project()
            return
        possible = [[f"{name}.txt"] * wrote for wrote in self._may_have_written()]
        if (listed := job.changes and [change.path for change in job.changes]) not in possible:
            yield f"lists the changes {listed}, not {possible[0]}: {job.changes_note}"

    def _evidence_in_project(self):
        """In place, what the user saved meanwhile is listed too."""
        listed = {change.path for change in self.job.changes or ()}
        allowed = {path for name in self.part.conversation for path in craft.files_of(name)}
        is_whole = (craft.file_of(self.part.name) in listed) in self._may_have_written()
        if not is_whole or (self.job.checkout and listed - allowed):
            yield f"lists the changes {sorted(listed)}: {self.job.changes_note}"

    def _landing(self):
        """Only the user's doings, or a lock that they had to remove, may keep a result off its branch."""
        why = self.job.not_landed
        if not why or why.reason in ("uncommitted_work", "busy", "job_failed"):
            return
        if self.job.failure and self.job.failure.kind == "lost":  # In its mending round. See `_recovery`.
            return
        if why.is_mendable and self._user_undid_its_round():
            return
        if why.reason == "error" and "no verdict" in why.text and self._landing_check_is_spent():
            return
        # A worker waits for space. A command or a workflow says that there is none.
        if (
            self.arena.disk_was_full
            and not self.job.lands
            and os.strerror(errno.ENOSPC) in why.text + why.output
        ):
            return
        if not any(entry["path"] in why.text for entry in self.arena.user_ledger.entries(event="unlocked")):
            yield f"did not land: {why!r}"

    def _user_undid_its_round(self):
        """Whether they changed what jobs contest on its branch while its one mending round ran.

        They do that by a commit of a line that they had applied, by `revert`, or by `land`.
        """
        jobs = connection_of(self.arena.client).jobs
        turns = map(jobs.record, reversed(jobs.thread(self.job.conversation)))
        if not (mender := next((turn for turn in turns if turn.mending and turn.land), None)):
            return False
        during = [f"{mender.start}..{mender.land}", f"--until={mender.finished_at.isoformat()}"]
        commits = self.arena.project.history(*during, f"-G{craft.CONTESTED}")
        return any(not any(jobs.get(job_id).lands for job_id in commit.lands) for commit in commits)

    def _landing_check_is_spent(self):
        """Whether the last run that a check on the branch is allowed has had its monitor killed too."""
        return any(
            self.arena.client.get(job_id).conversation == self.job.conversation
            for job_id, run in filter(None, self.arena.killed_monitors)
            if run.startswith("land-check-") and run.endswith(f".{ALLOWANCE + 1}")
        )

    def _steering(self):
        """One that a lost attempt had heard may be said again."""
        runs = [entry["run"] for entry in self.entries if entry["event"] == "steered"]
        if len(set(runs)) < len(runs) or len(set(runs) - self.killed) > 1:
            yield f"was steered in the runs {runs}"

    def _approvals(self):
        if self.part.kind != "approvals":
            return
        approved = {
            entry["run"] for entry in self.arena.user_ledger.entries(event="approve", name=self.part.name)
        }
        allowed = [entry for entry in self.entries if entry["event"] == "allowed"]
        for entry in allowed:
            if entry["tool"] != "edit" or entry["run"] not in approved:
                yield f"was allowed to {entry['tool']} in run {entry['run']}, which nobody had approved"
        if self.job.state == "succeeded" and not allowed:
            yield "was denied what the user had approved"

    def _may_have_written(self):
        """A checkout has gone to the next job, so there the ledger tells. A kill in mid-write leaves both."""
        if not self.job.checkout:
            return [(self.arena.stack.workspace / self.job.folder / f"{self.part.name}.txt").exists()]
        events = {entry["event"] for entry in self.entries}
        if "wrote" in events:
            return [True]
        return [True, False] if "writing" in events else [False]

    def _alerts(self, broadcast):
        timeline = list(self.arena.client.events(self.job.id))
        alerts = [event for event in timeline if event.id]
        if (ids := [alert.id for alert in alerts]) != broadcast or len(set(ids)) < len(ids):
            yield f"has {ids} in its timeline and {broadcast} in the stream of alerts"
        counts = Counter(alert.type for alert in alerts)
        due = {"finished": 1, "failover": max(len({attempt.target for attempt in self.job.attempts}) - 1, 0)}
        if self.job.state == "succeeded":
            # The refusal itself can be lost.
            refused = any(each.failure and each.failure.kind == "quota" for each in self.job.attempts)
            due["parked"] = int(refused if self.killed else self.part.kind == "park")
        for kind, count in due.items():
            if counts[kind] != count:
                yield f"has {counts[kind]} {kind} alerts, not {count}"
        # Only the monitor knows when output came, so a silence that ends after its death may go unseen.
        was_timed = self.job.state == "succeeded" and str(len(self.job.attempts)) not in self.killed
        if self.part.kind == "stall" and was_timed and not counts["stalled"]:
            yield "has no stall alert"
        said = Counter((event.attempt, event.type, event.text) for event in timeline if event.attempt)
        for (attempt, kind, text), count in said.items():
            if count > 1 and kind in ("started", "text", "tool_start", "check"):
                yield f"has the {kind} event {text!r} {count} times in attempt {attempt}"


def _broadcast_alerts(client):
    ids, cursor = defaultdict(list), START
    while alerts := connection_of(client).streams.listen(Listen.to_alerts(cursor)):
        for alert in alerts:
            ids[alert.job].append(alert.id)
        cursor = alerts[-1].cursor
    return ids


def _overlaps(arena, ledger):
    last = {entry["name"]: index for index, entry in enumerate(ledger)}
    #: The job that last began in each folder. It has the folder until its last entry, between attempts too.
    holders = {}
    for index, entry in enumerate(ledger):
        part = arena.parts[entry["name"]]
        if entry["event"] == "overlap":
            yield "overlap", f"{part.name} found {entry['thing']} in use"
        if entry["event"] != "launch":
            continue
        holds = entry["holds"]
        rivals = {holders.get(folder) for folder in (*FOLDERS, PROJECT) if holds and _nested(folder, holds)}
        for other in {*rivals, part.after} - {None, part.name}:
            if last.get(other, 0) > index:
                yield "overlap", f"{part.name} began before {other} was done"
        if (part.kind, entry["role"]) != ("requeue", "refuser"):  # With nothing changed, it may let go.
            holders[holds] = part.name


def _nested(one, other):
    return PurePath(one).is_relative_to(other) or PurePath(other).is_relative_to(one)


def _leftovers(arena):
    for process in [*arena.processes.actors(), *arena.processes.monitors()]:
        yield "process left", str(process)


def _workflows(arena):
    for run_id, names in arena.workflows.items():
        run = Runs(arena.client).get(run_id)
        if run.state != "succeeded":
            yield "job lost", f"the workflow {run_id} of {names} is {run.state}: {run.error}"
