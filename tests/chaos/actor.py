"""The agents and the check of a chaos run: `actor.py ROLE`. They write the ledger that the judge reads.

An actor learns its part from `CHAOS_PART`, which it has only if the submitter's environment reached it.
It finds an overlap for itself, by locking what its job is meant to have alone.
"""

import errno
import fcntl
import json
import os
import sys
import time
from pathlib import Path

ROLE = sys.argv[1]
PART = json.loads(os.environ["CHAOS_PART"])
LEDGER = Path(PART["ledger"])
FILE = Path(f"{PART['name']}.txt")
CRASH_CODE = 3


def record(event, **facts):
    run = Path(os.environ["DEPUTE_RUN"]).name
    entry = {"event": event, "name": PART["name"], "job": os.environ["DEPUTE_JOB"], "run": run, "role": ROLE}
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


def enter():
    # A job that comes after a pending result is given a worktree, and then has no part in the folder.
    folder = PART["holds"] if Path.cwd().is_relative_to(PART["workspace"]) or not PART["after"] else None
    record("launch", holds=folder, resumed=any(arg.startswith("--resume") for arg in sys.argv))
    claim(PART["name"])
    if ROLE == "solo":
        claim("solo")
    if folder:
        claim(f"folder {folder}")
        for outer in Path(folder).parents[:-1]:
            claim(f"folder {outer}", fcntl.LOCK_SH)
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


def work():
    import agent

    agent.init()
    if ROLE == "refuser":
        agent.retrying(401)
        agent.hang()
    if ROLE != "quiet":
        agent.say("Working.")
    time.sleep(PART["seconds"])
    if PART["kind"] == "crash":
        sys.exit(CRASH_CODE)
    if PART["kind"] == "hang":
        agent.hang()
    if PART["kind"] != "read":
        flawed = PART["kind"] == "hopeless" or (PART["kind"] == "repair" and not has_seen("rejected"))
        call = agent.tool_start("Write", file_path=str(FILE.absolute()))
        record("writing")
        patiently(FILE.write_text, "flawed\n" if flawed else "sound\n")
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
            record("prompted")
            steps = [
                {"sleep": PART["seconds"]},
                {"edit": str(FILE), "content": "sound\n", "ask": True},
                {"say": f"Did {PART['name']}."},
            ]
            self.script["turns"] = [steps]
            reply = super().prompt(text)
            if reply["stopReason"] == "end_turn":
                record("answering")
            return reply

        def send(self, **message):
            super().send(**message)
            if message.get("result", {}).get("stopReason") == "end_turn":
                record("answered")

    Witness(LEDGER.with_name("acp.json")).serve()


def check():
    time.sleep(PART["seconds"])
    sound = FILE.read_text() == "sound\n"
    record("passed" if sound else "rejected")
    sys.exit(not sound)


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1] / "fakes"))
    sys.stdout = PatientOutput()
    enter()
    {"acp": converse, "check": check}.get(ROLE, work)()
