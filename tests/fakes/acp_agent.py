#!/usr/bin/env python3
"""A scripted Agent Client Protocol agent: `acp_agent.py SCRIPT.json`. Other arguments are ignored.

The script is read at each start, and every key is optional:

    {"ledger": "/path/ledger.jsonl",
     "models": ["default[]", "composer-2.5[fast=true]"],
     "modes": ["agent", "plan", "ask"],
     "efforts": ["low", "high"],
     "signed_out": false,
     "linger": false,
     "turns": [[{"run": "sleep 60"}], [{"edit": "a.txt", "content": "a", "ask": true}, {"say": "Done."}]]}

The ledger gets a line for every message received, as it came, plus the agent's `pid`; a launch is an
`initialize`. The first of `models`, `modes` and `efforts` is the current one, again after a load. With
`linger` the agent ignores the end of its input. A conversation's nth prompt plays the nth turn, and the last
turn repeats. Conversations are kept in `SCRIPT.sessions/`, so that another process can load them.

A turn is a list of steps:

    {"say": TEXT}                      $prompt, $history, $model, $mode and $answer are filled in
    {"think": TEXT}
    {"edit": PATH, "content": TEXT}    with "ask": true, only if permission is given; with "old", as a diff
    {"run": COMMAND}                   likewise
    {"sleep": SECONDS}                 in silence
    {"wait_for": PATH}                 in silence, until that file exists
    {"question": TEXT, "options": [LABEL, ...]}    Cursor's; the reply becomes $answer
    {"questions": [QUESTION, ...]}     several such at once
    {"cost": DOLLARS}                  added to the conversation's running total
    {"error": TEXT, "code": -32603}    fail the prompt
    {"stop": "max_tokens"}             end the turn for this reason
    {"exit": CODE}                     die

`session/cancel` interrupts any step.
"""

import itertools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path
from string import Template

SETTINGS = {"model": ("models", "model"), "mode": ("modes", "mode"), "effort": ("efforts", "thought_level")}
PERMISSION_OPTIONS = [
    {"optionId": "always", "name": "Always", "kind": "allow_always"},
    {"optionId": "once", "name": "Once", "kind": "allow_once"},
    {"optionId": "no", "name": "No", "kind": "reject_once"},
]


class Refused(Exception):
    """A JSON-RPC error: its code and message."""


class Stopped(Exception):
    """The turn ends early, for this reason."""


