"""JSON-RPC lines for an agent's stdin. The same calls always give the same bytes."""

import json
from collections.abc import Generator
from datetime import datetime
from typing import Any, TypeVar

from depute.outcome import Failure, FailureKind
from depute_worker.drivers.errors import classify
from depute_worker.drivers.parsing.fields import MAX_NAME_CHARS, Fields

AUTH_REQUIRED = -32000
METHOD_NOT_FOUND = -32601

T = TypeVar("T")
Json = dict[str, Any]
RequestId = int | str
#: Yields a method and its parameters, and is sent the result. An error is thrown in as `Failed`.
Dialogue = Generator[tuple[str, Json], Fields, T]
#: A dialogue yields this to send nothing, and wait for the agent.
PAUSE: tuple[str, Json] = ("", {})


class Failed(Exception):
    """Ends a dialogue, unless it is caught there."""

    def __init__(self, kind: FailureKind, message: str, resets_at: datetime | None = None) -> None:
        self.failure = Failure(kind=kind, message=message, resets_at=resets_at)


class SignInRequired(Failed):
    """The protocol's own error for an agent that wants `authenticate` first."""


def prompt_request(session: str | None, text: str, *images: Json) -> tuple[str, Json]:
    return "session/prompt", {"sessionId": session, "prompt": [{"type": "text", "text": text}, *images]}


def request_id(message: Fields) -> RequestId | None:
    """Zero is an id like any other."""
    value = message.raw.get("id")
    usable = isinstance(value, int | str) and len(str(value)) <= MAX_NAME_CHARS
    return value if usable else None


class RpcChannel:
    def __init__(self, outbox: bytearray, last_id: int = 0) -> None:
        self._outbox = outbox
        #: Only one request is ever in flight.
        self.last_id = last_id
        self._last_request: tuple[str, Json] = "", {}

    def request(self, method: str, params: Json) -> None:
        self.last_id += 1
        self._last_request = method, params
        self._send(id=self.last_id, method=method, params=params)

    def refusal(self, error: Fields, at: datetime) -> Failed:
        """What an error in answer to the last request means."""
        data = error["data"]
        # "Internal error" is only the name of the code, and would be taken for a provider's outage.
        summary = error.text("message").removeprefix("Internal error").lstrip(": ")
        detail = data.text("details") or data.text("message") or error.text("data")
        failure = classify(
            ": ".join(filter(None, (summary, detail))),
            status=data.count("statusCode") or error.count("code"),  # Gemini's code is the HTTP status.
            at=at,
            hint=data.name("code"),
            otherwise=self._kind_of_refusal(error),
        )
        refusal = SignInRequired if error.raw.get("code") == AUTH_REQUIRED else Failed
        return refusal(failure.kind, failure.message, failure.resets_at)

    def _kind_of_refusal(self, error: Fields) -> FailureKind:
        match self._last_request:
            case "session/load" | "session/resume", _:
                return FailureKind.RESUME_FAILED
            case ("session/set_model", _) | (_, {"configId": "model"}):
                return FailureKind.UNKNOWN_MODEL
            case method, _ if method == "authenticate" or error.raw.get("code") == AUTH_REQUIRED:
                return FailureKind.AUTH
        # All that OpenCode says when another of its processes has kept their database locked.
        if error.text("message").endswith("service failure") and error["data"].text("service") == "session":
            return FailureKind.UNAVAILABLE
        return FailureKind.CRASHED

    def notify(self, method: str, params: Json) -> None:
        self._send(method=method, params=params)

    def respond(self, to: RequestId, outcome: Json) -> None:
        self.answer(to, {"outcome": outcome})

    def answer(self, to: RequestId, result: Json) -> None:
        self._send(id=to, result=result)

    def decline(self, to: RequestId, code: int = METHOD_NOT_FOUND, message: str = "Method not found") -> None:
        self._send(id=to, error={"code": code, "message": message})

    def _send(self, **message: object) -> None:
        self._outbox += json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode() + b"\n"
