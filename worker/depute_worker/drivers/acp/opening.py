"""Opens or takes up an ACP conversation, by what the agent has said that it can do."""

from depute.causes import coded
from depute.outcome import FailureKind
from depute_worker.drivers.acp.rpc import Dialogue, Failed, Json, SignInRequired
from depute_worker.drivers.driver import Turn
from depute_worker.drivers.parsing.fields import Fields

MAX_METHODS = 20


class Opening:
    def __init__(self, turn: Turn, agent: Fields) -> None:
        """`agent` is its answer to `initialize`."""
        self._turn = turn
        abilities = agent["agentCapabilities"]
        self._resumes = "resume" in abilities["sessionCapabilities"]
        self._loads = bool(abilities.flag("loadSession"))
        self._sees = bool(abilities["promptCapabilities"].flag("image"))
        # A `terminal` method is a command for a person to run, and no matter for `authenticate`.
        methods = agent.objects("authMethods")[:MAX_METHODS]
        self._methods = [method.name("id") for method in methods if method.text("type") != "terminal"]

    @property
    def can_resume(self) -> bool:
        return self._resumes or self._loads

    def images(self) -> list[Json]:
        """The turn's, as blocks of a prompt."""
        images = self._turn.images
        if images and not self._sees:
            raise Failed(
                FailureKind.UNSUPPORTED, coded("the agent takes no images", code="agent_takes_no_images")
            )
        return [{"type": "image", "mimeType": image.media_type, "data": image.encoded()} for image in images]

    def open(self) -> Dialogue[tuple[str, Fields]]:
        """The conversation's id, and the settings that it offers."""
        if self._turn.memo and self._turn.resume:
            return self._turn.resume, Fields()
        try:
            return (yield from self._ask())
        except SignInRequired as refusal:
            # Only the user can choose how to sign in: a method may open a browser, or change who pays.
            if self._turn.auth_method not in self._methods:
                message = coded(
                    "{said}. Sign in to the CLI", code="sign_in", said=refusal.failure.message.rstrip(".")
                )
                if self._methods:
                    message = coded(
                        "{advice}, or set the backend's auth_method to one of: {methods}",
                        code="or_auth_method",
                        advice=message,
                        methods=", ".join(self._methods),
                    )
                raise Failed(FailureKind.AUTH, message) from None
        yield "authenticate", {"methodId": self._turn.auth_method}
        return (yield from self._ask())

    def _ask(self) -> Dialogue[tuple[str, Fields]]:
        turn = self._turn
        place: Json = {"cwd": str(turn.workspace), "mcpServers": []}
        if not turn.resume:
            offer = yield "session/new", place
            if not offer.name("sessionId"):
                raise Failed(
                    FailureKind.CRASHED,
                    coded("the agent opened a conversation without an id", code="no_conversation_id"),
                )
            return offer.name("sessionId"), offer
        if self._resumes and turn.prompt:  # A load would first tell the whole conversation again.
            method = "session/resume"
        elif self._loads:
            method = "session/load"
        else:
            raise Failed(
                FailureKind.RESUME_FAILED,
                coded("the agent cannot load an earlier conversation", code="cannot_load"),
            )
        offer = yield method, {"sessionId": turn.resume, **place}
        return turn.resume, offer
