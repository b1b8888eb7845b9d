"""The agent's side of an ACP exchange, played by hand. All that the driver sends is checked by the schema."""

import json

from acp import schema

from depute.events import Reply
from depute_worker.drivers.driver import Exit
from tests.unit.drivers.playback import Run, feed, new_driver

SCHEMAS = {
    "initialize": schema.InitializeRequest,
    "authenticate": schema.AuthenticateRequest,
    "session/new": schema.NewSessionRequest,
    "session/load": schema.LoadSessionRequest,
    "session/resume": schema.ResumeSessionRequest,
    "session/set_config_option": schema.SetSessionConfigOptionSelectRequest,
    "session/set_mode": schema.SetSessionModeRequest,
    "session/prompt": schema.PromptRequest,
    "session/cancel": schema.CancelNotification,
}
OPTIONS = [{"optionId": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]
ABILITIES = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}


def select(name, *values):
    return {"id": name, "currentValue": values[0], "options": [{"value": value} for value in values]}


def sent_by(driver):
    messages = [json.loads(line) for line in driver.outbox.splitlines()]
    for message in messages:
        assert message["jsonrpc"] == "2.0"
        # The older `session/set_model` is no longer in the schema.
        if (method := message.get("method")) not in (None, "session/set_model"):
            SCHEMAS[method].model_validate(message["params"])
        elif message.get("result", {}).get("outcome", {}).get("outcome") in ("selected", "cancelled"):
            schema.RequestPermissionResponse.model_validate(message["result"])
    return messages


class Peer:
    def __init__(self, name="acp", **turn):
        self.driver = new_driver(name, **turn)
        self.events = []

    @property
    def sent(self):
        return sent_by(self.driver)

    @property
    def request(self):
        return [message for message in self.sent if "method" in message and "id" in message][-1]

    @property
    def outcome(self):
        return self.sent[-1]["result"]["outcome"]

    def params(self, method):
        return [message["params"] for message in self.sent if message.get("method") == method]

    def prompts(self):
        return [params["prompt"][0]["text"] for params in self.params("session/prompt")]

    def selected(self):
        return {params["configId"]: params["value"] for params in self.params("session/set_config_option")}

    def send(self, **message):
        self.events += feed(self.driver, message)
        return self

    def respond(self, **result):
        return self.send(id=self.request["id"], result=result)

    def refuse(self, message, code=-32603, **data):
        return self.send(id=self.request["id"], error={"code": code, "message": message, "data": data})

    def open(self, *config_options, **offer):
        """Agree to everything, up to the prompt."""
        self.respond(**ABILITIES).respond(sessionId="s1", configOptions=list(config_options), **offer)
        while not self.driver.closed and self.request["method"] != "session/prompt":
            self.respond()
        return self

    def update(self, name, session="s1", **fields):
        params = {"sessionId": session, "update": {"sessionUpdate": name, **fields}}
        return self.send(method="session/update", params=params)

    def say(self, *chunks, name="agent_message_chunk", session="s1"):
        for chunk in chunks:
            self.update(name, session, content={"type": "text", "text": chunk})
        return self

    def ask_permission(self, kind="execute", id=0, options=OPTIONS, **call):
        call = {"toolCallId": f"t{id}", "kind": kind, "title": "make", **call}
        return self.send(
            id=id, method="session/request_permission", params={"toolCall": call, "options": options}
        )

    def reply(self, decision, text=""):
        self.events += self.driver.reply(
            Reply(question=self.driver.questions[0].id, decision=decision, text=text)
        )
        return self

    def finish(self, reason="end_turn", **result):
        return self.respond(stopReason=reason, **result).run()

    def run(self, code=0):
        self.events += self.driver.flush()
        return Run(self.driver, self.events, self.driver.verdict(Exit(code=code)))