class Agent:
    def __init__(self, script_path):
        self.script = json.loads(script_path.read_text())
        self.sessions = script_path.with_suffix(".sessions")
        self.settings = {
            name: self.script[key][0] for name, (key, _) in SETTINGS.items() if key in self.script
        }
        self.requests = queue.Queue()
        self.responses = {}
        self.cancelled = threading.Event()
        self.hung_up = False
        self.ids = itertools.count()
        self.session = {}
        self.answer = ""

    def listen(self):
        for line in sys.stdin.buffer:
            message = json.loads(line)
            if ledger := self.script.get("ledger"):
                with open(ledger, "a") as file:
                    file.write(json.dumps(message | {"pid": os.getpid()}) + "\n")
            match message.get("method"):
                case None:
                    self.responses[message["id"]] = message.get("result", {})
                case "session/cancel":
                    self.cancelled.set()
                case method:
                    if method == "session/prompt":
                        self.cancelled.clear()
                    self.requests.put(message)
        self.hung_up = True
        if not self.script.get("linger"):
            self.requests.put(None)

    def serve(self):
        threading.Thread(target=self.listen, daemon=True).start()
        while request := self.requests.get():
            try:
                self.send(id=request["id"], result=self.handle(request["method"], request["params"]))
            except Refused as refusal:
                self.send(id=request["id"], error=dict(zip(("code", "message"), refusal.args, strict=True)))

    def handle(self, method, params):
        match method:
            case "initialize":
                methods = [{"id": "cursor_login", "name": "Log in"}]
                return {
                    "protocolVersion": 1,
                    "agentCapabilities": {"loadSession": True},
                    "authMethods": methods,
                }
            case "authenticate":
                return {}
            case "session/new" | "session/load" if self.script.get("signed_out"):
                raise Refused(-32000, "Authentication required")
            case "session/new":
                self.session = {"id": str(uuid.uuid4()), "history": [], "cost": 0}
                self.save()
                return {"sessionId": self.session["id"], **self.config_options()}
            case "session/load":
                return self.load(params["sessionId"])
            case "session/set_config_option":
                if params["value"] not in self.script[SETTINGS[params["configId"]][0]]:
                    raise Refused(-32602, "Invalid params")
                self.settings[params["configId"]] = params["value"]
                return self.config_options()
            case "session/prompt":
                return self.prompt("".join(block["text"] for block in params["prompt"]))
        raise Refused(-32601, "Method not found")

    def config_options(self):
        options = []
        for name, current in self.settings.items():
            key, category = SETTINGS[name]
            values = [{"value": value, "name": value} for value in self.script[key]]
            option = {"id": name, "name": name, "category": category, "type": "select"}
            options.append(option | {"currentValue": current, "options": values})
        return {"configOptions": options}

    def load(self, session_id):
        if not (file := self.sessions / session_id).exists():
            raise Refused(-32002, "Session not found")
        self.session = json.loads(file.read_text())
        for speaker, text in self.session["history"]:
            self.chunk(f"{speaker}_message_chunk", text)
        return self.config_options()

    def save(self):
        self.sessions.mkdir(exist_ok=True)
        (self.sessions / self.session["id"]).write_text(json.dumps(self.session))

    def remember(self, speaker, text):
        self.session["history"].append([speaker, text])
        self.save()

    def prompts(self):
        return [text for speaker, text in self.session["history"] if speaker == "user"]

    def prompt(self, text):
        turns = self.script.get("turns", [[{"say": "Done."}]])
        steps = turns[min(len(self.prompts()), len(turns) - 1)]
        self.remember("user", text)
        reason = "end_turn"
        try:
            for step in steps:
                self.play(step)
        except Stopped as stop:
            reason = stop.args[0]
        return {"stopReason": reason, "usage": {"inputTokens": 100, "outputTokens": 20, "totalTokens": 120}}

    def play(self, step):
        match step:
            case {"say": text}:
                *history, prompt = self.prompts()
                values = {"prompt": prompt, "history": "\n".join(history), "answer": self.answer}
                text = Template(text).safe_substitute(values | self.settings)
                self.remember("agent", text)
                self.chunk("agent_message_chunk", text)
            case {"think": text}:
                self.chunk("agent_thought_chunk", text)
            case {"edit": name}:
                path = Path(name).absolute()
                call = {"kind": "edit", "title": f"Write {name}", "locations": [{"path": str(path)}]}
                if "old" in step:
                    texts = {"oldText": step["old"], "newText": step["content"]}
                    call["content"] = [{"type": "diff", "path": str(path), **texts}]
                self.use_tool(step, call, lambda: path.write_text(step.get("content", "")))
            case {"run": command}:
                call = {"kind": "execute", "title": command, "rawInput": {"command": command}}
                self.use_tool(step, call, lambda: self.run(command))
            case {"sleep": seconds}:
                end = time.monotonic() + seconds
                self.wait(lambda: time.monotonic() >= end)
            case {"wait_for": path}:
                self.wait(Path(path).exists)
            case {"question": _} | {"questions": _}:
                questions = [
                    {
                        "id": f"q{number}",
                        "prompt": each["question"],
                        "options": [
                            {"id": label.lower(), "label": label} for label in each.get("options", [])
                        ],
                    }
                    for number, each in enumerate(step.get("questions", [step]))
                ]
                outcome = self.ask("cursor/ask_question", questions=questions)
                chosen = [id for answer in outcome.get("answers", []) for id in answer["selectedOptionIds"]]
                self.answer = ",".join(chosen) or outcome.get("reason") or outcome.get("outcome", "")
            case {"cost": dollars}:
                self.session["cost"] += dollars
                self.save()
                self.update(
                    "usage_update", used=1, size=2, cost={"amount": self.session["cost"], "currency": "USD"}
                )
            case {"error": text}:
                raise Refused(step.get("code", -32603), text)
            case {"stop": reason}:
                raise Stopped(reason)
            case {"exit": code}:
                os._exit(code)
            case _:
                raise Refused(-32603, f"The script has an unknown step: {step}")

    def use_tool(self, step, call, act):
        call_id = f"call-{next(self.ids)}"
        self.update("tool_call", toolCallId=call_id, status="pending", **call)
        allowed = True
        if step.get("ask"):
            outcome = self.ask(
                "session/request_permission", toolCall={"toolCallId": call_id}, options=PERMISSION_OPTIONS
            )
            allowed = outcome.get("optionId") in ("once", "always")
        if allowed:
            act()
        self.update("tool_call_update", toolCallId=call_id, status="completed" if allowed else "failed")

    def run(self, command):
        # In a session of its own, as real agents run their commands.
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        process = subprocess.Popen(command, shell=True, start_new_session=True, **silent)
        try:
            self.wait(lambda: process.poll() is not None)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def ask(self, method, **params):
        request_id = next(self.ids)
        self.send(id=request_id, method=method, params={"sessionId": self.session["id"], **params})
        self.wait(lambda: request_id in self.responses)
        return self.responses[request_id].get("outcome", {})

    def wait(self, done):
        while not self.cancelled.is_set() and not self.hung_up:
            if done():
                return
            self.cancelled.wait(0.01)
        raise Stopped("cancelled")

    def chunk(self, kind, text):
        self.update(kind, content={"type": "text", "text": text})

    def update(self, name, **fields):
        update = {"sessionUpdate": name, **fields}
        self.send(method="session/update", params={"sessionId": self.session["id"], "update": update})

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


if __name__ == "__main__":
    if "--version" in sys.argv:
        print("1.0.0")
    else:
        Agent(Path(sys.argv[1]).absolute()).serve()
