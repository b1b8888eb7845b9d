"""A file of JSON lines that says what really happened. depute neither writes nor reads one."""

import json
import time


class Ledger:
    def __init__(self, path):
        self.path = path
        path.touch()

    def note(self, event, **facts):
        with self.path.open("a") as file:
            file.write(json.dumps({"event": event, **facts, "at": time.time()}) + "\n")

    def entries(self, **wanted):
        """Those that have the `wanted` facts, oldest first."""
        lines = self.path.read_text().splitlines(keepends=True)
        entries = (json.loads(line) for line in lines if line.endswith("\n"))
        return [entry for entry in entries if wanted.items() <= entry.items()]

    @property
    def size(self):
        return self.path.stat().st_size
