"""The demo's scripted agent. No model is involved: it prints what Claude Code would, on cue."""

import json
import os
import sys
import time
from pathlib import Path


def emit(**record: object) -> None:
    print(json.dumps(record), flush=True)


def block(speaker: str, **content: object) -> None:
    emit(type=speaker, message={"content": [content]})


def await_cue(name: str) -> None:
    while not Path(os.environ["DEMO_CUES"], name).exists():
        time.sleep(0.02)


def write(name: str, text: str) -> None:
    block("assistant", type="tool_use", id=name, name="Write", input={"file_path": name})
    Path(name).write_text(text)
    block("user", type="tool_result", tool_use_id=name, content="Saved")


def note_change(line: str) -> None:
    write("CHANGELOG.md", f"{Path('CHANGELOG.md').read_text()}- {line}\n")


def export() -> str:
    """The task to which everything happens."""
    if any("busy-model" in arg for arg in sys.argv):
        while True:  # Left alone, a real CLI goes on like this for three minutes.
            emit(type="system", subtype="api_retry", error_status=429, error="rate_limit")
            time.sleep(1)
    with Path(os.environ["DEMO_CUES"], "launches").open("a") as launches:
        launches.write("launch\n")
    block("assistant", type="text", text="I will add the export function.")
    await_cue("stalled")
    write("export.py", 'def export_csv(rows):\n    return "\\n".join(",".join(row) for row in rows)\n')
    note_change("Reports can be exported as CSV.")
    block("assistant", type="tool_use", id="tests", name="Bash", input={"command": "run the tests"})
    await_cue("reattached")
    block("user", type="tool_result", tool_use_id="tests", content="2 passed")
    return "Added `export_csv()`."


def mend() -> str:
    lines = Path("CHANGELOG.md").read_text().splitlines(keepends=True)
    write("CHANGELOG.md", "".join(line for line in lines if not line.startswith(("<<<", "===", ">>>"))))
    return "Kept both lines of the changelog."


def average() -> str:
    await_cue("failover")  # So that the export starts from a branch that lacks this.
    write(
        "app.py", f"{Path('app.py').read_text()}\n\ndef average(rows):\n    return total(rows) / len(rows)\n"
    )
    note_change("Reports have an average.")
    return "Added `average()`."


def weaken() -> str:
    *kept, _ = Path("test_app.py").read_text().splitlines(keepends=True)
    write("test_app.py", "".join(kept))
    return "The tests are faster now."


def ask() -> str:
    return "Should dates be ISO 8601, or follow the reader's locale?"


def main() -> None:
    prompt = sys.stdin.read()
    emit(type="system", subtype="init", session_id=os.environ["DEPUTE_JOB"])
    parts = {"conflict markers": mend, "CSV": export, "average": average, "Speed up": weaken, "dates": ask}
    play = next(part for words, part in parts.items() if words in prompt)
    emit(type="result", subtype="success", is_error=False, result=play())


if __name__ == "__main__":
    main()
