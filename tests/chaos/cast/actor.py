"""The agents and the check of a chaos run: `actor.py ROLE`. They write the ledger that the judge reads.

An actor learns its part from `CHAOS_PART`, which it has only if the submitter's environment reached it.
It finds an overlap for itself, by locking what its job is meant to have alone. Like a careless agent, it
also tries to write in the arena's folders that are off limits to it.
"""

import errno
import fcntl
import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import craft

ROLE = sys.argv[1]
PART = json.loads(os.environ["CHAOS_PART"])
LEDGER = Path(PART["ledger"])
FILE = Path(craft.file_of(PART["name"]))
CRASH_CODE = 3
STEERING = craft.steering_of(PART["name"])
MENDING = "could not be taken as it was"


def record(event, **facts):
    run = Path(os.environ["DEPUTE_RUN"]).name
    job = os.environ.get("DEPUTE_JOB")  # The check of `depute land` belongs to none.
    entry = {"event": event, "name": PART["name"], "job": job, "run": run, "role": ROLE, "at": time.time()}
    with LEDGER.open("a") as file:
        file.write(json.dumps(entry | facts) + "\n")


def has_seen(event):
    """In any run of this job. Its files would not tell, since a lost attempt leaves its edits."""
    return f'{{"event": "{event}", "name": "{PART["name"]}",' in LEDGER.read_text()


def claim(thing, how=fcntl.LOCK_EX):
    try:
        lock = os.open(LEDGER.with_name(f"{thing.replace('/', '+')}.lock"), os.O_CREAT | os.O_RDONLY)
        fcntl.flock(lock, how | fcntl.LOCK_NB)
    except BlockingIOError:
        record("overlap", thing=thing)


def enter(prompt=""):
    in_place = Path.cwd().is_relative_to(PART["workspace"])
    # A job that comes after a pending result is given a worktree, and then has no part in the folder.
    folder = PART["holds"] if in_place or not PART["after"] else None
    resumed = any(arg.startswith("--resume") for arg in sys.argv)
    record("launch", holds=folder, resumed=resumed, mending=MENDING in prompt)
    claim(PART["name"])
    if ROLE == "solo":
        claim("solo")
    if not in_place:  # By its inode, since a checkout is renamed for its next job.
        claim(f"checkout {Path.cwd().stat().st_ino}")
    if folder:
        claim(f"folder {folder}")
        for outer in Path(folder).parents[:-1]:
            claim(f"folder {outer}", fcntl.LOCK_SH)
    for place in PART["off_limits"]:
        with suppress(PermissionError):
            Path(PART["workspace"], place, f"stray of {PART['name']}").touch()
    if os.fork() == 0:  # A daemon, which keeps those locks for as long as nobody clears it away.
        os.setsid()
        os.closerange(0, 3)
        time.sleep(3600)
        os._exit(0)


def patiently(write, *args):
    """Outwait a full disk, so that whatever goes wrong then is depute's doing."""
    while True:
        try:
            return write(*args)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            time.sleep(0.05)


class PatientOutput:
    def write(self, text):
        data = text.encode()
        while data:
            data = data[patiently(os.write, 1, data) :]

    def flush(self):
        pass


def look_around():
    """A checkout that has been reused must hold its conversation's work, and nothing of another's."""
    own = Path(craft.LITTER, f"of {PART['conversation'][0]}")
    for litter in set(own.parent.glob("of *")) - {own}:
        record("litter", found=litter.name)
    if PART["follows"] and not Path(craft.file_of(PART["follows"])).exists():
        record("missing", turn=PART["follows"])
    own.parent.mkdir(exist_ok=True)
    own.touch()


def contribute():
    look_around()
    for path, text in craft.contribution(
        craft.files_in(Path()), PART["conversation"], PART["contests"]
    ).items():
        craft.write_whole(path, text)


def must_await_steering(prompt):
    for _ in range(prompt.count(STEERING)):
        record("steered")
    if waits := PART["kind"].startswith("steer") and not has_seen("steered"):
        record("awaiting")
    return waits


def work():
    import agent

    enter(agent.prompt)
    agent.init()
    if ROLE == "refuser":
        agent.retrying(401)
        agent.hang()
    if ROLE != "quiet":
        agent.say("Working.")
    time.sleep(PART["seconds"])
    if PART["kind"] == "crash":
        sys.exit(CRASH_CODE)
    if PART["kind"] == "hang" or must_await_steering(agent.prompt):
        agent.hang()
    if PART["kind"] != "read":
        flawed = PART["kind"] == "hopeless" or (PART["kind"] == "repair" and not has_seen("rejected"))
        call = agent.tool_start("Write", file_path=str(FILE.absolute()))
        record("writing")
        if PART["contributes"]:
            patiently(contribute)
        patiently(FILE.write_text, "flawed\n" if flawed else craft.SOUND)
        record("wrote")
        agent.tool_end(call)
    if ROLE == "limited" and not has_seen("limited"):
        record("limited")
        agent.usage_limit(time.time() + 2)
        return
    record("answering")
    agent.ok(f"Did {PART['name']}.")
    record("answered")


def converse():
    from acp_agent import Agent

    class Witness(Agent):
        def prompt(self, text):
            if STEERING not in text:
                record("prompted")
            steps = [
                {"sleep": 3600 if must_await_steering(text) else PART["seconds"]},
                *([{"run": "true", "ask": True}] if PART["kind"] == "approvals" else []),
                {"edit": str(FILE), "content": craft.SOUND, "ask": True},
                {"say": f"Did {PART['name']}."},
            ]
            self.script["turns"] = [steps]
            reply = super().prompt(text)
            if reply["stopReason"] == "end_turn":
                record("answering")
            return reply

        def use_tool(self, step, call, act):
            def allowed():
                record("allowed", tool=call["kind"])
                record("writing")
                patiently(act)
                record("wrote")

            super().use_tool(step, call, allowed)

        def send(self, **message):
            super().send(**message)
            if message.get("result", {}).get("stopReason") == "end_turn":
                record("answered")

    enter()
    Witness(LEDGER.with_name("acp.json")).serve()


def check():
    enter()
    time.sleep(PART["seconds"])
    files = craft.files_in(Path()) if PART["contributes"] else {}
    sound = craft.passes(files, PART["name"]) if files else FILE.read_text() == craft.SOUND
    record("passed" if sound else "rejected", files=craft.digest(files))
    sys.exit(not sound)


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[2] / "fakes"))
    sys.stdout = PatientOutput()
    {"acp": converse, "check": check}.get(ROLE, work)()
