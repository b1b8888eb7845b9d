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


def main() -> None:
    emit(type="system", subtype="init", session_id="demo")
    if any("busy-model" in arg for arg in sys.argv):
        while True:  # Left alone, a real CLI goes on like this for three minutes.
            emit(type="system", subtype="api_retry", error_status=429, error="rate_limit")
            time.sleep(1)
    with Path(os.environ["DEMO_CUES"], "launches").open("a") as launches:
        launches.write("launch\n")
    block("assistant", type="text", text="I will add the export function.")
    await_cue("stalled")
    block("assistant", type="tool_use", id="1", name="Write", input={"file_path": "export.py"})
    Path("export.py").write_text(
        'def export_csv(rows):\n    return "\\n".join(",".join(row) for row in rows)\n'
    )
    block("user", type="tool_result", tool_use_id="1", content="Wrote export.py")
    block("assistant", type="tool_use", id="2", name="Bash", input={"command": "run the tests"})
    await_cue("reattached")
    block("user", type="tool_result", tool_use_id="2", content="3 passed")
    emit(type="result", subtype="success", is_error=False, result="Added export_csv().")


if __name__ == "__main__":
    main()
