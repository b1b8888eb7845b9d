"""Reads a folder of recordings, and plays each to its driver. docs/drivers.md describes the files."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from depute.config.backends import BUILT_IN
from depute_worker.drivers import load_driver
from tests.unit.drivers.acp_peer import Peer
from tests.unit.drivers.playback import play

COMMITTED = Path(__file__).parent
RECORDED_AT = datetime(2027, 1, 2, 15, 45, tzinfo=UTC)
RESUME_FLAGS = ("--resume", "--session", "resume")
RESUMING = ("session/load", "session/resume")
FROM_CLIENT = ("send", "client->agent")
FROM_AGENT = ("recv", "agent->client")

#: Recordings of commands that are no turn: the probe that reads each, and what it should make of it.
PROBES = [
    ("claude/version", "version", "2.1.358"),
    ("codex/version", "version", "0.177.4"),
    ("claude/auth_status", "sign_in", True),
    ("claude/auth_status_signed_out", "sign_in", False),
    ("codex/auth_status", "sign_in", True),
    ("codex/auth_status_signed_out", "sign_in", False),
    ("qoder/auth_status_json", "sign_in", False),
    ("qoder/list_models", "models", None),
    ("opencode/auth_status", "sign_in", None),
    ("opencode/list_models", "models", ["mock/mock-1", "mock/mock-2"]),
    ("pi/list_models", "models", ["mock/mock-1", "mock/mock-2"]),
    ("pi/list_models", "sign_in", True),
]


@dataclass
class Recording:
    folder: Path
    #: This recording's entry in the folder's `cases.json`.
    case: dict

    def __str__(self):
        return f"{self.cli}/{self.scenario}"

    @property
    def cli(self):
        return self.folder.name

    @property
    def driver_name(self):
        return BUILT_IN[self.cli].driver

    @property
    def scenario(self):
        return self.case["scenario"]

    @property
    def is_acp(self):
        return self.scenario.startswith("acp")

    @property
    def is_turn(self):
        """Whether an agent was given a task, in a way that depute uses. `--version`, say, is no turn."""
        return self.is_acp or self.case["kind"] == "run"

    @property
    def resume_args(self):
        argv = self.case["argv"] or []
        return next((argv[i : i + 2] for i, arg in enumerate(argv) if arg in RESUME_FLAGS), [])

    def read(self, suffix):
        path = self.folder / f"{self.scenario}.{suffix}"
        return path.read_bytes() if path.exists() else b""

    def exchange(self):
        return [json.loads(line) for line in self.read("exchange.jsonl").splitlines()]

    def probe(self, name):
        probe = getattr(load_driver(self.driver_name), f"{name}_probe")
        return probe.read(self.case["exit_code"], self.read("stdout").decode(), self.read("stderr").decode())

    def replay(self):
        return self._replay_exchange() if self.is_acp else self._replay_output()

    def _replay_output(self):
        status = self.case["exit_code"]
        if status is None:  # Still running when the recording stopped, so depute would have stopped it.
            status = -15
        return play(
            self.driver_name,
            self.read("stdout").splitlines(),
            self.read("stderr").splitlines(),
            code=status,
            signal=-status if status < 0 else None,
            at=RECORDED_AT,
            resume=self.resume_args[1] if self.resume_args else None,
            mode="ask" if self.scenario.startswith("read_only") else "agent",
        )

    def _replay_exchange(self):
        """Up to the end of the first turn. The recording's client chose settings that this turn does not."""
        rows = self.exchange()
        asked = [row["msg"] for row in rows if row["dir"] in FROM_CLIENT and "method" in row["msg"]]
        methods = {message.get("id"): message["method"] for message in asked}
        loaded = [message["params"]["sessionId"] for message in asked if message["method"] in RESUMING]
        name = self.driver_name if load_driver(self.driver_name).two_way else "acp"
        mode = "ask" if self.scenario == "acp_read_only" else "agent"
        peer = Peer(name, resume=loaded[0] if loaded else None, mode=mode, workspace=Path("/workspace"))
        for message in (row["msg"] for row in rows if row["dir"] in FROM_AGENT):
            if "method" in message:
                peer.send(**message)
            elif _purpose(methods[message["id"]]) == _purpose(peer.request["method"]):
                peer.send(**message | {"id": peer.request["id"]})
        return peer.run()


def _purpose(method):
    return RESUMING if method in RESUMING else method


def recordings_in(root):
    """By name, such as `claude/tools`."""
    indexes = sorted(root.glob("*/cases.json"))
    found = [Recording(index.parent, case) for index in indexes for case in json.loads(index.read_text())]
    return {str(recording): recording for recording in found}
