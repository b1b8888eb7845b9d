"""Cursor over ACP. Written from its documentation and others' reports, not from a run."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from depute.causes import coded
from depute.events import Event, EventType, Question, QuestionPart, Reply
from depute.outcome import Failure, FailureKind
from depute.request import Mode
from depute_worker.drivers.acp.driver import AcpDriver
from depute_worker.drivers.acp.requests import Request
from depute_worker.drivers.acp.rpc import Dialogue, Json
from depute_worker.drivers.cursor import (
    CONFIG_FILE,
    CursorDriver,
    config_folder,
    cursor_state,
    private_config,
)
from depute_worker.drivers.driver import Launch, Turn
from depute_worker.drivers.errors import classify
from depute_worker.drivers.json_lines import said
from depute_worker.drivers.parsing.fields import Fields
from depute_worker.drivers.parsing.text import Gathered, clip
from depute_worker.drivers.parsing.tools import PREVIEW_CHARS
from depute_worker.drivers.state import CliState

LOGIN = "cursor_login"
MAX_CHOICES = 50

# Each comes as a chunk of its own, after two newlines. The model's prose comes in far smaller pieces.
_ERRORS = [
    (re.compile(rf"\n\n{pattern}"), kind)
    for pattern, kind in (
        (r"Error: RetriableError:", FailureKind.UNAVAILABLE),
        (r"Error: (NonRetriableError|ActionRequiredError):", FailureKind.CRASHED),
        (r"(Upgrade your plan|Add a payment method) to continue", FailureKind.QUOTA),
        (r"(Please sign in|Check your settings) to continue", FailureKind.AUTH),
    )
]


class CursorAcpDriver(AcpDriver):
    # The deny rules of the private config hold them, as in print mode.
    modes = CursorDriver.modes
    keeps_interrupted_turn = CursorDriver.keeps_interrupted_turn
    sign_in_probe = CursorDriver.sign_in_probe
    models_probe = CursorDriver.models_probe
    sign_in_args = CursorDriver.sign_in_args

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._error: Failure | None = None
        self._withheld = Fields()
        self._plan = ""

    def cli_state(self, command: Sequence[str], env: Mapping[str, str]) -> CliState:
        return cursor_state(self.turn, env)

    def launch(self, env: Mapping[str, str]) -> Launch:
        folder = config_folder(self.turn)
        return Launch(
            args=[*self.turn.extra_args, "acp"],
            env={"CURSOR_CONFIG_DIR": str(folder)},
            files={folder / CONFIG_FILE: private_config(self.turn.mode, env)},
        )

    def authenticate(self, agent: Fields) -> Dialogue[None]:
        if any(method.text("id") == LOGIN for method in agent.objects("authMethods")):
            yield "authenticate", {"methodId": LOGIN}

    def read_update(self, update: Fields, at: datetime) -> Iterator[Event]:
        text = update["content"].text("text") if update.text("sessionUpdate") == "agent_message_chunk" else ""
        if kind := next((kind for pattern, kind in _ERRORS if pattern.match(text)), None):
            self._error, self._withheld = classify(text, at=at, otherwise=kind), update
            return
        # An error is the turn's last word. If more follows, Cursor recovered or the model was quoting.
        if self._error and (text.strip() or "toolCallId" in update):
            self._error = None
            yield from super().read_update(self._withheld, at)
        yield from super().read_update(update, at)

    def take_failure_in_text(self) -> Failure | None:
        error, self._error = self._error, None
        return error

    def final_answer(self) -> str:
        return self._plan if self._plan and self.turn.mode is Mode.PLAN else super().final_answer()

    def extension(self, method: str, params: Fields) -> Request | None:
        if method == "cursor/ask_question":
            return MultipleChoice(params)
        if method == "cursor/create_plan":
            plan = Gathered()
            plan.add(params.text("plan"))
            self._plan = str(plan)
            return PlanRequest(self._plan)
        return None


class PlanRequest(Request):
    def __init__(self, plan: str) -> None:
        self._plan = plan

    def question(self, question_id: str) -> Question:
        return Question(id=question_id, kind="permission", text=f"plan: {self._plan}")

    def settle(self, reply: Reply) -> tuple[Json, Iterable[Event]]:
        rejected = {"outcome": "rejected", "reason": reply.text or "The user rejected the plan."}
        outcome = {"outcome": "accepted"} if reply.decision == "approve" else rejected
        return outcome, said(EventType.TEXT, self._plan)


class MultipleChoice(Request):
    """One or more questions. A reply gives a label or number for each, with `;` between questions."""

    def __init__(self, params: Fields) -> None:
        asked = params.objects("questions")[:MAX_CHOICES]
        self._prompts = {each.name("id"): clip(each.text("prompt"), PREVIEW_CHARS) for each in asked}
        self._text = "\n".join(self._prompts.values())
        #: For each question's id, from its options' ids to their labels.
        self._options = {
            question.name("id"): {
                option.name("id"): option.name("label")
                for option in question.objects("options")[:MAX_CHOICES]
            }
            for question in asked
        }

    def question(self, question_id: str) -> Question:
        parts = tuple(
            QuestionPart(text=self._prompts[asked], options=tuple(options.values()))
            for asked, options in self._options.items()
        )
        labels = tuple(label for part in parts for label in part.options)
        if len(parts) < 2:
            return Question(id=question_id, kind="question", text=self._text, options=labels)
        text = f'{self._text}\n(Answer each in turn, with ";" between them.)'
        return Question(id=question_id, kind="question", text=text, options=labels, parts=parts)

    def settle(self, reply: Reply) -> tuple[Json, Iterable[Event]]:
        if reply.decision != "answer":
            note = Event.note(
                coded("the agent's question went unanswered: {text}", code="unanswered", text=self._text)
            )
            return {"outcome": "skipped", "reason": "Nobody can answer. Use your own judgement."}, (note,)
        parts = reply.text.split(";") if len(self._options) > 1 else [reply.text]
        chosen = list(map(_chosen, parts, self._options.values()))
        if len(parts) != len(self._options) or not all(chosen):
            # Cursor takes only its own options as an answer, so other words go as the reason for giving none.
            return {"outcome": "skipped", "reason": f"The user answered: {reply.text}"}, ()
        answers = zip(self._options, chosen, strict=True)
        listed = [{"questionId": asked, "selectedOptionIds": ids} for asked, ids in answers]
        return {"outcome": "answered", "answers": listed}, ()


def _chosen(text: str, options: Mapping[str, str]) -> list[str]:
    """The options that `text` names by label, id or number, with commas between; none if any is unknown."""
    names = {str(number): option for number, option in enumerate(options, 1)}
    names |= {option.lower(): option for option in options}
    names |= {label.lower(): option for option, label in options.items()}
    whole = text.strip().lower()
    words = [whole] if whole in names else [word.strip() for word in whole.split(",")]
    return [names[word] for word in words] if all(word in names for word in words) else []
