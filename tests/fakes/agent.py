"""What a fake agent's script can do. It speaks Claude Code's dialect.

`Stack.agent` writes a script that starts with `from agent import *` and `begin(LEDGER)`.
"""

import itertools
import json
import os
import signal  # noqa: F401  (For the scripts, like subprocess.)
import subprocess  # noqa: F401
import sys
import time

prompt = sys.stdin.read()
_calls = itertools.count(1)


def flag(name):
    """The value of a command-line flag, in either spelling."""
    for arg, following in zip(sys.argv, [*sys.argv[1:], None], strict=True):
        if arg == name or arg.startswith(f"{name}="):
            return following if arg == name else arg.partition("=")[2]
    return None


model = flag("--model")
session = os.environ.get("FAKE_SESSION") or flag("--resume") or f"session-{os.getpid()}"


def begin(ledger, name):
    """Note this launch, and return how many this backend has had, this one included."""
    entry = {"backend": name, "job": os.environ.get("DEPUTE_JOB"), "pid": os.getpid(), "at": time.time()}
    with open(ledger, "a") as file:
        file.write(json.dumps(entry | {"model": model, "prompt": prompt, "resumed": flag("--resume")}) + "\n")
    with open(ledger) as file:
        return sum(line.startswith(f'{{"backend": "{name}"') for line in file)


def emit(**record):
    print(json.dumps(record), flush=True)


def init():
    emit(type="system", subtype="init", session_id=session, model=model or "fake")


def say(text):
    emit(type="assistant", message={"content": [{"type": "text", "text": text}]})


def tool_start(name, **arguments):
    call = f"call-{next(_calls)}"
    emit(
        type="assistant",
        message={"content": [{"type": "tool_use", "id": call, "name": name, "input": arguments}]},
    )
    return call


def tool_end(call, output="ok", error=False):
    result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": error}
    emit(type="user", message={"content": [result]})


def write(path, content):
    call = tool_start("Write", file_path=os.path.abspath(path))
    with open(path, "w") as file:
        file.write(content)
    tool_end(call)


def shell(command):
    call = tool_start("Bash", command=command)
    os.system(command)
    tool_end(call)


def ok(answer="Done.", cost=None):
    say(answer)
    usage = {"input_tokens": 100, "output_tokens": 10}
    emit(
        type="result",
        subtype="success",
        is_error=False,
        result=answer,
        session_id=session,
        usage=usage,
        total_cost_usd=cost,
    )


def retrying(status):
    """The notice that the CLI prints before it sits out a back-off."""
    emit(type="system", subtype="api_retry", attempt=1, retry_delay_ms=500, error_status=status)


def refused(status, text="API Error"):
    emit(type="result", subtype="success", is_error=True, api_error_status=status, result=f"{text} {status}")


def usage_limit(resets_at):
    emit(type="rate_limit_event", rate_limit_info={"status": "rejected", "resetsAt": int(resets_at)})
    refused(429, "You have reached your usage limit")


def wait_for(path):
    while not os.path.exists(path):
        time.sleep(0.01)


def hang():
    time.sleep(3600)
