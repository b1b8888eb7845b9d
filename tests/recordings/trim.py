"""Cuts whole recordings down to what the drivers read: `python -m tests.recordings.trim FOLDER`.

Each recording is replayed, and only the JSON fields that its driver asked for are kept. That leaves out the
system prompts, tool descriptions and model catalogues that CLIs print, which are their vendors' text.
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

from depute_worker.drivers.parsing.fields import Fields
from tests.recordings.replay import COMMITTED, FROM_CLIENT, PROBES, recordings_in

HELP = re.compile(rb"^(Usage|Options):", re.MULTILINE)

#: Some tool results go on to instruct the model. That is a prompt too, so they are cut where it starts.
ADVICE = re.compile(
    r"\s(If this command created|IMPORTANT: You|STOP what you|Finish what you can|You are in Plan Mode"
    r"|You will be notified|It will not be rerun|If this command is expected|\(file state is current).*",
    re.DOTALL,
)


class Watched(dict):
    """A JSON object that notes which of its keys are asked for."""

    def __init__(self, fields):
        super().__init__(fields)
        self.asked = set()

    def get(self, key, default=None):
        self.asked.add(key)
        return super().get(key, default)


def part_read(value):
    if isinstance(value, Watched):
        return {key: part_read(item) for key, item in value.items() if key in value.asked}
    if isinstance(value, list):
        return [part_read(item) for item in value]
    return value


def without_advice(value):
    if isinstance(value, dict):
        return {key: without_advice(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_advice(item) for item in value]
    return ADVICE.sub("", value) if isinstance(value, str) else value


def only(record, *keys):
    return {key: value for key, value in record.items() if key in keys}


def json_line(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def identity(record):
    """The same for a recorded message and its replay, in which a JSON-RPC response has another id."""
    return json_line(record | {"id": None} if "jsonrpc" in record else record)


def probes_of(recording):
    return [probe for name, probe, _ in PROBES if name == str(recording)]


def is_kept(recording):
    if recording.cli == "cursor":  # Its transcripts are other people's, and not ours to commit.
        return False
    if HELP.search(recording.read("stdout")) or HELP.search(recording.read("stderr")):
        return False
    return recording.is_turn or bool(probes_of(recording))


def records_read(recording):
    """What the driver read of each record that it parsed, by the record's identity."""
    parsed = {}

    def parse(line):
        record = json.loads(line, object_hook=Watched)
        first = parsed.setdefault(identity(record), record)
        first.update(only(record, "id"))  # Two requests may get the same answer.
        return Fields(first)

    with patch.object(Fields, "parse", parse):
        if recording.is_turn:
            recording.replay()
        for probe in probes_of(recording):
            recording.probe(probe)
    return {key: without_advice(part_read(record)) for key, record in parsed.items()}


def trimmed_stdout(recording):
    read = records_read(recording)
    lines = recording.read("stdout").decode().split("\n")
    if read and not recording.is_turn:  # A probe's answer is one object, on any number of lines.
        lines = ["".join(lines)]
    for line in filter(None, lines):
        if not line.startswith("{"):
            yield line
            continue
        record = json.loads(line)
        yield json_line(read.get(identity(record), opening_of(record)))


def opening_of(record):
    """Drivers know a delta by its first bytes, and never parse it."""
    event = {"event": only(record["event"], "type")} if "event" in record else {}
    return only(record, "type") | event


def trimmed_stderr(recording):
    for line in recording.read("stderr").decode().splitlines():
        is_stack_frame = line.lstrip().startswith("at ")
        if line and not is_stack_frame:
            yield without_advice(line)


def trimmed_exchange(recording):
    read = records_read(recording)
    for row in recording.exchange():
        message = row["msg"]
        if row["dir"] in FROM_CLIENT and "method" in message:
            request = only(message, "id", "method") | {"params": only(message["params"], "sessionId")}
            yield json_line({"dir": "send", "msg": request})
        elif identity(message) in read:
            yield json_line({"dir": "recv", "msg": read[identity(message)] | only(message, "id")})


def trimmed_files(recording):
    if recording.is_acp:
        return {"exchange.jsonl": trimmed_exchange(recording)}
    return {"stdout": trimmed_stdout(recording), "stderr": trimmed_stderr(recording)}


def write(path, lines):
    text = "".join(f"{line}\n" for line in lines)
    if text:
        path.write_text(text, encoding="utf-8")
    else:
        path.unlink(missing_ok=True)


def trim(source):
    """Adds the recordings in `source` to the committed ones, in place of any with the same name."""
    cases = defaultdict(dict)
    for recording in recordings_in(COMMITTED).values():
        cases[recording.cli][recording.scenario] = recording.case
    for recording in filter(is_kept, recordings_in(source).values()):
        folder = COMMITTED / recording.cli
        folder.mkdir(exist_ok=True)
        for suffix, lines in trimmed_files(recording).items():
            write(folder / f"{recording.scenario}.{suffix}", lines)
        case = only(recording.case, "scenario", "kind", "exit_code", "expect")
        cases[recording.cli][recording.scenario] = case | {"argv": recording.resume_args}
    for cli, by_scenario in cases.items():
        write(COMMITTED / cli / "cases.json", ["[", ",\n".join(map(json_line, by_scenario.values())), "]"])


if __name__ == "__main__":
    if len(sys.argv) != 2 or not recordings_in(Path(sys.argv[1])):
        sys.exit("usage: python -m tests.recordings.trim FOLDER, where FOLDER holds CLI/cases.json")
    trim(Path(sys.argv[1]))
