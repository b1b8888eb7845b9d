"""What each of the protocol's reasons for the end of a turn means."""

from depute.causes import coded
from depute.outcome import Failure, FailureKind
from depute_worker.drivers.acp.transcript import ToolCall
from depute_worker.drivers.json_lines import OUTPUT_LIMIT

_STOPS = {
    "end_turn": None,
    "max_tokens": OUTPUT_LIMIT,
    "max_turn_requests": Failure(
        kind=FailureKind.TRUNCATED,
        message=coded("the agent used up its steps for a turn", code="steps_used_up"),
    ),
    "refusal": Failure(
        kind=FailureKind.DENIED, message=coded("the model refused the task", code="model_refused")
    ),
}


def failure_of(stop_reason: str, denied: ToolCall | None, answer: str) -> Failure | None:
    # A denial makes CodeBuddy cancel its turn, and OpenCode end it without a word.
    if denied and (stop_reason == "cancelled" or (stop_reason == "end_turn" and not answer)):
        message = coded(
            "the agent stopped when it was denied {tool}: {subject}",
            code="stopped_when_denied",
            tool=denied.tool,
            subject=denied.subject,
        )
        return Failure(kind=FailureKind.DENIED, message=message)
    message = coded(
        "the agent broke off its turn ({reason})",
        code="broke_off",
        reason=stop_reason or coded("no reason given", code="reason_not_given"),
    )
    return _STOPS.get(stop_reason, Failure(kind=FailureKind.CRASHED, message=message))
