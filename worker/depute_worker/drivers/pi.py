"""Pi. It exits 0 when the model fails, so only its last assistant message tells how the turn went."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from depute.causes import coded
from depute.events import Event, EventType
from depute.request import Mode
from depute_worker.drivers.driver import Launch, Probe
from depute_worker.drivers.errors import classify
from depute_worker.drivers.json_lines import OUTPUT_LIMIT, PROGRESS, JsonLinesDriver, option, said, used
from depute_worker.drivers.parsing import probes
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.state import CliState, located, named

# Pi has no permissions. A mode holds because the tools that would break it are not there.
_READ_ONLY = ("--tools", "read,grep,find,ls")
_MODE_ARGS = {
    Mode.ASK: _READ_ONLY,
    Mode.PLAN: _READ_ONLY,
    Mode.EDIT: ("--tools", "read,grep,find,ls,edit,write"),
    Mode.AGENT: (),
}
_MODELS = probes.model_lines(("--list-models",), r"^(\S+) +(\S+) +\d[\d.]*[KM]? ")
_THINKING_SUFFIX = re.compile(r":(off|minimal|low|medium|high|xhigh|max)$")
_MISSING_TOOL = re.compile(r"Tool \S+ not found")


def _read_sign_in(code: int, stdout: str, stderr: str) -> bool | None:
    """Pi signs in to each provider apart, and lists only the models that it has a key for."""
    if "No models available" in stdout + stderr:
        return False
    return True if _MODELS.read(code, stdout, stderr) else None


class PiDriver(JsonLinesDriver):
    mode_args = _MODE_ARGS
    resume_flag = "--session"
    options = frozenset({"effort", "images"})
    models_probe = _MODELS
    sign_in_probe = Probe(args=_MODELS.args, read=_read_sign_in)
    sign_in_args = ()  # Then /login.
    delta_lines = re.compile(rb'\{"type": ?"message_update"')
    idle_lines = re.compile(rb'\{"type": ?"(?:message_start|turn_end|tool_execution_update)"')

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        return CliState(
            (located(env, "PI_CODING_AGENT_DIR", ".pi/agent"), *named(env, "PI_CODING_AGENT_SESSION_DIR"))
        )

    def launch(self, env: Mapping[str, str]) -> Launch:
        turn = self.turn
        args = [
            *("-p", "--mode", "json"),
            *option("--model", turn.model),
            *option("--thinking", turn.effort),
            *option(self.resume_flag, turn.resume),  # `--session-id` would quietly create a missing one.
            *self.access_args,
            *(f"@{image.path}" for image in turn.images),
        ]
        return Launch(args=args, stdin=self.prompt)

    def read_record(self, record: Fields, at: datetime) -> Iterable[Event]:
        match record.text("type"):
            case "session":
                return self.join(record.name("id"))
            case "agent_start" | "turn_start":
                self.reopen()
            case "message_update":
                return (PROGRESS,)
            case "message_end" if record["message"].text("role") == "assistant":
                return self._read_message(record["message"], at)
            case "tool_execution_start":
                return (self.tools.start(record.name("toolCallId"), record.name("toolName"), record["args"]),)
            case "tool_execution_end":
                text, failed = record["result"].content(), bool(record.flag("isError"))
                denied = failed and bool(_MISSING_TOOL.fullmatch(text))
                return (self.tools.end(record.name("toolCallId"), text, ok=not failed, denied=denied),)
            case "auto_retry_start":
                self.closed = False
                return self.fail(classify(record.text("errorMessage"), at=at), last_word=False)
            case "compaction_start" | "auto_compaction_start":
                self.closed = False
            case "agent_end":
                # Old versions end here, but also pass here before a retry, with no sign of which it is.
                self.closed = bool(self.answer) and not record.flag("willRetry")
            case "agent_settled":
                self.closed = True
        return ()

    def read_diagnostic(self, line: str, at: datetime) -> Iterable[Event]:
        return self.note(line) if line.startswith("Warning:") else ()

    def _read_message(self, message: Fields, at: datetime) -> Iterator[Event]:
        yield from self._learn_model(message)
        usage, reason = message["usage"], message.text("stopReason")
        read = usage.count("input", "cacheRead", "cacheWrite")
        yield from used(read, usage.count("output"), usage["cost"].amount("total"))
        if reason in ("error", "aborted"):
            failure = classify(message.text("errorMessage") or f"the request ended as {reason!r}", at=at)
            yield from self.fail(failure, last_word=False)
            return
        for block in message.objects("content"):
            yield from said(EventType.THINKING, block.text("thinking"))
            yield from said(EventType.TEXT, block.text("text"))
        if reason == "stop":
            self.succeed(message.content(), last_word=False)
        elif reason == "length":
            yield from self.fail(OUTPUT_LIMIT, last_word=False)
        else:
            self.reopen()

    def _learn_model(self, message: Fields) -> Iterable[Event]:
        model = "/".join(filter(None, (message.name("provider"), message.name("model"))))
        if not model or model == self.model:
            return ()
        self.model, wanted = model, self.turn.model
        # `--model` matches loosely, so a mistyped id may run another model.
        if wanted and not self.same_model(wanted, model):
            return self.note(
                coded("Pi took {wanted} to mean {model}", code="pi_model", wanted=wanted, model=model)
            )
        return ()

    @classmethod
    def same_model(cls, one: str | None, other: str | None) -> bool:
        """The provider may be left out, and a thinking level may be added."""
        if one is None or other is None:
            return one == other
        short, long = sorted((_THINKING_SUFFIX.sub("", name) for name in (one, other)), key=len)
        return short in (long, long.partition("/")[2])
