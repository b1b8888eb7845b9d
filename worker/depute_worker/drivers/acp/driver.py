"""Any agent that speaks the Agent Client Protocol on stdio.

All that is sent follows from the turn, the lines read, and the calls to `steer` and `reply`, in their order.
So a driver that is given them again after a crash fills its outbox with the same bytes.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property

from depute.causes import coded
from depute.events import MODEL_OUTPUT, Event, Reply
from depute.outcome import Failure, FailureKind
from depute.request import Mode
from depute_worker.drivers.acp import files, models, reports
from depute_worker.drivers.acp.background import GO_ON, BackgroundWork
from depute_worker.drivers.acp.opening import Opening
from depute_worker.drivers.acp.requests import CANCELLED, Permission, Request
from depute_worker.drivers.acp.rpc import (
    PAUSE,
    Dialogue,
    Failed,
    Json,
    RequestId,
    RpcChannel,
    prompt_request,
    request_id,
)
from depute_worker.drivers.acp.settings import SessionSettings
from depute_worker.drivers.acp.stops import failure_of
from depute_worker.drivers.acp.transcript import Transcript
from depute_worker.drivers.driver import Driver, Launch, ProposedTurn, Turn
from depute_worker.drivers.json_lines import PROGRESS, JsonLinesDriver, used
from depute_worker.drivers.known_clis import known_driver, state_of_command
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.state import CliState

PROTOCOL_VERSION = 1
MAX_QUESTIONS = 100
MAX_QUESTION_CHARS = 100_000


class AcpDriver(JsonLinesDriver):
    # The protocol lets an agent write without asking, and OpenCode does. Only a user who knows that their
    # agent always asks can vouch for the other modes, in the backend's `modes`.
    modes = frozenset({Mode.AGENT})
    options = frozenset({"effort", "context_window", "approvals", "images"})
    # The backend's command starts the protocol, which a person cannot talk to.
    resume_flag = ""
    can_import = True
    two_way = True
    background_work = BackgroundWork

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self.transcript = Transcript(self.tools, for_approval=turn.approvals)
        self._reports = reports.Reports(self)
        memo = turn.memo or {}
        #: Its answer to `initialize`.
        self._agent = Fields(memo.get("agent", {}))
        self._connection = RpcChannel(self.outbox, memo.get("last_id", 0))
        self._events: list[Event] = []
        self._settings = SessionSettings(
            turn, lambda text: self._events.extend(self.note(text)), memo.get("settings", {})
        )
        self._waiting: dict[str, tuple[RequestId, Request]] = {}
        self._question_numbers = itertools.count(1)
        self._prompting = self._answering = self._is_paused = False
        known = self.known if isinstance(self.known, AcpDriver) else self
        self._background = known.background_work(self)
        self._steers: list[str] = []
        self._dialogue = self._converse()
        self._advance(lambda: next(self._dialogue))

    @cached_property
    def known(self) -> Driver | None:
        """The driver that knows this agent's ways, if there is one."""
        driver = known_driver(self.turn.command)
        return driver(self.turn) if driver else None

    @classmethod
    def objection(cls, proposed: ProposedTurn) -> str | None:
        """A backend that only names the protocol heeds the settings of the CLI that it runs."""
        known = known_driver(proposed.command) if cls is AcpDriver else None
        return known.objection(proposed) if known else super().objection(proposed)

    @cached_property
    def _files(self) -> files.ClientFiles | None:
        is_guarded = self.turn.sandboxed or self.turn.approvals or not self.turn.mode.writes
        needs_them = self.known and self.known.writes_anywhere and not is_guarded
        return files.ClientFiles(self.turn, self._connection) if needs_them else None

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        return state_of_command(self.turn, command, env)

    def launch(self, env: Mapping[str, str]) -> Launch:
        # Only a driver that speaks the protocol itself knows what to add where there is somebody to ask.
        known = self.known if isinstance(self.known, AcpDriver) or not self.turn.approvals else None
        added = known.acp_launch(env) if known else Launch(args=())
        return Launch(args=[*self.turn.extra_args, *added.args], env=added.env, files=added.files)

    def memo(self) -> Json | None:
        if not self.answer:
            return None
        return {
            "agent": self._agent.raw,
            "last_id": self._connection.last_id,
            "settings": self._settings.memo(),
        }

    def _greet(self) -> Dialogue[Fields]:
        has_files = self._files is not None
        capabilities = {"fs": {"readTextFile": has_files, "writeTextFile": has_files}, "terminal": False}
        capabilities |= reports.CAPABILITIES
        agent = yield "initialize", {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": capabilities}
        if (version := agent.count("protocolVersion")) not in (None, PROTOCOL_VERSION):
            raise Failed(
                FailureKind.UNSUPPORTED,
                coded(
                    "the agent speaks ACP version {version}, and depute 1",
                    code="acp_version",
                    version=version,
                ),
            )
        yield from self.authenticate(agent)
        return agent

    def _converse(self) -> Dialogue[None]:
        if not self.turn.memo:
            self._agent = yield from self._greet()
        opening = Opening(self.turn, self._agent)
        self.can_resume, images = opening.can_resume, opening.images()
        session, offer = yield from opening.open()
        self.conversation_id = session
        self._settings.learn(offer)
        self._reports.read_offer(offer)
        self.model = self._settings.model
        if not self.turn.prompt:
            self._events += self.transcript.flush()
            self.succeed(self.transcript.answer or "The conversation was loaded.")
            return
        yield from self.configure(session)
        if failure := (yield from self._prompt_until_not_steered(session, images)):
            self._events += self.fail(failure)
        else:
            self.succeed(self.final_answer())

    def authenticate(self, agent: Fields) -> Dialogue[None]:
        """Most agents use their CLI's sign-in unasked, and would open a browser if they were asked."""
        yield from ()

    def configure(self, session: str) -> Dialogue[None]:
        """After a load as well, which resets the model of some agents."""
        yield from self._settings.select_model(session, self.model_to_select)
        self.model = self._settings.model
        yield from self._settings.select_tuning()
        yield from self._settings.select_mode(self.known.acp_mode() if self.known else None)

    @property
    def model_to_select(self) -> str | None:
        return self.turn.model

    def _prompt_until_not_steered(self, session: str, images: list[Json]) -> Dialogue[Failure | None]:
        unheard = [self.prompt]
        while True:
            text = "\n\n".join(unheard := unheard + self._steers)
            self._steers, self._prompting, self._answering = [], True, False
            self.transcript.answer, self.transcript.denied = "", None
            try:
                result = yield prompt_request(session, text, *images)
                result = yield from self._await_background(session, result)
            except Failed:
                if not self._steers:  # Some agents report a cancel as an error.
                    raise
                result = Fields()
            self._events += self.transcript.end_turn()
            yield from self.count_tokens(result)
            error = self.take_failure_in_text()
            if not self._steers:
                reason = result.name("stopReason")
                return error or failure_of(reason, self.transcript.denied, self.final_answer())
            # A prompt that was cancelled before any answer may not have reached the history.
            if self._answering and self.keeps_interrupted_turn:
                unheard, images = [], []

    def _await_background(self, session: str, result: Fields) -> Dialogue[Fields]:
        work = self._background
        while result.name("stopReason") == "end_turn" and not (self._steers or self._reports.failure):
            work.end_turn()
            if not (work.tasks or work.needs_prompt):
                break
            yield from self.count_tokens(result)
            if not (work.needs_prompt or self._steers):
                self._rest()
                result = yield PAUSE
            if work.needs_prompt and not self._steers:
                work.needs_prompt = False
                result = yield prompt_request(session, GO_ON)
        return result

    def _rest(self) -> None:
        self._events += self.transcript.flush()
        self._events += self._background.rest(self.final_answer())

    def _attend_background(self, method: str, params: Fields) -> None:
        work = self._background
        is_at_work, result = work.is_at_work(method, params), work.turn_of_its_own(method, params)
        if is_at_work:
            self._events += work.wake()
        elif is_at_work is False and self._prompting:
            self._rest()
        if self._is_paused and (result is not None or work.needs_prompt):
            self._advance(lambda: self._dialogue.send(result or Fields()))

    def count_tokens(self, result: Fields) -> Dialogue[None]:
        """When a prompt has ended with this result."""
        if not self._reports.counts_tokens:
            self._events += reports.tokens(result["usage"])
        yield from ()

    def take_failure_in_text(self) -> Failure | None:
        """For an agent that ends a failed turn as if it had gone well."""
        failure, self._reports.failure = self._reports.failure, None
        return failure

    def final_answer(self) -> str:
        return self.transcript.answer

    def read_record(self, record: Fields, at: datetime) -> Iterable[Event]:
        method, its_id = record.text("method"), request_id(record)
        if self.closed:
            return ()
        if self._files and method in (files.READ, files.WRITE) and its_id is not None:
            self._files.serve(its_id, method, record["params"])
        elif method and its_id is not None:
            self._events += self._take_request(its_id, method, record["params"])
        elif method == "session/update":
            self._events += self._take_update(record["params"], at)
        elif method:
            self._events += self._reports.read_notification(method, record["params"], at)
        elif its_id == self._connection.last_id:
            self._take_response(record, at)
        self._attend_background(method, record["params"])
        events, self._events = self._events, []
        return events

    def read_diagnostic(self, line: str, at: datetime) -> Iterable[Event]:
        return self._reports.read_diagnostic(line)

    def _take_response(self, response: Fields, at: datetime) -> None:
        if "error" in response:
            self._advance(lambda: self._dialogue.throw(self._connection.refusal(response["error"], at)))
        else:
            self._advance(lambda: self._dialogue.send(response["result"]))

    def _advance(self, next_request: Callable[[], tuple[str, Json]]) -> None:
        failure, self._is_paused = None, False
        self._events += self._background.wake()
        try:
            request = next_request()
            self._is_paused = request is PAUSE
            if not self._is_paused:
                self._connection.request(*request)
            return
        except StopIteration:
            pass
        except Failed as failed:
            failure = failed.failure
        self._withdraw_questions()
        if failure:
            self._events += [*self.transcript.end_turn(), *self.fail(failure)]

    def _take_update(self, params: Fields, at: datetime) -> Iterator[Event]:
        update = params["update"]
        session = self.conversation_id or self.turn.resume
        if session and params.name("sessionId") not in ("", session) and "toolCallId" not in update:
            # A subagent's words are not the answer. Its tools do count: they work in the same workspace.
            yield from (PROGRESS,) if self._prompting and "content" in update else ()
        elif update.text("sessionUpdate") == "usage_update":
            dollars = update["cost"].amount("amount") if update["cost"].text("currency") == "USD" else None
            spent = self.growth("cost_usd", dollars)
            yield from used(None, None, spent if self._prompting else None)
        elif update.text("sessionUpdate") in ("config_option_update", "current_mode_update"):
            self._settings.learn(update)
            self.model = self._settings.model
        elif self._prompting or reports.may_come_between_prompts(update):
            self._background.read_update(update)
            if self._background.begins_turn(update):
                yield from self.transcript.flush()
            for event in self.read_update(update, at):
                self._answering = self._answering or event.type in MODEL_OUTPUT
                yield event
        elif not self.turn.prompt:
            yield from self.transcript.read_history(update)

    def read_update(self, update: Fields, at: datetime) -> Iterable[Event]:
        reported = self._reports.read_update(update, at)
        return self.transcript.read(update) if reported is None else reported

    def extension(self, method: str, params: Fields) -> Request | None:
        """A request that is one vendor's own."""
        return None

    def _take_request(self, its_id: RequestId, method: str, params: Fields) -> Iterator[Event]:
        if method == "session/request_permission":
            call = self.transcript.call(params["toolCall"])
            request: Request | None = Permission(params, call, self.transcript)
            yield from self.transcript.start(call)
        else:
            request = self.extension(method, params)
        if request is None:
            self._connection.decline(its_id)
        elif (self._steers and self._prompting) or len(self._waiting) >= MAX_QUESTIONS:
            self._connection.respond(its_id, CANCELLED)
        elif request.forbidden(self.turn):
            reason = f"not allowed in {self.turn.mode} mode"
            yield from self._settle(its_id, request, Reply(question="", decision="deny", text=reason))
        elif self.turn.approvals:
            yield from self.transcript.flush()
            yield from self._ask(its_id, request)
        else:
            yield from self._settle(its_id, request, self._unattended_reply(request))

    def _ask(self, its_id: RequestId, request: Request) -> list[Event]:
        question = request.question(f"q{next(self._question_numbers)}")
        if len(question.text + question.diff + question.arguments) > MAX_QUESTION_CHARS:
            reason = f"it is over {MAX_QUESTION_CHARS:,} characters, too long to show whole for approval"
            return self._settle(its_id, request, Reply(question="", decision="deny", text=reason))
        self._waiting[question.id] = its_id, request
        self.questions.append(question)
        return []

    def _unattended_reply(self, request: Request) -> Reply:
        if request.is_for_a_tool and self._is_by_rule(request):
            reason = "a rule in the agent's settings says to ask. To be asked, give --approvals"
        elif not self.turn.sandboxed and request.strays(self.turn):
            reason = "it reaches outside the workspace"
        else:
            return Reply(question="", decision="approve")
        return Reply(question="", decision="deny", text=reason)

    def _is_by_rule(self, request: Request) -> bool:
        """A request does not say why it is made. One from an agent that needs no leave is a rule's."""
        known = self.known
        if known and known.marks_requests_by_rule:
            return not request.offers_always
        if self._settings.needs_no_leave:
            return True
        # An agent is held to `edit` by being set to ask, so there its requests are meant for depute.
        return bool(known and known.asks_only_by_rule) and self.turn.mode is not Mode.EDIT

    def _settle(self, its_id: RequestId, request: Request, reply: Reply) -> list[Event]:
        outcome, events = request.settle(reply)
        self._connection.respond(its_id, outcome)
        return list(events)

    def reply(self, reply: Reply) -> Iterable[Event]:
        if reply.question not in self._waiting:
            return ()
        self.questions[:] = [question for question in self.questions if question.id != reply.question]
        return self._settle(*self._waiting.pop(reply.question), reply)

    def _withdraw_questions(self) -> None:
        for its_id, _ in self._waiting.values():
            self._connection.respond(its_id, CANCELLED)
        self._waiting.clear()
        self.questions.clear()

    def steer(self, text: str) -> bool:
        if self.closed or not self.turn.prompt:
            return False
        is_between_turns = self._is_paused and self._background.is_resting
        if self._prompting and not (self._steers or is_between_turns):
            self._connection.notify("session/cancel", {"sessionId": self.conversation_id})
            self._withdraw_questions()
        # The first line also keeps the text from being run as a slash command.
        self._steers.append(f"New instruction:\n{text}")
        if is_between_turns:
            self._advance(lambda: self._dialogue.send(Fields()))
        return True

    def flush(self) -> Iterable[Event]:
        return list(self.transcript.flush())

    @classmethod
    def same_model(cls, one: str | None, other: str | None) -> bool:
        return models.same_model(one or "", other or "")
