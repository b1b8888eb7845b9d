"""What ACP agents say about their model's requests: retries, errors and tokens.

The protocol has no words for these, so each agent has its own. They are understood whatever the backend is
called, since an agent that is not understood seems to answer with its error, or to do nothing.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from depute.events import Event
from depute.outcome import Failure, FailureKind
from depute_worker.drivers.acp.background import COPILOT, COPILOTS_SIGNS
from depute_worker.drivers.acp.rpc import Json
from depute_worker.drivers.errors import classify
from depute_worker.drivers.json_lines import OUTPUT_LIMIT, PROGRESS, JsonLinesDriver, server_failed, used
from depute_worker.drivers.parsing import finish_reasons
from depute_worker.drivers.parsing.fields import Fields

#: Copilot sends each of these again as if the model had said it, behind this word.
_ECHOED = {"session.error": "Error", "session.warning": "Warning", "session.info": "Info"}
_COPILOTS_EVENTS = [*_ECHOED, "model.call_failure", "assistant.usage", "session.mcp_servers_loaded"]

#: What a client declares in order to be told all this apart from the answer.
CAPABILITIES: Json = {
    "session": {"notices": {}},
    "_meta": {COPILOT: {"events": _COPILOTS_EVENTS + COPILOTS_SIGNS}},
}

_KIMIS_RETRY = re.compile(
    r"(?:in (?P<seconds>\d{1,9})s|immediately) · (?:\S+ · (?P<status>\d{3}) · )?(?P<why>.*)"
)
_KIMIS_SERVER = re.compile(r'MCP server "(.+?)" is not connected')
_QWENS_NEWS = ("background_task_completed", "background_notification")
_QWENS_SERVERS = re.compile(r"Warning: MCP server\(s\) failed to start: (.+?)\. Continuing")


class Reports:
    def __init__(self, driver: JsonLinesDriver) -> None:
        self._driver = driver
        #: Why the turn has failed, although the agent will end it as if it had gone well.
        self.failure: Failure | None = None
        #: Whether tokens are told request by request, so that a total would count them twice.
        self.counts_tokens = False
        self._echo = ""
        #: Codex's adapter says that the turn has failed, and then why, as if the model had.
        self._error_follows = False

    def read_offer(self, offer: Fields) -> None:
        """Pi's adapter will send its start-up banner again, as if the model had said it."""
        self._echo = offer["_meta"]["piAcp"].text("startupInfo")

    def read_notification(self, method: str, params: Fields, at: datetime) -> Iterable[Event]:
        if method == f"{COPILOT}/sessionEvent":
            return self._read_copilots(params, at)
        if method == finish_reasons.METHOD:
            self.failure = finish_reasons.cut_short(params)
        if method == "qwen/notify/session/retry-status" and params.flag("active"):
            wait = params.count("delayMs") or 0
            return self._driver.retrying(params.text("errorMessage"), params.count("statusCode"), wait, at)
        return ()

    def read_update(self, update: Fields, at: datetime) -> Iterable[Event] | None:
        """`None` unless the update is the agent's own report, and so no part of what the model says."""
        kind, text, meta = update.text("sessionUpdate"), update["content"].text("text"), update["_meta"]
        if kind == "notice":
            return self._read_notice(update.text("title"), update.text("description"), at)
        if kind == "session_info_update" and "threadStatus" in meta["codex"]:
            self._error_follows = meta["codex"]["threadStatus"].text("type") == "systemError"
        if kind != "agent_message_chunk":
            return None
        if not text:
            return self._read_qwens(meta)
        if self._error_follows:
            self.failure = classify(text, at=at)
            return ()
        if text == self._echo:
            self._echo = ""
            return ()
        if meta.text("source") in _QWENS_NEWS:
            return ()
        if is_kimis_own(update):
            return self._driver.note(text.strip())
        # A subagent's words are not the answer.
        return (PROGRESS,) if "parentToolCallId" in meta else None

    def read_diagnostic(self, line: str) -> Iterable[Event]:
        servers = _QWENS_SERVERS.match(line)
        return [server_failed(name) for name in servers[1].split(", ")] if servers else ()

    def _read_qwens(self, meta: Fields) -> Iterator[Event]:
        if "usage" in meta:
            self.counts_tokens = True
            yield from tokens(meta["usage"])

    def _read_notice(self, title: str, description: str, at: datetime) -> Iterable[Event]:
        retry, server = _KIMIS_RETRY.match(description), _KIMIS_SERVER.match(description)
        if retry and title.startswith("Model request failed"):
            status = int(retry["status"]) if retry["status"] else None
            return self._driver.retrying(retry["why"], status, int(retry["seconds"] or 0) * 1000, at)
        if server:
            return (server_failed(server[1]),)
        return self._driver.note(": ".join(filter(None, (title, description))))

    def _read_copilots(self, event: Fields, at: datetime) -> Iterator[Event]:
        kind, data = event.text("type"), event["data"]
        message, status, is_main = data.text("message"), data.count("statusCode"), "agentId" not in event
        if kind in _ECHOED:
            self._echo = f"{_ECHOED[kind]}: {message}"
        match kind:
            case "session.error" if is_main:
                codes = f"{data.name('errorType')} {data.name('errorCode')}"
                self.failure = classify(message, status=status, at=at, hint=codes)
            case "session.error" | "session.warning":
                yield from self._driver.note(message)
            case "model.call_failure" if data.text("source") == "top_level":
                body = data.text("errorMessage")
                why = Fields.parse(body.encode()).text("message") or body
                failure = classify(why, status=status, at=at, hint=body, otherwise=FailureKind.UNAVAILABLE)
                yield from self._driver.trouble(failure)
            case "assistant.usage":
                self.counts_tokens = True
                yield from used(data.count("inputTokens"), data.count("outputTokens"))
                if is_main and data.text("interactionType") == "conversation-agent":
                    self.failure = OUTPUT_LIMIT if data.text("finishReason") == "length" else None
            case "session.mcp_servers_loaded":
                servers = data.objects("servers")
                yield from (server_failed(each.name("name")) for each in servers if "error" in each)


def may_come_between_prompts(update: Fields) -> bool:
    return update.text("sessionUpdate") == "notice" or is_kimis_own(update)


def is_kimis_own(update: Fields) -> bool:
    """Whether a message comes from Kimi Code itself, and not from its model."""
    return update.text("messageId").startswith("local_")


def tokens(usage: Fields) -> Iterator[Event]:
    read, written = usage.count("inputTokens"), usage.count("outputTokens")
    # Some agents count cached input and thinking apart. They give themselves away by their total.
    unexplained = (usage.count("totalTokens") or 0) - (read or 0) - (written or 0)
    cached, thought = usage.count("cachedReadTokens", "cachedWriteTokens"), usage.count("thoughtTokens")
    if cached and unexplained >= cached and unexplained != thought:
        read, unexplained = (read or 0) + cached, unexplained - cached
    if thought and unexplained >= thought:
        written = (written or 0) + thought
    return used(read, written)
