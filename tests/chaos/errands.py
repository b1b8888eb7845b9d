"""What the user does about one part of the mix, from its submission to the decision on its result."""

import json
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from depute.errors import Conflict, Unreachable
from depute.flow.runs import Runs
from tests.chaos.cast import craft
from tests.chaos.mix import BRANCHES

WORKFLOW = Path(__file__).parent / "cast" / "workflow.py"
LOOK_SECONDS = 0.1
#: Time for another job to take the checkout over, or for the branch to move on.
DAWDLE_SECONDS = 1.5


class Errands:
    def __init__(self, arena, given_up):
        """Once the event `given_up` is set, what has not ended is left for the judge to find."""
        self._arena, self._given_up = arena, given_up

    def see_through(self, part):
        """For a job that has been submitted."""
        if part.cancel_in is not None:
            time.sleep(part.cancel_in)
            self._arena.insist("cancel", self._id(part), "--json")
        if part.kind.startswith("steer"):
            self._steer(part)
        if part.kind == "approvals":
            self._reply(part)
        state = self._wait(part)
        if state and (part.is_followed or part.decisions):
            time.sleep(DAWDLE_SECONDS)
        if state == "succeeded" and part.is_followed:
            self._arena.submit(part.follow_up())
            self.see_through(part.follow_up())
        elif state:
            for decision in part.decisions:
                self.decide(part, decision)

    def _id(self, part):
        return self._arena.ids[part.name][0]

    def _wait(self, part):
        while not self._given_up.is_set():
            waited = self._arena.insist("wait", self._id(part), "--json", "--timeout", 10, codes=(0, 1, 124))
            if (job := json.loads(waited))["finished_at"]:
                self._arena.reported[part.name] = job["state"]
                return job["state"]
        return None

    def _watch(self, part):
        """The job, again and again until it has ended."""
        while not self._given_up.wait(LOOK_SECONDS):
            try:
                job = self._arena.client.get(self._id(part))
            except Unreachable:
                continue
            if job.ended:
                return
            yield job

    def _steer(self, part):
        """Through the library, whose key makes it safe to repeat. It is repeated until the job ends."""
        for job in self._watch(part):
            if self._arena.ledger.entries(event="awaiting", name=part.name):
                with suppress(Unreachable, Conflict):
                    self._arena.client.steer(job.id, craft.steering_of(part.name), key=part.name)

    def _reply(self, part):
        for job in self._watch(part):
            for question in job.open_questions:
                verb = "approve" if craft.file_of(part.name) in question.text else "deny"
                self._arena.user_ledger.note(verb, name=part.name, run=str(len(job.attempts)))
                self._arena.ask(verb, job.id, "--question", question.id)

    def decide(self, part, decision):
        """depute may refuse, as for a conflict. A check or a mending round gets the job's part."""
        self._command(decision, self._id(part), names=part.conversation, env=self._arena.telling(part))

    def collect(self):
        self._command("gc")

    def _command(self, command, *ids, names=(), env=None):
        note = self._arena.user_ledger.note
        note("asked", command=command, names=names)
        done = self._arena.ask(*command.split(), *ids, env=env)
        note("answered", command=command, names=names, code=done.returncode, said=done.stdout + done.stderr)

    def run_workflow(self, part):
        """The part is the second of its two jobs."""
        arena, runs = self._arena, Runs(self._arena.client)
        parts = [replace(part, name=f"{part.name}a", kind="worktree", folder="c", contests=()), part]
        arena.parts |= {each.name: each for each in parts}
        steps = [
            {"task": each.name, "options": arena.options(each), "env": arena.telling(each)} for each in parts
        ]
        args = {"steps": steps, "onto": BRANCHES[1]}
        terms = {"allow_write": True, "allow_shell": True}
        # Made apart from its start, since a `flow run` that is killed and repeated may rightly make two.
        run_id = runs.create(str(WORKFLOW), args, arena.stack.workspace, terms).path.name
        arena.workflows[run_id] = [each.name for each in parts]
        while runs.get(run_id).state == "interrupted":
            arena.ask("flow", "resume", run_id, "--detach")
        while runs.get(run_id).state == "running" and not self._given_up.is_set():
            arena.ask("flow", "wait", run_id, "--timeout", 10, codes=(0, 1, 124))
        for each, job_id in zip(parts, runs.get(run_id).result or (), strict=False):
            arena.ids[each.name] = [job_id]
